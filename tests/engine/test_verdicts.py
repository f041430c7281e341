import pytest
from msgspec.structs import replace

from statecert import bugs
from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.bugs.permissions import OriginUnchecked, RestoreDropsAsks
from statecert.bugs.permissions_races import RestoreNeverRaces
from statecert.judge import linearizability
from tests.backends.contrary import backend_of
from tests.support import LIGHT, broken_rules, run_job


def statuses(result):
    return {rule.id.partition(".")[2]: rule.status for rule in result.report.rules}


class ThreeBugs(OriginUnchecked, RestoreDropsAsks, RestoreNeverRaces):
    pass


class NeverPauses(MemoryPermissions):
    def apply(self, session, grant, pause):
        return super().apply(session, grant, lambda: None)

    def restore(self, session, rows, pause):
        return super().restore(session, rows, lambda: None)


class NeverSure(MemoryRegistry):
    def publish(self, content):
        super().publish(content)
        return {"outcome": "unknown"}


def test_one_run_reports_each_broken_rule():
    assert broken_rules(run_job(backend_of("permissions", ThreeBugs), level="core")) == [
        "permissions.malformed-refused",
        "permissions.restore-keeps-restrictions",
        "permissions.restore-race",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("RestoreMerges", ["restore-replaces"]),
        ("OneEpochForAllSessions", ["restore-race"]),
        ("SealIgnoresCase", ["sessions-isolated"]),
        ("HostLimitIgnored", ["never-widens"]),
        ("IdDependsOnKeyOrder", ["content-ids"]),
        ("RestoreNeverRaces", ["restore-race"]),
    ],
)
def test_one_bug_is_not_blamed_on_the_circumstances_that_it_also_shows_in(name, rules):
    bug = bugs.bank()[name]
    report = run_job(bug.factory, suites=[bug.suite], plan=replace(LIGHT, calls=8000, overlaps=60)).report
    # This bug makes overlapping restores on two sessions race, which no order of them shows.
    also_broken = "permissions.linearizable" if name == "OneEpochForAllSessions" else None
    assert [finding.rule for finding in report.findings if finding.rule != also_broken] == [
        f"{bug.suite}.{rule}" for rule in rules
    ]


def test_a_skipped_bug_that_shows_in_an_overlap_is_no_race():
    plan = replace(LIGHT, overlaps=60)
    result = run_job(bugs.RestoreMerges, suites=["permissions"], level="core", skip=["restore-replaces"], plan=plan)
    assert "permissions.linearizable" not in broken_rules(result)


def test_a_skipped_rule_that_is_broken_only_ends_its_traces():
    result = run_job(backend_of("permissions", RestoreDropsAsks), skip=["restore-keeps-restrictions"])
    assert result.report.verdict == "pass"
    assert "restore-keeps-restrictions was skipped, and is broken" in result.report.notes[0]


def test_without_holds_the_verdict_is_incomplete():
    result = run_job(backend_of("permissions", MemoryPermissions, []), level="core")
    assert result.report.verdict == "incomplete"
    assert [statuses(result)[rule] for rule in ("seal-race", "linearizable")] == ["untested", "unsupported"]


def test_a_declared_hold_that_never_pauses_tests_nothing():
    result = run_job(backend_of("permissions", NeverPauses, ["hold"]), level="core")
    assert [rule for rule, status in statuses(result).items() if status == "untested"] == ["seal-race", "restore-race"]
    assert "no race could be staged" in result.report.notes[0]


def test_an_apply_that_never_pauses_leaves_the_seal_race_untested():
    class OnlyRestorePauses(MemoryPermissions):
        def apply(self, session, grant, pause):
            return super().apply(session, grant, lambda: None)

    result = run_job(backend_of("permissions", OnlyRestorePauses, ["hold"]), level="core")
    assert [rule for rule, status in statuses(result).items() if status == "untested"] == ["seal-race"]
    assert "no apply with `hold`" in result.report.notes[0]


def test_a_write_that_answers_unknown_earns_no_hit_even_when_it_lands():
    report = run_job(backend_of("registry", NeverSure, ["hold"]), plan=replace(LIGHT, calls=200)).report
    hits = {rule.id: rule.hits for rule in report.rules}
    assert (report.verdict, hits["registry.monotonic"], hits["registry.publishes-whole"]) == ("incomplete", 0, 0)


def test_a_rule_or_suite_asked_for_by_name_must_be_tested():
    registry = backend_of("registry", MemoryRegistry)
    assert run_job(registry, rules=["registry.durable", "monotonic"]).report.verdict == "incomplete"
    assert run_job(registry, suites=["registry", "fork"]).report.verdict == "incomplete"


def test_a_history_past_the_budget_is_undecided_and_never_a_pass(monkeypatch):
    search = linearizability.linearize
    monkeypatch.setattr(linearizability, "linearize", lambda *arguments: search(*arguments, budget=8))
    report = run_job(MemoryBackend, suites=["registry"]).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert report.stats.undecided


def wrong_in(*traces):
    """The result of a job in which each of these planned traces has one wrong reply."""
    done = []

    class SeldomWrong(MemoryRegistry):
        def version(self):
            return {"version": self.current.version + (len(done) in traces)}

    plan = replace(LIGHT, calls=0, share=0)
    return run_job(backend_of("registry", SeldomWrong), plan=plan, on_history=done.append)


def test_one_wrong_reply_is_no_pass_and_no_finding():
    report = wrong_in(4).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert "a reply was wrong, and that did not happen again" in report.incidents[0]


def test_a_flaky_failure_keeps_the_trace_that_showed_it():
    result = wrong_in(4, 6)
    (finding,) = result.report.findings
    assert (finding.reproduced, finding.attempts, finding.minimising_runs) == (0, 10, 0)
    assert finding.steps > 5
    assert result.traces[finding.trace].history
