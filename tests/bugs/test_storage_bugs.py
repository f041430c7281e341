import json
import re

import pytest
from msgspec.structs import replace

from statecert.backends.sql.postgresql_url import URL_VARIABLE
from statecert.bugs import bank, storage_restarts, storage_sharing
from statecert.generate.plan import DEFAULT
from statecert.reports.folder import write_traces
from statecert.reports.result import Result
from statecert.selftest import hunt
from statecert.suite.catalogue import SUITES
from tests.backends.databases import server_url
from tests.support import statecert

IN_SQL = [bug for name, bug in bank().items() if hasattr(storage_restarts, name) or hasattr(storage_sharing, name)]


def test_each_suite_has_a_storage_bug_for_each_of_the_two_rules():
    rules = {rule for suite in SUITES.values() for rule in suite.rules if rule.endswith(("durable", "linearizable"))}
    assert {bug.rule for bug in IN_SQL} == rules


@pytest.mark.slow
@pytest.mark.parametrize("bug", IN_SQL, ids=lambda bug: bug.name)
def test_the_default_run_finds_it_and_blames_nothing_else(bug):
    if bug.name == "CheckThenInsert":
        server_url()
    # No schedule decides a race between processes, so luck gets a second seed.
    seeds = [0, 1] if bug.rule.endswith("linearizable") else [0]
    catches = (hunt(bug, seed, plan=replace(DEFAULT, minimising_seconds=0)) for seed in seeds)
    catch = next((catch for catch in catches if catch.finding), None)
    assert catch, f"Missed on the seeds {seeds}"
    # A write that a kill can tear is torn by a full disk too, and timing decides which comes first.
    torn_by_the_disk = {f"{bug.suite}.disk-failure"} if bug.rule.endswith("durable") else set()
    assert [finding.rule for finding in catch.findings if finding.rule not in torn_by_the_disk] == [bug.rule]


@pytest.mark.slow
def test_a_race_is_minimised_counted_and_judged_again_from_its_history(tmp_path):
    # How far such a race is shortened is luck too.
    catches = (hunt(bank()["LockPerProcess"], seed) for seed in range(8))
    catch = next(catch for catch in catches if catch.finding and catch.finding.steps <= 3)
    assert 0 < catch.finding.attempts <= 10 and catch.finding.reproduced <= catch.finding.attempts
    assert {step.process for step in catch.finding.shown} == {0, 1}
    write_traces(Result(None, catch.traces), tmp_path)
    done = statecert("repro", tmp_path / catch.finding.trace, "--recorded")
    assert done.returncode == 1 and done.stdout.startswith("FAIL registry.linearizable")
    assert statecert("repro", tmp_path / catch.finding.trace, "sqlite").returncode == 0


def test_a_recorded_history_is_really_judged(tmp_path):
    """A stale version is wrong only if the write had ended before the read began."""
    content, update = {"agents": {}, "tools": {}}, {"edits": [], "fail": False}
    steps = [{"call": "update", "args": update, "client": 1}, {"call": "version", "client": 2}]

    def judged(write, read):
        replies = [[[*write, {"outcome": "published", "version": 2}]], [[*read, {"version": 1}]]]
        lanes = [[[0, "update", update]], [[0, "version", {}]]]
        history = [
            ["open", ["registry", {"content": content}], None],
            ["overlap", [lanes], replies],
            ["close", [], None],
        ]
        saved = {"format": 1, "suite": "registry", "level": "core", "config": {"content": content}, "steps": steps}
        (tmp_path / "race.json").write_text(json.dumps({**saved, "rule": "registry.linearizable", "history": history}))
        return statecert("repro", tmp_path / "race.json", "--recorded").returncode

    assert (judged((0, 2), (1, 3)), judged((0, 1), (2, 3))) == (0, 1)


@pytest.mark.parametrize("options", [[], ["--stdio"]])
def test_without_a_server_a_bug_that_needs_one_is_neither_found_nor_missed(options):
    done = statecert("selftest", "CheckThenInsert", "StartsAtZero", *options, env={URL_VARIABLE: ""})
    assert re.search(rf"^CheckThenInsert +not run +This target needs PostgreSQL, and {URL_VARIABLE}", done.stdout, re.M)
    assert "Found 1 of 1; 1 not run." in done.stdout
    assert done.returncode == 3
