import os
import signal
import subprocess
import tempfile
import time
from functools import partial

import pytest

from statecert.jobs.resolving import resolve_target
from tests.backends.databases import new_database, query
from tests.support import STATECERT, run_job

BYSTANDERS = """CREATE TABLE sessions (id TEXT); INSERT INTO sessions VALUES ('mine');
    CREATE SCHEMA statecert_mine; CREATE TABLE statecert_mine.writer (id TEXT)"""
CONTENTS = """SELECT nspname, relname FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
    UNION SELECT 'row', id FROM sessions ORDER BY 1, 2"""


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def target(request, tmp_path, monkeypatch):
    """A target's name. Afterwards no process, file or schema may be left, and no bystander may have changed."""
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    (tmp_path / "sitecustomize.py").write_text(f"import os; print(os.getpid(), file=open({str(started)!r}, 'a'))")
    started.touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.chdir(scratch)
    if request.param == "sqlite":
        yield "sqlite"
    else:
        with new_database() as url:
            query(url, BYSTANDERS)
            before = query(url, CONTENTS)
            yield url
            assert query(url, CONTENTS) == before
    assert list(scratch.iterdir()) == []
    assert started.read_text()
    for pid in started.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


@pytest.mark.slow
def test_every_suite_passes_strict_with_kills_and_two_processes(target):
    report = run_job(resolve_target(target), pace=0.1, timeout=30).report
    assert report.verdict == "pass", (report.findings, report.incidents, report.notes)
    beyond_it = ("cancellable", "proxy" if target == "sqlite" else "disk")
    assert {rule.status for rule in report.rules if rule.needs not in beyond_it} == {"passed"}
    assert len(report.capabilities) == 4
    assert report.stats.kills >= 4 and report.stats.reopens and report.stats.two_process_overlaps


def test_ctrl_c_leaves_nothing_behind(target, tmp_path):
    command = [*STATECERT, "run", target, "--suite", "registry", "--time", "200s", "--timeout", "30s"]
    # A shell makes its background jobs ignore SIGINT, and the tests may be one.
    listen = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=listen) as run:
        # The harness, its adapter, and then a second process or the successor of a killed one.
        while len((tmp_path / "started").read_text().split()) < 3 and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(signal.SIGINT)
        output, errors = run.communicate(timeout=120)
    assert run.returncode == 3, errors
    assert "stopped before its end" in output and "Traceback" not in errors
