"""Bugs that show only when one kind of write falls on a round count, where a store compacts or rotates."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from statecert.backends.grants import Grant
from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.fork import MemoryForks, Request
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.backends.memory.replay import MemoryReplay
from statecert.bugs.planting import Bug, planted, register
from statecert.protocol.backend import Json


@planted("permissions.seal-one-way")
class CompactionDropsItsSeal(MemoryPermissions):
    """Every hundredth write compacts. If that write ends a session, the empty session goes, and its seal with it."""

    writes = 0

    def land(self, grant: Grant) -> None:
        self.writes += 1
        super().land(grant)

    def end(self, session: str) -> None:
        had_grants = session in self.grants
        self.writes += 1
        super().end(session)
        if had_grants and self.writes % 100 == 0:
            self.sealed.discard(session)


@planted("registry.publishes-whole")
class FoldedLayerKeepsTheRemoved(MemoryRegistry):
    """Every 128th version folds the layers into one by merging them, which undoes that version's removals."""

    def publish(self, content: Json) -> Json:
        if self.current.version % 128 == 127:
            content["agents"] = self.current.content["agents"] | content["agents"]
        return super().publish(content)


@planted("fork.receipt-lookup")
class SnapshotMissesItsReceipt(MemoryForks):
    """Every 200th write starts afresh from a snapshot, which is taken between a fork and its receipt."""

    def commit(self, request: Request, fault: str | None) -> Json:
        reply = super().commit(request, fault)
        writes = sum(session["revision"] for session in self.by_id.values())
        if writes % 200 == 0 and len(self.by_id) < writes:
            self.receipts.pop(request.operation, None)
        return reply


@planted("replay.restores-initial")
class EvictionTakesTheNewWorkspace(MemoryReplay):
    """Once there are 64 entries, a cache is emptied. A workspace that is being prepared then loses its sessions."""

    def prepare(self, registrations: list[Json], anchor: str, fault: int | None = None) -> Json:
        before = set(self.workspaces)
        reply = super().prepare(registrations, anchor, fault)
        for name in self.workspaces.keys() - before if (len(self.cassettes) + len(self.workspaces)) % 64 == 0 else ():
            self.workspaces[name]["sessions"] = []
        return reply


_WRITES = ("apply", "restore", "end", "update", "replace", "create", "append", "mark", "delete", "fork")


class Logged:
    """A memory store that logs its writes, and reads the log again when it is opened."""

    period: int

    def __init__(self, store: Any, path: Path) -> None:
        self.store, self.path, self.unwritten = store, path, ""
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        for method, arguments in map(json.loads, lines):
            self.applied(method, arguments)
        self.writes = len(lines)

    def __getattr__(self, method: str) -> Any:
        return partial(self.write, method) if method in (*_WRITES, "configure") else getattr(self.store, method)

    def applied(self, method: str, arguments: Json) -> Any:
        pause = {"pause": lambda: None} if "pause" in arguments else {}
        return getattr(self.store, method)(**arguments | pause)

    def write(self, method: str, **arguments: Any) -> Any:
        line = json.dumps([method, arguments], default=repr) + "\n"
        reply = self.applied(method, arguments)
        if (reply or {}).get("outcome") != "refused":
            self.writes += 1
            self.log(method, line, is_rotating=self.writes % self.period == 0)
        return reply

    def log(self, method: str, line: str, is_rotating: bool) -> None:
        with self.path.open("a") as file:
            file.write(self.unwritten + line)
        self.unwritten = ""

    def close(self, discard: bool) -> None:
        Logged.log(self, "", "", False)
        if discard:
            self.path.unlink()


def planted_in_a_log(rule: str) -> Callable[[type[Logged]], type[Logged]]:
    def plant(logged: type[Logged]) -> type[Logged]:
        own = rule.partition(".")[0]

        class Backend:
            name, version, suites = logged.__name__, "1", {own: ["durable"]}

            def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Any:
                return logged(MemoryBackend.stores[suite](config), folder / store)

        register(Bug(logged.__name__, rule, logged.__doc__ or "", Backend))
        return logged

    return plant


@planted_in_a_log("permissions.durable")
class RestoreLostAtRotation(Logged):
    """Every 64th write starts a new segment. A restore, which is a batch, then goes to the one that was just sealed."""

    period = 64

    def log(self, method: str, line: str, is_rotating: bool) -> None:
        if not (is_rotating and method == "restore"):
            super().log(method, line, is_rotating)


@planted_in_a_log("fork.durable")
class DeletionLostAtCompaction(Logged):
    """Every hundredth write compacts the log and drops its tombstones, even one whose session has not gone yet."""

    period = 100

    def log(self, method: str, line: str, is_rotating: bool) -> None:
        if not (is_rotating and method == "delete"):
            super().log(method, line, is_rotating)


@planted_in_a_log("registry.durable")
class NewSegmentIsNotFlushed(Logged):
    """Every 50th write starts a new segment, and waits in its buffer for the next. Only a kill just then shows it."""

    period = 50

    def log(self, method: str, line: str, is_rotating: bool) -> None:
        if is_rotating:
            self.unwritten = line
        else:
            super().log(method, line, is_rotating)
