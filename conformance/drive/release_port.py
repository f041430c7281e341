"""The port to two releases of one store. The old one creates each store, and a change of release hands it over."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from statecert.deadlines import checkpoint
from statecert.drive.live_port import LivePort, scratch_folder
from statecert.drive.port import Hello, Timing
from statecert.drive.processes import Processes
from statecert.errors import SetupError
from statecert.models.step import Json
from statecert.models.trace import RELEASE_CHANGES, SWITCH
from statecert.transports.link import CallError
from statecert.transports.releases import NEW, OLD, Releases, empty_the_database, in_release
from statecert.transports.targets import Target
from statecert.transports.wire_log import open_wire_log

_STARTING_SECONDS = 40.0
"""The import of an old framework can take many seconds."""
_OPENING_SLOWDOWN = 4
"""A release may migrate a store as it opens it."""


class _Side(NamedTuple):
    release: str
    process: int = 0


class ReleasePort:
    """Makes one call at a time, on one store at a time. Its processes last until a call hangs or crashes."""

    timing = Timing()

    def __init__(self, target: Releases, timeout: float = 5.0, wire_log: Path | None = None) -> None:
        self.operations = 0
        self.upgraded_from = ""
        self.only: str | None = None
        """The release that stands on both sides of each change, during a control experiment."""
        self._target, self._timeout, self._log_path = target, timeout, wire_log
        self._targets = {OLD: target.old, NEW: target}
        starting = max(timeout, _STARTING_SECONDS)
        self._processes = {release: Processes(one, starting) for release, one in self._targets.items()}
        self._resources = ExitStack()
        self._opening: Json = {}
        self._attached: list[_Side] = []
        self._serving, self._changes = _Side(OLD), 0

    def __enter__(self) -> Self:
        greetings = {}
        with ExitStack() as stack:
            log = stack.enter_context(open_wire_log(self._log_path, "wb")) if self._log_path else None
            for release, target in self._targets.items():
                self._processes[release].wire_log = log
                stack.callback(self._processes[release].stop_all)
                with in_release(release):
                    if target.bound and not target.is_disposable:
                        target.bound.check(self._timeout)
                greetings[release] = self._greet(release)
            old, new = greetings[OLD], greetings[NEW]
            if not (suites := [name for name in new.suites if name in old.suites]):
                cause = f"The old release declares {', '.join(old.suites)}, and the new one {', '.join(new.suites)}."
                raise SetupError(cause, "Name two releases of one store.")
            # With no capability, no trace has a hold, an overlap or a kill.
            self.hello = Hello(new.name, new.version, {name: [] for name in suites})
            self.upgraded_from = f"{old.name} {old.version}".strip()
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources, suppress(SetupError):
            if self._opening:
                self._stop_all()  # A call may still be under way.
                self._close()

    @property
    def may_reuse_a_database(self) -> bool:
        """Whether the old release may meet tables that the new one has made or migrated."""
        return self._target.is_disposable and not self._target.reset

    @contextmanager
    def alone(self, release: str) -> Iterator[None]:
        """Has one release do all the work. A change of release then only opens the store again, with no migration."""
        earlier, self.only = self.only, release
        try:
            yield
        finally:
            self.only = earlier

    def perform(self, action: str, *arguments: Any) -> Any:
        try:
            if action == "open":
                return self._open(*arguments)
            if action == "close":
                return self._close()
            _, method, params = arguments
            if method in RELEASE_CHANGES:
                return self._change(method)
            return self._send(self._serving, f"{self._opening['suite']}/{method}", params, self._timeout)
        finally:
            # After the call, so that nothing is judged which a backend said because it was interrupted.
            checkpoint()

    def log(self) -> str:
        link = self._processes[self._serving.release].get(self._serving.process)
        return link.log() if link else ""

    def _greet(self, release: str) -> Hello:
        """Starts a release. That calls its factory, which must not meet the tables of the other release."""
        empty_the_database(self._target.reset)
        with in_release(release):
            return self._processes[release].greet(0)

    def _open(self, suite: str, config: Json) -> None:
        self._close()
        for release, processes in self._processes.items():
            if 0 not in processes:
                self._greet(release)
        empty_the_database(self._target.reset)
        # A folder for each store, since a backend may keep one database for all the stores of a folder.
        self._opening = {"store": f"sc{secrets.token_hex(6)}_1", "suite": suite, "config": config}
        self._opening["dir"], self._changes = scratch_folder(), 0
        self._attach(_Side(self.only or OLD), resume=False)

    def _change(self, change: str) -> Json:
        self._changes += 1
        is_new = self._changes % 2
        if change != SWITCH:
            self._detach(self._serving, discard=False)
        if self._changes == 1 and self._target.migration and not self.only:
            store = self._opening["store"]
            folder = self._target.folder_of(self._opening["suite"], Path(self._opening["dir"]), store)
            self._target.migration.run(folder=str(folder), store=store)
        # One process cannot have a store open twice.
        self._attach(_Side(self.only, is_new * (change == SWITCH)) if self.only else _Side(NEW if is_new else OLD))
        return {"serving": self._serving.release}

    def _attach(self, side: _Side, resume: bool = True) -> None:
        self._serving = side
        if side not in self._attached:
            self._send(side, "open", {**self._opening, "resume": resume}, _OPENING_SLOWDOWN * self._timeout)
            self._attached.append(side)

    def _detach(self, side: _Side, discard: bool) -> None:
        self._attached.remove(side)
        self._send(side, "close", {"discard": discard}, self._timeout)

    def _close(self) -> None:
        """Deletes the store, through whichever release can. Nothing here is judged."""
        if not self._opening:
            return
        is_in_its_folder = self._target.bound and not self._target.is_disposable
        deleters = [] if is_in_its_folder else [self._serving, _Side(self.only or OLD), _Side(self.only or NEW)]
        try:
            for side in [side for side in self._attached if side not in deleters[:1]]:
                with suppress(CallError):
                    self._detach(side, discard=False)
            for side in dict.fromkeys(deleters):
                with suppress(CallError):
                    self._attach(side)
                    self._detach(side, discard=True)
                    break
        finally:
            shutil.rmtree(self._opening["dir"], ignore_errors=True)
            self._opening = {}

    def _send(self, side: _Side, method: str, params: Json, seconds: float) -> Any:
        self.operations += 1
        processes = self._processes[side.release]
        with in_release(side.release):
            link = processes[side.process]
            try:
                return link.call(method, {"store": self._opening["store"], **params}, seconds)
            except CallError as failure:
                failure.log = failure.log or link.log()
                if failure.kind != "error":
                    processes.pop(side.process).stop()
                    self._attached = [other for other in self._attached if other != side]
                raise

    def _stop_all(self) -> None:
        for processes in self._processes.values():
            processes.stop_all()
        self._attached.clear()


def port_to(target: Target, timeout: float, wire_log: Path | None, parallel: int | None = 1) -> LivePort | ReleasePort:
    if isinstance(target, Releases):
        return ReleasePort(target, timeout, wire_log)
    return LivePort(target, timeout, wire_log, parallel=parallel)
