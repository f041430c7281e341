"""An outage is never a finding, and a bug is never taken for an outage."""

import errno
import resource
import sqlite3
import subprocess

import pytest
from msgspec.structs import replace

from statecert.backends.memory.permissions import MemoryPermissions
from statecert.bugs.permissions import RestoreMerges
from statecert.reports.folder import write_folder
from statecert.transports.setup_errors import setup_error_behind
from tests.backends.contrary import backend_of
from tests.diagnose.outages import CALLS, emptied, hanging, refused, troubled
from tests.support import LIGHT, ROOT, STATECERT, broken_rules, read_report, run_job, statecert

pytestmark = pytest.mark.slow

BRIEF = replace(LIGHT, calls=100, share=0)
OUTAGE = "The store stopped working during the job"


def job(backend, **options):
    return run_job(backend, **{"plan": BRIEF, "level": "core", **options})


@pytest.fixture(scope="module")
def buggy():
    return job(backend_of("permissions", RestoreMerges, ["hold"]))


@pytest.mark.parametrize("start", [40, 333])
@pytest.mark.parametrize(
    ("symptom", "methods"), [(refused, CALLS), (refused, ("__init__", *CALLS)), (refused, ["apply"]), (emptied, CALLS)]
)
def test_an_outage_that_lasts_is_an_error(symptom, methods, start):
    report = job(troubled(symptom, lambda number: number >= start * len(methods) // 4, methods)).report
    assert (report.verdict, report.findings) == ("error", [])
    assert OUTAGE in report.error


def test_an_outage_in_which_calls_hang_is_an_error():
    report = job(troubled(hanging, lambda number: number >= 200), timeout=0.3).report
    assert (report.verdict, report.findings) == ("error", [])
    assert OUTAGE in report.error and "no reply" in report.error


@pytest.mark.parametrize("symptom", [refused, emptied])
@pytest.mark.parametrize("length", [1, 3, 12, 40, 150])
def test_an_outage_that_ends_is_no_finding(symptom, length):
    verdicts = set()
    for start in (100, 207, 314):
        report = job(troubled(symptom, range(start, start + length).__contains__)).report
        assert report.findings == []
        verdicts.add(report.verdict)
    assert verdicts & {"error", "incomplete"}


def test_a_finding_from_before_the_outage_stays(buggy):
    is_down = []

    class Doomed(RestoreMerges):
        def read(self, session):
            return refused(self) if is_down else super().read(session)

    failed = []

    def go_down_after_the_finding(outcome):
        is_down.extend(failed)
        failed.extend(filter(None, [outcome.failure]))

    result = job(backend_of("permissions", Doomed, ["hold"]), on_history=go_down_after_the_finding)
    assert broken_rules(result) == broken_rules(buggy)
    assert OUTAGE in result.report.error


def test_an_outage_does_not_bring_back_a_saved_bug(buggy):
    result = job(troubled(emptied, lambda number: number >= 40), saved=list(buggy.traces.values()))
    assert (result.report.verdict, result.report.findings, result.report.fixed) == ("error", [], [])


def test_a_store_of_which_no_call_works_is_a_set_up_error():
    report = job(troubled(refused, lambda number: True)).report
    assert (report.verdict, report.findings) == ("error", [])
    assert "No call to the store works" in report.error and "the database is down" in report.error


@pytest.mark.parametrize("method", [*CALLS, "close"])
def test_one_method_that_always_raises_is_a_finding(method):
    result = job(troubled(refused, lambda number: True, [method]))
    assert (broken_rules(result), result.report.error) == (["permissions.well-formed"], None)


def test_a_store_that_never_keeps_anything_is_a_finding():
    class Forgetful(MemoryPermissions):
        def land(self, grant):
            pass

        def install(self, session, grants):
            pass

    result = job(backend_of("permissions", Forgetful, ["hold"]))
    assert "permissions.grant-lands" in broken_rules(result) and result.report.error is None


@pytest.mark.parametrize("one_in", [5, 50])
def test_a_store_that_often_loses_data_is_a_finding(one_in):
    report = job(troubled(emptied, lambda number: hash((number, one_in)) % one_in == 0)).report
    assert report.findings and report.error is None


@pytest.mark.parametrize(("name", "status", "words"), [("down", 2, "No call"), ("down_at_first", 3, "outage")])
def test_repro_accuses_nobody_of_an_outage(buggy, tmp_path, name, status, words):
    write_folder(buggy, tmp_path)
    done = statecert("repro", tmp_path / buggy.report.findings[0].trace, f"tests.diagnose.outages:{name}", cwd=ROOT)
    assert (done.returncode, "FAIL" in done.stdout) == (status, False)
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize("name", ["leaks_files", "leaks_sqlite"])
def test_running_out_of_file_descriptors_is_an_error_with_a_report(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    done = subprocess.run(
        [*STATECERT, "run", f"tests.diagnose.outages:{name}", "--out", "out"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)),
    )
    report = read_report(tmp_path / "out")
    assert (done.returncode, report["findings"], "Traceback" in done.stderr) == (2, [], False)
    assert "ran out of file descriptors" in report["error"]


@pytest.mark.parametrize("number", [errno.EMFILE, errno.ENFILE])
def test_a_lack_of_descriptors_is_seen_inside_other_exceptions(number):
    wrapper = RuntimeError("could not connect")
    wrapper.__cause__ = ExceptionGroup("every address failed", [OSError(number, "Too many open files")])
    assert "file descriptors" in setup_error_behind(wrapper).cause
    assert setup_error_behind(sqlite3.OperationalError("unable to open database file")) is None
