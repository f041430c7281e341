"""Planted bugs in preparing a replay."""

from typing import Any

from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import Plan, RefusedError, ReplayLogic
from statecert.backends.replay_logic.capturing import Capturing
from statecert.backends.replay_logic.merging import Merging
from statecert.backends.replay_logic.paths import TOKEN, Convert, Paths
from statecert.backends.replay_logic.registrations import Registrations
from statecert.backends.replay_logic.rewriting import Rewriting
from statecert.backends.replay_logic.validation import Validation
from statecert.bugs.planting import planted
from statecert.bugs.replay_parts import logic_with, planted_in_logic
from statecert.protocol.backend import Json

_LOST_PARENT = "https://github.com/anomalyco/opencode/pull/45566"


class _TrustsAncestry(Validation):
    def check_ancestry(self, session_id: str, parents: dict[str, str | None]) -> None:
        pass


@planted("replay.validates-first", _LOST_PARENT)
class OrphanFoundTooLate(MemoryReplay):
    """A missing parent is noticed only after the workspace has been created."""

    def plan(self, registrations: list[Json], anchor: str) -> Plan:
        try:
            return super().plan(registrations, anchor)
        except RefusedError as refusal:
            if "parent session is missing" in str(refusal):
                plan = logic_with(_TrustsAncestry).plan(registrations, anchor, self.cassettes.get)
                self.check_fresh(plan)
                self.create_workspace(plan)
            raise


@planted_in_logic("replay.validates-first")
class UnusedInitialUnchecked(Validation):
    """The initial state of a cassette in create mode may have any schema version."""

    def check_cassette(self, cassette: Json, registration: Json) -> None:
        if cassette["mode"] == "create" and cassette["initial"]:
            cassette = {**cassette, "initial": {**cassette["initial"], "schemaVersion": 1}}
        super().check_cassette(cassette, registration)


@planted_in_logic("replay.validates-first")
class RunningTurnAccepted(Validation):
    """A session whose turn is still running passes for settled."""

    def check_session(self, session: Json) -> None:
        super().check_session({key: value for key, value in session.items() if key != "activeTurnId"})


@planted_in_logic("replay.one-target")
class UsersMayDiffer(Registrations):
    """Only the workspace and the profile have to agree, so one user gets another's sessions."""

    def check_same_target(self, first: Json, other: Json) -> None:
        super().check_same_target(first, {**other, "userId": first["userId"]})


@planted_in_logic("replay.one-target")
class WorkspaceIdUntrimmed(Registrations):
    """The workspace id is checked once trimmed, and stored as it came."""

    def checked(self, registrations: list[Json]) -> list[Json]:
        return [{**one, "workspaceId": registrations[0]["workspaceId"]} for one in super().checked(registrations)]


@planted_in_logic("replay.one-target")
class ManifestIdUnchecked(Validation):
    """A cassette may call itself something other than the id that it was found under."""

    def check_manifest(self, cassette: Json, registration: Json) -> None:
        super().check_manifest({**cassette, "id": registration["cassetteId"]}, registration)


@planted("replay.fresh-workspace")
class EmptyWorkspaceReused(MemoryReplay):
    """A workspace counts as existing only if it has a session."""

    def check_fresh(self, plan: Plan) -> None:
        if self.workspaces.get(plan.workspace_id, {}).get("sessions"):
            super().check_fresh(plan)


@planted("replay.fresh-workspace")
class SessionsKeyedGlobally(MemoryReplay):
    """A session's key lacks its workspace, so a second replay of a cassette takes the first one's rows."""

    def restore_products(self, plan: Plan) -> None:
        super().restore_products(plan)
        taken = {session["id"] for graph in plan.graphs for session in graph}
        for name, workspace in self.workspaces.items():
            if name != plan.workspace_id:
                workspace["sessions"] = [session for session in workspace["sessions"] if session["id"] not in taken]


@planted("replay.fresh-workspace")
class WorkspaceIdsFoldCase(MemoryReplay):
    """Workspace ids that differ only in case count as one."""

    def check_fresh(self, plan: Plan) -> None:
        if plan.workspace_id.lower() in map(str.lower, self.workspaces):
            raise RefusedError("workspace_exists", "a replay needs a new workspace")


@planted("replay.refusal-is-clean")
class RefusedBatchReplacesExpectations(MemoryReplay):
    """What verify expects is noted before the workspace is known to be new."""

    def check_fresh(self, plan: Plan) -> None:
        self.runtimes[plan.workspace_id] = plan.runtime
        super().check_fresh(plan)


@planted_in_logic("replay.profile-enforced")
class IssuesIgnoreProfile(Validation):
    """Issues pass whenever the profile has workflows."""

    def check_profile(self, state: Json, profile: Json) -> None:
        super().check_profile(state, {**profile, "issues": profile["workflows"]})


@planted_in_logic("replay.profile-enforced")
class ListsAssumedPortable(Validation):
    """An absolute path is not looked for in a list of strings."""

    def check_portable(self, value: Any, key: str = "") -> None:
        super().check_portable(value, "" if isinstance(value, list) else key)


@planted("replay.restores-initial", _LOST_PARENT)
class ParentLinkLost(MemoryReplay):
    """Every child is restored directly under the root."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        super().restore_graph(plan, [graph[0], *({**child, "parentId": graph[0]["id"]} for child in graph[1:])])


@planted("replay.restores-initial", "https://github.com/huggingface/tau/pull/354")
class TextCutAtLineSeparator(MemoryReplay):
    """Stored text is read back by Unicode lines, so U+2028 and U+0085 end it."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        for message in (message for session in graph for message in session["messages"]):
            if isinstance(text := message["payload"].get("text"), str):
                message["payload"]["text"] = text.partition("\u2028")[0].partition("\x85")[0]
        super().restore_graph(plan, graph)


@planted("replay.restores-initial")
class MessagesOrderedById(MemoryReplay):
    """Messages come back in the order of their ids."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        for session in graph:
            session["messages"].sort(key=lambda message: message["id"])
        super().restore_graph(plan, graph)


@planted("replay.restores-initial", "https://github.com/mastra-ai/mastra/pull/24238")
class OnePageOfMessages(MemoryReplay):
    """Only the first hundred messages of a session are restored."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        super().restore_graph(plan, [{**session, "messages": session["messages"][:100]} for session in graph])


@planted_in_logic("replay.restores-initial")
class OnePageOfCassettes(ReplayLogic):
    """Only the first 20 cassettes of a batch are restored."""

    def initial_states(self, cassettes: list[Json]) -> list[Json]:
        return super().initial_states(cassettes[:20])


@planted_in_logic("replay.restores-initial")
class CreateModeRestores(ReplayLogic):
    """An initial state is restored whatever the cassette's mode."""

    def initial_states(self, cassettes: list[Json]) -> list[Json]:
        usable = [
            one for one in cassettes if one["initial"] and one["initial"]["rootSessionId"] == one["rootSessionId"]
        ]
        return [cassette["initial"] for cassette in usable]


@planted_in_logic("replay.merge")
class FirstIssueWins(Merging):
    """Of two unequal issues with one id, the first is kept without a word."""

    def equal(self, first: Json, second: Json) -> bool:
        return first.keys() == {"id", "title"} or super().equal(first, second)


@planted_in_logic("replay.merge")
class SharedWorkflowTwice(Merging):
    """A workflow that two cassettes share is restored once for each."""

    def united(self, states: list[Json], section: str) -> list[Json]:
        united = super().united(states, section)
        return [item for state in states for item in state[section]] if section == "workflows" else united


@planted_in_logic("replay.merge")
class MergeMindsKeyOrder(Merging):
    """Items are compared as serialised, so the order of their keys makes a conflict."""

    def equal(self, first: Json, second: Json) -> bool:
        return list(first) == list(second) and super().equal(first, second)


@planted_in_logic("replay.rewrites")
class RewritesChain(Rewriting):
    """Rewrites run one after another, so A to B and B to C send A to C."""

    def target(self, recorded: str, rewrites: dict[str, str]) -> str:
        for old, new in rewrites.items():
            recorded = super().target(recorded, {old: new})
        return recorded


@planted_in_logic("replay.rewrites")
class PayloadTargetsKept(Rewriting):
    """Only a session's own target is rewritten."""

    def applied(self, value: Any, rewrites: dict[str, str]) -> Any:
        return super().applied(value, {} if isinstance(value, dict) and "payload" in value else rewrites)


@planted_in_logic("replay.rewrites")
class ExpectedNotRewritten(ReplayLogic):
    """The expected state keeps its recorded targets."""

    def rewritten(self, cassette: Json, rewrites: dict[str, str]) -> Json:
        return {**super().rewritten(cassette, rewrites), "expected": cassette["expected"]}


@planted_in_logic("replay.rewrites")
class RewritesEditTheCassette(ReplayLogic):
    """Rewrites are made in the stored cassette, and so reach its next replay."""

    def rewritten(self, cassette: Json, rewrites: dict[str, str]) -> Json:
        cassette.update(super().rewritten(cassette, rewrites))
        return super().rewritten(cassette, {})


@planted_in_logic("replay.portable-paths", "https://github.com/anomalyco/opencode/pull/27516")
class ChildKeepsRecordedDirectory(Paths):
    """A child session's directory is not resolved."""

    def converted_session(self, session: Json, convert: Convert) -> Json:
        converted = super().converted_session(session, convert)
        is_recorded = session["parentId"] is not None and session["cwd"].startswith(TOKEN)
        return {**converted, "cwd": session["cwd"]} if is_recorded else converted


@planted_in_logic("replay.portable-paths")
class SiblingCountsAsInside(Paths):
    """Containment is a test of the prefix, so /w/anchor2 is inside /w/anchor."""

    def contains(self, folder: str, path: str) -> bool:
        return path.startswith(folder)


@planted_in_logic("replay.portable-paths")
class ProseResolved(Paths):
    """The token is replaced in the text of a tool call too."""

    def names_path(self, key: str) -> bool:
        return key == "text" or super().names_path(key)


@planted("replay.owner-bound")
class ChildrenHaveNoOwner(MemoryReplay):
    """Only the root session is given to the registering user."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        super().restore_graph(plan, [graph[0], *({**child, "userId": ""} for child in graph[1:])])


@planted("replay.owner-bound")
class CaptureKeepsOwner(MemoryReplay):
    """A captured session still names its user."""

    class Leaking(Capturing):
        def without_owner(self, session: Json) -> Json:
            return session

    def capture(self, workspace_id: str, root_session_id: str) -> Json:
        return logic_with(self.Leaking).capture(self.workspaces.get(workspace_id), root_session_id)


@planted("replay.prepare-atomic")
class FailedPrepareLeavesDebris(MemoryReplay):
    """Earlier writes stay when a later one fails, and then block the retry."""

    def roll_back(self, plan: Plan) -> None:
        pass


@planted("replay.prepare-atomic")
class FailedWriteSwallowed(MemoryReplay):
    """A write that fails after the workspace was created is skipped, and the prepare succeeds."""

    def write(self, plan: Plan, fault: int | None) -> None:
        if fault == 1:
            super().write(plan, fault)
        for number, write in enumerate(self.writes(plan), start=1):
            if number != fault:
                write()


@planted("replay.restores-all-valid")
class TurnlessMessageDropped(MemoryReplay):
    """Messages are stored under their turns, so one without a turn is lost."""

    def restore_graph(self, plan: Plan, graph: list[Json]) -> None:
        kept = [{**one, "messages": [m for m in one["messages"] if m["turnId"] is not None]} for one in graph]
        super().restore_graph(plan, kept)


@planted_in_logic("replay.restores-all-valid")
class ParentCycleAccepted(Validation):
    """A parent only has to exist, so sessions may be their own ancestors."""

    def check_ancestry(self, session_id: str, parents: dict[str, str | None]) -> None:
        super().check_ancestry("", dict.fromkeys(parents) | {"": parents[session_id]})


@planted_in_logic("replay.merge-order-free")
class SettingsMergeAsSubset(Merging):
    """A second copy of a session may have more settings than the first, but not fewer."""

    def equal(self, first: Json, second: Json) -> bool:
        if "settings" in first:
            second = {**second, "settings": {key: second["settings"].get(key) for key in first["settings"]}}
        return super().equal(first, second)
