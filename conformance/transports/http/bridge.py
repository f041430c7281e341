"""The stores of an HTTP server in front of a stdio adapter.

Such an adapter has one store open at a time, so each store has a process. One that dies takes no other store with it.
"""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Sequence

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, PROTOCOL_VERSION, bundled
from statecert.transports.codec import NOT_JSON, decode
from statecert.transports.dispatcher import BadRequest, UnknownStore
from statecert.transports.http.stores import TooManyStores
from statecert.transports.link import CallError, NotImplementedCall, Request, no_reply
from statecert.transports.stdio.shared import BridgedProcess

IDLE_SECONDS = 600.0
"""Shorter than for a Python backend, since each abandoned store keeps a process."""

_START_SECONDS = 30.0
_GRACE_SECONDS = 1.0
_CLOSING_SECONDS = 5.0
_HELLO = {"protocol": PROTOCOL_VERSION}
_FAILURES = (CallError, BadRequest, NotImplementedCall, SetupError, TimeoutError)


class _Worker:
    """A process and its scratch folder, which serve one store after another, as they do under `run`."""

    def __init__(self, command: Sequence[str]) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True)
        self.process = BridgedProcess(command)
        self.is_greeted = False
        self.opening: Json = {}
        self.is_attached = False
        """False once its store is closed and not discarded. The store may then be resumed."""
        self.death_is_told = False
        self.calls = 0
        self.last_used = time.monotonic()


class Bridge:
    def __init__(self, command: Sequence[str], max_processes: int) -> None:
        """Starts the adapter once, and raises SetupError unless it answers `hello`."""
        self._command, self._max_processes = command, max_processes
        self._hello = asyncio.run(self._first_hello())
        self.suites: dict[str, list[str]] = decode(self._hello)["suites"]
        self._stores: dict[str, _Worker] = {}
        self._spares: list[_Worker] = []
        self._chores: set[asyncio.Task[None]] = set()

    async def answer(self, method: str, params: Json) -> bytes:
        if method == "hello":
            return self._hello
        name = params["store"]
        worker = self._worker_to_open(params) if method == "open" else self._stores.get(name)
        if worker is None or not (worker.is_attached or method == "open"):
            raise UnknownStore(f"No store {name!r} is open")
        if "/" in method and method.partition("/")[0] != worker.opening["suite"]:
            raise BadRequest(f"A {worker.opening['suite']} store has no method {method}")
        worker.calls += 1
        try:
            if method == "open":
                return await self._open(worker, params)
            if method == "close":
                return await self._close(worker, params)
            return await worker.process.call(method, params)
        except CallError:
            worker.death_is_told |= worker.process.failure is not None
            raise
        finally:
            worker.calls -= 1
            worker.last_used = time.monotonic()

    async def discard_idle(self, seconds: float) -> None:
        now = time.monotonic()
        for worker in [*self._stores.values(), *self._spares]:
            if now - worker.last_used > seconds:
                self._retire(worker)

    async def shut_down(self) -> None:
        await self.discard_idle(-1)
        await asyncio.gather(*self._chores, return_exceptions=True)

    async def _first_hello(self) -> bytes:
        process = BridgedProcess(self._command)
        try:
            hello = await asyncio.wait_for(process.call("hello", _HELLO), _START_SECONDS)
            said = decode(hello)
            if bundled(COMMON).validator("hello.result")(said):
                return hello
            problem = f"the result is wrong {bundled(COMMON).explain('hello.result', said)}"
        except TimeoutError:
            problem = no_reply(_START_SECONDS).detail
        except CallError as call_error:
            problem = call_error.detail
        except (BadRequest, NotImplementedCall, *NOT_JSON) as error:
            problem = str(error)
        finally:
            await process.stop(politely=True)
        raise SetupError(f"The adapter failed at `hello`: {problem}", "Make it pass `statecert run -- COMMAND` first.")

    def _worker_to_open(self, params: Json) -> _Worker:
        name = params["store"]
        worker = self._stores.get(name)
        if params["suite"] not in self.suites:
            raise BadRequest(f"This backend has no suite {params['suite']!r}")
        if worker and (worker.is_attached or not params["resume"]):
            raise BadRequest(f"The store {name!r} {'is already open' if worker.is_attached else 'exists'}")
        if worker:
            return worker
        if params["resume"]:
            raise UnknownStore(f"There is no store {name!r} to resume")
        while self._spares and not self._spares[-1].process.is_usable:
            self._retire(self._spares[-1])
        if not self._spares and len(self._stores) >= self._max_processes:
            raise TooManyStores(
                f"{len(self._stores)} stores are open, each with a process. Close some, or raise `serve --processes`"
            )
        worker = self._stores[name] = self._spares.pop() if self._spares else _Worker(self._command)
        return worker

    async def _open(self, worker: _Worker, params: Json) -> bytes:
        # A client has no say in where the server writes.
        worker.opening, worker.is_attached = {**params, "dir": worker.scratch.name}, True
        try:
            if not worker.is_greeted:
                await self._greet(worker.process)
                worker.is_greeted = True
            return await worker.process.call("open", worker.opening)
        except BaseException:
            self._retire(worker)
            raise

    async def _greet(self, process: BridgedProcess) -> None:
        """Were the adapter rebuilt meanwhile, a certificate would name one backend and hold the replies of another."""
        said, first = decode(await process.call("hello", _HELLO)), decode(self._hello)
        if type(said) is not dict or any(said.get(field) != first[field] for field in ("name", "version", "suites")):
            raise SetupError("The adapter's `hello` has changed since the server started.", "Start the server again.")

    async def _close(self, worker: _Worker, params: Json) -> bytes:
        """A close must get past a call that hangs. It tells of the process's death only if no other call has."""
        if worker.death_is_told or not worker.is_greeted:
            self._retire(worker)
            return b"{}"
        # Abandoning the hold may be what frees the other calls, so they get a moment.
        seconds = _GRACE_SECONDS if worker.calls > 1 else None
        try:
            result = await asyncio.wait_for(worker.process.call("close", params), seconds)
        except TimeoutError:
            self._retire(worker)
            return b"{}"
        except BaseException:
            self._retire(worker)
            raise
        if self._stores.get(params["store"]) is not worker:
            return result
        if not params["discard"] and self._outlives_its_process(worker.opening):
            worker.is_attached = False
            return result
        if worker.calls > 1:
            # A reply may still be owed, and the next store must not inherit that.
            worker.opening = {}
            self._retire(worker)
        else:
            del self._stores[params["store"]]
            worker.opening, worker.is_attached = {}, False
            self._spares.append(worker)
        return result

    def _outlives_its_process(self, opening: Json) -> bool:
        return bool(opening) and not {"durable", "shared"}.isdisjoint(self.suites[opening["suite"]])

    def _retire(self, worker: _Worker) -> None:
        """Forget it at once. Its store, process and folder go in the background. May be called again."""
        names = [name for name, its in self._stores.items() if its is worker]
        if worker in self._spares:
            self._spares.remove(worker)
        elif names:
            del self._stores[names[0]]
        else:
            return
        chore = asyncio.create_task(self._dispose_of(worker))
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    async def _dispose_of(self, worker: _Worker) -> None:
        process, opening = worker.process, worker.opening
        closing = {"store": opening.get("store"), "discard": True}
        is_left = bool(opening) and worker.is_greeted
        with worker.scratch:
            if is_left and worker.is_attached and not worker.calls:
                is_left = not await _attempt(process, [("close", closing)], _CLOSING_SECONDS)
            await process.stop(politely=not is_left)
            if is_left and self._outlives_its_process(opening):
                # It may be kept outside the scratch folder, where only the adapter can delete it.
                process = BridgedProcess(self._command)
                calls = [("hello", _HELLO), ("open", {**opening, "resume": True}), ("close", closing)]
                await process.stop(politely=await _attempt(process, calls, _START_SECONDS))


async def _attempt(process: BridgedProcess, calls: Sequence[Request], seconds: float) -> bool:
    with contextlib.suppress(*_FAILURES):
        async with asyncio.timeout(seconds):
            for method, params in calls:
                await process.call(method, params)
        return True
    return False
