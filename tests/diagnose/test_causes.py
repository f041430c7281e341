"""One cause is one finding, and a saved bug accounts for no other."""

import pytest
from msgspec.structs import replace

from statecert import Suite, bind, draw, expect
from statecert.bugs import KnownDotIsARetry, ManagedSourceIsForked, RestoreMerges
from statecert.deadlines import Deadline
from statecert.diagnose.triage import Triage
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.jobs.baseline import Baseline, Entry
from statecert.jobs.job import Settings, not_started
from statecert.jobs.selection import select
from statecert.models.trace import REOPEN, Step, Trace
from statecert.reports.result import Result, revised
from statecert.reports.signature import IN_A_RACE, Signature, Variant
from statecert.strategies.fork.steps import create, fork, host
from statecert.strategies.permissions import steps as grants
from statecert.transports.targets import factory_target
from tests.engine.jobs import BARE, report_of, statuses
from tests.support import context_on

SUITE = Suite("log", initial=(), rules=dict.fromkeys(("add", "count", "filter", "limit"), "It holds."), cost=20)


@SUITE.write("add", tags=draw.lists(draw.choice("a", "b")))
def add(state, tags):
    return (*state, *tags), None


@SUITE.read("count")
def count(state):
    return len(state)


@SUITE.read("filter", tag=draw.maybe(draw.choice("a", "b")), limit=draw.maybe(draw.choice(1, 2)))
def search(state, tag, limit):
    return expect.under("limit" if limit else "filter", [one for one in state if tag in (None, one)][:limit])


class Log:
    ignores_filter = False
    extra = miscount = 0

    def __init__(self):
        self.tags = []

    def add(self, tags):
        self.tags += tags

    def count(self):
        return len(self.tags) + self.miscount

    def search(self, tag, limit):
        return [one for one in self.tags if self.ignores_filter or tag in (None, one)][: limit and limit + self.extra]


def log(**faults):
    return type("Faulty", (Log,), faults)


def adding(*tags):
    return Step("add", {"tags": list(tags)})


def searching(tag=None, limit=None):
    return Step("search", {"tag": tag, "limit": limit})


FILTERED_PAGE, PAGE = [adding("a"), searching("b", 1)], [adding("a", "a"), searching(limit=1)]


def triaged(store, *traces, saved=(), skipped=(), deadline=Deadline, capabilities=()):
    backend = bind(SUITE, open=store, capabilities=capabilities)
    with LivePort(factory_target(lambda: backend, "test"), 20) as port:
        context = RunContext(SUITE, port, True, frozenset(capabilities))
        rules = {rule.name for rule in SUITE.rules.values()} - set(skipped)
        triage = Triage(context, rules, deadline, lambda: None, saved, skipped)
        for steps in traces:
            history = run_trace(context, Trace({}, tuple(steps)))
            triage.examine(history, history.failure, 0)
    return triage


def story(triage):
    return sorted((finding.novelty, *finding.rules) for finding, _ in triage.in_order())


def saved_by(triage):
    return [saved for _, saved in triage.in_order()]


def excuses(triage, accepted):
    found = triage.in_order()
    empty = not_started(Settings(label="", selection=select({"log": SUITE}), plan=BARE, seed=1))
    result = revised(Result(empty.report, {one.trace: saved for one, saved in found}), findings=[f for f, _ in found])
    baseline = Baseline([Entry(accepted.rule, "accepted", trace="saved")], {"saved": accepted})
    return {finding.rule: finding.excuse for finding in baseline.applied_to(result).report.findings}


def test_a_failure_that_does_not_need_its_rules_ingredient_is_filed_under_the_rule_at_fault():
    assert story(triaged(log(ignores_filter=True), FILTERED_PAGE)) == [("new", "log.filter", "log.limit")]


def test_the_other_rules_that_a_cause_breaks_do_not_pass():
    report = report_of(bind(SUITE, open=log(ignores_filter=True)), replace(BARE, calls=2000))
    assert [finding.rules for finding in report.findings] == [["log.filter", "log.limit"]]
    assert statuses(report)["limit"] == "failed"


def test_a_failure_whose_cause_is_skipped_is_no_finding():
    triage = triaged(log(ignores_filter=True), FILTERED_PAGE, skipped=["filter"])
    assert (story(triage), triage.broken_but_skipped) == ([], {"filter"})


def test_a_bug_that_every_trace_shows_takes_in_no_other():
    triage = triaged(log(miscount=1, extra=1), [Step("count")], PAGE)
    assert story(triage) == [("new", "log.count"), ("new", "log.limit")]
    assert story(triaged(log(miscount=1, extra=1), PAGE, skipped=["count"])) == [("new", "log.limit")]


def test_a_skipped_rule_that_is_broken_hides_no_loss_at_a_reopen():
    class Forgetful(log(ignores_filter=True)):
        def __init__(self, folder):
            super().__init__()

    options = {"skipped": ["filter"], "capabilities": ["durable"]}
    steps = [adding("a"), Step(REOPEN), searching("b"), Step("count")]
    assert story(triaged(Forgetful, steps, **options)) == [("new", "log.durable")]


@pytest.mark.parametrize("is_of_an_earlier_release", [False, True])
def test_an_accepted_bug_excuses_no_real_bug_of_a_rule_that_it_also_breaks(is_of_an_earlier_release):
    (accepted,) = saved_by(triaged(log(ignores_filter=True), FILTERED_PAGE))
    if is_of_an_earlier_release:
        loose = Signature(("accepted", "at search", "in extra items", "ok"), ("add", "search"), "accepted")
        accepted = replace(accepted, rule="log.limit", steps=tuple(FILTERED_PAGE), signature=loose, variants=())
    triage = triaged(log(ignores_filter=True, extra=1), FILTERED_PAGE, PAGE, saved=[accepted])
    assert excuses(triage, accepted) == {"log.filter": "accepted", "log.limit": ""}
    assert accepted.fingerprint in [finding.fingerprint for finding, _ in triage.in_order()]


def test_a_cap_is_found_behind_a_dropped_item_and_a_wider_loss_is_not_taken_for_one():
    def keeping(part):
        return log(add=lambda self, tags: self.tags.extend(tags[part]))

    short, long = [adding("a"), searching()], [adding(*"a" * 9), searching()]
    saved = saved_by(triaged(keeping(slice(-1)), short, long))
    capped = log(add=lambda self, tags: self.tags.extend(tags[:-1][:6]))
    assert [one[0] for one in story(triaged(capped, long, saved=saved))] == ["known", "new"]
    saved = saved_by(triaged(keeping(slice(0)), short))
    assert [one[0] for one in story(triaged(keeping(slice(0)), long, saved=saved))] == ["known"]


def test_a_known_bug_is_recognised_in_a_few_runs_and_not_minimised_again():
    saved = saved_by(triaged(log(extra=1), PAGE))
    longer = [adding("b"), searching(), adding("a", "b"), Step("count"), searching(limit=1)]
    once, twice = (triaged(log(extra=1), PAGE, *more, saved=saved) for more in ([], [longer]))
    assert story(twice) == [("known", "log.limit")] and twice.in_order()[0][0].minimising_runs == 0
    assert twice.context.port.operations - once.context.port.operations <= 3 * len(longer)


def test_a_failure_that_there_was_no_time_to_examine_is_not_excused():
    saved = saved_by(triaged(log(extra=1), PAGE))
    spread = [*[adding("a")] * 4, searching(limit=2)]
    triage = triaged(log(extra=1), [adding("a", "a"), *spread], saved=saved, deadline=lambda: Deadline(0))
    assert ["was not examined is not excused" in doubt for doubt in triage.doubts()] == [True]


def test_a_rule_that_a_bug_leaves_untestable_is_reported_with_that_bug():
    report = report_of(bind(SUITE, open=log(add=lambda self, tags: "done")))
    assert statuses(report)["count"] == "untested"
    (note,) = (note for note in report.notes if "The bug under log.add ended" in note)
    blocked = note.partition(":")[0].split(", ")
    assert "log.count" in blocked and "log.add" not in blocked


def test_races_of_the_same_two_calls_are_told_apart_by_the_call_and_the_line_that_is_stopped():
    def race(paused, line):
        signature = Signature(("wrong", IN_A_RACE), ("apply", "end"), paused=(paused,), lines=(line,))
        return Variant("permissions.linearizable", signature, {}, ())

    known = race("apply", "self.land(grant)")
    assert known.covers(race("apply", "self.land(grant)"))
    assert not known.covers(race("apply", "self.count += 1"))
    assert not known.covers(race("end", "self.seal()")) and not known.resembles(race("end", "self.seal()"))


def test_a_bug_that_needs_no_hold_does_not_cover_one_that_does():
    plain = Signature(("accepted",))
    held = Signature(("accepted", "at release"), ("restore with hold",), paused=("restore",))
    assert plain.may_cover(held) and not plain.covers(held)
    assert plain.shared_with(held).covers(held)


def test_a_wrong_write_whose_reply_is_lost_is_filed_under_its_own_rule():
    steps = create(managed=True), fork(fault="lost_after_commit"), Step("sessions")
    with context_on(ManagedSourceIsForked, "fork") as context:
        triage = Triage(context, {rule.name for rule in context.suite.rules.values()}, Deadline, lambda: None)
        history = run_trace(context, Trace({"host": host()}, steps))
        triage.examine(history, history.failure, 0)
    assert history.failure.rule != "preconditions"
    assert [finding.rule for finding, _ in triage.in_order()] == ["fork.preconditions"]


def test_an_odd_value_that_only_tells_two_wrong_items_apart_makes_no_second_finding():
    plain = grants.apply("s1", grants.rule(), grants.add(1))
    wild = grants.apply("s1", grants.rule(match="prefix"), grants.add(2))
    with context_on(RestoreMerges, "permissions") as context:
        triage = Triage(context, {"restore-replaces"}, Deadline, lambda: None)
        for applied in ([plain], [wild, plain]):
            history = run_trace(context, Trace({}, (*applied, grants.restore("s1", []), grants.read("s1"))))
            triage.examine(history, history.failure, 0)
    assert [finding.rule for finding, _ in triage.in_order()] == ["permissions.restore-replaces"]


def findings_of(factory, suite, *traces):
    with context_on(factory, suite) as context:
        triage = Triage(context, {rule.name for rule in context.suite.rules.values()}, Deadline, lambda: None)
        for steps in traces:
            history = run_trace(context, Trace({}, steps))
            triage.examine(history, history.failure, 0)
    return [finding.rules for finding, _ in triage.in_order()]


@pytest.mark.parametrize("order", [1, -1])
def test_failures_that_one_ignored_write_explains_are_one_finding(order):
    seeded, given = (grants.apply("s1", grants.rule(), grants.add(1, origin=one)) for one in ("starter", "user"))
    emptied, read = grants.restore("s1", []), grants.read("s1")
    traces = [(given, emptied, read), (seeded, emptied, given, read)][::order]
    assert findings_of(RestoreMerges, "permissions", *traces) == [
        ["permissions.restore-replaces", "permissions.grant-lands"]
    ]


def test_a_prefix_that_only_tells_two_rules_apart_is_no_part_of_the_bug():
    first, second = (grants.apply("s1", grants.rule(match=one), grants.add(1)) for one in ("exact", "prefix"))
    with context_on(KnownDotIsARetry, "permissions") as context:
        triage = Triage(context, {"dot-unique"}, Deadline, lambda: None)
        history = run_trace(context, Trace({}, (first, second)))
        triage.examine(history, history.failure, 0)
    assert [saved.signature.awkward for saved in saved_by(triage)] == [()]
