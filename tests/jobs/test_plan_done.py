"""A job that `--time` cuts short is no pass, and says how long it needs."""

from pathlib import Path

import pytest
from msgspec.structs import replace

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
from statecert.suites import SUITES
from statecert.transports.targets import factory_target
from tests.support import QUICK

FORMATS = [show_report, report_html, summary_markdown, lambda *arguments: junit_xml(*arguments).decode()]


def timed_job(until):
    """It ends by a count and not by the clock, as if the time had run out there."""
    settings = Settings(label="memory", selection=select(SUITES, "core", ["registry"]), plan=QUICK, seed=1)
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
    report = timed_job(lambda report: not shortfall(report) or report.stats.traces > 20_000)
    assert summary(report).startswith("PASS: ")
    assert {"scenarios", "sweeps", RANDOM} <= {part.name for part in report.plan}
