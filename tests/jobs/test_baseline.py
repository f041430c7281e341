from datetime import date

import pytest

from statecert import bugs
from statecert.backends.memory import MemoryBackend
from statecert.errors import SetupError
from statecert.jobs.baseline import Baseline, Entry, read_baseline
from statecert.reports.result import NO_WIRE_CHECK, revised, with_incident
from statecert.reports.terminal import show_report
from statecert.suite.catalogue import SUITES
from tests.support import ROOT, run_job

SAMPLE = ROOT / "tests/fixtures/formats/1/baseline.toml"
RULE = "permissions.restore-replaces"
TODAY = date(2030, 6, 15)


def job(factory):
    return run_job(factory, rules=[RULE, "permissions.well-formed"], pace=0.001)


@pytest.fixture(scope="module")
def failing():
    return job(bugs.RestoreMerges)


@pytest.fixture(scope="module")
def passing():
    return job(MemoryBackend)


def under(result, *entries):
    traces = {entry.trace: result.traces[result.report.findings[0].trace] for entry in entries if entry.trace}
    return Baseline(list(entries), traces).applied_to(result, TODAY).report


def test_a_baseline_of_format_1_opens_and_the_job_says_how_to_renew_it(failing, monkeypatch):
    monkeypatch.chdir(SAMPLE.parent)
    report = read_baseline(SAMPLE, SUITES).applied_to(failing, TODAY).report
    assert (report.verdict, report.findings[0].excuse, report.findings[0].novelty) == ("fail", "", "new")
    shown = show_report(report, None)
    assert f"FAIL {RULE}" in shown and "`statecert baseline baseline.toml DIR`" in shown


def test_an_excused_finding_is_shown_with_its_reason(failing):
    report = under(failing, Entry(RULE, "It merges.", trace="saved"))
    assert {rule.id: rule.status for rule in report.rules}[RULE] == "failed"
    shown = show_report(report, None)
    assert f"KNOWN {RULE}" in shown and "known; excused by the baseline: It merges." in shown


@pytest.mark.parametrize(
    ("entries", "verdict", "problem"),
    [
        ([Entry(RULE, "why", trace="saved")], "pass", ""),
        ([Entry(RULE, "why", trace="saved", expires=TODAY)], "pass", ""),
        ([Entry(RULE, "why", trace="saved", expires=date(2030, 6, 14))], "fail", "expired on 2030-06-14"),
        ([Entry(RULE, "old"), Entry(RULE, "why", trace="saved")], "pass", ""),
        ([Entry(RULE, "why")], "fail", "excuses nothing"),
        ([Entry(RULE, "why", fingerprint="6b52cd11")], "fail", "excuses nothing"),
        ([Entry(RULE, "why", fingerprint="1153a75c")], "fail", "excuses nothing"),
        ([Entry(RULE, "why", fingerprint="00000000")], "fail", ""),
        ([Entry("permissions.seal-race", "why")], "fail", ""),
    ],
)
def test_what_excuses_a_finding(failing, entries, verdict, problem):
    report = under(failing, *entries)
    assert (report.verdict, report.findings[0].excuse) == (verdict, "why" if verdict == "pass" else "")
    assert [problem in one for one in report.baseline_problems] == [True] * bool(problem)


def test_an_excuse_does_not_complete_a_job(failing):
    assert under(with_incident(failing, "stopped"), Entry(RULE, "why", trace="saved")).verdict == "incomplete"


def test_an_entry_whose_rule_held_is_stale(passing):
    report = under(passing, Entry(RULE, "why"))
    assert report.verdict == "fail"
    assert f"The entry for {RULE} is stale" in show_report(report, None)


def test_an_entry_whose_rule_was_not_really_tested_is_not_stale(passing):
    assert under(passing, Entry("permissions.seal-race", "skipped"), Entry("fork.durable", "not run")).verdict == "pass"
    assert under(with_incident(passing, "stopped"), Entry(RULE, "why")).verdict == "incomplete"
    assert under(revised(passing, notes=[NO_WIRE_CHECK]), Entry("permissions.well-formed", "why")).verdict == "pass"


def test_an_expired_entry_fails_even_a_job_that_left_its_rule_out(passing):
    assert under(passing, Entry("fork.durable", "why", expires=date(2030, 1, 1))).verdict == "fail"


def test_a_baseline_saved_by_an_editor_reads_the_same(tmp_path):
    text = SAMPLE.read_text().replace("2099-12-31", '"2099-12-31"').replace("format = 1", "")
    (tmp_path / "edited.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n\r\n").encode())
    assert read_baseline(tmp_path / "edited.toml", SUITES).known == read_baseline(SAMPLE, SUITES).known


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format = 1", "format = 3", "Upgrade statecert"),
        ("[[known]]", "[[knwon]]", "unknown field `knwon`"),
        ("[[known]]", "[[known]", "line 3"),
        ("expires", "expiry", "unknown field `expiry`"),
        ("2099-12-31", '"next week"', r"known\[0\].expires"),
        ("restore-replaces", "restore-replace", "Did you mean permissions.restore-replaces"),
        ("fork.durable", "durable", "without its suite"),
        ('"Receipts are kept in memory."', '" "', r"known\[1\].reason"),
        ('reason = "Receipts are kept in memory."', "", "missing required field `reason`"),
        ('fingerprint = "', 'fingerprint = "x', r"known\[0\].fingerprint"),
        ("format = 1", "a = " + "[" * 5000, "nested too deeply"),
        ("format = 1", "#" * (1 << 20), "past the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_baseline_is_refused_with_the_cause(tmp_path, old, new, cause):
    (tmp_path / "wrong.toml").write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(SetupError, match=cause):
        read_baseline(tmp_path / "wrong.toml", SUITES)
