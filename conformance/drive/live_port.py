"""The port to a running target: its processes, its stores and their deadlines."""

import copy
import secrets
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import msgspec

from statecert.deadlines import CallDeadline, checkpoint
from statecert.drive.port import Hello
from statecert.errors import SetupError
from statecert.models.trace import ENGINE_STEPS, Stop
from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, PROTOCOL_VERSION, bundled
from statecert.reports.redaction import redact
from statecert.transports.codec import decode_result
from statecert.transports.link import POST, STORE, Arrival, CallError, HttpCallError, Link, Request, no_reply
from statecert.transports.scheduler.messages import SCHEDULE, Mode, Run
from statecert.transports.targets import Target
from statecert.transports.wire_log import LoggedLink, open_wire_log

_MIN_START_SECONDS = 5.0
_MIN_REMOTE_GREETING_SECONDS = 2.0
_SHORT_TIMEOUT_SECONDS = 0.25
_LONG_SETTLE_SETTLE_SECONDS = 0.02
_POLL_SECONDS = 0.0001


class LivePort:
    short_timeout = long_settle = False
    before_action: Callable[[str], None] | None = None

    def __init__(
        self,
        target: Target,
        timeout: float = 5.0,
        wire_log: Path | None = None,
        appends: bool = False,
        parallel: int | None = 1,
    ) -> None:
        """With `appends`, the wire log goes on from an earlier port's. Without `parallel`, the target decides."""
        self.operations = 0
        self._target, self._parallel = target, parallel
        self._timeout = self._seconds = timeout
        self._log_path, self._log_mode = wire_log, "ab" if appends else "wb"
        self._wire_log: IO[bytes] | None = None
        self._mask = target.bound.mask() if target.bound else None
        self._guard = ExitStack()
        self._links: dict[int, Link] = {}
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
            POST: self._post,
        }

    def __enter__(self) -> "LivePort":
        bound = None if self._target.is_disposable else self._target.bound
        if bound:
            bound.check(self._timeout)
        self._wire_log = open_wire_log(self._log_path, self._log_mode) if self._log_path else None
        try:
            if bound and self._target.is_in_process:
                self._guard.enter_context(bound.guard())
            self.hello = self._greet(0)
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
        """Another port to the target, for another thread. It connects when it is used, even after it was closed."""
        port = LivePort(self._target, self._timeout)
        port.hello, port._wire_log = self.hello, self._wire_log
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

    def _greet(self, process: int) -> Hello:
        link = self._target.connect()
        if self._wire_log:
            link = LoggedLink(link, self._wire_log, self._mask)
        self._links[process] = link
        try:
            seconds = max(3 * self._timeout, _MIN_START_SECONDS)
            if not link.local:
                seconds = max(self._timeout, _MIN_REMOTE_GREETING_SECONDS)
            said = link.call("hello", {"protocol": PROTOCOL_VERSION}, seconds)
            if not bundled(COMMON).validator("hello.result")(said):
                raise CallError("garbled", f"the result is wrong {bundled(COMMON).explain('hello.result', said)}")
        except CallError as call_error:
            self._links.pop(process).stop()
            raise adapter_mistake("hello", call_error, link.log()) from None
        except SetupError:
            self._links.pop(process).stop()
            raise
        probes = [
            probe
            for probe in ("scribble", "overlap", SCHEDULE)
            if isinstance(said.get("probes"), list) and probe in said["probes"]
        ]
        return Hello(redact(said["name"]), redact(said["version"]), said["suites"], link.killable, probes)

    def let_go(self) -> None:
        """Ends its links at once, and leaves an open store behind."""
        self._stop_all()
        self._guard.close()
        folder, self._folder, self._opening = self._folder, None, {}
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        if self._wire_log and not self._is_sibling:
            self._wire_log.close()

    def _stop_all(self) -> None:
        while self._links:
            self._links.popitem()[1].stop()
        self._attached.clear()
        self._waiting = None

    def _send(self, process: int, method: str, params: Json) -> None:
        """One of the calls that attach and detach. They get the whole deadline, even with a short timeout."""
        if process not in self._links:
            self._greet(process)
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
        self._seconds = (
            min(self._timeout, max(self._timeout / 20, _SHORT_TIMEOUT_SECONDS)) if self.short_timeout else self._timeout
        )
        self._store, self._suite = f"{self._prefix}_{self._stores}", suite + "/"
        if 0 not in self._links:
            self._greet(0)
        self._opening = {"store": self._store, "suite": suite, "config": config, "resume": False}
        if self._links[0].local:
            self._folder = self._folder or _scratch_folder()
            self._opening["dir"] = self._folder
        self._send(0, "open", self._opening)
        self._attached = [0]

    def _link(self, process: int) -> Link:
        if process not in self._attached:
            self._send(process, "open", {**self._opening, "resume": True})
            self._attached.append(process)
        return self._links[process]

    def _close(self) -> None:
        """If this is cut short, by a call error or Ctrl-C, the store stays on record to be discarded later."""
        if self._waiting is not None:
            self._stop_all()
        if not self._attached:
            self._discard_orphan()
        while self._attached:
            process = self._attached.pop()
            self._send(process, "close", {"store": self._store, "discard": not self._attached})
        self._opening = {}

    def _discard_orphan(self) -> None:
        """Delete a store whose link was cut, if it can have outlived that. Nothing here is judged."""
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
        if 0 not in self._links:
            self._greet(0)
        return self._links[0].call(POST, {"method": method, "body": body.replace(STORE, self._store)}, self._seconds)

    def _begin(self, process: int, method: str, params: Json) -> Any:
        link = self._link(process)
        link.submit([self._request(method, params)], self._seconds)
        self._waiting = process
        patient = self.long_settle or self._writes_overtake
        arrival = link.collect(
            max(link.settle_seconds, _LONG_SETTLE_SETTLE_SECONDS) if patient else link.settle_seconds
        )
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

    def _overlap(self, lanes: list[list[tuple[int, str, Json]]]) -> list[list[tuple[int, int, Any]]]:
        links = {process: self._link(process) for lane in lanes for process, _, _ in lane}
        mark = {"overlaps": True} if "overlap" in self.hello.probes else {}
        arrived: list[list[Arrival]] = [[] for _ in lanes]
        flying: dict[tuple[int, int], int] = {}
        idle, sent_at = list(range(len(lanes))), dict[int, int]()
        try:
            while idle or flying:
                due = {lane: lanes[lane][len(arrived[lane])] for lane in idle}
                sent_at |= dict.fromkeys(idle, time.monotonic_ns())
                for process, link in links.items():
                    mine = [lane for lane in idle if due[lane][0] == process]
                    if mine:
                        requests = [self._request(due[i][1], due[i][2] | mark) for i in mine]
                        tickets = link.submit(requests, self._seconds)
                        flying.update(((process, ticket), lane) for ticket, lane in zip(tickets, mine, strict=True))
                process, arrival = self._next_arrival({process: links[process] for process, _ in flying})
                lane = flying.pop((process, arrival.ticket))
                arrived[lane].append(arrival)
                idle = [lane] if len(arrived[lane]) < len(lanes[lane]) else []
        except CallError as call_error:
            now = time.monotonic_ns()
            for lane in {*idle, *flying.values()}:
                arrived[lane].append(Arrival(0, None, sent_at[lane], now))
            call_error.so_far = _ranked(arrived)
            raise
        return _ranked(arrived)

    def _next_arrival(self, links: dict[int, Link]) -> tuple[int, Arrival]:
        deadline = CallDeadline(self._seconds)
        while not deadline.has_passed:
            for process, link in links.items():
                arrival = link.collect(max(deadline.left, 0) if len(links) == 1 else _POLL_SECONDS)
                if arrival:
                    return process, arrival
        raise no_reply(self._seconds)

    def _schedule(self, mode: Mode, lanes: list[list[tuple[str, Json, tuple[Stop, ...]]]]) -> Any:
        planned = [[(*self._request(method, params), stops) for method, params, stops in lane] for lane in lanes]
        params = {"mode": mode, "lanes": planned, "seconds": self._seconds, "careful": self.long_settle}
        # The scheduler keeps the deadline itself, so that it can say where each call hangs.
        said = self._links[0].call(SCHEDULE, params, (1 + sum(map(len, lanes))) * self._seconds)
        try:
            run = msgspec.convert(said, Run)
        except msgspec.ValidationError as error:
            raise CallError("garbled", f"the result of {SCHEDULE} is wrong: {error}") from None
        if run.call_error and run.call_error[0] == "hang":
            self._stop_all()
        return msgspec.to_builtins(run)

    def _kill(self, method: str | None, params: Json, microseconds: int) -> Any:
        link, arrival = self._links[0], None
        if method:
            link.submit([self._request(method, params)], self._seconds)
            arrival = link.collect(microseconds / 1e6)
        self._links.pop(0).stop()
        self._attached.remove(0)
        self._link(0)
        return [arrival.result] if arrival else None


def _ranked(arrived: list[list[Arrival]]) -> list[list[tuple[int, int, Any]]]:
    """Ranks keep the order of the clock and nothing else. On a tie a start comes first, which only adds overlap."""
    moments = sorted((t, is_end) for lane in arrived for a in lane for is_end, t in enumerate((a.started, a.ended)))
    rank = {moment: place for place, moment in enumerate(moments)}
    return [[(rank[a.started, 0], rank[a.ended, 1], a.result) for a in lane] for lane in arrived]


def _scratch_folder() -> str:
    try:
        return tempfile.mkdtemp(prefix="statecert-")
    except OSError as error:
        cause = f"A scratch folder could not be made: {error.strerror}."
        raise SetupError(cause, "Set TMPDIR to a folder that can be written to.") from None


def adapter_mistake(method: str, call_error: CallError, log: str = "") -> SetupError:
    """The error for an adapter that cannot get through the first check. It says nothing about the backend."""
    log = redact(call_error.log or log).rstrip()
    cause = f"The adapter failed its first check, at `{method}`: {call_error.detail}"
    if log:
        cause += "\nThe end of its log:\n" + "\n".join(f"  {line}" for line in log.splitlines()[-15:])
    advice = {
        "hang": "Write each reply as one line, and flush it. If the adapter is only slow to start, raise --timeout.",
        "crash": "Run the adapter by hand to see why it stops.",
        "garbled": "This is a mistake in the adapter, not in the backend. --wire-log FILE records every message.",
        "error": "Check the adapter's set-up. --wire-log FILE records every message.",
    }
    if isinstance(call_error, HttpCallError):
        advice["hang"] = "End each reply. If the adapter is only slow, raise --timeout."
        advice["crash"] = "See why in the adapter's log."
    return SetupError(cause, advice[call_error.kind])
