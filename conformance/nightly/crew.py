"""Several workers on one job: what each has found so far, and which are lost."""

import math
import queue
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from statecert.errors import SetupError
from statecert.nightly.brake import CLEANUP_SECONDS, GRACE_SECONDS, Brake
from statecert.nightly.gateways import Gateway
from statecert.nightly.messages import READY, STOP, Bulletin
from statecert.nightly.shift import LEAST_SECONDS, News
from statecert.nightly.xdist_session import Gone, Message, XdistSession
from statecert.reports.merging import bounded, merged
from statecert.reports.result import Result, revised

_TICK_SECONDS = 0.1
_STOP_SECONDS = CLEANUP_SECONDS + 1
_EXIT_SECONDS = 2.0


@dataclass
class _Worker:
    limit: float
    """When it is given up."""
    channel: Any = None
    result: Result | None = None
    progress: float = 0.0
    is_over: bool = False


class Crew:
    def __init__(self, gateways: Sequence[Gateway], order_for: Callable[[int], bytes], start_seconds: float) -> None:
        """`order_for` makes the order of a worker, by its place, at the moment when it is ready for it."""
        self._gateways, self._order_for = gateways, order_for
        self._workers = [_Worker(time.monotonic() + start_seconds) for _ in gateways]
        self._losses: list[str] = []
        self._has_news = False

    def work(self, plugin: str, deadline: float, brake: Brake, tell: Callable[[News], None]) -> Result | None:
        """`plugin` is the module that does a worker's part. Gives None if stopped before any worker had started."""
        session = XdistSession(self._gateways, plugin)
        session.start()
        try:
            while not all(worker.is_over for worker in self._workers):
                with suppress(queue.Empty):
                    self._hear(session.events.get(timeout=_TICK_SECONDS), deadline)
                if brake.pulled:
                    self._stop_all()
                self._give_up_on_the_late()
                if self._has_news and session.events.empty():
                    self._has_news = False
                    tell(News(self._so_far(), sum(worker.progress for worker in self._workers) / len(self._workers)))
        finally:
            self._stop_all()
            session.join(_EXIT_SECONDS)
        if any(worker.result for worker in self._workers):
            return self._so_far()
        if brake.pulled:
            return None
        raise SetupError(self._losses[0], "Check --tx, and that each machine has this version of statecert.")

    def _so_far(self) -> Result:
        result = merged([worker.result for worker in self._workers if worker.result])
        return revised(result, incidents=bounded(self._losses + result.report.incidents))

    def _hear(self, event: Message | Gone, deadline: float) -> None:
        worker = self._workers[event.place]
        if isinstance(event, Gone):
            self._lose(event.place, f"{'died' if worker.result else 'could not start'}: {event.why}")
        elif event.content == READY:
            worker.channel = event.channel
            _send(worker, self._order_for(event.place))
        elif isinstance(event.content, str):
            event.channel.close()
            self._lose(event.place, f"has {event.content}, and this machine has {READY}.")
        elif not worker.is_over:
            if not worker.result:
                worker.limit = max(deadline, time.monotonic() + LEAST_SECONDS) + GRACE_SECONDS + _STOP_SECONDS
            bulletin = msgspec.json.decode(event.content, type=Bulletin)
            result = bulletin.news.result
            worker.result = Result(result.report, result.traces or (worker.result or result).traces)
            worker.progress, worker.is_over, self._has_news = bulletin.news.progress, bulletin.is_last, True

    def _stop_all(self) -> None:
        for worker in self._workers:
            worker.limit = min(worker.limit, time.monotonic() + _STOP_SECONDS)
            if worker.channel:
                _send(worker, STOP)
                worker.channel = None

    def _give_up_on_the_late(self) -> None:
        for place, worker in enumerate(self._workers):
            if time.monotonic() > worker.limit:
                self._lose(place, "stopped answering." if worker.result else "did not start in time.")

    def _lose(self, place: int, what_happened: str) -> None:
        worker = self._workers[place]
        if not worker.is_over:
            worker.is_over, worker.limit = True, math.inf
            self._losses.append(f"Worker {place + 1} ({self._gateways[place].place}) {what_happened}")


def _send(worker: _Worker, content: bytes | str) -> None:
    # If it is dead, xdist is about to say so.
    with suppress(OSError):
        worker.channel.send(content)
