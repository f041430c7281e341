"""The port to a running target: it opens and deletes the stores, and gives each call its deadline."""

import copy
import secrets
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import msgspec

from statecert.deadlines import checkpoint
from statecert.drive.clients import Timed, send_at_once
from statecert.drive.port import Timing
from statecert.drive.processes import Processes
from statecert.errors import SetupError
from statecert.models.trace import ENGINE_STEPS, Fault, Stop
from statecert.protocol.backend import Json
from statecert.reports.redaction import redact
from statecert.transports.codec import decode_result
from statecert.transports.disk_faults import LOCK_SECONDS
from statecert.transports.injection import INJECT
from statecert.transports.link import POST, STORE, CallError, Link, Request, no_reply
from statecert.transports.scheduler.messages import SCHEDULE, Mode, Run
from statecert.transports.targets import Target
from statecert.transports.wire_log import open_wire_log

_SHORT_TIMEOUT_SECONDS = 0.25
_LONG_SETTLE_SECONDS = 0.02
_PATIENCE_AFTER_A_FAULT = 7
"""Times a call's deadline. A pool may back off for as long as 30 s before it connects again or gives up."""


class LivePort:
    timing = Timing()
    before_action: Callable[[str], None] | None = None

    def __init__(
        self,
        target: Target,
        timeout: float = 5.0,
        wire_log: Path | None = None,
        appends: bool = False,
        parallel: int | None = 1,
    ) -> None:
        """With `appends`, the wire log is added to. Without `parallel`, the target decides the width."""
        self.operations = 0
        self._target, self._parallel = target, parallel
        self._timeout = self._seconds = timeout
        self._log_path, self._log_mode = wire_log, "ab" if appends else "wb"
        self._resources = ExitStack()
        self._links = Processes(target, timeout)
        self._attached: list[int] = []
        self._prefix = f"sc{secrets.token_hex(6)}"
        self._stores = 0
        self._opening: Json = {}
        self._waiting: int | None = None
        self._writes_overtake = False
        self._folder: str | None = None
        self._is_sibling = False
        self._strays: list[str] = []
        """The stores that siblings could not delete under their load. A write may still wait in one."""
        self._actions: dict[str, Callable[..., Any]] = {
            "open": self._open,
            "close": self._close,
            "call": self._call,
            "begin": self._begin,
            "finish": self._finish,
            "overlap": self._overlap,
            "kill": self._kill,
            SCHEDULE: self._schedule,
            INJECT: self._inject,
            POST: self._post,
        }

    def __enter__(self) -> "LivePort":
        bound = None if self._target.is_disposable else self._target.bound
        if bound:
            bound.check(self._timeout)
        try:
            if self._log_path:
                self._links.wire_log = self._resources.enter_context(open_wire_log(self._log_path, self._log_mode))
            if bound and self._target.is_in_process:
                self._resources.enter_context(bound.guard())
            self.hello = self._links.greet(0)
        except BaseException:
            self.let_go()
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.close()

    @property
    def width(self) -> int:
        """How many stores a job is to keep in flight."""
        serves_several = any({"hold", "concurrent"} & set(can) for can in self.hello.suites.values())
        return self._parallel or (self._target.parallel if serves_several else 1)

    @property
    def folder(self) -> str | None:
        """Where the stores of a target on this machine keep their files."""
        return self._folder

    @property
    def link(self) -> Link | None:
        """The link to the first process, unless it has been cut."""
        return self._links.get(0)

    @property
    def has_a_waiting_write(self) -> bool:
        return self._waiting is not None

    def sibling(self) -> "LivePort":
        """Returns a port for another thread. It connects when it is used, even after it was closed."""
        port = LivePort(self._target, self._timeout)
        port.hello, port._links.wire_log = self.hello, self._links.wire_log
        port._is_sibling, port._strays = True, self._strays
        return port

    def close(self) -> None:
        try:
            if self._opening:
                self._stop_all()
                self._discard_orphan()
            self._discard_strays()
            for link in reversed(self._links.values()):
                link.close()
        finally:
            self.let_go()

    def perform(self, action: str, *arguments: Any) -> Any:
        if self.before_action:
            self.before_action(action)
        try:
            result = self._actions[action](*arguments)
        except SetupError as error:
            self._stop_all()
            raise SetupError(redact(error.cause), redact(error.next_step)) from None
        except CallError as call_error:
            links = list(self._links.values())
            # After an error amid other calls in flight, their replies would be taken for later ones.
            if call_error.kind != "error" or action != "call" or self._waiting is not None:
                self._stop_all()
            failure = copy.copy(call_error)
            failure.log = call_error.log or next(filter(None, (link.log() for link in links)), "")
        else:
            # After the call, so that nothing is judged which a backend said because it was interrupted.
            checkpoint()
            return result
        checkpoint()
        raise failure

    def log(self) -> str:
        return self._links[0].log() if 0 in self._links else ""

    def let_go(self) -> None:
        """Ends its links at once, and leaves an open store behind."""
        self._stop_all()
        self._resources.close()
        folder, self._folder, self._opening = self._folder, None, {}
        if folder:
            shutil.rmtree(folder, ignore_errors=True)

    def _stop_all(self) -> None:
        self._links.stop_all()
        self._attached.clear()
        self._waiting = None

    def _send(self, process: int, method: str, params: Json) -> None:
        """Sends `open` or `close`. These get the whole deadline, even with a short timeout."""
        self.operations += 1
        result = self._links[process].call(method, params, self._timeout)
        if not isinstance(result, dict):
            raise CallError("garbled", f"the result of {method} must be an object, such as {{}}")

    def _open(self, suite: str, config: Json) -> None:
        if self._opening and not self._links:
            self._discard_orphan()
        self._discard_strays()
        decode_result.cache_clear()
        self._stores += 1
        short = min(self._timeout, max(self._timeout / 20, _SHORT_TIMEOUT_SECONDS))
        self._seconds = short if self.timing.short_timeout else self._timeout
        self._store, self._suite = f"{self._prefix}_{self._stores}", suite + "/"
        is_local = self._links[0].local
        self._opening = {"store": self._store, "suite": suite, "config": config, "resume": False}
        if is_local:
            self._folder = self._folder or scratch_folder()
            self._opening["dir"] = self._folder
        self._send(0, "open", self._opening)
        self._attached = [0]

    def _link(self, process: int) -> Link:
        """Returns the link to a process, which first opens the store if it has not yet."""
        if process not in self._attached:
            self._send(process, "open", {**self._opening, "resume": True})
            self._attached.append(process)
        return self._links[process]

    def _close(self) -> None:
        """Deletes the store. If a call error or Ctrl-C cuts this short, the store stays on record for later."""
        if self._waiting is not None:
            self._stop_all()
        if not self._attached:
            self._discard_orphan()
        while self._attached:
            process = self._attached.pop()
            self._send(process, "close", {"store": self._store, "discard": not self._attached})
        self._opening = {}

    def _discard_orphan(self) -> None:
        """Deletes a store whose link was cut, if it can have outlived that. Nothing here is judged."""
        capabilities = self.hello.suites.get(self._opening["suite"], [])
        remote = "dir" not in self._opening
        # A bound store is deleted through a new object, which works on the same database.
        if remote or self._target.bound or "durable" in capabilities or "shared" in capabilities:
            try:
                if not remote:
                    self._link(0)
                self._send(0, "close", {"store": self._store, "discard": True})
            except (CallError, SetupError):
                self._stop_all()
                self._strays += [self._store] * (remote and self._is_sibling)
        self._attached.clear()

    def _discard_strays(self) -> None:
        while self._strays and not self._is_sibling:
            try:
                self._send(0, "close", {"store": self._strays.pop(), "discard": True})
            except (CallError, SetupError) as error:
                if not (isinstance(error, CallError) and error.kind == "error"):
                    self._stop_all()
                    self._strays.clear()

    def _request(self, method: str, params: Json) -> Request:
        self.operations += 1
        return method if method in ENGINE_STEPS else self._suite + method, {"store": self._store, **params}

    def _call(self, process: int, method: str, params: Json) -> Any:
        link = self._link(process) if process else self._links[0]
        wire_method, wire_params = self._request(method, params)
        return link.call(wire_method, wire_params, self._seconds)

    def _post(self, method: str, body: str) -> Any:
        self.operations += 1
        return self._links[0].call(POST, {"method": method, "body": body.replace(STORE, self._store)}, self._seconds)

    def _begin(self, process: int, method: str, params: Json) -> Any:
        link = self._link(process)
        link.submit([self._request(method, params)], self._seconds)
        self._waiting = process
        least = _LONG_SETTLE_SECONDS if self.timing.long_settle or self._writes_overtake else 0
        arrival = link.collect(max(link.settle_seconds, least))
        if arrival is None:
            return None
        # Where writes do not wait, a longer settle costs nothing and keeps the order the same from run to run.
        self._waiting, self._writes_overtake = None, True
        return [arrival.result]

    def _finish(self) -> Any:
        arrival = self._links[self._waiting or 0].collect(self._seconds)
        if arrival is None:
            raise no_reply(self._seconds)
        self._waiting = None
        return arrival.result

    def _overlap(self, lanes: list[list[tuple[int, str, Json]]]) -> list[list[Timed]]:
        mark = {"overlaps": True} if "overlap" in self.hello.probes else {}
        clients = [
            [(self._link(process), self._request(method, params | mark)) for process, method, params in lane]
            for lane in lanes
        ]
        return send_at_once(clients, self._seconds)

    def _schedule(self, mode: Mode, lanes: list[list[tuple[str, Json, tuple[Stop, ...]]]]) -> Any:
        planned = [[(*self._request(method, params), stops) for method, params, stops in lane] for lane in lanes]
        params = {"mode": mode, "lanes": planned, "seconds": self._seconds, "careful": self.timing.long_settle}
        # The scheduler keeps the deadline itself, so that it can say where each call hangs.
        said = self._links[0].call(SCHEDULE, params, (1 + sum(map(len, lanes))) * self._seconds)
        try:
            run = msgspec.convert(said, Run)
        except msgspec.ValidationError as error:
            raise CallError("garbled", f"the result of {SCHEDULE} is wrong: {error}") from None
        if run.call_error and run.call_error[0] == "hang":
            self._stop_all()
        return msgspec.to_builtins(run)

    def _inject(self, method: str, params: Json, fault: Fault | None) -> Any:
        wire_method, wire_params = self._request(method, params)
        seconds = _PATIENCE_AFTER_A_FAULT * self._seconds + LOCK_SECONDS * bool(fault and fault.kind == "locked")
        injection = {"method": wire_method, "params": wire_params, "fault": msgspec.to_builtins(fault)}
        return self._links[0].call(INJECT, injection, seconds)

    def _kill(self, method: str | None, params: Json, microseconds: int) -> Any:
        link, arrival = self._links[0], None
        if method:
            link.submit([self._request(method, params)], self._seconds)
            arrival = link.collect(microseconds / 1e6)
        self._links.pop(0).stop()
        self._attached.remove(0)
        self._link(0)
        return [arrival.result] if arrival else None


def scratch_folder() -> str:
    try:
        return tempfile.mkdtemp(prefix="statecert-")
    except OSError as error:
        cause = f"A scratch folder could not be made: {error.strerror}."
        raise SetupError(cause, "Set TMPDIR to a folder that can be written to.") from None
