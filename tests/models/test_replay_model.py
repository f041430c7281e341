"""The replay model and the backends' logic against known answers, so that the two cannot be wrong together."""

import pytest

from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import RefusedError
from statecert.backends.replay_logic.comparison import Comparison
from statecert.backends.replay_logic.paths import Paths
from statecert.backends.replay_logic.rewriting import Rewriting
from statecert.models.replay import paths
from statecert.models.replay.compare import compare
from statecert.models.replay.model import ReplayModel
from statecert.models.replay.rewrites import rewritten
from statecert.models.step import Call, Violation
from statecert.protocol.backend import refused
from statecert.strategies.replay.shapes import (
    DUMP,
    Draft,
    capture,
    cassette,
    continuing,
    issue,
    message,
    put_state,
    session,
    state,
    turn,
    verify,
    workflow,
)

T = "${REPLAY_CWD}"
MODEL = ReplayModel()
PREPARED = {"outcome": "prepared"}
MATCHED = {"outcome": "matched"}
MISPLACED = {"outcome": "mismatched", "path": "$.workflows[0].issueIds[0]"}
PAYLOAD = "$.sessions[0].messages[0].payload"


def talk(payload, name="m1", turn_id="t1", **fields):
    return state(session("s1", turns=[turn("t1")], messages=[message(name, turn_id, payload)], **fields))


def answer(model_state, step, reply):
    return MODEL.step(model_state, Call(step.call, step.args), reply, ())


def after(steps, strict=False):
    model_state = MODEL.initial({}, strict)
    for step in steps:
        assert MODEL.resolve(model_state, step.call, step.args) is not None
        model_state = answer(model_state, step, PREPARED).state
    return model_state


def replayed(expected, actual, strict=False):
    draft = Draft.of(cassette("c1", None, expected))
    return after([*draft.puts(), draft.prepare(), put_state([actual])], strict)


def is_sent(model_state, step):
    return MODEL.resolve(model_state, step.call, step.args) is not None


@pytest.mark.parametrize(
    ("path", "stored"),
    [
        (T, "/w/anchor"),
        (f" {T}/sub\n", "/w/anchor/sub"),
        (f"{T}/a/../b", "/w/anchor/b"),
        (f"{T}//etc", "/w/anchor/etc"),
        (f"{T}/..x", "/w/anchor/..x"),
        (f"{T}/../anchor", "/w/anchor"),
        (f"{T}x", f"{T}x"),
        ("", ""),
    ],
)
def test_resolution(path, stored):
    assert not paths.escapes(path, "/w/anchor")
    assert paths.resolve(path, "/w/anchor") == Paths().resolved(path, "/w/anchor") == stored


@pytest.mark.parametrize("path", [f"{T}/..", f"{T}/../x", f"{T}/../anchor2", f"{T}/a/../../x"])
def test_escapes(path):
    assert paths.escapes(path, "/w/anchor")
    with pytest.raises(RefusedError):
        Paths().resolved(path, "/w/anchor")


@pytest.mark.parametrize(("table", "targets"), [({"A": "B", "B": "C"}, "BC"), ({"A": "B", "B": "A"}, "BA")])
def test_rewrites_are_simultaneous(table, targets):
    def holding(first, second):
        return {"agentTargetId": first, "effects": [{"agentTargetId": second}], "text": "A"}

    recorded = holding("A", " B ")
    assert rewritten(recorded, table) == Rewriting().applied(recorded, table) == holding(*targets)


@pytest.mark.parametrize(
    ("expected", "actual", "path"),
    [
        (talk({"replyToId": "m1", "callId": "k1"}), talk({"replyToId": "m2", "callId": "k2"}, "m2"), None),
        (talk({"replyToId": "m1"}), talk({"replyToId": "t1"}), f"{PAYLOAD}.replyToId"),
        (talk({"seq": 1}), talk({}), None),
        (talk({"input": {"seq": 1}}), talk({"input": {"seq": 2}}), f"{PAYLOAD}.input.seq"),
        (talk({"files": None}), talk({"files": []}), f"{PAYLOAD}.files"),
        (talk({"dry": 1}), talk({"dry": True}), f"{PAYLOAD}.dry"),
        (talk({"text": "yes"}, "yes"), talk({"text": "no"}, "no"), f"{PAYLOAD}.text"),
        (talk({"settings": "safe"}), talk({"settings": "other"}), f"{PAYLOAD}.settings"),
        (talk({}, settings={"a": " x", "b": False, "c": ""}), talk({}, settings={"a": "x", "c": None, "d": 1}), None),
        (talk({}, settings={"a": 0}), talk({}), "$.sessions[0].settings.a"),
        (talk({}), state(session("s1", turns=[turn("t1")])), "$.sessions[0].messages"),
    ],
)
def test_comparison(expected, actual, path):
    assert [found.path for found in compare(expected, actual)] == ([path] if path else [])
    assert Comparison(expected, actual).first_difference() == path


@pytest.mark.parametrize(
    ("reason", "is_true"), [("anchor_invalid", True), ("unknown_cassette", True), ("state_invalid", False)]
)
def test_any_true_reason_is_right_and_two_faults_prove_neither_check(reason, is_true):
    draft = Draft.of(continuing("c1", talk({})))
    draft.anchor = "relative"
    judged = answer(after([]), draft.prepare(), refused(reason))
    assert isinstance(judged, Violation) != is_true
    if is_true:
        assert answer(judged.state, DUMP, {"workspaces": []}).hits == ("refusal-is-clean",)


@pytest.mark.parametrize(
    ("path", "is_right"),
    [(f"{PAYLOAD}.text", True), (PAYLOAD, False), (f"{PAYLOAD}.texts", False), ("$.sessions[0].messages[0].id", False)],
)
def test_the_path_must_be_that_of_the_edit(path, is_right):
    model_state = replayed(talk({"text": "a"}), talk({"text": "b"}, "m2"))
    judged = answer(model_state, verify("c1"), {"outcome": "mismatched", "path": path})
    assert isinstance(judged, Violation) != is_right


def test_a_user_id_in_an_extra_field_is_a_leak():
    store, draft = MemoryReplay({}), Draft.of(continuing("c1", talk({})))
    store.put_cassette("c1", draft.cassettes["c1"])
    store.prepare(draft.registrations, draft.anchor)
    model_state, reply = after([*draft.puts(), draft.prepare()]), store.capture("space-1", "s1")
    assert "owner-bound" in answer(model_state, capture("s1"), reply).hits
    reply["state"]["meta"] = {"by": ["user-1"]}
    assert answer(model_state, capture("s1"), reply).rule == "owner-bound"


@pytest.mark.parametrize("strict", [False, True])
def test_a_killed_prepare_may_leave_debris_at_core_only(strict):
    draft = Draft.of(continuing("c1", talk({})))
    call = Call("prepare", draft.prepare().args)
    killed = MODEL.undecided(after(draft.puts(), strict), call, None)
    debris = {"workspaces": [{"id": "space-1", "sessions": [], "workflows": [], "issues": []}]}
    verdicts = [answer(world, DUMP, debris) for world in (killed, *MODEL.effects(killed, call))]
    assert all(isinstance(verdict, Violation) for verdict in verdicts) == strict
    assert is_sent(killed, draft.prepare()) == strict


def test_states_that_differ_only_in_one_and_true_stay_apart():
    one, true = (replayed(talk({}), talk({"dry": value})) for value in (1, True))
    assert MODEL.state_key(one) != MODEL.state_key(true)


@pytest.mark.parametrize(
    "initial",
    [talk({}, turn_id=None), talk({"settings": {}}), state(session("s1"), session("s2", "s2"))],
)
def test_cassettes_that_only_strict_sends(initial):
    (put,) = Draft.of(cassette("c1", initial, talk({}))).puts()
    assert [is_sent(after([], strict), put) for strict in (False, True)] == [False, True]


@pytest.mark.parametrize(
    "recorded",
    [
        talk({}, cwd=f"{T}/sub"),
        talk({}, name="t1"),
        talk({}, name="m1\u00a0"),
        talk({"paths": [f"{T}/a"]}),
        talk({"ratio": 0.5}),
        state(session("s1"), session("s2", "s1", cwd="../x")),
    ],
)
def test_cassettes_that_are_never_sent(recorded):
    (put,) = Draft.of(continuing("c1", recorded)).puts()
    assert not is_sent(after([], strict=True), put)


def test_a_batch_that_restores_an_unlinked_issue_is_never_sent():
    draft = Draft.of(cassette("c1", state(session("s1"), issues=[issue("i1")]), talk({})))
    assert not is_sent(after(draft.puts(), strict=True), draft.prepare())


def test_only_strict_verifies_renamed_issues():
    def linking(name):
        return state(session("s1"), workflows=[workflow("w1", "s1", name)], issues=[issue(name)])

    sent = [is_sent(replayed(linking("i1"), linking("i2"), strict), verify("c1")) for strict in (False, True)]
    assert sent == [False, True]


@pytest.mark.parametrize(("titles", "sent"), [("ba", False), ("bc", True)])
def test_siblings_that_only_changed_places_are_not_verified(titles, sent):
    def family(first, second):
        return state(session("s1"), session("s2", "s1", title=first), session("s3", "s1", title=second))

    assert is_sent(replayed(family("a", "b"), family(*titles)), verify("c1")) == sent


def broken(judged):
    return judged.rule if isinstance(judged, Violation) else None


def linking(digits):
    names = [f"i{digit}" for digit in digits]
    return state(session("s1"), workflows=[workflow("w1", "s1", *names)], issues=list(map(issue, sorted(names))))


@pytest.mark.parametrize(
    ("expected", "stored", "reply", "at_core", "at_strict"),
    [
        ("21", "21", MATCHED, None, None),
        ("21", "21", MISPLACED, None, "verify-exact"),
        ("12", "21", MISPLACED, None, None),
        ("12", "21", MATCHED, None, "verify-exact"),
        ("21", "12", MATCHED, None, "verify-exact"),
        ("12", "12", MISPLACED, "verify-accepts", "verify-accepts"),
        ("12", "1", MATCHED, "verify-detects", "verify-detects"),
        ("21", "21", {"outcome": "mismatched", "path": "$.workflows[0].status"}, "verify-accepts", "verify-accepts"),
    ],
)
def test_only_strict_minds_a_verify_that_sorts_links(expected, stored, reply, at_core, at_strict):
    states = [replayed(linking(expected), linking(stored), strict) for strict in (False, True)]
    assert [broken(answer(one, verify("c1"), reply)) for one in states] == [at_core, at_strict]


@pytest.mark.parametrize(
    ("shown", "in_dump", "at_core", "at_strict"),
    [
        ("231", None, None, None),
        ("123", None, None, "verify-exact"),
        ("132", "restores-initial", "verify-accepts", "verify-accepts"),
    ],
)
def test_links_are_shown_as_stored_or_sorted(shown, in_dump, at_core, at_strict):
    content = put_state([linking(shown)]).args
    for strict, in_capture in ((False, at_core), (True, at_strict)):
        model_state = replayed(linking("231"), linking("231"), strict)
        assert broken(answer(model_state, DUMP, {"workspaces": [content | {"id": "space-1"}]})) == in_dump
        captured = {"outcome": "captured", "state": linking(shown)}
        assert broken(answer(model_state, capture("s1"), captured)) == in_capture


def twice(payload, second_turn="t1"):
    messages = [message("m1", "t1", payload), message("m2", second_turn, payload)]
    return state(session("s1", turns=[turn("t1"), turn("t2")], messages=messages))


TWINS = twice({"callId": "k1"})


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    ("recorded", "rule"),
    [
        (continuing("c1", TWINS), None),
        (continuing("c1", TWINS) | {"mode": "create"}, "validates-first"),
        (cassette("c1", talk({}), TWINS), "validates-first"),
        (continuing("c1", twice({"callId": "k1"}, "t2")), "validates-first"),
        (continuing("c1", twice({"operationId": "k1"})), "validates-first"),
        (continuing("c1", twice({"callId": 1})), "validates-first"),
    ],
)
def test_a_call_id_twice_in_a_turn_may_be_refused_in_a_state_to_restore(recorded, rule, strict):
    draft = Draft.of(recorded)
    model_state = after(draft.puts(), strict)
    assert is_sent(model_state, draft.prepare())
    assert broken(answer(model_state, draft.prepare(), PREPARED)) is None
    assert broken(answer(model_state, draft.prepare(), refused("state_invalid"))) == rule


def test_that_refusal_must_write_nothing_at_core():
    draft = Draft.of(continuing("c1", TWINS))
    model_state = answer(after(draft.puts()), draft.prepare(), refused("state_invalid")).state
    debris = {"id": "space-1", "sessions": [], "workflows": [], "issues": []}
    assert broken(answer(model_state, DUMP, {"workspaces": [debris]})) == "validates-first"


@pytest.mark.parametrize(
    "payload",
    [
        {"content": [{"attachmentId": "a1"}]},
        {"input": {"toolCall": {"title": "/bin/ls"}}},
        {"clientSubmitId": "plan-decision:1"},
        {"noticeKind": "plan_implementation_started", "operationId": "k1"},
    ],
)
def test_a_payload_that_tutti_normalises_is_never_sent(payload):
    (put,) = Draft.of(continuing("c1", talk(payload))).puts()
    assert not is_sent(after([], strict=True), put)


@pytest.mark.parametrize("anchor", ["", " "])
def test_a_blank_anchor_is_never_sent(anchor):
    draft = Draft.of(continuing("c1", talk({})))
    draft.anchor = anchor
    assert not is_sent(after(draft.puts(), strict=True), draft.prepare())


def test_a_stored_trace_may_hold_any_status():
    recorded = state(session("s1"), workflows=[workflow("w1", "s1") | {"status": "open"}])
    model_state = replayed(recorded, recorded)
    assert is_sent(model_state, verify("c1"))
    assert broken(answer(model_state, verify("c1"), MATCHED)) is None
