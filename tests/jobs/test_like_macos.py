"""What is known to differ on macOS, as far as Linux can imitate it."""

import os
import resource
import subprocess
import tempfile

import pytest

from statecert.frameworks.disposable import guarded
from statecert.transports.threads import started
from tests.support import ROOT, SMALL_PLAN, STATECERT

WITHOUT_LINUX = """
import os, resource

def fork():
    os.write(2, b"forked without exec")
    os._exit(70)

def hiding_proc(function):
    return lambda path=".", *rest, **named: function(
        "/nowhere" if str(path).startswith("/proc") else path, *rest, **named
    )

os.fork = fork
os.listdir, os.open, os.stat = map(hiding_proc, (os.listdir, os.open, os.stat))
del os.sched_getaffinity, resource.RUSAGE_THREAD
"""


@pytest.fixture
def linked(tmp_path):
    """A temporary folder behind a link, as /var is."""
    (tmp_path / "private").mkdir()
    (tmp_path / "var").symlink_to("private")
    return tmp_path / "var"


def test_a_store_may_run_a_program_on_a_folder_that_is_behind_a_link(linked, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(linked))
    with tempfile.TemporaryDirectory(prefix="statecert-") as folder, guarded() as refuse_if_outside:
        started(lambda: subprocess.run(["touch", f"{folder}/data"], check=True)).result()
        refuse_if_outside()
        assert os.listdir(folder) == ["data"]


@pytest.mark.slow
def test_a_run_needs_no_fork_no_proc_and_only_256_open_files(linked, tmp_path):
    with open(ROOT / "tests/small_plan/sitecustomize.py") as small_plan:
        (tmp_path / "sitecustomize.py").write_text(small_plan.read() + WITHOUT_LINUX)
    path = os.pathsep.join([str(tmp_path), SMALL_PLAN["PYTHONPATH"]])
    ran = subprocess.run(
        [*STATECERT, "run", "sqlite", "--suite", "registry", "--seed", "1", "--timeout", "30"],
        env={**os.environ, "PYTHONPATH": path, "TMPDIR": str(linked)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0 and " kills" in ran.stdout and " schedules" in ran.stdout, ran.stdout + ran.stderr
    assert list(linked.iterdir()) == []
