"""A pool that runs each map's tasks in a forked process, for a store that lives in the harness's own.

A fork has the store's library imported already, and needs no task to be sent to it. The job meanwhile runs the sources
that need its own port. Whatever a fork does not deliver, the job runs itself, so forks decide nothing but the speed.
"""

import fcntl
import gc
import os
import pickle
import signal
import stat
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.drive.pool import Pool, T, Task, reruns_needed_by, skipped_calls
from statecert.judge.history import History

_OUR_THREADS = ("MainThread", "statecert-", "asyncio_")
"""Those of the event loop's executor are named by asyncio. A fork makes a loop and threads of its own."""


_Delivery = tuple[Any, int, set[str]]
"""A result, with its number of calls, and the calls that have had a reply."""


def has_spare_cores() -> bool:
    """Tells whether this is Linux with a core that is idle now. On a busy machine, forks would only add work."""
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) == 1 or os.environ.get("PYTHON_CPU_COUNT") == "1":
        return False
    try:
        running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[0])
    except (OSError, ValueError, IndexError):
        return False
    return running < (os.cpu_count() or 1)


class ForkingPool(Pool):
    def __init__(self, port: LivePort) -> None:
        super().__init__(port)
        self._live_port = port
        self._forks = ExitStack()

    def __exit__(self, *_: object) -> None:
        self._forks.close()

    def map(
        self, context: RunContext, tasks: Iterable[Task[T]], reruns_needed: Callable[[Any], int] = reruns_needed_by
    ) -> Iterator[T]:
        listed, fork = list(tasks), None
        if listed and not self.retries and _can_fork():
            with suppress(OSError):  # The machine has no process or no disk to spare.
                fork = self._forks.enter_context(_Fork(self._live_port, context, listed))
        return (self._delivered(context, task, fork) if fork else task(context) for task in listed)

    def abandon(self, context: RunContext) -> list[Any]:
        self._forks.close()
        return []

    def _delivered(self, context: RunContext, task: Task[Any], fork: "_Fork") -> Any:
        delivery = fork.take() if fork.skipped_calls == skipped_calls(context) else None
        if delivery is None:
            fork.close()
            return task(context)
        result, operations, answered = delivery
        if _has_hung(result):
            # The load, or the fork itself, may be the cause.
            self._forks.close()
            result = task(context)
            self.retries += not _has_hung(result)
        else:
            self._port.operations += operations
            context.answered.update(answered)
        return result


class _Fork(ExitStack):
    """Writes its results to a file, so that it never waits for the job, and a byte to a pipe after each."""

    def __init__(self, port: LivePort, context: RunContext, tasks: list[Task[Any]]) -> None:
        super().__init__()
        self.skipped_calls = skipped_calls(context)
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True))
            path = os.path.join(folder, "results")
            self._results = stack.enter_context(open(os.open(path, os.O_RDONLY | os.O_CREAT), "rb"))
            reading, writing = os.pipe()
            self._bell = stack.enter_context(open(reading, "rb", buffering=0))
            with open(writing, "wb", buffering=0) as bell, warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)  # Of the threads that `_can_fork` has allowed.
                sys.stdout.flush()
                if not (process := os.fork()):
                    self._bell.close()
                    _work(port, context, tasks, path, bell.fileno())
            stack.callback(_end, process)
            self.push(stack.pop_all())

    def take(self) -> _Delivery | None:
        """Waits for the next result. Returns None if the fork has ended without it."""
        with suppress(Exception):
            if self._bell.read(1):
                delivery: _Delivery = pickle.load(self._results)
                return delivery
        return None


def _work(job_port: LivePort, context: RunContext, tasks: list[Task[Any]], path: str, bell: int) -> NoReturn:
    """Runs in the fork. It ends without a word at any trouble, which the job then meets for itself."""
    try:
        # A collection would touch, and so copy, every page.
        gc.freeze()
        tempfile.tempdir = os.path.dirname(path)
        port, skipped = job_port.sibling(), skipped_calls(context)
        with open(path, "wb") as results:
            for task in tasks:
                before = port.operations
                result = task(replace(context, port=port))
                if skipped_calls(context) != skipped:
                    break
                results.write(pickle.dumps((result, port.operations - before, context.answered)))
                results.flush()
                os.write(bell, b".")
    finally:
        os._exit(0)


def _end(process: int) -> None:
    with suppress(OSError):
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)


def _has_hung(result: object) -> bool:
    return isinstance(result, History) and result.failure is not None and result.failure.is_silence


def _can_fork() -> bool:
    """Tells whether the store has no thread, which a fork would lose, and no open database, which it would share."""
    threads = threading.enumerate()
    try:
        if len(os.listdir("/proc/self/task")) > len(threads) or not all(map(_is_ours, threads)):
            return False
        return not any(_is_a_database(int(descriptor)) for descriptor in os.listdir("/proc/self/fd"))
    except OSError:
        return False


def _is_ours(thread: threading.Thread) -> bool:
    return thread.name.startswith(_OUR_THREADS) or type(thread).__module__ == "rich.live"


def _is_a_database(descriptor: int) -> bool:
    with suppress(OSError):
        is_a_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
        return descriptor > 2 and is_a_file and bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR)
    return False
