"""Overlapping calls for a link whose calls block: a thread for each."""

import itertools
import queue
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from statecert.deadlines import Deadline
from statecert.protocol.backend import Json
from statecert.transports.link import Arrival, Link, Request
from statecert.transports.threads import in_background

_STRAGGLER_SECONDS = 0.25


class ThreadedLink(Link):
    def __init__(self) -> None:
        self._tickets = itertools.count()
        self._running: set[int] = set()
        # Not a SimpleQueue: in CPython 3.11 its `get` waits for ever if the time runs out before it starts to wait.
        self._arrivals: queue.Queue[Arrival | BaseException] = queue.Queue()

    @abstractmethod
    def exchange(self, method: str, params: Json, seconds: float) -> Any:
        """One call, on any thread. It need not keep to `seconds`: nobody waits longer for it."""

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        start = threading.Barrier(len(requests)) if len(requests) > 1 else None

        def timed(request: Request) -> tuple[int, Any]:
            if start:
                start.wait()
            return time.monotonic_ns(), self.exchange(*request, seconds)

        return [self.expect(partial(timed, request)) for request in requests]

    def expect(self, call: Callable[[], tuple[int, Any]]) -> int:
        """The ticket of a call that runs on another thread, and gives when it started and its result."""
        ticket = next(self._tickets)
        self._running.add(ticket)
        in_background(partial(self._deliver, ticket, call))
        return ticket

    def collect(self, seconds: float) -> Arrival | None:
        try:
            arrival = Deadline(seconds).wait(self._next_arrival)
        except TimeoutError:
            return None
        if isinstance(arrival, BaseException):
            raise arrival
        return arrival

    def await_stragglers(self) -> None:
        """Gives overlapping calls a moment to end after one has failed, so that none writes to a deleted store."""
        deadline = Deadline(_STRAGGLER_SECONDS)
        while self._running and not deadline.has_passed:
            time.sleep(0.001)
        self._running.clear()

    def _next_arrival(self, seconds: float) -> Arrival | BaseException:
        try:
            return self._arrivals.get(timeout=seconds)
        except queue.Empty:
            raise TimeoutError from None

    def _deliver(self, ticket: int, call: Callable[[], tuple[int, Any]]) -> None:
        try:
            started, result = call()
            self._arrivals.put(Arrival(ticket, result, started, time.monotonic_ns()))
        except BaseException as error:
            self._arrivals.put(error)
        self._running.discard(ticket)
