"""Keeps many stores in flight, each on a worker: a thread with a port of its own.

The workers only run early what a job would run next. Results are handed over in the job's order, and one is thrown away
if the job has since learnt something that would have changed its task. So the width decides nothing but the speed.

Whatever uses the job's own port, as diagnosis does, runs alone: the workers are drained first.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Self

from msgspec.structs import replace

from statecert.deadlines import CLEANUP_SECONDS, Deadline, checkpoint
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.drive.lookahead import Done, Lookahead, Slot, T, Task
from statecert.drive.port import Port

_MAX_WAITING_BYTES = 16 << 20
_LEAD_FOR_A_WORKER = 4
"""However many results wait, the tasks that are wanted now are run this far ahead."""
_WORKERS_FOR_A_WAITING_WRITE = 10
"""Each write that waits for a hold takes a thread of the server. If they took all, no `release` could ever end them."""
_DRAIN_SECONDS = 1.0
"""How long a worker may go on with its task, before that is called off."""
_NAP_SECONDS = 0.05


class _CalledOff(BaseException):
    pass


class Pool:
    """Only the thread that runs the job may call it."""

    def __init__(self, port: Port) -> None:
        self.width = port.width if isinstance(port, LivePort) else 1
        """Halved whenever a task goes well only alone."""
        self.was_wide = self.width > 1
        self.retries = 0
        """The tasks that were run again because of the load."""
        self._port = port
        self._lookaheads: list[Lookahead[Any]] = []
        self._awaited: tuple[Lookahead[Any], Slot] | None = None
        self._lock = threading.RLock()
        self._has_work, self._has_news = threading.Condition(self._lock), threading.Condition(self._lock)
        self._workers: set[LivePort] = set()
        self._writers: set[LivePort] = set()
        """The workers that may have a write waiting."""
        self._writer_left = threading.Condition(self._lock)
        self._busy_workers, self._is_at_rest = 0, False
        self._drain: Deadline | None = Deadline(0)
        """None while the workers are at work."""

    def __enter__(self) -> Self:
        if self.was_wide and isinstance(self._port, LivePort):
            self._port.before_action = self._make_way
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._drain_workers(0, Deadline(CLEANUP_SECONDS - 1))
        finally:
            for worker in list(self._workers):
                worker.let_go()
            if isinstance(self._port, LivePort):
                self._port.before_action = None

    @property
    def calls_awaited(self) -> int:
        """Changes with each call of the task that the job is waiting for, or else with that of any worker."""
        awaited = self._awaited
        worker = awaited[1].port if awaited else None
        return self._port.operations + sum(one.operations for one in ([worker] if worker else list(self._workers)))

    def add(self, lookahead: Lookahead[T]) -> Lookahead[T]:
        """Its tasks may start at once."""
        if self.width > 1:
            # A generator's error comes again when its task is due.
            with suppress(Exception):
                lookahead.find_long_tasks()
            with self._lock:
                self._lookaheads.append(lookahead)
                self._has_work.notify()
        return lookahead

    def remove(self, lookahead: Lookahead[Any]) -> None:
        with self._lock:
            if lookahead in self._lookaheads:
                self._lookaheads.remove(lookahead)

    def results(self, lookahead: Lookahead[T]) -> Iterator[T]:
        """Of one that was added."""
        if not self.was_wide:
            yield from (task(lookahead.context) for task in lookahead.tasks)
            return
        while True:
            with self._lock:
                slot = lookahead.head()
            if slot is None:
                self.remove(lookahead)
                return
            yield self._result(lookahead, slot)

    def run(self, context: RunContext, task: Task[T]) -> T:
        """A task that could not be foreseen."""
        (result,) = self.results(self.add(Lookahead(context, [task])))
        return result

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """For planned work on the job's own port. The workers first get as far as they can, and stay connected."""
        while self._workers and not self._is_at_rest:
            with self._lock:
                self._is_at_rest = self._busy_workers == 0
                if not self._is_at_rest:
                    self._has_news.wait(_NAP_SECONDS)
            checkpoint()
        try:
            yield
        finally:
            with self._lock:
                self._is_at_rest = False
                self._has_work.notify()

    def leftovers(self, lookahead: Lookahead[T]) -> Iterator[T]:
        """The results that are ready out of their turn, for a job that ends early."""
        with self._lock:
            ready = lookahead.sound_results()
        self.remove(lookahead)
        return (self._accept(lookahead, done) for done in ready)

    def _result(self, lookahead: Lookahead[T], slot: Slot) -> T:
        done = self._wait_for(lookahead, slot)
        if done and not done.reruns_needed:
            return self._accept(lookahead, done)
        for _ in range(done.reruns_needed if done else 1):
            result: T = slot.task(lookahead.context)
            if lookahead.reruns_needed(result):
                return result
        if done and not done.met_absence:
            self.retries += 1
            self.width = max(self.width // 2, 1)
        return result

    def _accept(self, lookahead: Lookahead[T], done: Done) -> T:
        self._port.operations += done.operations
        lookahead.context.answered.update(done.answered)
        result: T = done.result
        return result

    def _wait_for(self, lookahead: Lookahead[Any], slot: Slot) -> Done | None:
        """None if the pool has narrowed to the job's own port."""
        cache_key = lookahead.cache_key

        def is_stale(done: Done) -> bool:
            return done.cache_key != cache_key

        def was_crowded(done: Done) -> bool:
            return bool(done.reruns_needed) and done.width > self.width

        while True:
            with self._lock:
                if slot.done and (is_stale(slot.done) or was_crowded(slot.done)):
                    lookahead.redo(is_stale)
                    self.retries += lookahead.redo(was_crowded)
                if slot.done or self.width == 1:
                    lookahead.pop()
                    self._awaited = None
                    self._has_work.notify()
                    return slot.done
                if not self._awaited:
                    self._awaited = lookahead, slot
                    self._start_workers()
                    self._has_work.notify()
                self._has_news.wait(_NAP_SECONDS)
            checkpoint()

    def _make_way(self, action: str) -> None:
        if self._workers and not self._is_at_rest:
            self._drain_workers(_DRAIN_SECONDS, Deadline())

    def _drain_workers(self, grace: float, deadline: Deadline) -> None:
        """They hang up too, since even an idle connection may take one of a server's few threads."""
        with self._lock:
            self._drain = Deadline(grace)
            self._has_work.notify_all()
        while self._workers and not deadline.has_passed:
            with self._lock:
                self._has_news.wait(_NAP_SECONDS)
            checkpoint()

    def _start_workers(self) -> None:
        self._drain = None
        while len(self._workers) < self.width and isinstance(self._port, LivePort):
            worker = self._port.sibling()
            worker.before_action = partial(self._admit, worker)
            self._workers.add(worker)
            threading.Thread(target=self._work, args=(worker,), name="statecert-lane", daemon=True).start()

    # The rest runs on the workers.

    def _work(self, worker: LivePort) -> None:
        try:
            work = self._take_work(worker)
            while work:
                lookahead, slot = work
                done = self._run(worker, lookahead, slot.task)
                if done is None:
                    _tidy(worker)
                # In one go, so that a worker is not seen to be idle between two tasks.
                with self._lock:
                    self._end_waiting(worker)
                    lookahead.finish(slot, done)
                    self._busy_workers -= 1
                    self._has_news.notify()
                    work = self._take_work(worker)
        finally:
            _tidy(worker)
            with self._lock:
                self._workers.remove(worker)
                self._has_news.notify()

    def _take_work(self, worker: LivePort) -> tuple[Lookahead[Any], Slot] | None:
        with self._lock:
            while self._drain is None:
                if not self._is_at_rest and (work := next(self._work_by_urgency(), None)):
                    work[0].start(work[1], worker)
                    self._busy_workers += 1
                    self._has_work.notify()
                    return work
                self._has_work.wait()
        return None

    def _work_by_urgency(self) -> Iterator[tuple[Lookahead[Any], Slot]]:
        if self._awaited and not (self._awaited[1].port or self._awaited[1].done):
            yield self._awaited
        everything = self._lookaheads
        yield from ((one, slot) for one in everything if (slot := one.overdue()))
        wanted = [one for one in everything if one.is_wanted and one.lead < _LEAD_FOR_A_WORKER * self.width]
        wanted.sort(key=lambda one: one.lead)
        has_room = sum(one.size for one in everything) < _MAX_WAITING_BYTES
        yield from ((one, slot) for one in wanted + everything * has_room if (slot := one.fresh()))

    def _run(self, worker: LivePort, lookahead: Lookahead[Any], task: Task[Any]) -> Done | None:
        done, before, shared = Done(lookahead.cache_key, self.width), worker.operations, lookahead.context
        context = replace(shared, port=worker, absent=set(shared.absent), answered=set(shared.answered))
        worker.short_timeout, worker.long_settle, absent = self._port.short_timeout, False, len(context.absent)
        try:
            result = task(context)
            done.met_absence = len(context.absent) > absent
            done.reruns_needed = lookahead.reruns_needed(result) or done.met_absence
            if not done.reruns_needed:
                done.keep(result)
        except _CalledOff:
            return None
        except BaseException:
            # If it is not for the load, it is raised again where the job can deal with it.
            done.reruns_needed = 1
            _tidy(worker)
        done.operations, done.answered = worker.operations - before, context.answered
        return done

    def _admit(self, worker: LivePort, action: str) -> None:
        self._check_for_a_drain()
        if action == "begin":
            with self._lock:
                while len(self._writers - {worker}) >= max(self.width // _WORKERS_FOR_A_WAITING_WRITE, 1):
                    self._writer_left.wait(_NAP_SECONDS)
                    self._check_for_a_drain()
                self._writers.add(worker)
        elif worker in self._writers and not worker.has_a_waiting_write and action != "close":
            self._end_waiting(worker)

    def _end_waiting(self, worker: LivePort) -> None:
        with self._lock:
            self._writers.discard(worker)
            self._writer_left.notify()

    def _check_for_a_drain(self) -> None:
        drain = self._drain
        if drain and drain.has_passed:
            raise _CalledOff


def _tidy(worker: LivePort) -> None:
    """Nothing is judged here, and a worker has nobody to tell."""
    with suppress(Exception):
        worker.close()
