"""The reference model of the replay suite."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from statecert.models.replay.batch import Batch
from statecert.models.replay.documents import SECTIONS, fingerprint
from statecert.models.replay.observing import judge_capture, judge_dump
from statecert.models.replay.paths import paths_of
from statecert.models.replay.preparing import STRICT_RULES, judge_prepare, prepared
from statecert.models.replay.rules import RULES
from statecert.models.replay.sending import may_send
from statecert.models.replay.state import LastCall, Recording, Replays
from statecert.models.replay.validation import Faults, own_faults
from statecert.models.replay.verifying import judge_verify
from statecert.models.rules import REFUSAL_IS_CLEAN
from statecert.models.step import Accepted, Call, Json, Model, Violation


class ReplayModel(Model[Replays]):
    suite = "replay"
    rules = RULES
    writes = frozenset({"put_cassette", "prepare", "put_state"})
    stand_ins = frozenset({"put_state"})

    def initial(self, config: Json, strict: bool) -> Replays:
        return Replays(strict)

    def step(
        self, state: Replays, call: Call, reply: Json, overlapping: Sequence[Call]
    ) -> Accepted[Replays] | Violation:
        method, params = call.method, call.params
        if method == "dump":
            return judge_dump(state, reply["workspaces"])
        if method == "prepare":
            return judge_prepare(state, params, reply)
        if method == "verify":
            return judge_verify(state, params, reply)
        if method == "capture":
            return judge_capture(state, params, reply)
        if method == "put_cassette":
            return Accepted(_recorded(state, params["cassetteId"], params["cassette"]))
        return Accepted(next(iter(self.effects(state, call)), state))

    def effects(self, state: Replays, call: Call) -> Iterable[Replays]:
        params = call.params
        if call.method == "put_state" and params["workspaceId"] in state.workspaces:
            return [_replaced(state, params["workspaceId"], {section: params[section] for section in SECTIONS})]
        batch = _valid_batch(state, call)
        if batch is None or batch.workspace_id in state.wrecked:
            return []
        return [prepared(state, batch, attached=False)]

    def undecided(self, state: Replays, call: Call, reply: Json | None) -> Replays:
        if call.method == "put_cassette":
            return replace(state, lost_cassettes=state.lost_cassettes | {call.params["cassetteId"]})
        if reply is not None:
            refused = reply["outcome"] == "refused"
            rule = "prepare-atomic" if "fault" in call.params else REFUSAL_IS_CLEAN if refused else None
            return replace(state, last=LastCall(rule))
        batch = None if state.strict else _valid_batch(state, call)
        return replace(state, wrecked=state.wrecked | {batch.workspace_id} if batch else state.wrecked, last=LastCall())

    def detached(self, state: Replays) -> Replays:
        workspaces = {name: replace(workspace, attached=False) for name, workspace in state.workspaces.items()}
        return replace(state, workspaces=workspaces)

    def resolve(self, state: Replays, method: str, args: Json) -> Json | None:
        return args if may_send(state, method, args) else None

    def audit(self, state: Replays) -> Sequence[Call]:
        return (Call("dump", {}),)

    def may_overlap(self, first: Call, second: Call) -> bool:
        return False

    def state_key(self, state: Replays) -> object:
        # As bytes, because two workspaces that differ only in a `1` and a `true` are equal to Python.
        return fingerprint(state.workspaces), state.recordings.keys(), state.wrecked

    def refusal_rule(self, symptom: str, reason: str) -> str:
        if reason == "storage_failed":
            return "prepare-atomic"
        promises_no_write = symptom in STRICT_RULES or symptom in ("validates-first", "fresh-workspace")
        return symptom if promises_no_write and reason != "unavailable" else REFUSAL_IS_CLEAN


def _recorded(state: Replays, cassette_id: str, cassette: Json) -> Replays:
    faults: Faults = {}
    climbing: dict[str, list[str]] = {"initial": [], "expected": []}
    for side, paths in climbing.items():
        if cassette[side]:
            for reason, rule, flaw in own_faults(cassette[side]):
                faults[reason] = rule, f"in its {side} state, {flaw}"
            paths += (path for path in paths_of(cassette[side]["sessions"]) if ".." in path)
    return replace(state, recordings=state.recordings | {cassette_id: Recording(cassette, faults, climbing)})


def _replaced(state: Replays, workspace_id: str, content: Json) -> Replays:
    workspaces = state.workspaces | {workspace_id: replace(state.workspaces[workspace_id], content=content)}
    return replace(state, workspaces=workspaces, last=LastCall(None, workspace_id))


def _valid_batch(state: Replays, call: Call) -> Batch | None:
    if call.method != "prepare" or not call.params["registrations"]:
        return None
    batch = Batch(state, call.params)
    return None if batch.faults else batch
