"""In a job, Hypothesis hears only of judged failures. Any other exception comes out, and no outcome is lost."""

import itertools
from collections import deque
from contextlib import nullcontext

import hypothesis.core
import pytest
from hypothesis.control import current_build_context
from msgspec.structs import replace

from statecert import bugs
from statecert.backends.memory import MemoryBackend
from statecert.bugs import bank
from statecert.deadlines import Interrupted
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.generate.campaign import Campaign
from statecert.generate.machine import MachineRunner
from statecert.generate.sources import Round, machine
from statecert.generate.state_machine import SuiteMachine
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.strategies.registry.generator import RegistryGenerator
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target
from tests.support import QUICK, context_on

ERRORS = [
    pytest.fail.Exception("Timeout >1.0s"),
    SetupError("The server is gone.", "Start it."),
    Interrupted(),
    KeyboardInterrupt(),
    SystemExit(0),
    ZeroDivisionError(),
]


@pytest.mark.parametrize("error", ERRORS, ids=lambda error: type(error).__name__)
@pytest.mark.parametrize("place", ["in a call", "in a draw", "between examples", "before any example"])
def test_an_exception_comes_out_and_is_neither_saved_nor_replayed(error, place, tmp_path, monkeypatch):
    gathered, calls_by_then = deque(), []
    with context_on(MemoryBackend, "registry") as context:
        owner, name, on_call = {
            "in a call": (context.port, "perform", 150),
            "in a draw": (RegistryGenerator, "__init__", 3),
            "between examples": (hypothesis.core.StateForActualGivenExecution, "execute_once", 3),
            "before any example": (hypothesis.core.StateForActualGivenExecution, "execute_once", 1),
        }[place]
        original, calls = getattr(owner, name), itertools.count(1)

        def raise_once(*given, **named):
            if next(calls) == on_call:
                calls_by_then.append(context.port.operations)
                raise error
            return original(*given, **named)

        monkeypatch.setattr(owner, name, raise_once)
        with pytest.raises(type(error)) as raised:
            list(MachineRunner(context, tmp_path, gathered).histories(30, "1", saved_examples=True))
        assert [context.port.operations] == calls_by_then
    assert raised.value is error
    assert gathered or on_call == 1
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_judged_failure_is_saved_and_runs_first_next_time(tmp_path):
    with context_on(bank()["FailedUpdateUsesANumber"].factory, "registry") as context:
        first = next(one for one in MachineRunner(context, tmp_path, deque()).histories(60, "1", True) if one.failure)
        again = next(MachineRunner(context, tmp_path, deque()).histories(60, "2", True))
    assert again.failure
    assert again.trace == first.trace


@pytest.mark.parametrize("error", ERRORS[1:3], ids=lambda error: type(error).__name__)
def test_a_job_reports_what_the_machine_had_gathered_when_it_was_cut_short(error, monkeypatch):
    finished = []

    def run_then_raise(runner, chunk, *arguments):
        original(runner, chunk, *arguments)
        finished.extend(chunk.histories)
        raise error

    original = MachineRunner._run
    monkeypatch.setattr(MachineRunner, "_run", run_then_raise)
    monkeypatch.setattr(Campaign, "histories", lambda campaign, _: machine(campaign._material, Round(1, 60)))
    plan = replace(QUICK, examples=60)
    settings = Settings(label="bug", selection=select(SUITES, "strict", ["registry"]), plan=plan, seed=1)
    yielded = []
    with LivePort(factory_target(bank()["UnchangedContentKeepsItsVersion"].factory, "bug")) as port:
        result = run_job(nullcontext(port), settings, on_history=yielded.append)
    assert not yielded
    assert any(outcome.failure for outcome in finished)
    assert [finding.rule for finding in result.report.findings] == ["registry.monotonic"]


def test_a_failure_in_the_teardown_of_an_example_that_ran_out_of_choices_is_kept(monkeypatch):
    """Hypothesis ends such an example before the held call is released, and can no longer be told to reject it."""
    take = SuiteMachine._take_drawn

    def take_then_overrun(machine, calls):
        was_held = machine.held
        take(machine, calls)
        if was_held and machine.held:
            current_build_context().data.mark_overrun()

    monkeypatch.setattr(SuiteMachine, "_take_drawn", take_then_overrun)
    with context_on(bugs.RestoreNeverRaces, "permissions") as context:
        outcomes = list(MachineRunner(context, None, deque()).histories(300, "1", saved_examples=False))
    assert sum(one.failure.rule == "restore-race" for one in outcomes if one.failure) > 1
