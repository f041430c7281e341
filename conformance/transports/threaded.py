"""The base of a link whose calls block, so that each call which is submitted needs a thread."""

import itertools
import queue
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from statecert.deadlines import Deadline
from statecert.transports.link import Arrival, Link
from statecert.transports.threads import in_background


class ThreadedLink(Link):
    def __init__(self) -> None:
        self._tickets = itertools.count()
        self.running: set[int] = set()
        """The tickets of the calls that have not ended."""
        # Not a SimpleQueue: in CPython 3.11 its `get` waits for ever if the time runs out before it starts to wait.
        self._arrivals: queue.Queue[Arrival | BaseException] = queue.Queue()

    def expect(self, call: Callable[[], tuple[int, Any]]) -> int:
        """Runs a call on another thread, and returns its ticket. The call gives when it started, and its result."""
        ticket = next(self._tickets)
        self.running.add(ticket)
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
        self.running.discard(ticket)
