"""Threads for calls that may block, and an event loop for those that are async."""

import inspect
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    import asyncio

_LOOP_THREAD = "statecert-loop"


class Following(Protocol):
    """What the scheduler puts around the work that a call hands on."""

    is_over: bool

    def traced(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any: ...

    def new_task(self, coroutine: Any, make: Callable[[Any], "asyncio.Task[Any]"]) -> Any: ...


current_tracer: ContextVar[Following | None] = ContextVar("current_tracer", default=None)

# The standard executor joins its threads at exit, so one hung backend call would hang the harness.
_idle: "queue.SimpleQueue[queue.SimpleQueue[Callable[[], None]]]" = queue.SimpleQueue()


def in_background(job: Callable[[], None]) -> None:
    """Runs a job, which must not raise, on an idle daemon thread or a new one."""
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


def started(job: Callable[[], Any], start: Callable[[Callable[[], None]], None] = in_background) -> Future[Any]:
    """Starts a job, which may raise, on another thread, and returns the future of its result."""
    outcome: Future[Any] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(job())
        except BaseException as error:
            outcome.set_exception(error)

    start(run)
    return outcome


def awaitable(job: Callable[[], Any]) -> Awaitable[Any]:
    import asyncio

    return asyncio.wrap_future(started(job))


def on_event_loop() -> bool:
    return threading.current_thread().name == _LOOP_THREAD


def settled(value: Any) -> Any:
    """Returns the value, or its result if it must be awaited. All async backends share one loop."""
    return _loop_thread().wait_for(value) if hasattr(value, "__await__") else value


def on_this_thread(job: Callable[[], Any]) -> Any:
    return job()


def on_the_running_loop(job: Callable[[], Any]) -> Any:
    """Calls a sync function from a task on the event loop, and returns its result."""

    async def task() -> Any:
        return job()

    return settled(task())


def on_the_loops_thread(job: Callable[[], Any]) -> Any:
    """Calls a sync function as a program does before `asyncio.run`: on the loop's thread, while the loop is stopped.

    So what it makes can be tied to that thread, as a `sqlite3` connection is, and it can run a loop of its own.
    """
    return started(job, _loop_thread().interrupt_for).result()


def cancel_the_callers(is_too_late: Callable[[], bool]) -> None:
    """Cancels the tasks in which the harness awaits a store's methods, as a timeout would. Its own tasks go on."""
    import asyncio

    def cancel() -> None:
        for task in () if is_too_late() else asyncio.all_tasks():
            frame = getattr(task.get_coro(), "cr_frame", None)
            if frame and frame.f_globals.get("__name__", "").startswith((__name__, "statecert.frameworks.")):
                task.cancel()

    _loop_thread().loop.call_soon_threadsafe(cancel)


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value


class _LoopThread:
    """Runs the event loop for good, and stops it for each job that needs its thread."""

    def __init__(self) -> None:
        import asyncio

        self.loop = asyncio.new_event_loop()
        self.loop.set_task_factory(_new_task)
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._is_in_a_job = False
        self._tasks: set[asyncio.Task[Any]] = set()
        """A loop does not keep its tasks alive, and one that hangs would be collected with a warning."""
        threading.Thread(target=self._run, name=_LOOP_THREAD, daemon=True).start()

    def wait_for(self, value: Awaitable[Any]) -> Any:
        """Awaits the value in a new task, and returns its result. `run_coroutine_threadsafe` costs twice as much."""
        finished: queue.SimpleQueue[asyncio.Task[Any]] = queue.SimpleQueue()

        def start() -> None:
            task = self.loop.create_task(_awaited(value))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            task.add_done_callback(finished.put)

        self.loop.call_soon_threadsafe(start)
        task = finished.get()
        if task.cancelled():
            raise CancelledError  # Unlike asyncio's, this one is an Exception, for which the backend answers.
        return task.result()

    def interrupt_for(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        # A job may run this very loop for a while, and must not be cut short by the next.
        self.loop.call_soon_threadsafe(lambda: self._is_in_a_job or self.loop.stop())

    def _run(self) -> None:
        import asyncio

        while True:
            self._is_in_a_job = False
            # A task that raises one of these ends the run of the loop, and still passes it on to its caller.
            with suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()
            self._is_in_a_job = True
            while not self._jobs.empty():
                asyncio.set_event_loop(self.loop)
                self._jobs.get()()


_loop_thread = cache(_LoopThread)


def _forget_the_threads() -> None:
    """Makes a forked process, which has none of them, start its own."""
    _loop_thread.cache_clear()
    while not _idle.empty():
        _idle.get()


os.register_at_fork(after_in_child=_forget_the_threads)


def _new_task(loop: "asyncio.AbstractEventLoop", coroutine: Any, **options: Any) -> Any:
    import asyncio

    owner = current_tracer.get()
    if owner and not owner.is_over and inspect.iscoroutine(coroutine):
        return owner.new_task(coroutine, partial(asyncio.Task, loop=loop, **options))
    return asyncio.Task(coroutine, loop=loop, **options)
