"""Planted replay bugs that show as a hang, after a reopen or in a later prepare."""

import threading
from pathlib import Path

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import Plan
from statecert.bugs.planting import Bug, planted, register
from statecert.protocol.backend import Json, Store


@planted("replay.responsive")
class EmptyBatchNeverReturns(MemoryReplay):
    """Prepare waits for its last cassette to be loaded, even when there is none."""

    def prepare(self, registrations: list[Json], anchor: str, fault: int | None = None) -> Json:
        if not registrations:
            threading.Event().wait()
        return super().prepare(registrations, anchor, fault)


class ProductsNeverSaved(MemoryBackend):
    """Workflows and issues are kept in a cache that a reopen drops."""

    name = "ProductsNeverSaved"
    suites = {"replay": ["durable", "faults"]}

    def __init__(self) -> None:
        self.saved: dict[str, MemoryReplay] = {}

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Store:
        if not resume or store not in self.saved:
            self.saved = {store: MemoryReplay(config)}
        for workspace in self.saved[store].workspaces.values():
            workspace.update(workflows=[], issues=[])
        return self.saved[store]


register(Bug(ProductsNeverSaved.name, "replay.durable", ProductsNeverSaved.__doc__ or "", ProductsNeverSaved))


@planted("replay.prepare-atomic")
class RollBackLeavesOrphans(MemoryReplay):
    """A failed prepare deletes its workspace but not its sessions, which the next one of that name adopts."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.orphans: dict[str, list[Json]] = {}

    def roll_back(self, plan: Plan) -> None:
        self.orphans[plan.workspace_id] = self.workspaces.get(plan.workspace_id, {}).get("sessions", [])
        super().roll_back(plan)

    def restore_products(self, plan: Plan) -> None:
        super().restore_products(plan)
        sessions = self.workspaces[plan.workspace_id]["sessions"]
        restored = {session["id"] for session in sessions}
        sessions += [one for one in self.orphans.pop(plan.workspace_id, []) if one["id"] not in restored]
