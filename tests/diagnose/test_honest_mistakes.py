"""What the author of a first attempt is told."""

import pytest

from statecert.bugs import EndDeletesByKeyPrefix, OneListForAllSessions
from statecert.deadlines import Deadline
from statecert.diagnose.diagnosis import Diagnosis, blame, investigate
from statecert.diagnose.findings import finding_of
from statecert.diagnose.triage import Triage
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.models.trace import Step, Trace
from statecert.reports.diff import only_lacks
from statecert.reports.finding_text import show_finding
from statecert.reports.timeline import timeline_of
from statecert.strategies.permissions.steps import add, apply, end, read, rule, snapshot
from statecert.strategies.registry.steps import content
from statecert.suite.catalogue import SUITES
from statecert.suite.matching import Comparison, Symbol
from statecert.transports.codec import half_a_pair_in
from statecert.transports.targets import factory_target
from tests.backends.contrary import backend_of
from tests.diagnose import mistakes
from tests.support import context_on

EMPTY = {"content": content()}
REPLACE = Step("replace", EMPTY)


def finding_on(store, *steps, timeout=5.0):
    with LivePort(factory_target(backend_of("registry", store), "test"), timeout) as port:
        context = RunContext(SUITES["registry"], port, True, frozenset(port.hello.suites["registry"]))
        outcome = run_trace(context, Trace(EMPTY, steps))
    return finding_of(context.suite, Diagnosis(outcome.failure.rule, outcome, outcome.failure))


def test_a_hold_that_only_puts_its_call_later_is_not_shown():
    steps = (
        apply("s1", rule(), add(1)),
        apply("s1", rule(), add(2), hold=True),
        snapshot("s1"),
        Step("release"),
        Step("kept", {"keep": "k1"}),
    )
    with context_on(backend_of("permissions", mistakes.ShallowSnapshots), "permissions") as context:
        outcome = run_trace(context, Trace({}, steps))
        finding = finding_of(
            context.suite, investigate(context, blame(context, outcome, outcome.failure), Deadline(60))
        )
    assert [step.call for step in finding.shown] == ["apply", "snapshot", "apply", "kept"]
    assert timeline_of(finding) is None
    assert finding.expected == "1 row with 1 add, as when it was taken; the reply has an extra rows[0].adds[1]"


def test_a_plain_bug_that_is_first_seen_amid_a_hold_is_not_named_as_a_race():
    held = Step("update", {"edits": [], "fail": False, "hold": True})
    with context_on(backend_of("registry", mistakes.SkipsVersionThree), "registry") as context:
        triage = Triage(context, {one.name for one in context.suite.rules.values()}, lambda: Deadline(60), lambda: None)
        outcome = run_trace(context, Trace(EMPTY, (held, REPLACE, Step("release"))))
        triage.examine(outcome, outcome.failure, 3)
    ((finding, _),) = triage.in_order()
    assert finding.rules == ["registry.monotonic", "registry.no-lost-update"]


def test_a_call_that_returns_nothing_is_not_said_to_give_no_reply():
    shown = show_finding(finding_on(mistakes.ForgetsToReturn, REPLACE))
    assert "{}   <- expected: a reply that fits the schema" in shown
    assert "registry/replace gave no result. Is a `return` missing?" in shown


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("replace.result", None, "at $: null is not an object"),
        ("ids.result", {"promptId": False, "toolId": None}, "at $.promptId: false is not a string or null"),
        ("replace.result", {"outcome": "refused", "reason": None}, 'null is not one of ["update_failed", "unav'),
        ("Edit", {"op": "put_agent", "id": "a", "prompt": 3}, "at $.prompt: 3 is not a string"),
        ("Edit", {"op": "append_prompt", "id": "a"}, "at $: 'text' is a required property"),
    ],
)
def test_a_misfit_is_told_in_the_terms_of_json_and_by_its_field(name, value, problem):
    assert problem in SUITES["registry"].interface.explain(name, value)


def test_half_a_surrogate_pair_is_located_and_is_no_exception_of_the_backend():
    finding = finding_on(mistakes.CutsAnEmojiInHalf, Step("snapshot"))
    place = r'$.content.agents.a holds half a surrogate pair, "\ud83d"'
    assert finding.problem == f"At registry/snapshot: the backend returned a result that is not JSON: {place}"
    assert finding.log == ""
    assert half_a_pair_in(rb'{"content": {"agents": {"a": "\ud83d"}}}') == place
    assert half_a_pair_in(b"[INFO] ready") == ""


def test_a_traceback_has_only_the_frames_of_the_backend():
    finding = finding_on(mistakes.Raises, Step("snapshot"))
    assert finding.problem.endswith(r"the backend raised ValueError: no such \ud83d")
    assert finding.log.count("File ") == 1 and "mistakes.py" in finding.log
    assert finding.shown[0].reply == "an error"


def test_of_overlapping_calls_only_the_one_that_hangs_has_no_reply():
    steps = [Step("replace", EMPTY, client=1), Step("version", client=1), Step("version", client=2)]
    finding = finding_on(mistakes.HangsInReplace, *steps, timeout=0.5)
    assert [(step.reply, step.at_fault) for step in finding.shown] == [
        ("no reply", True),
        ("not sent", False),
        ("version 1", False),
    ]
    hung, answered = timeline_of(finding).bars
    assert answered.end < hung.end == 100


@pytest.mark.parametrize(
    ("evidence", "field"),
    [
        (add(origin="x"), "the grant has an origin that is not user, imported-cc or starter"),
        (add(actor=""), "the grant has an empty dot.actor"),
    ],
)
def test_a_malformed_input_is_named_by_its_field(evidence, field):
    with context_on(backend_of("permissions", mistakes.ChecksNothing), "permissions") as context:
        outcome = run_trace(context, Trace({}, (apply("s1", rule(), evidence),)))
    finding = finding_of(context.suite, Diagnosis(outcome.failure.rule, outcome, outcome.failure))
    assert finding.expected == f"refused (malformed); {field}"


def test_a_refusal_is_not_taken_for_a_value_that_the_backend_chose():
    new_tag = Symbol("tag", (), scoping_parts=0)
    assert Comparison({}, ()).compare(new_tag, "t1") is None
    assert Comparison({}, ()).compare(new_tag, {"outcome": "refused", "reason": "conflict"})


def test_a_wrong_id_comes_with_the_text_that_it_should_be_the_hash_of():
    steps = (Step("replace", {"content": content({"a": "p"})}), Step("ids", {"agent": "a", "tool": "t"}))
    assert finding_on(mistakes.HashesThePromptAlone, *steps).expected.endswith(r"is the hash of 'a\x1fsystem\x1fp'")


@pytest.mark.parametrize(
    ("bug", "ending", "harm"),
    [(OneListForAllSessions, [read("s")], "data leak"), (EndDeletesByKeyPrefix, [end("s"), read("s:1")], "data loss")],
)
def test_a_reply_that_only_lacks_something_is_no_leak(bug, ending, harm):
    with context_on(bug, "permissions") as context:
        outcome = run_trace(context, Trace({}, (apply("s:1", rule(), add()), *ending)))
    finding = finding_of(context.suite, Diagnosis(outcome.failure.rule, outcome, outcome.failure))
    assert (finding.rule, finding.harm) == ("permissions.sessions-isolated", harm)


def test_something_extra_is_seen_after_many_missing_keys():
    wanted = {f"k{number}": 1 for number in range(20)}
    assert only_lacks(wanted, {}) and not only_lacks(wanted, {"another's": 1})
