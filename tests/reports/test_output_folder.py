import pytest
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.reports.folder import write_folder, write_traces
from statecert.reports.result import MAX_SAMPLES, Result, Stats
from statecert.reports.trace_file import TraceFile
from tests.reports.samples import RACE, failing, finding, growing, report, rule, unstarted
from tests.support import read_report, statecert

REPORTS = {"report.json", "report.html", "junit.xml", "summary.md"}


def result_with(*findings):
    traces = {
        one.trace: TraceFile(format=1, suite="permissions", level="core", rule=one.rule, config={}, steps=())
        for one in findings
    }
    return Result(failing(*findings), traces)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_job_that_cannot_start_replaces_every_report(tmp_path):
    write_folder(Result(report()), tmp_path)
    assert statecert("run", "--out", tmp_path, "--", tmp_path / "no-such-adapter").returncode == 2
    files = contents(tmp_path)
    assert files.keys() == REPORTS
    assert read_report(tmp_path)["verdict"] == "error"
    assert all(b"no-such-adapter" in text and b"grant-lands" not in text for text in files.values())


def test_earlier_traces_are_set_aside_and_other_files_stay(tmp_path):
    again, suffixed, unlisted = finding(), finding(trace=f"traces/{RACE}.3fa9.json"), finding(rule="fork.inherits")
    write_folder(result_with(again, suffixed), tmp_path)
    write_traces(result_with(unlisted), tmp_path)
    before = contents(tmp_path)
    mine = {"traces/my-copy.json": before[again.trace], "traces/fork.durable.json": b"{}", "traces/a.txt": b"mine"}
    for name, text in mine.items():
        (tmp_path / name).write_bytes(text)

    write_folder(result_with(again), tmp_path)

    moved = {f"earlier-{one.trace}": before[one.trace] for one in (suffixed, unlisted)}
    after = {name: text for name, text in contents(tmp_path).items() if name not in REPORTS}
    assert after == {again.trace: before[again.trace], **mine, **moved}


def test_a_damaged_earlier_report_hides_no_trace(tmp_path):
    write_folder(result_with(finding()), tmp_path)
    (tmp_path / "report.json").write_text("{")
    write_folder(Result(unstarted()), tmp_path)
    assert contents(tmp_path).keys() == {*REPORTS, f"earlier-traces/{RACE}.json"}


def test_an_earlier_report_cannot_have_files_outside_traces_moved(tmp_path):
    (tmp_path / "mine.json").write_text("{}")
    write_folder(Result(failing(finding(trace="mine.json"), finding(trace="traces/../mine.json"))), tmp_path)
    write_traces(result_with(finding()), tmp_path)
    write_folder(Result(report()), tmp_path)
    assert (tmp_path / "mine.json").exists()


def test_a_trace_that_cannot_be_set_aside_is_named_and_the_reports_are_still_written(tmp_path):
    write_folder(result_with(finding()), tmp_path)
    (tmp_path / "earlier-traces").write_text("mine")
    with pytest.raises(SetupError, match=f"{RACE}.json could not be moved"):
        write_folder(Result(report()), tmp_path)
    assert contents(tmp_path).keys() == {*REPORTS, "earlier-traces", f"traces/{RACE}.json"}
    assert read_report(tmp_path)["verdict"] == "pass"


def test_a_million_calls_add_only_digits_to_the_report_of_a_thousand(tmp_path):
    sizes = []
    for calls in (1000, 1_000_000):
        totals = {"stats": Stats(calls, calls / 100), "samples": growing(MAX_SAMPLES, calls / 100, calls)}
        write_folder(Result(replace(failing(**totals), rules=[rule("failed", hits=calls)])), tmp_path)
        sizes.append({name: len(text) for name, text in contents(tmp_path).items()})
    assert all(sizes[1][name] < 1.05 * sizes[0][name] for name in REPORTS), sizes
