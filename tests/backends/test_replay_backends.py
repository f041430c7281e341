"""The replay suite passes what is correct, and says so only when it has tested it."""

import pytest
from msgspec.structs import replace

from statecert.backends.memory.replay import MemoryReplay
from statecert.models.rules import OF_FAULTS
from statecert.protocol.backend import refused
from statecert.transports.targets import served_target
from tests.backends.replay_variants import Contrary, CoreOnly, Unsure, backend_of
from tests.support import QUICK, ROOT, STATECERT, broken_rules, read_report, run_job, statecert

pytestmark = pytest.mark.slow

STRICT_RULES = ["replay.merge-order-free", "replay.prepare-atomic", "replay.restores-all-valid", "replay.verify-exact"]


def run(store, level="strict", capabilities=("faults",), **settings):
    return run_job(backend_of(store, capabilities), suites=["replay"], level=level, **settings)


def test_the_opposite_free_choices_pass():
    assert run(Contrary).report.verdict == "pass"


def test_strict_passes_without_the_capability_for_faults():
    assert run(MemoryReplay, capabilities=(), plan=replace(QUICK, calls=0)).report.verdict == "pass"


def test_forgetting_the_batch_at_a_reopen_is_durable_enough():
    report = run(MemoryReplay, capabilities=("durable",)).report
    assert report.findings == []
    assert {rule.id: rule.status for rule in report.rules}["replay.durable"] == "passed"


def test_losing_a_workspace_at_a_reopen_is_not():
    class Forgetful(MemoryReplay):
        def close(self, discard):
            self.workspaces.clear()

    result = run(Forgetful, capabilities=("durable",), rules=["replay.durable"], plan=replace(QUICK, calls=0))
    assert broken_rules(result) == ["replay.durable"]


def test_lost_replies_accuse_nobody():
    assert broken_rules(run(Unsure)) == []


def test_a_backend_that_is_never_available_is_incomplete():
    class Hiding(MemoryReplay):
        def prepare(self, registrations, anchor, fault=None):
            return refused("unavailable")

    report = run(Hiding, plan=replace(QUICK, calls=0)).report
    passed = {rule.id for rule in report.rules if rule.status == "passed"}
    assert report.verdict == "incomplete"
    assert passed <= {"replay.well-formed", "replay.responsive", "replay.refusal-is-clean"}


def test_declaring_faults_without_injecting_them_fails():
    class Deaf(MemoryReplay):
        def write(self, plan, fault):
            super().write(plan, None)

    assert broken_rules(run(Deaf, plan=replace(QUICK, calls=0))) == ["replay.prepare-atomic"]


def test_core_asks_for_nothing_that_only_strict_promises():
    assert run(CoreOnly, "core").report.verdict == "pass"


def test_strict_finds_each_shortcut_of_a_core_backend_in_a_short_trace():
    result = run(CoreOnly)
    assert broken_rules(result) == STRICT_RULES
    for finding in result.report.findings:
        assert finding.steps <= 4
        assert sum(len(step.arguments) for step in finding.shown) < 300


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("store", "level"), [(Contrary, "strict"), (Unsure, "strict"), (CoreOnly, "core")])
def test_no_accusation_in_a_long_run(store, level, seed):
    plan = replace(QUICK, calls=120_000, reopens=30)
    assert broken_rules(run(store, level, ("faults", "durable"), seed=seed, plan=plan)) == []


def test_the_memory_backend_passes_over_stdio(tmp_path):
    adapter = [*STATECERT, "serve", "memory", "--stdio"]
    done = statecert("run", "--suite", "replay", "--level", "strict", "--out", tmp_path, "--", *adapter)
    assert (done.returncode, read_report(tmp_path)["verdict"]) == (0, "pass")


@pytest.mark.parametrize(("level", "broken"), [("core", []), ("strict", ["replay.durable"])])
def test_only_strict_minds_what_a_killed_prepare_leaves(level, broken, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    target = served_target("tests.backends.replay_variants:SavesEachWrite")
    # It saves all that it has after each write, so its largest prepare takes seconds.
    plan = replace(QUICK, calls=0, kills=25, minimising_seconds=0)
    result = run_job(target, suites=["replay"], level=level, skip=OF_FAULTS, plan=plan, timeout=60)
    assert result.report.stats.kills > 0
    assert broken_rules(result) == broken
