import os
import shutil

import pytest
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.reports.folder import check_folder, write_folder, write_traces
from statecert.reports.ownership import is_ours
from statecert.reports.result import MAX_SAMPLES, Result, Stats
from statecert.reports.trace_file import TraceFile
from statecert.scripts.worker import PURPOSE
from statecert.transports.wire_log import open_wire_log
from tests.reports.samples import RACE, failing, finding, growing, report, rule, unstarted
from tests.support import ROOT, read_report, statecert

FORMATS = ROOT / "tests/fixtures/formats"
QUICK_RUN = ("run", "memory", "--rule", "no-lost-update", "--time", "1s")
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
    (tmp_path / "report.json").write_bytes((tmp_path / "report.json").read_bytes()[:200])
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


def put(path, text="MINE\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "name", [*sorted(REPORTS), f"traces/{RACE}.json", f"scripts/{RACE}.py", "earlier-traces/fork.inherits.json"]
)
def test_a_users_file_among_ours_is_refused_before_anything_is_written(tmp_path, name):
    write_folder(result_with(finding(rule="fork.inherits")), tmp_path)
    put(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(SetupError, match=f"{name} was not written by statecert"):
        write_folder(replace(result_with(finding()), scripts={f"scripts/{RACE}.py": "pass"}), tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("junit.xml", '<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"></testsuites>'),
        ("report.json", '{"format": 1, "tool": "statecert"}'),
        ("report.html", "<!doctype html><title>How we use statecert</title>"),
        ("summary.md", "## statecert notes"),
    ],
)
def test_a_file_that_only_resembles_ours_is_refused(tmp_path, name, text):
    put(tmp_path / name, text)
    with pytest.raises(SetupError, match="will not be replaced"):
        check_folder(tmp_path)


def test_a_symbolic_link_is_not_replaced(tmp_path):
    write_folder(Result(report()), tmp_path / "real")
    (tmp_path / "summary.md").symlink_to("real/summary.md")
    with pytest.raises(SetupError, match="is a symbolic link"):
        write_folder(Result(report()), tmp_path)


def test_a_users_script_is_not_set_aside_with_our_trace(tmp_path):
    write_folder(result_with(finding()), tmp_path)
    put(tmp_path / f"scripts/{RACE}.py")
    write_folder(Result(report()), tmp_path)
    assert contents(tmp_path).keys() == {*REPORTS, f"earlier-traces/{RACE}.json", f"scripts/{RACE}.py"}


def test_what_each_release_wrote_may_be_replaced(tmp_path):
    kinds = {name: name for name in REPORTS} | {"wire-log.jsonl": "wire log", "format": "corpus format"}
    for pattern, kind in (kinds | {"traces/*.json": "trace", "scripts/*.py": "script"}).items():
        assert {is_ours(path, kind) for path in FORMATS.rglob(pattern)} == {True}, pattern
    shutil.copytree(FORMATS / "2/output", tmp_path, dirs_exist_ok=True)
    write_folder(Result(report()), tmp_path)
    assert contents(tmp_path).keys() == {
        *REPORTS,
        *(f"earlier-traces/openai-session.clear.{x}" for x in ("json", "py")),
    }


def test_todays_scripts_may_be_replaced(tmp_path):
    put(tmp_path / "script.py", f'"""kv.last-write on Store 1.0. {PURPOSE}"""')
    assert is_ours(tmp_path / "script.py", "script")


@pytest.mark.parametrize("name", ["out/summary.md", "out/traces/registry.no-lost-update.json", "wire", "corpus/format"])
def test_a_run_that_could_replace_a_users_file_does_not_start(tmp_path, name):
    put(tmp_path / name)
    done = statecert(*QUICK_RUN, "--out=out", "--wire-log=wire", "--corpus=corpus", cwd=tmp_path)
    assert done.returncode == 2 and f"{name} was not written by statecert" in done.stderr
    assert contents(tmp_path) == {name: b"MINE\n"}


def test_merge_replaces_no_users_file(tmp_path):
    put(tmp_path / "report.html")
    done = statecert("merge", FORMATS / "2/output", "--out", tmp_path)
    assert (done.returncode, done.stdout, contents(tmp_path)) == (2, "", {"report.html": b"MINE\n"})


def test_a_wire_log_is_not_written_through_a_link_to_a_users_file(tmp_path):
    put(tmp_path / "mine")
    (tmp_path / "link").symlink_to("mine")
    with pytest.raises(SetupError, match="will not be replaced"):
        open_wire_log(tmp_path / "link", "wb")


def test_a_wire_log_may_go_where_nothing_is_lost(tmp_path, capfd):
    put(tmp_path / "empty", "")
    shutil.copy(FORMATS / "1/wire-log.jsonl", tmp_path / "earlier")
    os.mkfifo(tmp_path / "fifo")
    os.write(1, b"before ")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for name in ("empty", "earlier", "fifo", "/dev/null", "/dev/stdout"):
            with open_wire_log(tmp_path / name, "wb") as log:
                log.write(b"line")
        assert reader.read() == b"line"
    assert contents(tmp_path) == {"empty": b"line", "earlier": b"line"}
    assert capfd.readouterr().out == "before line"
