"""How programs on a runtime are run, judged and reported, shown on the OpenAI Agents SDK."""

import itertools

import pytest
from msgspec import json
from msgspec.structs import replace

from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.frameworks import runtime
from statecert.frameworks.interfaces import interfaces
from statecert.frameworks.playing import Player
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.models.trace import KILL, Step, Trace
from statecert.suite.catalogue import Catalogue
from statecert.suite.programs import RESUME, RUN, START
from tests.certification.bundles import certified, verified
from tests.certification.small_plan import SMALL
from tests.frameworks.openai_sessions import CutsLongOutputs, Plain
from tests.frameworks.programs import context_on, resume_programs, run_programs
from tests.frameworks.running import need_package, run_script
from tests.support import QUICK

pytestmark = pytest.mark.frameworks

SUITE = "openai-session"
RULES = [f"{SUITE}.agent-memory", f"{SUITE}.agent-result"]


@pytest.fixture(autouse=True)
def sdk():
    need_package("openai-agents")


def target_of(factory):
    return resolve_target(f"{factory.__module__}:{factory.__name__}", suites=Catalogue())


def result_on(factory, rules=RULES, until=None):
    plan = replace(QUICK, calls=0, share=0, minimising_seconds=60)
    settings = Settings(label="", selection=select(Catalogue(), "core", [SUITE], rules), plan=plan, seed=1, pace=1e-9)
    return run_job(LivePort(target_of(factory), 60), settings, until=until)


def playing(monkeypatch, play):
    monkeypatch.setattr("statecert.frameworks.openai.session_programs.play", play)


async def absent(*args, **kwargs):
    raise NotImplementedError


def test_each_listed_program_is_one_that_its_suite_may_send():
    for programs in filter(None, (Catalogue()[interface.suite].programs for interface in interfaces())):
        assert all(programs.program.admits(one, True) for one in (*programs.directed, *programs.resumable))


def test_a_finding_has_a_minimal_program_and_a_script_that_passes_on_a_correct_store(tmp_path):
    result = result_on(CutsLongOutputs, until=lambda job: job.broken_rules)
    (finding,) = result.report.findings
    assert finding.rule == RULES[0]
    assert [step.arguments for step in finding.shown] == ["Runner.run(responses=[['long']])"]
    assert "length: 100000" in finding.diff

    script, text = (
        tmp_path / "script.py",
        target_of(CutsLongOutputs).script([result.traces[finding.trace]], False)[0].text,
    )
    script.write_text(text)
    assert "AssertionError" in run_script(script).stderr and "Runner.run(" in text
    script.write_text(text.replace("CutsLongOutputs", "Plain"))
    assert run_script(script).returncode == 0


def test_a_fault_that_the_reference_store_has_too_is_the_frameworks(monkeypatch):
    async def play(run, sessions, program):
        for rule in ("agent-memory", "agent-result"):
            run.observe(rule, "the second read", "changed", wanted="as it was")
        raise KeyError("the runtime's own")

    playing(monkeypatch, play)
    report = result_on(Plain).report
    assert (report.verdict, report.findings) == ("pass", [])
    (note,) = [note for note in report.notes if "the framework is at fault, not the store" in note]
    assert "the second read is wrong" in note and "KeyError" in note


def test_a_program_that_is_not_deterministic_accuses_nobody(monkeypatch):
    numbers = itertools.count()

    async def play(run, sessions, program):
        run.observe("agent-memory", "a clock", next(numbers))

    playing(monkeypatch, play)
    assert [(history.failure, history.hits) for history in run_programs(Plain, directed=False)] == [(None, [])] * 10


def test_without_the_runtime_the_rules_are_untested_and_the_report_says_what_to_install(monkeypatch):
    def missing(calls, is_portable):
        raise ModuleNotFoundError("No module named 'agents.run'")

    monkeypatch.setattr(runtime, "programs_module", missing)
    report = result_on(Plain).report
    assert (report.verdict, {rule.status for rule in report.rules if rule.id in RULES}) == ("incomplete", {"untested"})
    assert [incident.partition(" Run: ")[2] for incident in report.incidents] == ["pip install 'openai-agents>=0.13'"]


def test_an_adapter_without_the_calls_for_programs_still_passes(monkeypatch):
    monkeypatch.setattr(Player, RUN, absent)
    report = result_on(Plain, rules=()).report
    assert (report.verdict, {rule.status for rule in report.rules if rule.id in RULES}) == ("pass", {"unsupported"})


class ShowsAnotherTenant(Plain):
    async def get_items(self, limit=None):
        items = await super().get_items(limit)
        has_run = any(str(item.get("id")).startswith("item_") for item in items)
        return [{"role": "user", "content": "Quarterly payroll"}] * has_run + items


def test_a_row_that_no_program_wrote_is_never_shown():
    result = result_on(ShowsAnotherTenant, until=lambda job: job.broken_rules)
    assert "<not ours 1>" in result.report.findings[0].diff
    assert b"payroll" not in json.encode(result)


def test_a_resumed_program_runs_no_stored_step_again():
    assert {(history.failure, *history.hits) for history in resume_programs(Plain)} == {(None, "durable")}


def writes_late(session_id, folder):
    from agents import SQLiteSession

    class WritesLate(SQLiteSession):
        """It stores a batch only when the next one comes."""

        batch = ()

        async def add_items(self, items):
            earlier, self.batch = self.batch, items
            await super().add_items(list(earlier))

    return WritesLate(session_id, folder / "sessions.db")


def test_a_step_whose_result_a_kill_lost_is_seen_to_run_again():
    with context_on(writes_late, claims=["durable"]) as context:
        stop = Step(START, {"program": context.suite.programs.resumable[0], "writes": 2})
        history = run_trace(context, Trace({}, (stop, Step(KILL), Step(RESUME))))
    violation = history.failure.violation
    assert (violation.rule, history.counts["kills"]) == ("durable", 1)
    assert (violation.wanted[1]["text"], violation.got[1]["text"]) == (1, 2)


@pytest.mark.parametrize("has_programs", [True, False])
def test_a_certificate_is_judged_again_with_its_programs_or_without(has_programs, monkeypatch, tmp_path):
    if not has_programs:
        monkeypatch.setattr(Player, RUN, absent)
    plan = SMALL.including(Catalogue([SUITE]))
    certified(tmp_path, f"{Plain.__module__}:Plain", [SUITE], plan=plan)
    monkeypatch.setattr(runtime, "programs_module", None)
    tally = verified(tmp_path, plan).suites[SUITE].tally
    assert set(RULES) <= set(tally.hits if has_programs else tally.unsupported)
