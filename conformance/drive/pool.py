"""An ordered map that keeps many stores in flight, each on a worker: a thread with a port of its own.

Results are handed over in the order of their tasks, so the width decides nothing but the speed. Whatever uses the job's
own port runs alone, since load that the harness causes must accuse nobody.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from statecert.deadlines import CLEANUP_SECONDS, Deadline, checkpoint
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.drive.port import Port
from statecert.judge.history import History
from statecert.transports.threads import started

T = TypeVar("T")

Task = Callable[[RunContext], T]
"""Uses stores of its own, and changes nothing else. So it may run on any thread, and more than once."""

_TASKS_FOR_A_WORKER = 4
"""A map draws this many tasks at a time for each worker, and holds at most twice as many results."""
_WORKERS_FOR_A_WAITING_WRITE = 10
"""Each write that waits for a hold takes a thread of the server. If they took all, no `release` could ever end them."""
_GRACE_SECONDS = 1.0
"""How long a task may go on before it is called off, when the job needs the target to itself."""
_NAP_SECONDS = 0.05
_RUNS_OF_A_RACE = 10


def reruns_needed_by(history: History | None) -> int:
    """Returns how many runs alone must go well to show that load spoilt a history, or 0 if load cannot have."""
    if history is None:
        return 0
    failure = history.failure
    if failure and (not failure.call_error or failure.call_error.kind == "garbled"):
        return 0
    is_indeterminate = any(count for key, count in history.counts.items() if key.startswith("evaded:"))
    if not (is_indeterminate or history.counts["crowded"] or any(entry.call_error for entry in history.tape)):
        return 0
    return _RUNS_OF_A_RACE if failure and any(event.step.client for event in history.events) else 1


class _CalledOff(BaseException):
    pass


class _Attempt(Struct):
    """One run of a task beside others."""

    context: RunContext
    """A copy of the job's, with the worker's port."""
    width: int
    skipped_calls: int
    result: Any = None
    reruns_needed: int = 0
    operations: int = 0


class _Item(Struct, eq=False):
    """A task whose result has not been handed over yet."""

    context: RunContext
    task: Task[Any]
    reruns_needed: Callable[[Any], int]
    urgency: int
    """How many results of its map came before it, when it was drawn."""
    attempt: _Attempt | None = None
    """Once a worker is done with it."""


class Pool:
    """Only the thread that runs the job may call it. That thread also hands out the tasks, whenever it waits."""

    def __init__(self, port: Port) -> None:
        self.width = port.width if isinstance(port, LivePort) else 1
        """Halved whenever a task goes well only alone."""
        self.was_wide = self.width > 1
        self.retries = 0
        """The tasks that were run again because of the load."""
        self._port = port
        self._queued: list[_Item] = []
        self._running: dict[Future[_Attempt | None], tuple[_Item, LivePort]] = {}
        self._done: list[_Item] = []
        self._idle: list[LivePort] = []
        self._watched: list[LivePort] = []
        """The workers that the job is waiting for."""
        self._is_planned = False
        self._call_off = Deadline()
        self._writers: set[LivePort] = set()
        """The workers that may have a write waiting."""
        self._writer_left = threading.Condition()

    def __enter__(self) -> Self:
        if self.was_wide and isinstance(self._port, LivePort):
            self._port.before_action = self._make_way
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._drain(0, Deadline(CLEANUP_SECONDS - 1))
        finally:
            for worker in (*self._idle, *(worker for _, worker in self._running.values())):
                worker.let_go()
            if isinstance(self._port, LivePort):
                self._port.before_action = None

    @property
    def calls_awaited(self) -> int:
        """Changes with each call of the task that the job is waiting for, or else with that of any worker."""
        return self._port.operations + sum(worker.operations for worker in self._watched)

    def map(
        self, context: RunContext, tasks: Iterable[Task[T]], reruns_needed: Callable[[Any], int] = reruns_needed_by
    ) -> Iterator[T]:
        """Returns the tasks' results in order. The first tasks are drawn at once, and the rest as results are taken."""
        if self.width == 1:
            return (task(context) for task in tasks)
        left, window = iter(tasks), deque[_Item]()

        def refill() -> None:
            size = _TASKS_FOR_A_WORKER * self.width
            while len(window) <= size and (drawn := list(itertools.islice(left, size))):
                items = [_Item(context, task, reruns_needed, place) for place, task in enumerate(drawn, len(window))]
                window.extend(items)
                self._queued = sorted(self._queued + items, key=lambda item: item.urgency)

        def results() -> Iterator[T]:
            while window:
                yield self._result(window.popleft())
                refill()

        refill()
        return results()

    @contextmanager
    def planned_work(self, is_planned: bool = True) -> Iterator[None]:
        """Makes a use of the job's own port wait until the workers are done. Elsewhere, such a use calls them off."""
        earlier, self._is_planned = self._is_planned, is_planned
        try:
            yield
        finally:
            self._is_planned = earlier

    def abandon(self, context: RunContext) -> list[Any]:
        """Drops a context's tasks that have not started. Returns the results that were ready out of their turn."""
        self._queued = [item for item in self._queued if item.context is not context]
        ready = [item.attempt for item in self._done if item.context is context and item.attempt]
        self._done = [item for item in self._done if item.context is not context]
        return [self._accept(context, attempt) for attempt in ready if not attempt.reruns_needed]

    def _result(self, item: _Item) -> Any:
        """Returns a worker's result, unless the load may have spoilt it. Then the task is run alone."""
        attempt = self._wait_for(item)
        if attempt and not attempt.reruns_needed:
            return self._accept(item.context, attempt)
        with self.planned_work(False):
            for _ in range(attempt.reruns_needed if attempt else 1):
                result = item.task(item.context)
                if item.reruns_needed(result):
                    return result
        if attempt and skipped_calls(attempt.context) == attempt.skipped_calls:
            self.retries += 1
            self.width = max(self.width // 2, 1)
        return result

    def _accept(self, context: RunContext, attempt: _Attempt) -> Any:
        self._port.operations += attempt.operations
        context.answered.update(attempt.context.answered)
        return attempt.result

    def _wait_for(self, item: _Item) -> _Attempt | None:
        """Returns the item's attempt, or None if it has none since the pool has narrowed to the job's own port."""
        while True:
            if self._is_void(item):
                self._queue_again([one for one in self._done if self._is_void(one)])
            if item.attempt:
                self._done.remove(item)
                return item.attempt
            if item in self._queued:
                self._queued.remove(item)
                if self.width == 1:
                    return None
                self._queued.insert(0, item)
            self._hand_out()
            self._collect(item)

    def _is_void(self, item: _Item) -> bool:
        """Tells whether its attempt sent calls that are now skipped, or failed under more load than there is now."""
        if item.attempt is None:
            return False
        was_crowded = bool(item.attempt.reruns_needed) and item.attempt.width > self.width
        return was_crowded or item.attempt.skipped_calls != skipped_calls(item.context)

    def _queue_again(self, items: list[_Item]) -> None:
        for item in items:
            self.retries += bool(item.attempt and item.attempt.reruns_needed and item.attempt.width > self.width)
            item.attempt = None
            self._done.remove(item)
        self._queued[:0] = items

    def _hand_out(self) -> None:
        self._call_off = Deadline()
        while self._queued and len(self._running) < self.width and isinstance(self._port, LivePort):
            item, worker = self._queued.pop(0), self._idle.pop() if self._idle else self._port.sibling()
            worker.before_action = partial(self._admit, worker)
            shared = item.context
            context = replace(shared, port=worker, absent=set(shared.absent), answered=set(shared.answered))
            attempt = _Attempt(context, self.width, skipped_calls(context))
            self._running[started(partial(self._attempt, item, attempt, worker))] = item, worker

    def _collect(self, awaited: _Item | None = None) -> None:
        """Waits a moment, and takes in the tasks that have ended."""
        running = self._running.values()
        self._watched = [worker for item, worker in running if item is awaited] or [worker for _, worker in running]
        for future in wait(self._running, _NAP_SECONDS, FIRST_COMPLETED).done:
            item, worker = self._running.pop(future)
            self._idle.append(worker)
            item.attempt = future.result()
            if item.attempt:
                self._done.append(item)
            else:
                self._queued.insert(0, item)
        checkpoint()

    def _make_way(self, action: str) -> None:
        while self._is_planned and self.width > 1 and (self._queued or self._running):
            self._hand_out()
            self._collect()
        # A process that is idle is in nobody's way, and would be slow to start again.
        if self._running or (self._idle and not (self._is_planned and self._port.hello.killable)):
            self._drain(_GRACE_SECONDS, Deadline())

    def _drain(self, grace: float, deadline: Deadline) -> None:
        """Calls off the workers and hangs them up, since even an idle connection may take one of a server's threads."""
        self._call_off = Deadline(grace)
        while self._running and not deadline.has_passed:
            self._collect()
        closing = [started(partial(_tidy, worker)) for worker in self._idle]
        while wait(closing, _NAP_SECONDS).not_done:
            if deadline.has_passed:
                return
            checkpoint()
        self._idle.clear()

    # The rest runs on the workers.

    def _attempt(self, item: _Item, attempt: _Attempt, worker: LivePort) -> _Attempt | None:
        """Runs the task, and fills in the attempt. Returns None if it was called off."""
        before = worker.operations
        try:
            attempt.result = item.task(attempt.context)
            met_absence = skipped_calls(attempt.context) != attempt.skipped_calls
            attempt.reruns_needed = item.reruns_needed(attempt.result) or met_absence
        except BaseException as error:
            _tidy(worker)
            if isinstance(error, _CalledOff):
                return None
            # If it is not for the load, it is raised again where the job can deal with it.
            attempt.reruns_needed = 1
        finally:
            self._end_waiting(worker)
        attempt.operations = worker.operations - before
        return attempt

    def _admit(self, worker: LivePort, action: str) -> None:
        """Holds a worker back while too many writes are waiting, and ends its task if that is called off."""
        if action == "begin":
            room = max(self.width // _WORKERS_FOR_A_WAITING_WRITE, 1)
            with self._writer_left:
                while len(self._writers - {worker}) >= room and not self._call_off.has_passed:
                    self._writer_left.wait(_NAP_SECONDS)
                self._writers.add(worker)
        elif worker in self._writers and not worker.has_a_waiting_write and action != "close":
            self._end_waiting(worker)
        if self._call_off.has_passed:
            raise _CalledOff

    def _end_waiting(self, worker: LivePort) -> None:
        with self._writer_left:
            self._writers.discard(worker)
            self._writer_left.notify()


def skipped_calls(context: RunContext) -> int:
    """Counts the calls that traces leave out. The count only grows, so it tells whether a job has learnt of more."""
    return len(context.absent) + len(context.avoided)


def _tidy(worker: LivePort) -> None:
    """Closes a worker's store and links. Nothing is judged here, and a worker has nobody to tell."""
    with suppress(Exception):
        worker.close()
