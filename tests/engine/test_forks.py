"""Forks change nothing but the speed, and what goes wrong only in a fork accuses nobody."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="a job forks only on Linux")

PRELUDE = """
import asyncio, os, sqlite3, sys, threading, time
from msgspec.structs import replace
from statecert import bugs
from statecert.backends.memory import MemoryBackend
from statecert.drive.live_port import LivePort
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target
from tests.support import QUICK

JOB, forks = os.getpid(), []
os.register_at_fork(after_in_parent=lambda: forks.append(1))

def job(backend, may_fork, timeout=60):
    class Untimed(backend):
        suites = {"registry": []}

    plan = replace(QUICK, calls=600, share=0.1, minimising_seconds=600)
    settings = Settings(label="", selection=select(SUITES, "core", ["registry"]), plan=plan, seed=1)
    report = run_job(LivePort(factory_target(Untimed, ""), timeout), settings, may_fork=may_fork).report
    return replace(report, suite_seconds={}, stats=replace(report.stats, seconds=0))

def in_a_fork(trouble):
    class Troubled(MemoryBackend):
        def open(self, *given, **named):
            if os.getpid() != JOB:
                trouble()
            return super().open(*given, **named)

    return Troubled
"""


def run(program, folder):
    """In a process of its own, since pytest's has threads."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(program)]
    environment = os.environ | {"TMPDIR": str(folder)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert not list(folder.glob("statecert-*"))


@pytest.mark.slow
def test_forks_change_no_count_and_no_finding(tmp_path):
    program = """
        class Async(bugs.FailedUpdateUsesANumber):
            async def open(self, *given, **named):
                await asyncio.to_thread(int)
                return super().open(*given, **named)

        alone = job(Async, False)
        assert alone.findings and not forks
        assert job(Async, True) == alone and forks
    """
    run(program, tmp_path)


@pytest.mark.slow
def test_a_store_that_cannot_work_in_a_fork_is_tested_in_the_job_itself(tmp_path):
    program = """
        alone = job(MemoryBackend, False)
        assert job(in_a_fork(lambda: os._exit(1)), True) == alone and forks
        hung = job(in_a_fork(lambda: time.sleep(60)), True, timeout=1)
        assert (hung.rules, hung.findings, hung.stats.retries) == (alone.rules, [], 1)
    """
    run(program, tmp_path)


@pytest.mark.slow
def test_a_store_with_a_thread_or_an_open_database_is_not_forked(tmp_path):
    program = """
        database = sqlite3.connect(os.environ["TMPDIR"] + "/db")
        database.execute("create table t (x)")
        job(MemoryBackend, True)
        database.close()
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        job(MemoryBackend, True)
        assert not forks
    """
    run(program, tmp_path)
