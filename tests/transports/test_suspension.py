"""A harness that is suspended for longer than --timeout, as on a laptop that sleeps."""

import os
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from statecert.reports.plan_done import OUT_OF_TIME
from tests.support import SMALL_PLAN, STATECERT, read_report
from tests.transports.serving import serve_command

pytestmark = pytest.mark.slow

ASLEEP_SECONDS = 6
BACKEND = """
import os, time
from statecert.backends.memory import MemoryBackend

class Drowsy(MemoryBackend):
    def open(self, *arguments):
        # Until the test has been to sleep, so that it does so while a reply is awaited.
        if not os.path.exists("awake"):
            open("waiting", "a").write(f"{os.getpid()}\\n")
            while not os.path.exists("awake"):
                time.sleep(0.02)
        return super().open(*arguments)
"""
STDIO = ["--", *STATECERT, "serve", "drowsy:Drowsy", "--stdio"]


@pytest.mark.parametrize(
    ("transport", "workers", "with_adapter"),
    [
        ("python", 1, True),
        ("stdio", 1, False),
        ("stdio", 1, True),
        ("http", 1, True),
        ("python", 2, True),
    ],
)
def test_a_suspended_harness_blames_no_backend_and_loses_no_worker(transport, workers, with_adapter, tmp_path):
    (tmp_path / "drowsy.py").write_text(BACKEND)
    waiting, awake = tmp_path / "waiting", tmp_path / "awake"
    with ExitStack() as stack:
        target = STDIO if transport == "stdio" else ["drowsy:Drowsy"]
        if transport == "http":
            target = [stack.enter_context(serve_command("drowsy:Drowsy", cwd=tmp_path)).url]
        options = ["--rule", "registry.monotonic", "--workers", str(workers), "--out", "out"]
        command = [*STATECERT, "run", *options, *target]
        harness = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=os.environ | SMALL_PLAN))
        stack.callback(harness.terminate)
        while not waiting.exists() or len(waiting.read_text().split()) < workers:
            assert harness.poll() is None
            time.sleep(0.02)
        # The process that was started only supervises the one that does the job.
        job = int(Path(f"/proc/{harness.pid}/task/{harness.pid}/children").read_text())
        sleepers = {harness.pid, job, *(map(int, waiting.read_text().split()) if with_adapter else ())}
        for pid in sleepers:
            os.kill(pid, signal.SIGSTOP)
        try:
            if not with_adapter:
                awake.touch()
            time.sleep(ASLEEP_SECONDS)
        finally:
            for pid in sleepers:
                os.kill(pid, signal.SIGCONT)
        time.sleep(0.2)
        awake.touch()
        harness.wait(120)
    report = read_report(tmp_path / "out")
    assert (report["findings"], report["error"]) == ([], None)
    assert all(incident.startswith(OUT_OF_TIME) for incident in report["incidents"])
