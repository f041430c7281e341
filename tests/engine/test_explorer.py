import itertools

import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.drive.executor import run_trace
from statecert.generate.explorer import explore
from statecert.generate.faults import Injector
from statecert.generate.sites import Sites
from statecert.models.trace import Trace
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from tests.backends.contrary import CONTRARY
from tests.support import context_on


def explored(factory, suite, seeds, mode="plain"):
    with context_on(factory, suite) as context:
        limits = Limits(True, context.capabilities, (6, 12))
        return [explore(context, limits, str(seed), mode) for seed in seeds]


@pytest.mark.parametrize("suite", SUITES)
def test_the_same_seed_gives_the_same_traces(suite):
    first, second = ([outcome.trace for outcome in explored(MemoryBackend, suite, range(15))] for _ in range(2))
    assert first == second
    assert len({repr(trace) for trace in first}) == 15


def test_traces_hold_no_id_that_the_backend_chose():
    first, second = ([outcome.trace for outcome in explored(CONTRARY["fork"], "fork", range(15))] for _ in range(2))
    assert first == second


@pytest.mark.parametrize("suite", SUITES)
def test_every_generated_step_fits_its_schema_and_holds_no_nul(suite):
    generator, limits = SUITES[suite].generator, Limits(True, frozenset(["hold", "faults"]), (6, 12))
    traces = [
        outcome.trace for mode in ("plain", "overlap") for outcome in explored(MemoryBackend, suite, range(25), mode)
    ]
    for trace in [*traces, *generator.scenarios(limits), *generator.sweeps(limits)]:
        assert SUITES[suite].fault_in(trace, explain=True) is None
        assert "\\x00" not in repr(trace)


@pytest.mark.parametrize("suite", SUITES)
def test_any_subsequence_of_a_trace_runs_and_accuses_nobody(suite):
    outcomes = explored(MemoryBackend, suite, range(20)) + explored(MemoryBackend, suite, range(10), "overlap")
    choices = Choices(b"seed")
    with context_on(MemoryBackend, suite) as context:
        for trace in (outcome.trace for outcome in outcomes):
            steps = tuple(step for step in trace.steps if choices.chance(60))
            assert run_trace(context, Trace(trace.config, steps)).failure is None


def random_kills(context):
    limits = Limits(context.strict, context.capabilities, (6,))
    sites = Sites(context, limits, "1")
    sites.consider(run_trace(context, next(context.suite.generator.scenarios(limits)), audited=True))
    return itertools.islice(Injector(context, sites, "1", ()).kills_at_random(), 80)


@pytest.mark.parametrize("strict", [False, True])
def test_only_strict_kills_the_write_that_stands_in_for_an_agent(strict, monkeypatch):
    killed = set()

    def perform(action, *arguments):
        if action != "kill":
            return really(action, *arguments)
        method, params, _ = arguments
        killed.add(method)
        return method and [really("call", 0, method, params)]

    with context_on(MemoryBackend, "replay") as context:
        really = context.port.perform
        monkeypatch.setattr(context.port, "perform", perform)
        context.port.hello = replace(context.port.hello, killable=True)
        context = replace(context, strict=strict, capabilities=frozenset(["durable"]))
        list(random_kills(context))
    assert "prepare" in killed and ("put_state" in killed) == strict


@pytest.mark.parametrize("suite", SUITES)
def test_what_follows_a_kill_fits_its_schema_and_accuses_nobody(suite, monkeypatch):
    """Each call that is cut short lands, and loses its reply."""

    def perform(action, *arguments):
        if action != "kill":
            return really(action, *arguments)
        if arguments[0]:
            really("call", 0, *arguments[:2])
        return None

    with context_on(MemoryBackend, suite) as context:
        really = context.port.perform
        monkeypatch.setattr(context.port, "perform", perform)
        context.port.hello = replace(context.port.hello, killable=True)
        context = replace(context, capabilities=frozenset(["durable"]))
        for outcome in random_kills(context):
            assert (outcome.failure, context.suite.fault_in(outcome.trace, explain=True)) == (None, None)
