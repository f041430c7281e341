"""Stops a call at a line of the store, as the scheduler did. A script that needs this has a copy of it at its end."""

import asyncio
import collections
import contextvars
import inspect
import os
import signal
import sys
import threading
import time
import types
from typing import Any

STOPPING: contextvars.ContextVar[Any] = contextvars.ContextVar("stopping", default=None)
HAS_STOPPED = threading.Event()
STOPS_MADE: list[int] = []


async def scheduled(call: Any, stops: Any = (), action: str = "stopped", waits: bool = False) -> Any:
    """Makes a call that is "stopped" for a moment, "cancelled" or "killed" at each (file, line, visit).

    One that `waits` begins when another has stopped.
    """
    threading.settrace(on_line)
    if waits:
        await asyncio.to_thread(HAS_STOPPED.wait)
    plan = types.SimpleNamespace(action=action, stops=stops, visits=collections.Counter(), tasks=[])
    token = STOPPING.set(plan)
    asyncio.get_running_loop().set_task_factory(followed_task)
    if action == "killed":
        sys.settrace(on_line)
    try:
        return await (asyncio.create_task(call()) if inspect.iscoroutinefunction(call) else on_a_thread(call))
    except (asyncio.CancelledError, Exception):
        if action != "cancelled":
            raise
    finally:
        plan.stops = []
        STOPPING.reset(token)
        HAS_STOPPED.set()


def on_a_thread(call: Any) -> Any:
    def traced() -> Any:
        sys.settrace(on_line)
        return call()

    return asyncio.to_thread(traced)


def seconds_to_stop(frame: Any, plan: Any) -> float:
    """Returns 0 where there is no stop. Each stop outlasts the one before, so that the calls take turns."""
    path, here = frame.f_code.co_filename, frame.f_lineno
    visits = [visit for file, line, visit in plan.stops if line == here and path.endswith(file)]
    if visits:
        plan.visits[path, here] += 1
    if plan.visits[path, here] not in visits:
        return 0
    if plan.action == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    STOPS_MADE.append(here)
    return 0.3 * len(STOPS_MADE)


def on_line(frame: Any, event: str, argument: Any) -> Any:
    plan = STOPPING.get()
    if event == "line" and plan and plan.action != "cancelled" and (seconds := seconds_to_stop(frame, plan)):
        HAS_STOPPED.set()
        time.sleep(seconds)
    return on_line if plan else None


def followed_task(loop: Any, coroutine: Any, **options: Any) -> Any:
    async def followed() -> Any:
        return await stepped(coroutine, plan)

    plan = STOPPING.get()
    if plan is None or plan.action == "killed":
        return asyncio.Task(coroutine, loop=loop, **options)
    plan.tasks.append(asyncio.Task(followed(), loop=loop, **options))
    return plan.tasks[-1]


@types.coroutine
def stepped(coroutine: Any, plan: Any) -> Any:
    resume, value = coroutine.send, None
    while True:
        try:
            awaited = resume(value)
        except StopIteration as end:
            return end.value
        try:
            yield awaited
            inner = coroutine
            while frame := getattr(inner, "cr_frame", None):
                if seconds := seconds_to_stop(frame, plan):
                    if plan.action == "cancelled":
                        next(task for task in plan.tasks if not task.done()).cancel()
                    HAS_STOPPED.set()
                    yield from asyncio.sleep(seconds).__await__()
                inner = inner.cr_await
            resume, value = coroutine.send, None
        except BaseException as error:
            resume, value = coroutine.throw, error
