"""The stores of an HTTP server, each with a thread of its own, so that a slow call delays no other store."""

import asyncio
import contextlib
import queue
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from statecert.protocol.backend import Json
from statecert.transports.codec import encode_result
from statecert.transports.dispatcher import BadRequest, Dispatcher, UnknownStore
from statecert.transports.threads import awaitable, in_background, started

_MAX_STORES = 1000
_CLOSING_SECONDS = 5.0


class TooManyStores(Exception):
    pass


class _StoreThread:
    """Runs one store's calls in order on one thread, as a backend sees them over stdio."""

    def __init__(self) -> None:
        self.jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.calls = 0
        """In flight, on this thread or another."""
        self.last_used = time.monotonic()
        in_background(self._work)

    def _work(self) -> None:
        while job := self.jobs.get():
            job()


class Stores(ABC):
    """Hands the calls of one event loop to threads, on which a subclass answers them."""

    idle_seconds = 3600.0
    when_full = "which is the limit. Close some"

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._threads: dict[str, _StoreThread] = {}
        self._last_used = time.monotonic()

    async def answer(self, method: str, params: Json) -> bytes:
        """Returns the result of a call whose params fit their schema, as JSON."""
        if method == "hello":
            return self._encoded(method, params)
        name = params["store"]
        thread = self._threads.get(name) or self._new_thread(name, method)
        # A close must get past a call that hangs: abandoning the hold may be what frees that call.
        overtakes = method == "close" and thread.calls and self._holds(name)
        start = in_background if overtakes or self._may_block(method, params) else thread.jobs.put
        thread.calls += 1
        try:
            result: bytes = await asyncio.wrap_future(started(partial(self._encoded, method, params), start))
            return result
        finally:
            thread.calls -= 1
            thread.last_used = self._last_used = time.monotonic()
            if (overtakes or not thread.calls) and not self._holds(name) and self._threads.get(name) is thread:
                self._threads.pop(name).jobs.put(None)

    async def discard_idle(self) -> None:
        """Deletes the stores of clients that went away."""
        long_ago = time.monotonic() - self.idle_seconds
        if self._last_used < long_ago:
            self._free_spares()
        await self._discard([name for name, thread in self._threads.items() if thread.last_used < long_ago])

    async def shut_down(self) -> None:
        await self._discard(list(self._threads))
        await awaitable(self._free_all)

    @abstractmethod
    def _handle(self, method: str, params: Json) -> Any:
        """Returns the result of a call. It may block."""

    @abstractmethod
    def _holds(self, name: str) -> bool:
        """Whether a store of this name is left to be closed."""

    @abstractmethod
    def _may_block(self, method: str, params: Json) -> bool:
        """Whether later calls on the store must be able to overtake this one."""

    def _free_spares(self) -> None:  # noqa: B027
        """Frees what is kept for stores to come."""

    @abstractmethod
    def _free_all(self) -> None: ...

    async def _discard(self, names: list[str]) -> None:
        closings = [self.answer("close", {"store": name, "discard": True}) for name in names]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*closings, return_exceptions=True), _CLOSING_SECONDS)

    def _new_thread(self, name: str, method: str) -> _StoreThread:
        if method != "open":
            raise UnknownStore(f"No store {name!r} is open")
        if len(self._threads) >= self._limit:
            raise TooManyStores(f"{self._limit} stores are open, {self.when_full}")
        thread = self._threads[name] = _StoreThread()
        return thread

    def _encoded(self, method: str, params: Json) -> bytes:
        try:
            return encode_result(self._handle(method, params))
        except Exception:
            raise
        except BaseException as error:
            # On the event loop, it would end the server.
            raise RuntimeError(f"the call ended in {error!r}") from None


class BackendStores(Stores):
    """The stores of a Python backend."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        super().__init__(_MAX_STORES)
        self._dispatcher = dispatcher

    def _handle(self, method: str, params: Json) -> Any:
        if method != "open":
            return self._dispatcher.handle(method, params)
        # A client has no say in where the server writes.
        params.pop("dir", None)
        try:
            return self._dispatcher.handle(method, params)
        except LookupError as error:
            # A KeyError is an accident. A plain LookupError says that the store is missing, or is there already.
            if type(error) is not LookupError:
                raise
            raise (UnknownStore if params["resume"] else BadRequest)(str(error)) from None

    def _holds(self, name: str) -> bool:
        return self._dispatcher.is_open(name)

    def _may_block(self, method: str, params: Json) -> bool:
        return self._dispatcher.may_block(method, params)

    def _free_all(self) -> None:
        self._dispatcher.remove_scratch()
