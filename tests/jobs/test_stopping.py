import os
import signal

import pytest

from statecert.reports.plan_done import OUT_OF_TIME
from tests.jobs.running import FINDS_TROUBLED, has_settled_finding, started, troubled, wait_until, worker_ids
from tests.support import read_report, statecert

pytestmark = pytest.mark.slow

STOPPED = "The job was stopped before its end."
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("workers", "send", "number"),
    [
        (1, os.kill, signal.SIGTERM),
        (2, os.killpg, signal.SIGINT),
        pytest.param(2, os.kill, signal.SIGTERM, marks=slow),
        pytest.param(1, os.killpg, signal.SIGINT, marks=slow),
    ],
)
def test_a_signal_leaves_a_partial_report_that_is_no_pass(tmp_path, workers, send, number):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    arguments = "fuzz", troubled("Correct"), "--time", "1h", "--workers", workers, "--out", "out"
    with started(*arguments, cwd=tmp_path, env={"TMPDIR": str(scratch)}) as job:
        wait_until(lambda: len(worker_ids(tmp_path)) == workers, job)
        send(job.pid, number)
        _, errors = job.communicate(timeout=120)
    report = read_report(tmp_path / "out")
    assert (job.returncode, report["verdict"], report["incidents"]) == (3, "incomplete", [STOPPED]), errors
    assert report["stats"]["operations"] > 0
    assert "Traceback" not in errors
    assert list(scratch.iterdir()) == []


def test_a_killed_job_has_saved_its_finding(tmp_path):
    with started("fuzz", troubled("Buggy"), "--time", "1h", "--out", "out", "--corpus", "corpus", cwd=tmp_path) as job:
        wait_until(lambda: has_settled_finding(tmp_path / "out"), job)
    report = read_report(tmp_path / "out")
    assert (report["verdict"], report["incidents"]) == ("fail", ["The job had not ended when this was written."])
    assert (tmp_path / "out" / report["findings"][0]["trace"]).exists()
    assert list(tmp_path.glob("corpus/findings/permissions.restore-replaces.*.json"))


@slow
def test_workers_end_when_their_job_is_killed(tmp_path):
    with started("fuzz", troubled("Correct"), "--time", "1h", "--workers", 2, cwd=tmp_path) as job:
        wait_until(lambda: len(worker_ids(tmp_path)) == 2, job)
        job.kill()
        # They share its stderr, which ends only when they do.
        assert "Traceback" not in job.communicate(timeout=120)[1]


def test_a_worker_that_dies_while_it_minimises_loses_no_finding(tmp_path):
    arguments = troubled("OneWorkerErrsAndDies"), "--time", "2s", "--workers", 2, "--out", "out", "--corpus", "corpus"
    done = statecert("fuzz", *arguments, cwd=tmp_path, env=FINDS_TROUBLED)
    report = read_report(tmp_path / "out")
    assert done.returncode == 1, done.stderr
    assert [(finding["rule"], finding["attempts"]) for finding in report["findings"]] == [
        ("permissions.grant-lands", 0)
    ]
    assert "(popen) died" in report["incidents"][0]
    assert statecert("repro", tmp_path / "out" / report["findings"][0]["trace"], "--recorded").returncode == 1
    assert len(list(tmp_path.glob("corpus/findings/*"))) == 1


@slow
@pytest.mark.parametrize(("number", "incident"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "stopped answering")])
def test_a_job_that_loses_a_worker_is_no_pass(tmp_path, number, incident):
    with started("fuzz", troubled("Announcing"), "--time", "6s", "--workers", 2, "--out", "out", cwd=tmp_path) as job:
        wait_until(lambda: len(list(tmp_path.glob("under-way-*"))) == 2, job)
        os.kill(worker_ids(tmp_path)[0], number)
        job.communicate(timeout=120)
    assert job.returncode == 3
    assert incident in read_report(tmp_path / "out")["incidents"][0]


@slow
def test_the_budget_ends_a_call_that_hangs(tmp_path):
    arguments = troubled("HangsAtOnce"), "--time", "2s", "--timeout", "1h", "--out", "out"
    done = statecert("fuzz", *arguments, cwd=tmp_path, env=FINDS_TROUBLED)
    assert done.returncode == 3
    (incident,) = read_report(tmp_path / "out")["incidents"]
    assert incident.startswith(OUT_OF_TIME)
