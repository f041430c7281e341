"""The stores of an HTTP server, each with a thread of its own, so that a slow call delays no other store."""

import asyncio
import contextlib
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Protocol

from statecert.protocol.backend import Json
from statecert.transports.codec import encode_result
from statecert.transports.dispatcher import BadRequest, Dispatcher, UnknownStore
from statecert.transports.threads import in_background

MAX_STORES = 1000

_CLOSING_SECONDS = 5.0

Job = Callable[[], None]


class TooManyStores(Exception):
    pass


class OpenStores(Protocol):
    """What an HTTP server puts its calls to. To be used from one event loop."""

    async def answer(self, method: str, params: Json) -> bytes:
        """The result of a call whose params fit their schema, as JSON."""

    async def discard_idle(self, seconds: float) -> None:
        """Delete the stores of clients that went away."""

    async def shut_down(self) -> None: ...


class _Lane:
    """Runs one store's calls in order on one thread, as a backend sees them over stdio."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.calls = 0
        """In flight, on this thread or another."""
        self.last_used = time.monotonic()
        in_background(self._work)

    def _work(self) -> None:
        while job := self.jobs.get():
            job()


class Stores:
    """Those of a Python backend."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._lanes: dict[str, _Lane] = {}

    async def answer(self, method: str, params: Json) -> bytes:
        if method == "hello":
            return self._handle(method, params)
        name = params["store"]
        lane = self._lanes.get(name) or self._new_lane(name, method)
        # A close must get past a call that hangs: abandoning the hold may be what frees that call.
        overtakes = method == "close" and lane.calls and self._dispatcher.is_open(name)
        start = in_background if overtakes or self._dispatcher.may_block(method, params) else lane.jobs.put
        outcome: Future[bytes] = Future()
        lane.calls += 1
        try:
            start(partial(self._settle, outcome, method, params))
            return await asyncio.wrap_future(outcome)
        finally:
            lane.calls -= 1
            lane.last_used = time.monotonic()
            if (overtakes or not lane.calls) and not self._dispatcher.is_open(name) and self._lanes.get(name) is lane:
                self._lanes.pop(name).jobs.put(None)

    async def discard_idle(self, seconds: float) -> None:
        now = time.monotonic()
        await self._discard([name for name, lane in self._lanes.items() if now - lane.last_used > seconds])

    async def shut_down(self) -> None:
        await self._discard(list(self._lanes))
        self._dispatcher.remove_scratch()

    async def _discard(self, names: list[str]) -> None:
        closings = [self.answer("close", {"store": name, "discard": True}) for name in names]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*closings, return_exceptions=True), _CLOSING_SECONDS)

    def _new_lane(self, name: str, method: str) -> _Lane:
        if method != "open":
            raise UnknownStore(f"No store {name!r} is open")
        if len(self._lanes) >= MAX_STORES:
            raise TooManyStores(f"{MAX_STORES} stores are open, which is the limit. Close some")
        lane = self._lanes[name] = _Lane()
        return lane

    def _settle(self, outcome: Future[bytes], method: str, params: Json) -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(self._handle(method, params))
            except Exception as error:
                outcome.set_exception(error)
            except BaseException as error:
                outcome.set_exception(RuntimeError(f"the call ended in {error!r}"))

    def _handle(self, method: str, params: Json) -> bytes:
        if method != "open":
            return encode_result(self._dispatcher.handle(method, params))
        # A client has no say in where the server writes.
        params.pop("dir", None)
        try:
            return encode_result(self._dispatcher.handle(method, params))
        except LookupError as error:
            # A KeyError is an accident. A plain LookupError says that the store is missing, or is there already.
            if type(error) is not LookupError:
                raise
            raise (UnknownStore if params["resume"] else BadRequest)(str(error)) from None
