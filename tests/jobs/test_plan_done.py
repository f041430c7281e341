"""A job that `--time` cuts short is no pass, and says how long it needs."""

import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from statecert import deadlines
from statecert.backends.memory import MemoryBackend
from statecert.deadlines import Budget
from statecert.drive.live_port import LivePort
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.reports.html import report_html
from statecert.reports.junit import junit_xml
from statecert.reports.markdown import summary_markdown
from statecert.reports.merging import merged
from statecert.reports.plan_done import OUT_OF_TIME, RANDOM, held_to_its_plan, shortfall
from statecert.reports.result import Fixed, PlanPart, Result, Stats
from statecert.reports.terminal import show_report, summary
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target
from tests.diagnose.outages import troubled
from tests.support import LIGHT

pytestmark = pytest.mark.slow

SHORT = replace(LIGHT, share=0, calls=100, overlaps=1)
FORMATS = [show_report, report_html, summary_markdown, lambda *arguments: junit_xml(*arguments).decode()]


def timed_job(until, plan=LIGHT):
    """It ends by a count and not by the clock, as if the time had run out there."""
    settings = Settings(label="memory", selection=select(SUITES, "core", ["registry"]), plan=plan, seed=1)
    port = LivePort(factory_target(MemoryBackend, "memory"))
    return run_job(port, settings, Budget(3600), until=lambda job: until(job.result().report)).report


@pytest.fixture(scope="module")
def cut_short():
    return timed_job(lambda report: any(part.name == "sweeps" and part.done == 5 for part in report.plan))


def test_a_job_that_left_sweeps_out_is_incomplete(cut_short):
    scenarios, sweeps = cut_short.plan[:2]
    assert (cut_short.verdict, scenarios.done, sweeps.done) == ("incomplete", scenarios.planned, 5)
    assert summary(cut_short) == f"INCOMPLETE: {OUT_OF_TIME}."


@pytest.mark.parametrize(("seconds", "needed"), [(2, "--time 12s"), (60, "--time 6m")])
def test_the_time_that_is_needed_follows_from_the_pace(cut_short, seconds, needed):
    report = replace(cut_short, plan=[PlanPart("sweeps", 25, 100), PlanPart(RANDOM, 0, 900)], stats=Stats(0, seconds))
    (incident,) = held_to_its_plan(Result(report)).report.incidents
    assert "only 25 of the plan's 100" in incident and needed in incident


def test_a_job_that_did_not_finish_calls_no_bug_fixed(cut_short):
    finished = replace(cut_short, plan=[], incidents=[], fixed=[Fixed("registry.monotonic", "0123abcd")])
    assert merged([Result(finished)]).report.fixed
    report = merged([Result(finished), Result(cut_short), Result(cut_short)]).report
    assert (report.verdict, report.fixed, len(report.incidents)) == ("incomplete", [], 1)


@pytest.mark.parametrize("show", FORMATS)
def test_every_format_says_how_much_was_done(cut_short, show):
    text = show(cut_short, Path("out"))
    assert OUT_OF_TIME in text and "--time" in text
    assert f"5 of {cut_short.plan[1].planned} sweeps" in text
    assert "directed traces" not in show(replace(cut_short, plan=[], incidents=[]), Path("out"))


def test_a_job_that_got_through_its_plan_passes_plainly():
    report = timed_job(lambda report: not shortfall(report) or report.stats.traces > 20_000, replace(SHORT, share=0.1))
    assert summary(report).startswith("PASS: ")
    assert {"scenarios", "sweeps", RANDOM} <= {part.name for part in report.plan}


def test_whatever_is_not_random_counts_as_directed():
    plan = replace(SHORT, share=0.01, word_calls=100, soak=64, soak_calls=200)
    report = timed_job(lambda report: not shortfall(report) or report.stats.traces > 20_000, plan)
    assert not shortfall(report)
    assert {"schedules", "races", "traces with words", "long lives"} <= {part.name for part in report.plan}


@pytest.mark.parametrize(("timeout", "passes"), [(60, True), (1, False)])
def test_a_call_that_outlasts_the_time_matters_only_if_it_hangs(monkeypatch, timeout, passes):
    monkeypatch.setattr(deadlines, "_GRACE_SECONDS", 0.5)
    monkeypatch.setattr(deadlines, "_SLOW_CALL_SECONDS", 0.1)
    budget, is_due, was_slow = Budget(3600), [], []

    def outlast_the_time(store):
        was_slow.append(True)
        budget.deadline = deadlines.Deadline(0)
        budget.allow(0.5)
        time.sleep(1.5)

    def note_the_plan(job):
        if not is_due and not shortfall(job.result().report):
            is_due.append(True)

    backend = troubled(outlast_the_time, lambda number: is_due and not was_slow)
    settings = Settings(label="slow", selection=select(SUITES, "core", []), plan=SHORT, seed=1)
    port = LivePort(factory_target(backend, "slow"), timeout)
    with budget:
        report = run_job(port, settings, budget, until=note_the_plan).report
    assert was_slow and not report.findings
    assert (report.verdict == "pass", not report.incidents) == (passes, passes)
