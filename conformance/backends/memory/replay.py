"""Replay workspaces in memory."""

from collections.abc import Callable, Iterator
from functools import partial

from statecert.backends.contents import copied
from statecert.backends.replay_logic import Plan, RefusedError, ReplayLogic
from statecert.protocol.backend import Json


class MemoryReplay:
    logic = ReplayLogic()

    def __init__(self, config: Json) -> None:
        self.cassettes: dict[str, Json] = {}
        self.workspaces: dict[str, Json] = {}
        self.runtimes: dict[str, Json] = {}

    def close(self, discard: bool) -> None:
        """Does nothing, since nothing outlives the object."""

    def put_cassette(self, cassette_id: str, cassette: Json) -> None:
        self.cassettes[cassette_id] = copied(cassette)

    def prepare(self, registrations: list[Json], anchor: str, fault: int | None = None) -> Json:
        try:
            if registrations:
                plan = self.plan(registrations, anchor)
                self.check_fresh(plan)
                self.write(plan, fault)
        except RefusedError as refusal:
            return refusal.reply
        return {"outcome": "prepared"}

    def plan(self, registrations: list[Json], anchor: str) -> Plan:
        return self.logic.plan(registrations, anchor, self.cassettes.get)

    def check_fresh(self, plan: Plan) -> None:
        if plan.workspace_id in self.workspaces:
            raise RefusedError("workspace_exists", "a replay needs a new workspace")

    def write(self, plan: Plan, fault: int | None) -> None:
        for number, write in enumerate(self.writes(plan), start=1):
            if number == fault:
                self.roll_back(plan)
                raise RefusedError("storage_failed", f"write {number} failed")
            write()

    def writes(self, plan: Plan) -> Iterator[Callable[[], None]]:
        yield partial(self.create_workspace, plan)
        for graph in plan.graphs:
            yield partial(self.restore_graph, plan, graph)
        yield partial(self.restore_products, plan)

    def create_workspace(self, plan: Plan) -> None:
        self.workspaces[plan.workspace_id] = {"id": plan.workspace_id, "sessions": [], "workflows": [], "issues": []}
        self.runtimes[plan.workspace_id] = plan.runtime

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        self.workspaces[plan.workspace_id]["sessions"] += graph

    def restore_products(self, plan: Plan) -> None:
        self.workspaces[plan.workspace_id].update(workflows=plan.workflows, issues=plan.issues)

    def roll_back(self, plan: Plan) -> None:
        self.workspaces.pop(plan.workspace_id, None)
        self.runtimes.pop(plan.workspace_id, None)

    def put_state(self, workspace_id: str, sessions: list[Json], workflows: list[Json], issues: list[Json]) -> None:
        workspace = {"id": workspace_id, "sessions": sessions, "workflows": workflows, "issues": issues}
        self.workspaces[workspace_id] = copied(workspace)

    def capture(self, workspace_id: str, root_session_id: str) -> Json:
        return copied(self.logic.capture(self.workspaces.get(workspace_id), root_session_id))

    def verify(self, workspace_id: str, cassette_id: str) -> Json:
        return self.logic.verify(self.workspaces.get(workspace_id), self.runtimes.get(workspace_id), cassette_id)

    def dump(self) -> Json:
        return copied({"workspaces": list(self.workspaces.values())})
