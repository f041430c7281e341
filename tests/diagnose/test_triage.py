"""What a job makes of several faults at once, of accidents, and of a fault that strikes at random."""

import random

import pytest

from statecert.deadlines import Deadline
from statecert.diagnose.triage import Triage
from statecert.drive.executor import run_trace
from statecert.models.trace import REOPEN, SCRIBBLE, Step
from statecert.strategies.registry.steps import content, put_agent, replace, update
from statecert.transports.link import CallError
from tests.diagnose.scripted import scripted, skipping, trace

READ, IDS = Step("snapshot"), Step("ids", {"agent": "a", "tool": "t"})


def write(prompt="p"):
    return update(put_agent("a", prompt))


def triaged(script, *traces, saved=(), deadline=Deadline):
    context = scripted(script)
    triage = Triage(context, {rule.name for rule in context.suite.rules.values()}, deadline, lambda: None, saved)
    for steps in traces:
        outcome = run_trace(context, trace(*steps))
        if outcome.failure:
            triage.examine(outcome, outcome.failure, 0)
        else:
            triage.observe(outcome)
    return triage


def minding(*characters):
    return skipping(
        lambda params: any(c in edit.get("prompt", "") for edit in params.get("edits", ()) for c in characters)
    )


def awkward(triage):
    return sorted((saved.signature.awkward, finding.novelty) for finding, saved in triage.in_order())


def test_two_bugs_under_one_rule_are_two_findings_however_many_traces_show_them():
    triage = triaged(minding("\0", "%"), *([write(text)] for text in ("a\0", "50% é", "\0 É!", "%", "b\0b")))
    assert awkward(triage) == [(("NUL",), "new"), (("a wildcard",), "new")]
    assert len({(finding.trace, finding.fingerprint) for finding, _ in triage.in_order()}) == 2


def test_a_bug_early_in_a_trace_does_not_hide_one_later_in_it():
    triage = triaged(minding("\0", "%"), [write(), write("\0"), READ, write("a\0"), write("%"), READ])
    assert awkward(triage) == [(("NUL",), "new"), (("a wildcard",), "new")]


def test_a_write_whose_harm_shows_in_every_later_read_is_left_out_to_go_on():
    def script(port, method, params, reply):
        if method == "snapshot" and "\0" in reply["content"]["agents"].get("a", ""):
            return {**reply, "content": content()}
        return minding("%")(port, method, params, reply)

    assert triaged(script, [write("\0"), READ, READ, write("%")]).findings == {"publishes-whole", "monotonic"}


def test_a_saved_bug_explains_its_own_failures_and_no_others():
    ((_, saved),) = triaged(minding("\0"), [write("\0")]).in_order()
    triage = triaged(minding("\0", "%"), [write(), write("é\0é")], [write("%")], saved=[saved])
    assert awkward(triage) == [(("NUL",), "known"), (("a wildcard",), "new")]


def test_a_failure_that_there_was_no_time_to_minimise_is_not_taken_for_a_new_bug():
    def script(port, method, params, reply):
        if method == "snapshot" and "\0" in reply["content"]["agents"].get("a", ""):
            return {**reply, "content": content({"a": ""})}
        return None

    ((_, saved),) = triaged(script, [write("\0"), READ]).in_order()
    longer = [update(put_agent("a", "\0"), put_agent("b")), READ]
    assert awkward(triaged(script, longer, saved=[saved], deadline=lambda: Deadline(0))) == [(("NUL",), "known")]


def forgetting_after_a_failed_update(port, method, params, reply):
    if reply.get("outcome") == "refused":
        port.store.current = port.store.current._replace(content=content())


def test_a_saved_bug_explains_a_failure_that_shows_it_through_another_read():
    before = [write(), update(fail=True)]
    ((_, saved),) = triaged(forgetting_after_a_failed_update, [*before, READ]).in_order()
    ids = Step("ids", {"agent": "a", "tool": "t"})
    ((finding, _),) = triaged(forgetting_after_a_failed_update, [*before, ids], saved=[saved]).in_order()
    assert finding.novelty == "known" and "registry.content-ids" in finding.also_breaks


def test_a_late_symptom_is_traced_to_the_write_that_went_wrong():
    def script(port, method, params, reply):
        if method == "replace":
            port.store.current = port.store.current._replace(content=content())

    steps = [replace(content({"a": "p"})), write("q"), replace(content({"a": "p"})), IDS]
    ((finding, saved),) = triaged(script, steps).in_order()
    assert finding.rules == ["registry.publishes-whole", "registry.content-ids"]
    assert [step.call for step in saved.steps] == ["replace", "snapshot"]


def test_the_same_writes_are_not_examined_twice():
    once, often = (triaged(minding("%"), *[[write("%")]] * count).context.port.operations for count in (1, 11))
    assert often - once == 10


def test_a_saved_bug_whose_trace_passes_explains_nothing_and_keeps_its_name():
    ((first, saved),) = triaged(minding("%"), [write("%")]).in_order()
    ((second, _),) = triaged(minding("*"), [write("*")], saved=[saved]).in_order()
    assert second.novelty == "new" and second.fingerprint != first.fingerprint


def test_a_bug_that_breaks_every_trace_costs_a_bounded_number_of_calls():
    steps = [Step("version")] * 9 + [write()]
    triage = triaged(skipping(lambda params: True), *[steps] * 400)
    assert len(triage.in_order()) == 1
    assert triage.context.port.operations - 400 * len(steps) < 3_100


@pytest.mark.parametrize("kind", ["error", "garbled", "crash"])
@pytest.mark.parametrize("before", [Step(SCRIBBLE), Step(REOPEN), update(fail=True)], ids=lambda step: step.call)
def test_a_breakdown_is_an_incident_unless_it_recurs_and_never_breaks_a_rule_about_behaviour(kind, before):
    def breaking(when):
        def script(port, method, params, reply):
            if method == "replace" and (before.call, before.args) in port.calls and when(port):
                raise CallError(kind, "out of order")

        return script

    steps = [write(), before, replace(content())]
    once = triaged(breaking(lambda port: port.stores == 1), steps)
    assert (once.in_order(), once.incidents) == ([], ["At registry/replace: out of order. It did not happen again."])
    always = triaged(breaking(lambda port: True), steps)
    assert (always.findings, always.incidents) == ({"responsive" if kind == "crash" else "well-formed"}, [])


def test_errors_that_strike_a_long_trace_at_one_call_after_another_are_no_finding():
    draw = random.Random(1).random

    def script(port, method, params, reply):
        if draw() < 1 / 40:
            raise CallError("error", "busy")

    triage = triaged(script, [Step("version")] * 5 + [Step("ids", {"agent": "a", "tool": "t"})] * 200)
    assert triage.incidents and not triage.in_order()


def dropping_writes(one_in):
    draw = random.Random(1).random

    def script(port, method, params, reply):
        if reply.get("outcome") == "published" and draw() < 1 / one_in:
            port.store.current = port.store.current._replace(content=content())

    return script


def test_one_random_fault_is_one_finding_with_the_plainest_evidence():
    ids = Step("ids", {"agent": "a", "tool": "t"})
    traces = [[write(), Step(REOPEN), READ], [write(), ids, READ], [write(), update(fail=True), READ], [write(), READ]]
    ((finding, saved),) = triaged(dropping_writes(100), *traces * 300).in_order()
    assert "The backend is not deterministic" in finding.problem and "content-ids, " in finding.problem
    assert len(saved.steps) == 2


def test_a_random_fault_does_not_hide_a_steady_bug():
    dropping = dropping_writes(100)

    def script(*call):
        return dropping(*call) or minding("%")(*call)

    triage = triaged(script, *[[write(), READ]] * 300, [write("%")])
    assert sorted(bool(finding.problem) for finding, _ in triage.in_order()) == [False, True]
