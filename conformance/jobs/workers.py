"""Several workers on one job: what each has found so far, and which are lost."""

import queue
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from statecert.deadlines import CLEANUP_SECONDS, Budget, Deadline
from statecert.errors import SetupError
from statecert.jobs.gateways import Gateway
from statecert.jobs.job import Settings, not_started
from statecert.jobs.messages import READY, STOP, Order, Update, order_bytes
from statecert.jobs.resolving import Connection
from statecert.jobs.runner import Progress
from statecert.jobs.xdist import Gone, Message, XdistSession
from statecert.reports.merging import bounded, merged
from statecert.reports.plan_done import held_to_its_plan
from statecert.reports.result import STOPPED, Result, revised, with_incident

_START_SECONDS = 60.0
_TICK_SECONDS = 0.1
_EXIT_SECONDS = 2.0


@dataclass
class _Worker:
    deadline: Deadline
    """When it is given up."""
    channel: Any = None
    result: Result | None = None
    done: float = 0.0
    is_over: bool = False


class Workers:
    def __init__(self, gateways: Sequence[Gateway], connection: Connection, settings: Settings, budget: Budget) -> None:
        self._gateways, self._connection, self._settings, self._budget = gateways, connection, settings, budget
        self._workers = [_Worker(Deadline(_START_SECONDS + 3 * connection.timeout)) for _ in gateways]
        self._losses: list[str] = []
        self._has_news = False

    def run(self, tell: Callable[[Progress], None]) -> Result:
        session = XdistSession(self._gateways, "statecert.jobs.worker")
        with tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True) as scratch:
            session.start()
            try:
                while not all(worker.is_over for worker in self._workers):
                    with suppress(queue.Empty):
                        self._hear(session.events.get(timeout=_TICK_SECONDS), Path(scratch))
                    if self._budget.is_stopped:
                        self._stop_all()
                    self._give_up_on_the_late()
                    if self._has_news and session.events.empty():
                        self._has_news = False
                        tell(Progress(self._so_far(), sum(one.done for one in self._workers) / len(self._workers)))
            finally:
                self._stop_all()
                session.join(_EXIT_SECONDS)
        if any(worker.result for worker in self._workers):
            return self._so_far()
        if self._budget.is_stopped:
            return with_incident(not_started(self._settings), STOPPED)
        raise SetupError(self._losses[0], "Check --tx, and that each machine has this version of statecert.")

    def _so_far(self) -> Result:
        result = merged([worker.result for worker in self._workers if worker.result])
        stopped = [STOPPED] * self._budget.is_stopped
        return held_to_its_plan(revised(result, incidents=bounded(self._losses + result.report.incidents + stopped)))

    def _order_for(self, place: int, scratch: Path) -> Order:
        settings = replace(self._settings, worker=place, workers=len(self._workers))
        if self._gateways[place].is_local:
            return Order(self._connection, settings, self._budget.left, scratch)
        return Order(self._connection, replace(settings, database=None), self._budget.left, None)

    def _hear(self, event: Message | Gone, scratch: Path) -> None:
        worker = self._workers[event.place]
        if isinstance(event, Gone):
            self._lose(event.place, f"{'died' if worker.result else 'could not start'}: {event.why}")
        elif event.content == READY:
            worker.channel = event.channel
            _send(worker, order_bytes(self._order_for(event.place, scratch)))
        elif isinstance(event.content, str):
            event.channel.close()
            self._lose(event.place, f"has {event.content}, and this machine has {READY}.")
        elif not worker.is_over:
            if not worker.result:
                worker.deadline = self._budget.for_worker()
            update = msgspec.json.decode(event.content, type=Update)
            result = update.progress.result
            worker.result = Result(result.report, result.traces or (worker.result or result).traces)
            worker.done, worker.is_over, self._has_news = update.progress.done, update.is_last, True

    def _stop_all(self) -> None:
        for worker in self._workers:
            worker.deadline = worker.deadline.within(CLEANUP_SECONDS + 1)
            if worker.channel:
                _send(worker, STOP)
                worker.channel = None

    def _give_up_on_the_late(self) -> None:
        for place, worker in enumerate(self._workers):
            if worker.deadline.has_passed:
                self._lose(place, "stopped answering." if worker.result else "did not start in time.")

    def _lose(self, place: int, what_happened: str) -> None:
        worker = self._workers[place]
        if not worker.is_over:
            worker.is_over = True
            self._losses.append(f"Worker {place + 1} ({self._gateways[place].place}) {what_happened}")


def _send(worker: _Worker, content: bytes | str) -> None:
    # If it is dead, xdist is about to say so.
    with suppress(OSError):
        worker.channel.send(content)
