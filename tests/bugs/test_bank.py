import statistics

import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.bugs import bank
from statecert.diagnose.diagnosis import blame
from statecert.drive.executor import run_trace
from statecert.generate.plan import DEFAULT
from statecert.models.rules import OF_FAULTS
from statecert.models.trace import Trace
from statecert.selftest import hunt
from statecert.suite.catalogue import SUITES
from tests.support import context_on, statecert

IN_MEMORY = [
    bug for bug in bank().values() if bug.suite != "replay" and MemoryBackend in getattr(bug.factory, "__bases__", ())
]
IN_REPLAY = [bug for bug in bank().values() if bug.suite == "replay" and not bug.rule.endswith("durable")]
ONE_FOR_EACH_RULE = {bug.rule: bug for bug in reversed(IN_MEMORY)}
WITHOUT_HANGS = [bug for rule, bug in ONE_FOR_EACH_RULE.items() if not rule.endswith(("responsive", "not-blocked"))]


def check(bug, seed, stdio=False, plan=DEFAULT):
    catch = hunt(bug, seed, stdio, plan)
    assert catch.finding, f"{bug.name}: found only {[finding.rule for finding in catch.findings]}"
    return catch


def check_in_a_part_of_the_default_run(bug, seed, plan=DEFAULT):
    """The sources take turns, so those that cannot find the bug would take most of the time. The rest are unchanged."""
    if bug.rule.endswith("linearizable"):
        part = replace(plan, calls=0, examples=0, refusals=0, word_calls=0, soak=0, share=0.0)
    else:
        part = replace(plan, examples=0, overlaps=0, schedules=0)
    catch = hunt(bug, seed, plan=part)
    return catch if catch.finding else check(bug, seed, plan=plan)


def test_every_rule_has_a_planted_bug():
    """Those of the rules on faults beneath the store are in tests/faults, since they need a server."""
    rules = {rule for suite in SUITES.values() for rule in suite.rules if not rule.endswith(OF_FAULTS)}
    assert {bug.rule for bug in bank().values()} == rules


@pytest.mark.parametrize("bug", WITHOUT_HANGS, ids=lambda bug: bug.name)
def test_a_bug_of_each_rule_is_found_with_a_trace_that_has_no_spare_step(bug):
    catch = check(bug, seed=1)
    if bug.rule.endswith("linearizable"):
        return  # How far an unstaged race shrinks depends on the scheduler.
    assert catch.finding.steps <= 5
    trace = catch.traces[catch.finding.trace].trace
    with context_on(bug.factory, bug.suite) as context:
        for place in range(len(trace.steps)):
            outcome = run_trace(context, Trace(trace.config, trace.steps[:place] + trace.steps[place + 1 :]))
            named = outcome.failure and f"{bug.suite}.{blame(context, outcome, outcome.failure).rule}"
            assert named != bug.rule or len(outcome.events) == len(trace.steps)


@pytest.mark.slow
def test_the_default_run_finds_the_whole_bank():
    findings = [check_in_a_part_of_the_default_run(bug, seed=2).finding for bug in IN_MEMORY]
    assert statistics.median(finding.steps for finding in findings) <= 5
    assert statistics.median(finding.minimising_runs for finding in findings) <= 150
    deep = [f for f in findings if f.steps >= 4 or any(step.reply == "held" or step.client for step in f.shown)]
    assert 3 * len(deep) >= len(findings) >= 60


@pytest.mark.slow
@pytest.mark.parametrize("bug", IN_REPLAY, ids=lambda bug: bug.name)
def test_the_default_run_finds_each_replay_bug(bug):
    check_in_a_part_of_the_default_run(bug, seed=2, plan=replace(DEFAULT, minimising_seconds=0))


@pytest.mark.slow
def test_a_wide_batch_is_cut_down_with_the_steps_that_it_rests_on():
    catch = check(bank()["OnePageOfCassettes"], seed=1, plan=replace(DEFAULT, minimising_seconds=120))
    calls = [step.call for step in catch.traces[catch.finding.trace].trace.steps]
    assert calls[:-1] == [*["put_cassette"] * 21, "prepare"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule", ["fork.idempotent", "registry.no-lost-update", "permissions.linearizable", "registry.readers-not-blocked"]
)
def test_a_wrong_reply_a_hold_a_race_and_a_hang_are_each_found_over_stdio(rule):
    check(ONE_FOR_EACH_RULE[rule], seed=3, stdio=True)


def test_selftest_prints_a_row_for_each_bug():
    done = statecert("selftest", "StartsAtZero", "permissions.seal-race")
    rows = [line.split() for line in done.stdout.splitlines()]
    assert done.returncode == 0
    assert [(row[0], row[1], row[3], row[4]) for row in rows[1:4]] == [
        ("GrantChecksSealEarly", "found", "3", "permissions.seal-race"),
        ("RestoreChecksSealEarly", "found", "3", "permissions.seal-race"),
        ("StartsAtZero", "found", "1", "registry.starts-at-one"),
    ]
    assert "Found 3 of 3." in done.stdout
