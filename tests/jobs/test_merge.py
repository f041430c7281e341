import json

import pytest
from msgspec.structs import replace

from statecert import bugs, deadlines
from statecert.backends.memory import MemoryBackend
from statecert.errors import SetupError
from statecert.jobs.baseline import Baseline, Entry
from statecert.jobs.merge import read_jobs
from statecert.jobs.samples import Sampler
from statecert.reports.folder import write_folder
from statecert.reports.merging import merged
from statecert.reports.result import MAX_SAMPLES, BackendInfo, Fixed, RuleResult, Sample, revised, with_incident
from tests.support import read_report, run_job, statecert

RULE = "permissions.restore-replaces"


@pytest.fixture(scope="module")
def failing():
    return run_job(bugs.RestoreMerges, rules=[RULE], pace=0.001)


@pytest.fixture(scope="module")
def passing(failing):
    """Of the same backend, as if the job had missed its bug."""
    return revised(run_job(MemoryBackend, rules=[RULE], pace=0.001, seed=2), backend=failing.report.backend)


def folders(tmp_path, *results):
    for place, result in enumerate(results):
        write_folder(result, tmp_path / str(place))
    return [tmp_path / str(place) for place in range(len(results))]


def with_finding(result, **fields):
    return revised(result, findings=[replace(result.report.findings[0], **fields)])


def test_merge_writes_one_report_and_exits_with_its_verdict(tmp_path, passing, failing):
    jobs, out = folders(tmp_path, passing, failing, revised(failing, seed=3)), tmp_path / "out"
    done = statecert("merge", *jobs, "--out", out)
    report = read_report(out)
    assert (done.returncode, report["verdict"], done.stdout.count(f"FAIL {RULE}")) == (1, "fail", 1)
    assert report["stats"]["operations"] == sum(read_report(job)["stats"]["operations"] for job in jobs)
    assert (out / report["findings"][0]["trace"]).read_bytes() == (jobs[1] / f"traces/{RULE}.json").read_bytes()
    assert statecert("merge", *jobs, "--out", jobs[0]).returncode == 2


@pytest.mark.parametrize(
    ("first", "second", "status", "hits"),
    [
        (("untested", 2), ("untested", 1), "passed", 3),
        (("untested", 1), ("untested", 1), "untested", 2),
        (("untested", 1), ("skipped", 50), "untested", 1),
        (("skipped", 50), ("passed", 3), "passed", 3),
        (("passed", 9), ("failed", 1), "failed", 10),
        (("unsupported", 0, "durable"), ("untested", 0, "durable"), "untested", 0),
        (("untested", 5, "hold"), ("untested", 5, "hold"), "untested", 10),
    ],
)
def test_how_a_rule_stands_after_two_jobs(passing, first, second, status, hits):
    (rule,) = merged([revised(passing, rules=[RuleResult(RULE, "core", *one)]) for one in (first, second)]).report.rules
    assert (rule.status, rule.hits) == (status, hits)


def test_one_job_that_did_not_end_well_spoils_a_pass(passing):
    never_started = revised(passing, backend=None, rules=[], error="no adapter")
    others = passing, with_incident(passing, "stopped"), never_started
    assert [merged([other, passing]).report.verdict for other in others] == ["pass", "incomplete", "error"]


def test_two_bugs_under_one_rule_keep_a_trace_each(failing):
    result = merged([failing, with_finding(failing, fingerprint="00000000", novelty="known")])
    assert [finding.trace for finding in result.report.findings] == [f"traces/{RULE}.json", f"traces/{RULE}.2.json"]
    assert len(result.traces) == 2


def test_a_finding_is_known_or_excused_only_if_it_was_to_every_job(failing):
    excused = with_finding(failing, novelty="known", excuse="why")
    assert merged([excused, excused]).report.verdict == "pass"
    report = merged([excused, failing]).report
    assert (report.verdict, report.findings[0].novelty) == ("fail", "new")


def test_what_one_job_still_finds_is_neither_stale_nor_fixed(passing, failing):
    baseline = Baseline(known=[Entry(RULE, "why")])
    missed = baseline.applied_to(revised(passing, fixed=[Fixed(RULE, failing.report.findings[0].fingerprint)]))
    assert merged([missed, missed]).report.verdict == "fail"
    report = merged([missed, baseline.applied_to(failing)]).report
    assert (report.verdict, report.fixed) == ("fail", [])
    assert not any("stale" in problem for problem in report.baseline_problems)


def test_samples_add_up(passing):
    first = [Sample(1, 10, {"fork": 4}, 0), Sample(4, 40, {"fork": 16}, 1)]
    second = [Sample(2, 200, {"replay": 8}, 1)]
    assert merged([revised(passing, samples=second), revised(passing, samples=first)]).report.samples == [
        Sample(1, 110, {"fork": 4, "replay": 4}, 0),
        Sample(4, 240, {"fork": 16, "replay": 8}, 1),
    ]


def test_many_jobs_make_no_larger_a_report(passing):
    jobs = [revised(passing, incidents=[f"crash {n}"], notes=[f"read ({n} times) evaded"]) for n in range(500)]
    report = merged(jobs).report
    assert (len(report.incidents), len(report.notes)) == (20, 1)


@pytest.mark.parametrize("seconds", [1, 8 * 3600])
def test_a_job_of_any_length_keeps_a_few_samples_evenly_spread(monkeypatch, seconds):
    now = 0.0
    monkeypatch.setattr(deadlines, "_now", lambda: now)
    sampler = Sampler(lambda: Sample(now, 0, {}, 0))
    for tick in range(1, 20_001):
        now = seconds * tick / 20_000
        sampler.tick()
    moments = [sample.seconds for sample in sampler.samples()]
    assert moments == pytest.approx([seconds * (n + 1) / MAX_SAMPLES for n in range(MAX_SAMPLES)], abs=seconds / 30)
    assert moments[-1] == seconds


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target": "sqlite"}, "different targets: test in .*0, and sqlite in .*1"),
        ({"versions": {"contract": "2"}}, "different contract versions"),
        ({"backend": BackendInfo("RestoreMerges", "2")}, "different backends"),
        ({}, "the same job"),
    ],
)
def test_jobs_that_do_not_belong_together_are_refused(tmp_path, failing, change, cause):
    with pytest.raises(SetupError, match=cause):
        read_jobs(folders(tmp_path, failing, revised(failing, **change)))


def test_a_folder_that_lacks_a_file_is_refused(tmp_path, failing):
    (job,) = folders(tmp_path, failing)
    for name in (f"traces/{RULE}.json", "report.json"):
        (job / name).unlink()
        with pytest.raises(SetupError, match=f"{name} could not be read"):
            read_jobs([job])


def test_a_report_cannot_name_a_trace_outside_its_folder(tmp_path, failing):
    (job,) = folders(tmp_path, failing)
    report = read_report(job)
    report["findings"][0]["trace"] = f"../0/traces/{RULE}.json"
    (job / "report.json").write_text(json.dumps(report))
    with pytest.raises(SetupError, match="not in traces/"):
        read_jobs([job])
