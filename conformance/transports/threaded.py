"""Overlapping calls for a link whose calls block: a thread for each."""

import itertools
import queue
import threading
import time
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from statecert.protocol.backend import Json
from statecert.transports.link import Arrival, Link, Request
from statecert.transports.threads import in_background


class ThreadedLink(Link):
    def __init__(self) -> None:
        self._tickets = itertools.count()
        self._arrivals: queue.SimpleQueue[Arrival | BaseException] = queue.SimpleQueue()

    @abstractmethod
    def exchange(self, method: str, params: Json, seconds: float) -> Any:
        """One call, on any thread. It need not keep to `seconds`: nobody waits longer for it."""

    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        tickets = [next(self._tickets) for _ in requests]
        start = threading.Barrier(len(requests)) if len(requests) > 1 else None
        for ticket, request in zip(tickets, requests, strict=True):
            in_background(partial(self._deliver, ticket, request, seconds, start))
        return tickets

    def collect(self, seconds: float) -> Arrival | None:
        try:
            arrival = self._arrivals.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(arrival, BaseException):
            raise arrival
        return arrival

    def _deliver(self, ticket: int, request: Request, seconds: float, start: threading.Barrier | None) -> None:
        try:
            if start:
                start.wait()
            started = time.monotonic_ns()
            result = self.exchange(*request, seconds)
            self._arrivals.put(Arrival(ticket, result, started, time.monotonic_ns()))
        except BaseException as error:
            self._arrivals.put(error)
