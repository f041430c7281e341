"""Threads for calls that may block, and an event loop for those that are async."""

import inspect
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import asyncio

_LOOP_THREAD = "statecert-loop"


class Following(Protocol):
    """What the scheduler puts around the work that a call hands on."""

    is_over: bool

    def traced(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any: ...

    def new_task(self, coroutine: Any, make: Callable[[Any], "asyncio.Task[Any]"]) -> Any: ...


follower: ContextVar[Following | None] = ContextVar("follower", default=None)

# The standard executor joins its threads at exit, so one hung backend call would hang the harness.
_idle: "queue.SimpleQueue[queue.SimpleQueue[Callable[[], None]]]" = queue.SimpleQueue()


def in_background(job: Callable[[], None]) -> None:
    """Run a job, which must not raise, on an idle daemon thread or a new one."""
    try:
        inbox = _idle.get_nowait()
    except queue.Empty:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), name="statecert-worker", daemon=True).start()
    inbox.put(job)


def _work(inbox: "queue.SimpleQueue[Callable[[], None]]") -> None:
    while True:
        inbox.get()()
        _idle.put(inbox)


def started(job: Callable[[], Any]) -> Future[Any]:
    """The outcome of a job that runs in the background, and may raise."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    in_background(run)
    return outcome


def awaitable(job: Callable[[], Any]) -> Awaitable[Any]:
    import asyncio

    return asyncio.wrap_future(started(job))


def on_event_loop() -> bool:
    return threading.current_thread().name == _LOOP_THREAD


def settled(value: Any) -> Any:
    """The value itself, or what it yields if it must be awaited. All async backends share one loop."""
    if not hasattr(value, "__await__"):
        return value
    import asyncio

    return asyncio.run_coroutine_threadsafe(_awaited(value), _event_loop()).result()


_tasks: "set[asyncio.Task[Any]]" = set()
"""A loop does not keep its tasks alive, and one that hangs would be collected with a warning."""


def _keep_alive(task: "asyncio.Task[Any] | None") -> None:
    if task:
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)


async def _awaited(value: Awaitable[Any]) -> Any:
    import asyncio

    _keep_alive(asyncio.current_task())
    return await value


@cache
def _event_loop() -> "asyncio.AbstractEventLoop":
    import asyncio

    def new_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
        def make(chosen: Any) -> asyncio.Task[Any]:
            return asyncio.Task(chosen, loop=loop, **options)

        owner = follower.get()
        if owner and not owner.is_over and inspect.iscoroutine(coroutine):
            return owner.new_task(coroutine, make)
        return make(coroutine)

    loop = asyncio.new_event_loop()
    loop.set_task_factory(new_task)
    threading.Thread(target=loop.run_forever, name=_LOOP_THREAD, daemon=True).start()
    return loop
