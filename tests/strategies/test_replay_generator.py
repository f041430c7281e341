"""What the replay generator proposes, and what becomes of a trace that is cut about."""

import random
from collections import Counter
from contextlib import contextmanager

import pytest
from msgspec import to_builtins
from msgspec.structs import replace

from statecert.backends.memory.replay import MemoryReplay
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.generate.explorer import explore
from statecert.generate.plan import DEFAULT
from statecert.models.replay.batch import Batch
from statecert.models.replay.compare import compare
from statecert.models.rules import OF_FAULTS
from statecert.models.step import Call
from statecert.models.trace import Trace
from statecert.protocol.calls import bundled
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.replay import faults, outcomes
from statecert.strategies.replay.recording import Recorder
from statecert.strategies.replay.shapes import copied
from statecert.strategies.replay.theme import Theme
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target
from tests.backends.replay_variants import Contrary, CoreOnly, backend_of

SUITE = SUITES["replay"]
FAULTS = frozenset({"faults"})


@contextmanager
def context_of(store, strict):
    with LivePort(factory_target(backend_of(store), "test"), 5.0) as port:
        yield RunContext(SUITE, port, strict, FAULTS)


def random_draft(seed, strict=True):
    choices = Choices(str(seed).encode())
    return Recorder(Theme(choices, Limits(strict, FAULTS, ())), choices).batch("space-1"), choices


def judged(draft):
    model = SUITE.model
    state = model.initial({}, True)
    for step in draft.puts():
        assert model.resolve(state, step.call, step.args) is not None
        state = model.step(state, Call(step.call, step.args), {}, ()).state
    assert model.resolve(state, "prepare", draft.prepare().args) is not None
    return Batch(state, draft.prepare().args)


@pytest.mark.parametrize("strict", [False, True])
def test_the_scenarios_alone_reach_every_rule_and_every_refusal(strict):
    hits, reasons = Counter(), set()
    with context_of(MemoryReplay, strict) as context:
        for trace in SUITE.generator.scenarios(Limits(strict, FAULTS, ())):
            assert SUITE.fault_in(trace, explain=True) is None
            outcome = run_trace(context, trace, audited=True)
            assert outcome.failure is None
            hits.update(outcome.hits)
            reasons |= {event.reply.get("reason") for event in outcome.events if event.step.call == "prepare"}
    staged_by_the_engine = ("well-formed", "responsive", "durable", "cancel-safe", *OF_FAULTS)
    own = [rule for rule in SUITE.model.rules if rule.name not in staged_by_the_engine]
    due = {rule.name for rule in own if strict or rule.level == "core"}
    assert {name for name, count in hits.items() if count >= DEFAULT.minimum_hits} == due
    listed = bundled("replay").definitions["prepare.result"]["allOf"][0]["then"]["properties"]["reason"]["enum"]
    assert set(listed) - reasons == ({"unavailable"} if strict else {"unavailable", "storage_failed"})


def test_random_batches_are_valid():
    assert not any(judged(random_draft(seed)[0]).faults for seed in range(60))


def test_each_fault_breaks_one_rule():
    spoilers = [*faults.BATCH_FAULTS, *faults.STRICT_FAULTS, *sum(faults.STATE_FAULTS.values(), ())]
    for seed, spoil in enumerate(spoilers * 2):
        draft, choices = random_draft(seed)
        draft = faults.apart(draft, "!")
        spoil(draft, choices)
        assert len(set(judged(draft).faults.values())) == 1, spoil


def expected_states(count):
    return [next(iter(random_draft(seed, strict=False)[0].cassettes.values()))["expected"] for seed in range(count)]


def verdicts_after(change, states):
    for seed, expected in enumerate(states):
        actual = copied(expected)
        change(actual, Choices(bytes([seed])))
        if repr(actual) != repr(expected):
            yield bool(compare(expected, actual))


def test_every_guise_changes_some_state_and_no_verdict():
    states = expected_states(25)
    for guise in outcomes.GUISES + outcomes.STRICT_GUISES:
        assert set(verdicts_after(guise, states)) == {False}, guise


def test_every_edit_makes_a_difference_to_some_state():
    states = expected_states(200)
    assert [edit for edit in outcomes.EDITS if not any(verdicts_after(edit, states))] == []


def containers(value):
    if isinstance(value, dict | list):
        yield value
        for child in value.values() if isinstance(value, dict) else value:
            yield from containers(child)


def mangled(trace, rng):
    """As a minimiser might leave it: made plainer, then without some steps, list items and keys."""
    for _ in range(rng.randrange(3)):
        variants = SUITE.generator.simpler(trace)
        trace = next((variant for variant in variants if rng.random() < 0.2), trace)
    steps = [replace(step, args=to_builtins(step.args)) for step in trace.steps if rng.random() < 0.95]
    for place, step in enumerate(steps):
        for _ in range(rng.choice((0, 3, 12))):
            args = to_builtins(step.args)
            if part := rng.choice(list(containers(args))):
                del part[rng.choice(list(part) if isinstance(part, dict) else range(len(part)))]
            if SUITE.fault_in(Trace({}, (replace(step, args=args),))) is None:
                step = steps[place] = replace(step, args=args)
    return Trace({}, tuple(steps))


@pytest.mark.parametrize("traces", [15, pytest.param(200, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("store", "strict"), [(MemoryReplay, True), (Contrary, True), (CoreOnly, False)])
def test_a_mangled_trace_accuses_no_correct_backend(store, strict, traces):
    rng, sent = random.Random(traces), 0
    with context_of(store, strict) as context:
        for seed in range(traces):
            # Strict traces throughout: at core, the model has to skip what only strict may send.
            whole = explore(replace(context, strict=True), Limits(True, FAULTS, (6,)), f"{store.__name__}{seed}").trace
            outcome = run_trace(context, mangled(whole, rng), audited=True)
            assert outcome.failure is None, (seed, outcome.failure)
            sent += sum(event.step.call != "dump" for event in outcome.events)
    assert sent > 5 * traces


def test_taking_simpler_variants_comes_to_an_end():
    with context_of(MemoryReplay, True) as context:
        for seed in range(4):
            trace = explore(context, Limits(True, FAULTS, (6,)), str(seed)).trace
            for _ in range(150):
                variant = next(SUITE.generator.simpler(trace), None)
                if variant is None:
                    break
                assert SUITE.fault_in(variant, explain=True) is None
                trace = variant
            assert variant is None
