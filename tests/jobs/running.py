"""Jobs that a test watches while they run."""

import contextlib
import os
import re
import signal
import subprocess
import time

from statecert.reports.plan_done import OUT_OF_TIME
from tests.support import SMALL_PLAN, STATECERT, read_report

FINDS_TROUBLED = SMALL_PLAN


def troubled(name):
    return f"tests.jobs.troubled:{name}"


def found_nothing(done):
    """Whether a job with a short --time passed, or else lacked nothing but time. That depends on the machine."""
    lacked_only_time = re.search(rf"^Incomplete:\n  - {OUT_OF_TIME}.*\n\n", done.stdout, re.MULTILINE)
    return done.returncode == 0 or (done.returncode == 3 and bool(lacked_only_time))


@contextlib.contextmanager
def started(*arguments, cwd, env=None):
    """In a process group of its own, as a shell would start it."""
    with subprocess.Popen(
        [*STATECERT, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **FINDS_TROUBLED, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell makes the commands that it runs in the background ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as job:
        try:
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


def wait_until(condition, job):
    deadline = time.monotonic() + 120
    while not condition():
        assert job.poll() is None, job.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def worker_ids(folder):
    return [int(path.name) for path in folder.glob("pids/*")]


def has_settled_finding(out):
    return (out / "report.json").exists() and any(finding["attempts"] for finding in read_report(out)["findings"])
