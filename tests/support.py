"""What many tests need."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from statecert.deadlines import Budget
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT
from statecert.jobs import runner
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import Target, factory_target

ROOT = Path(__file__).parent.parent
STATECERT = [sys.executable, "-m", "statecert"]

QUICK = replace(
    DEFAULT,
    calls=1500,
    examples=0,
    overlaps=8,
    reopens=3,
    kills=1,
    directed_kills=1,
    aimed_kills=0,
    faults=0,
    waits_out_faults=False,
    refusals=0,
    word_calls=0,
    soak=0,
    sizes=(6, 12, 34),
)
"""The scenarios and sweeps, at small sizes, and a little exploration."""
LIGHT = replace(QUICK, schedules=24, held_races=4)
"""For a test that is not about the scheduler, whose traces are most of what QUICK costs."""

SMALL_PLAN = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests/small_plan"), str(ROOT)])}
"""The environment of a command that is run to check one thing. It can also import the tests' backends."""


def need(*programs):
    """Skip where a program is missing. CI sets STATECERT_REQUIRE_TOOLS, which makes that a failure."""
    for program in programs:
        if not shutil.which(program):
            missing(f"{program} is not installed")


def missing(reason):
    (pytest.fail if os.environ.get("STATECERT_REQUIRE_TOOLS") else pytest.skip)(reason)


def statecert(*arguments, cwd=None, env=None, timeout=240, input=None):
    """Run the command as a user does."""
    return subprocess.run(
        [*STATECERT, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        input=input,
    )


def read_report(folder):
    return json.loads((Path(folder) / "report.json").read_text())


def run_job(
    target,
    *,
    suites=(),
    level="strict",
    rules=(),
    skip=(),
    seed=1,
    plan=LIGHT,
    timeout=5.0,
    seconds=None,
    on_history=None,
    parallel=1,
    **settings,
):
    """A job in this process, on a Target or a backend's factory. Gives its Result."""
    if not isinstance(target, Target):
        target = factory_target(target, "test")
    selection = select(SUITES, level, suites, rules, skip)
    settings = Settings(label=target.label, selection=selection, plan=plan, seed=seed, **settings)
    return runner.run_job(
        LivePort(target, timeout, parallel=parallel), settings, Budget(seconds), on_history=on_history
    )


@contextmanager
def context_on(factory, suite):
    """What single traces run on, at the strict level."""
    with LivePort(factory_target(factory, "test")) as port:
        yield RunContext(SUITES[suite], port, True, frozenset(port.hello.suites[suite]))


def broken_rules(result):
    return sorted({finding.rule for finding in result.report.findings})
