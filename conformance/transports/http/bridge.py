"""The stores of an HTTP server in front of a stdio adapter.

Such an adapter has one store open at a time, so each store has a process. One that dies takes no other store with it.
"""

import math
import tempfile
import threading
from collections.abc import Sequence
from concurrent import futures
from contextlib import closing, suppress
from functools import partial
from typing import Any

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, PROTOCOL_VERSION, bundled
from statecert.transports.dispatcher import BadRequest, UnknownStore
from statecert.transports.http.stores import Stores
from statecert.transports.link import CallError, NotImplementedCall
from statecert.transports.stdio.shared import SharedLink
from statecert.transports.threads import started

_START_SECONDS = 30.0
_GRACE_SECONDS = 1.0
_HELLO = {"protocol": PROTOCOL_VERSION}


class _Worker:
    """A process and its scratch folder, which serve one store after another, as they do under `run`."""

    def __init__(self, command: Sequence[str]) -> None:
        self.link = SharedLink(command)
        self.scratch = tempfile.TemporaryDirectory(prefix="statecert-", ignore_cleanup_errors=True)
        self.is_greeted = False
        self.opening: Json = {}
        self.is_attached = False
        """False once its store is closed and not discarded. The store may then be resumed."""


class Bridge(Stores):
    idle_seconds = 600.0  # Shorter than for a Python backend, since each abandoned store keeps a process.
    when_full = "each with a process. Close some, or raise `serve --processes`"

    def __init__(self, command: Sequence[str], max_processes: int) -> None:
        """Starts the adapter once, and raises SetupError unless it answers `hello`."""
        super().__init__(max_processes)
        self._command = command
        self._hello = _first_hello(command)
        self.suites: dict[str, list[str]] = self._hello["suites"]
        self._workers: dict[str, _Worker] = {}
        self._spares: list[_Worker] = []
        self._disposals: set[futures.Future[None]] = set()
        self._lock = threading.Lock()

    def _handle(self, method: str, params: Json) -> Any:
        if method == "hello":
            return self._hello
        if method == "open":
            return self._open(params)
        worker = self._workers.get(params["store"])
        if worker and method == "close":
            return self._close(worker, params)
        if not (worker and worker.is_attached):
            raise UnknownStore(f"No store {params['store']!r} is open")
        if "/" in method and method.partition("/")[0] != worker.opening["suite"]:
            raise BadRequest(f"A {worker.opening['suite']} store has no method {method}")
        return worker.link.call(method, params)

    def _holds(self, name: str) -> bool:
        return name in self._workers

    def _may_block(self, method: str, params: Json) -> bool:
        # The adapter itself keeps its calls in order.
        return method not in ("open", "close")

    def _free_spares(self) -> None:
        with self._lock:
            spares, self._spares = self._spares, []
        for worker in spares:
            self._dispose_of(worker)

    def _free_all(self) -> None:
        for name, worker in list(self._workers.items()):
            self._retire(name, worker)
        self._free_spares()
        futures.wait(self._disposals.copy())

    def _open(self, params: Json) -> Any:
        worker = self._worker_to_open(params)
        # A client has no say in where the server writes.
        worker.opening, worker.is_attached = {**params, "dir": worker.scratch.name}, True
        self._workers[params["store"]] = worker
        try:
            if not worker.is_greeted:
                self._greet(worker)
            return worker.link.call("open", worker.opening)
        except Exception:
            self._retire(params["store"], worker)
            raise

    def _worker_to_open(self, params: Json) -> _Worker:
        name = params["store"]
        worker = self._workers.get(name)
        if params["suite"] not in self.suites:
            raise BadRequest(f"This backend has no suite {params['suite']!r}")
        if worker and (worker.is_attached or not params["resume"]):
            raise BadRequest(f"The store {name!r} {'is already open' if worker.is_attached else 'exists'}")
        if worker:
            return worker
        if params["resume"]:
            raise UnknownStore(f"There is no store {name!r} to resume")
        with self._lock:
            while self._spares:
                if (spare := self._spares.pop()).link.is_usable:
                    return spare
                self._dispose_of(spare)
        return _Worker(self._command)

    def _greet(self, worker: _Worker) -> None:
        """Refuses an adapter that was rebuilt, or a certificate would name one backend and hold another's replies."""
        said = worker.link.call("hello", _HELLO)
        if type(said) is not dict or any(said.get(key) != self._hello[key] for key in ("name", "version", "suites")):
            raise SetupError("The adapter's `hello` has changed since the server started.", "Start the server again.")
        worker.is_greeted = True

    def _close(self, worker: _Worker, params: Json) -> Any:
        """Closes a store, even past a call that hangs. It reports the process's death only if no other call has."""
        name, link = params["store"], worker.link
        if not (worker.is_attached or params["discard"]):
            raise UnknownStore(f"No store {name!r} is open")
        if link.has_raised_failure or not (worker.is_greeted and worker.is_attached):
            self._retire(name, worker)
            return {}
        try:
            # Abandoning the hold may be what frees the other calls, so they get a moment.
            result = link.call("close", params, _GRACE_SECONDS if link.is_busy else math.inf)
        except Exception as error:
            self._retire(name, worker)
            if isinstance(error, CallError) and error.kind == "hang":
                return {}
            raise
        worker.is_attached = False
        if (params["discard"] or not self._outlives_its_process(worker.opening)) and self._forget(name, worker):
            worker.opening = {}
            if link.is_busy:
                # A reply is still owed, and the next store must not inherit that.
                self._dispose_of(worker)
            else:
                with self._lock:
                    self._spares.append(worker)
        return result

    def _outlives_its_process(self, opening: Json) -> bool:
        return bool(opening) and not {"durable", "shared"}.isdisjoint(self.suites[opening["suite"]])

    def _forget(self, name: str, worker: _Worker) -> bool:
        """Takes a worker from its store. Returns False if another thread has done so."""
        with self._lock:
            return self._workers.get(name) is worker and bool(self._workers.pop(name))

    def _retire(self, name: str, worker: _Worker) -> None:
        if self._forget(name, worker):
            self._dispose_of(worker)

    def _dispose_of(self, worker: _Worker) -> None:
        """Deletes a worker's store, process and folder, in the background."""
        disposal = started(partial(self._delete, worker))
        self._disposals.add(disposal)
        disposal.add_done_callback(self._disposals.discard)

    def _delete(self, worker: _Worker) -> None:
        with worker.scratch:
            worker.link.close()
            if worker.is_greeted and self._outlives_its_process(worker.opening):
                # It may be kept outside the scratch folder, where only the adapter can delete it.
                with suppress(Exception), closing(SharedLink(self._command)) as link:
                    link.call("hello", _HELLO, _START_SECONDS)
                    link.call("open", {**worker.opening, "resume": True}, _START_SECONDS)
                    link.call("close", {"store": worker.opening["store"], "discard": True}, _START_SECONDS)


def _first_hello(command: Sequence[str]) -> Json:
    try:
        with closing(SharedLink(command)) as link:
            said: Json = link.call("hello", _HELLO, _START_SECONDS)
        if bundled(COMMON).validator("hello.result")(said):
            return said
        problem = f"the result is wrong {bundled(COMMON).explain('hello.result', said)}"
    except CallError as call_error:
        problem = call_error.detail
    except (BadRequest, NotImplementedCall) as error:
        problem = str(error)
    raise SetupError(f"The adapter failed at `hello`: {problem}", "Make it pass `statecert run -- COMMAND` first.")
