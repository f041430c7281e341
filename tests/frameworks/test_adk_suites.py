"""Each rule of the ADK suites has a planted bug that the directed traces find, and no correct service is accused."""

import asyncio
import functools
import itertools
import pkgutil
import sqlite3
import time

import pytest
from msgspec.structs import replace

from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.frameworks.adk import artifact, session
from statecert.frameworks.adk.session_events import NEEDED_FIELDS
from statecert.generate.faults import with_reopens
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.models.rules import OF_FAULTS
from statecert.models.trace import Step, Trace
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import Catalogue
from statecert.suite.programs import RUN
from statecert.suite.simulation import situations
from tests.frameworks.programs import comparison_in, context_on, resume_programs, run_programs
from tests.frameworks.recording import unsent
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks
SUITES = {suite.name: suite for suite in (session.SUITE, artifact.SUITE)}
RULES = [
    rule
    for suite in SUITES.values()
    for rule in suite.rules
    if not rule.endswith(("well-formed", "responsive", *OF_FAULTS))
]
IN_MEMORY = ["google.adk.sessions:InMemorySessionService", "google.adk.artifacts:InMemoryArtifactService"]


@pytest.fixture(autouse=True)
def _adk():
    need_package("google-adk")


def bugs_of(rule):
    from tests.frameworks.adk_bugs import BUGS

    return [kind for broken, kind in BUGS if broken == rule]


@functools.cache
def sweeps_of(suite, strict):
    return list(suite.generator.sweeps(Limits(strict, frozenset(), SIZES)))


def directed_traces(suite, rule, strict):
    """Yields the programs, or else the rule's own scenarios and then the sweeps. None of them depends on a seed."""
    if rule in suite.programs.rules:
        programs = [one for one in suite.programs.directed if one["has_rivals"] == (rule == "concurrent-runs")]
        yield from (Trace({}, (Step(RUN, {"program": program}),)) for program in programs)
        return
    yield from (Trace({}, steps) for (*_, hit), steps in situations(suite.model, strict).items() if hit == rule)
    yield from sweeps_of(suite, strict)


def is_found_by_directed_traces(kind, rule):
    suite = SUITES[rule.partition(".")[0]]
    name = suite.rules[rule].name
    with context_on(kind, suite.rules[rule].level) as context:
        traces = directed_traces(suite, name, context.strict)
        failures = (run_trace(context, trace, audited=True).failure for trace in traces)
        return any(failure and failure.violation.rule == name for failure in failures)


def is_found_by_a_job(kind, rule, seed):
    suite = SUITES[rule.partition(".")[0]]
    plan = replace(DEFAULT, examples=0, calls=0, share=0, word_calls=0, soak=0, minimising_seconds=0.1)
    selection = select(Catalogue(), suite.rules[rule].level, [suite.name], [rule])
    port = LivePort(resolve_target(f"{kind.__module__}:{kind.__name__}", suites=Catalogue()), 60)
    settings = Settings(label="", selection=selection, plan=plan, seed=seed)
    report = run_job(port, settings, until=lambda job: job.broken_rules).report
    return any(rule in finding.rules for finding in report.findings)


@pytest.mark.parametrize("rule", RULES)
def test_a_planted_bug_breaks_each_rule_whatever_the_seed(rule):
    if rule.endswith("durable"):
        # A service in memory is the bug.
        with context_on(IN_MEMORY["artifact" in rule]) as context:
            claiming = replace(context, capabilities=context.capabilities | {"durable"})
            traces = map(with_reopens, context.suite.generator.scenarios(Limits(False, frozenset(), SIZES)))
            assert any(run_trace(claiming, trace, audited=True).failure for trace in traces)
        return
    assert bugs_of(rule)
    for kind in bugs_of(rule):
        if rule.endswith(("linearizable", "cancel-safe")):
            assert is_found_by_a_job(kind, rule, seed=1), kind
        else:
            assert is_found_by_directed_traces(kind, rule), kind


def on_one_thread():
    from google.adk.sessions import InMemorySessionService

    class Service(InMemorySessionService):
        connection = sqlite3.connect(":memory:")

        async def append_event(self, session, event):
            self.connection.execute("select 1")
            return await super().append_event(session, event)

    return Service()


def behind_an_asyncio_lock():
    from tests.frameworks.adk_bugs import LosesStateToAThread

    class Service(LosesStateToAThread):
        lock = asyncio.Lock()

        async def append_event(self, session, event):
            async with self.lock:
                return await super().append_event(session, event)

    return Service()


def on_one_loop():
    from google.adk.sessions import InMemorySessionService

    class Service(InMemorySessionService):
        loop = None

        async def append_event(self, session, event):
            self.loop = self.loop or asyncio.get_running_loop()
            if self.loop is not asyncio.get_running_loop():
                time.sleep(3600)
            await asyncio.sleep(0.001)
            return await super().append_event(session, event)

    return Service()


def with_the_other_choices():
    """Sorts by whole milliseconds, stores empty fields too, and adds some of its own."""
    from tests.frameworks.adk_bugs import Sessions

    class Service(Sessions):
        def appended(self, row, event):
            event = row.events[-1] = type(event).model_validate_json(event.model_dump_json())
            event.timestamp, event.partial = round(event.timestamp, 3), False
            event.custom_metadata = (event.custom_metadata or {}) | {"stored_by": "us"}
            row.events.sort(key=lambda one: one.timestamp)

    return Service()


@pytest.mark.parametrize("factory", [on_one_thread, behind_an_asyncio_lock, on_one_loop])
def test_a_service_that_is_bound_to_a_thread_or_a_loop_is_not_accused(factory):
    with context_on(factory) as context:
        rivals = next(program for program in context.suite.programs.directed if program["has_rivals"])
        history = run_trace(context, Trace({}, (Step(RUN, {"program": rivals}),)))
    assert not history.failure
    assert comparison_in(history)["observed"]


def test_the_choices_that_a_service_has_change_no_program():
    for history in run_programs(with_the_other_choices, seeds=()):
        assert not history.failure
        assert comparison_in(history)["observed"]


@pytest.mark.parametrize("target", IN_MEMORY)
def test_the_direct_calls_send_all_that_the_runtime_sends(target):
    chosen_by_the_application = (
        r"\((session|state)\)|\.(\w+_delta|args|response|output|payload|agent_state|custom_metadata|requested_\w+)\b"
    )
    assert unsent(target, pkgutil.resolve_name(target), [chosen_by_the_application]) == []


@pytest.mark.parametrize("target", IN_MEMORY)
def test_a_program_that_is_stopped_at_a_write_ends_as_an_uninterrupted_one(target):
    for history in itertools.islice(resume_programs(target), 12):
        assert not history.failure
        assert comparison_in(history)["observed"]
        assert comparison_in(history)["framework_faults"] == []


def test_every_field_of_an_event_is_in_the_sample():
    from google.adk.events import Event, EventActions
    from google.genai.types import Part

    from statecert.frameworks.adk.event_samples import full_event

    sent = full_event().model_dump(exclude_none=True)
    assert Event.model_fields.keys() - sent.keys() == {"partial"}
    assert EventActions.model_fields.keys() == sent["actions"].keys()
    assert Part.model_fields.keys() == {name for part in sent["content"]["parts"] for name in part}
    assert sent.keys() >= set(NEEDED_FIELDS)
