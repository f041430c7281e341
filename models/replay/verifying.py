"""What a verify must answer, and judging what it did."""

from msgspec import Struct
from msgspec.structs import replace

from statecert.models.replay.capture import capture
from statecert.models.replay.compare import compare, compare_loosely, needs_exactness
from statecert.models.replay.difference import Difference, differences
from statecert.models.replay.documents import fields, fingerprint, trim
from statecert.models.replay.links import with_sorted_links
from statecert.models.replay.paths import is_path_key
from statecert.models.replay.rewrites import TARGET
from statecert.models.replay.state import Expectation, LastCall, Replays, Workspace
from statecert.models.replay.validation import fits_profile, is_portable
from statecert.models.rules import REFUSAL_IS_CLEAN
from statecert.models.step import Accepted, Json, Violation, refusal

_READ_ONLY = LastCall("verify-detects")
_REFUSED = LastCall(REFUSAL_IS_CLEAN, None, (REFUSAL_IS_CLEAN,))


class Check(Struct, frozen=True):
    """The two sides of one verify."""

    workspace: Workspace
    expectation: Expectation
    actual: Json | None
    """None if the root is not stored, or its state is not portable or is outside the profile."""


def check_of(state: Replays, params: Json) -> Check | None:
    """Returns the check of a cassette, or None if it was not in the workspace's batch."""
    workspace = state.workspaces.get(params["workspaceId"])
    expectation = workspace.expectations.get(trim(params["cassetteId"])) if workspace else None
    if workspace is None or expectation is None:
        return None
    actual = capture(workspace.content, expectation.root, workspace.anchor)
    usable = actual and is_portable(actual) and fits_profile(actual, workspace.profile)
    return Check(workspace, expectation, actual if usable else None)


def judge_verify(state: Replays, params: Json, reply: Json) -> Accepted[Replays] | Violation:
    check = check_of(state, params)
    reason = reply["reason"] if reply["outcome"] == "refused" else None
    state = replace(state, last=_REFUSED if reason else _READ_ONLY)
    if reason == "unknown_cassette" and (check is None or not check.workspace.attached):
        return Accepted(state)
    if check is None:
        if reason and params["workspaceId"] not in state.workspaces:
            return Accepted(state)
        return Violation("verify-detects", refusal(["unknown_cassette"]))
    if check.actual is None:
        if reason == "capture_failed" or reply["outcome"] == "mismatched":
            return Accepted(state)
        return Violation("verify-detects", refusal(["capture_failed"]) + " or mismatched")

    judged = _judge_comparison(state, check, check.actual, reply)
    if isinstance(judged, Violation) and _is_due_to_sorted_links(state, check, check.actual, reply):
        return replace(judged, rule="verify-exact") if state.strict else Accepted(state)
    return judged


def _is_due_to_sorted_links(state: Replays, check: Check, actual: Json, reply: Json) -> bool:
    """Tells whether core allows the reply of a backend that sorts the captured `issueIds`, or those of both states."""
    expectation = replace(check.expectation, state=with_sorted_links(check.expectation.state))
    readings = (check, replace(check, expectation=expectation))
    verdicts = (_judge_comparison(state, reading, with_sorted_links(actual), reply) for reading in readings)
    return any(not isinstance(verdict, Violation) or verdict.rule == "verify-exact" for verdict in verdicts)


def _judge_comparison(state: Replays, check: Check, actual: Json, reply: Json) -> Accepted[Replays] | Violation:
    expected = check.expectation.state
    found = compare(expected, actual)
    loose = compare_loosely(expected, actual) if state.strict and needs_exactness(expected, actual) else found
    misleads = bool(loose) != bool(found)
    wrong = _wrong_difference(check, actual, found, reply) if found else _wrong_match(check, reply)
    if wrong:
        is_loose = any(one.covers(reply["path"]) for one in loose) if reply["outcome"] == "mismatched" else not loose
        return replace(wrong, rule="verify-exact") if is_loose and reply["outcome"] != "refused" else wrong
    arose = {
        "verify-detects": bool(found),
        "verify-accepts": not found and fingerprint(expected) != fingerprint(actual),
        "verify-exact": misleads,
        "rewrites": not found and check.expectation.was_rewritten,
    }
    return Accepted(state, tuple(rule for rule, happened in arose.items() if happened))


def _wrong_match(check: Check, reply: Json) -> Violation | None:
    if reply["outcome"] == "matched":
        return None
    if reply["outcome"] == "mismatched":
        return Violation(_rule_of_false_path(check, reply["path"]) or "verify-accepts", "matched")
    return Violation("verify-accepts", "matched")


def _rule_of_false_path(check: Check, path: str) -> str | None:
    # Siblings captured in the wrong order differ in any field, so there the field says nothing.
    if len(check.expectation.state["sessions"]) > 2 and not path.startswith("$.sessions[0]"):
        return None
    key = path.rpartition(".")[2]
    if key == TARGET and check.expectation.was_rewritten:
        return "rewrites"
    return "portable-paths" if key == "cwd" or is_path_key(key) else None


def _wrong_difference(check: Check, actual: Json, found: list[Difference], reply: Json) -> Violation | None:
    due = f"mismatched at {found[0].path}"
    if reply["outcome"] != "mismatched":
        return Violation("verify-detects", due)
    path = reply["path"]
    if any(one.covers(path) for one in found):
        return None
    # Where items have moved, a backend may fairly point at an id that moved with them.
    literal = differences(check.expectation.state, actual)
    if any(one.covers(path) and _is_among(one.got, check.expectation.state) for one in literal):
        return None
    return Violation(_rule_of_false_path(check, path) or "verify-detects", due)


def _is_among(value: object, state: Json) -> bool:
    return isinstance(value, str) and any(key == "id" and known == value for key, known, _ in fields(state))
