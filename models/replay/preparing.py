"""Judging the reply to a prepare."""

from msgspec.structs import replace

from statecert.models.replay.batch import Batch
from statecert.models.replay.rules import RULES
from statecert.models.replay.state import LastCall, Replays
from statecert.models.rules import REFUSAL_IS_CLEAN
from statecert.models.step import Accepted, Json, Violation, refusal

STRICT_RULES = frozenset(rule.name for rule in RULES if rule.level == "strict")

_RULE_OF_FALSE_REASON = {
    "registration_invalid": "one-target",
    "target_mismatch": "one-target",
    "duplicate_cassette": "one-target",
    "manifest_mismatch": "one-target",
    "not_portable": "profile-enforced",
    "outside_profile": "profile-enforced",
    "anchor_invalid": "portable-paths",
    "path_escapes": "portable-paths",
    "merge_conflict": "merge",
    "workspace_exists": "fresh-workspace",
}


def judge_prepare(state: Replays, params: Json, reply: Json) -> Accepted[Replays] | Violation:
    reason = reply["reason"] if reply["outcome"] == "refused" else None
    if not params["registrations"]:
        if reason:
            return Violation("validates-first", "prepared")
        return Accepted(replace(state, last=LastCall("restores-initial")))
    batch = Batch(state, params)
    if reason == "storage_failed" and "fault" in params:
        return _refused(state, batch, "prepare-atomic", ("prepare-atomic",))
    if batch.faults:
        return _faulty(state, batch, reason)
    if reason in batch.tolerated:
        return _refused(state, batch, "prepare-atomic" if batch.shares_sessions else "validates-first", ())
    if reason:
        return Violation(_rule_of_false_refusal(state, batch, reason), "prepared")
    if params.get("fault") == 1:
        return Violation("prepare-atomic", refusal(["storage_failed"]))
    state = prepared(state, batch)
    return Accepted(replace(state, last=replace(state.last, had_fault="fault" in params)))


def prepared(state: Replays, batch: Batch, attached: bool = True) -> Replays:
    workspaces = state.workspaces | {batch.workspace_id: replace(batch.workspace(), attached=attached)}
    return replace(state, workspaces=workspaces, failed=state.failed - {batch.workspace_id}, last=batch.success())


def _faulty(state: Replays, batch: Batch, reason: str | None) -> Accepted[Replays] | Violation:
    # Of several rules that demand a refusal, a core one is the surest to name.
    rules = sorted(dict.fromkeys(batch.faults.values()), key=STRICT_RULES.__contains__)
    if reason not in batch.faults and reason not in batch.tolerated:
        rule = rules[0] if reason is None or rules[0] in STRICT_RULES else "validates-first"
        return Violation(rule, refusal(batch.faults), detail=", and ".join(batch.flaws))
    # A refusal shows that a check exists only if nothing else could have caused it.
    hits = tuple(rules) if len(rules) == 1 and reason in batch.faults else ()
    cause = batch.faults.get(reason, rules[0])
    blamed = cause if cause in STRICT_RULES or cause == "fresh-workspace" else "validates-first"
    return _refused(state, batch, blamed, hits)


def _refused(state: Replays, batch: Batch, blamed: str, hits: tuple[str, ...]) -> Accepted[Replays]:
    """Judges a refusal. Its hits wait for the dump, as each of these rules also promises that nothing was written."""
    failed = state.failed | {batch.workspace_id} if blamed in STRICT_RULES else state.failed
    return Accepted(replace(state, failed=failed, last=LastCall(blamed, None, (*hits, REFUSAL_IS_CLEAN))))


def _rule_of_false_refusal(state: Replays, batch: Batch, reason: str) -> str:
    if reason == "workspace_exists" and batch.workspace_id in state.failed:
        return "prepare-atomic"
    if batch.has_turnless_message and reason in ("state_invalid", "storage_failed"):
        return "restores-all-valid"
    if batch.is_padded and reason == "unknown_cassette":
        return "one-target"
    return _RULE_OF_FALSE_REASON.get(reason, "validates-first")
