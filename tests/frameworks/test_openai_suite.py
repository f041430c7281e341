"""The suite `openai-session` leaves alone what a session may do, and names the promise that a faulty one breaks."""

import asyncio
import functools
import re
import typing
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.first_check import learn_calls
from statecert.drive.live_port import LivePort
from statecert.frameworks.openai.items import stored_items
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import any_target, resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.models.rules import OF_FAULTS
from statecert.models.trace import Step, Trace
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import Catalogue
from statecert.suite.programs import RUN
from tests.frameworks.openai_sessions import PLANTED, Plain
from tests.frameworks.programs import context_on, run_programs
from tests.frameworks.recording import unsent
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks

SUITE = "openai-session"
HELLO = {"role": "user", "content": "hello"}


@pytest.fixture(autouse=True)
def sdk():
    need_package("openai-agents")


class Choosy(Plain):
    """It refuses odd ids, and has a default limit."""

    def __init__(self, session_id):
        from agents import SessionSettings

        super().__init__()
        if not (session_id.isascii() and session_id.isidentifier()):
            raise ValueError(session_id)
        self.session_settings = SessionSettings(limit=2)

    async def get_items(self, limit=None):
        return await super().get_items(self.session_settings.limit if limit is None else limit)


class Compacts(Plain):
    async def run_compaction(self, args=None):
        raise RuntimeError("This would call OpenAI's API.")


class Traces(Plain):
    async def add_items(self, items):
        from agents import trace

        with trace("add_items"):
            await super().add_items(items)


USERS_OWN = Plain()


def users_own():
    return USERS_OWN


def port_on(factory):
    return LivePort(resolve_target(f"{factory.__module__}:{factory.__name__}", suites=Catalogue()), 60)


def report_on(factory, level, pace=1, **options):
    plan = replace(DEFAULT, examples=0, minimising_seconds=2)
    settings = Settings(label="", selection=select(Catalogue(), level, [SUITE]), plan=plan, seed=1, pace=pace)
    return run_job(port_on(factory), settings, **options).report


@pytest.mark.parametrize(("factory", "isolation"), [(Plain, "unsupported"), (Choosy, "passed")])
def test_a_correct_session_is_not_accused(factory, isolation):
    report = report_on(factory, "strict", pace=0.05)
    statuses = {rule.id.partition(".")[2]: rule.status for rule in report.rules}
    assert (report.verdict, report.findings) == ("pass", [])
    assert (statuses["history"], statuses["isolation"], statuses["branch-pop"]) == ("passed", isolation, "unsupported")


@functools.cache
def directed_traces(suite):
    """Every job runs these, whatever its seed."""
    limits = Limits(True, frozenset(), SIZES)
    programs = [Trace({}, (Step(RUN, {"program": program}),)) for program in suite.programs.directed]
    return [*suite.generator.scenarios(limits), *suite.generator.sweeps(limits)], programs


@pytest.mark.parametrize(("factory", "rule"), PLANTED.items(), ids=[one.__name__ for one in PLANTED])
def test_the_directed_traces_find_a_fault_under_its_rule(factory, rule):
    with context_on(factory, "strict") as context:
        learn_calls(context)
        direct, programs = directed_traces(context.suite)
        traces = programs if rule in context.suite.programs.rules else direct
        failures = (run_trace(context, trace, audited=True).failure for trace in traces)
        assert any(failure and failure.rule == rule for failure in failures)


def test_every_rule_of_the_suites_own_has_a_planted_fault():
    """Those of the rules that every suite has are with the core promises, the programs and the failing calls."""
    rules = {rule.name for rule in Catalogue()[SUITE].rules.values()}
    assert rules - set(PLANTED.values()) == {"linearizable", "cancel-safe", "durable", "responsive", *OF_FAULTS}


def test_the_direct_calls_send_all_that_the_runner_does():
    # The one exception is a tool's very long output, which each later read of a direct trace would have to carry.
    assert unsent(Plain, Plain) == ["add_items(items): a str of length 256000"]


NEVER_SENT = {
    *("additional_tools", "compaction_trigger", "configuration_update", "current_time_reminder", "item_reference"),
    *("clock_call", "clock_call_output", "program", "program_output", "reasoning_deadline"),
    *("video_metadata_call", "video_metadata_call_output", "video_read_call", "video_read_call_output"),
}
"""docs/reference/frameworks.md gives the reason."""


def test_every_type_of_item_in_the_sdk_is_sent_or_listed_as_never_sent():
    from agents import TResponseInputItem

    kinds = (typing.get_type_hints(kind).get("type") for kind in typing.get_args(TResponseInputItem))
    names = set(re.findall(r"'(\w+)'", str(list(kinds))))
    assert names - {item["type"] for item in stored_items("x")} == NEVER_SENT


def test_every_field_of_those_types_is_sent():
    from agents import TResponseInputItem

    sent = {(item["type"], field) for item in stored_items("x") for field in item}
    for fields in map(typing.get_type_hints, typing.get_args(TResponseInputItem)):
        for name in set(re.findall(r"'(\w+)'", str(fields.get("type")))) - NEVER_SENT:
            assert {(name, field) for field in fields} <= sent


def test_a_session_that_compacts_is_never_asked_to():
    histories = list(run_programs(Compacts, seeds=()))
    assert [history.failure for history in histories if history.failure or not history.hits] == []


def test_a_session_is_not_asked_to_compact_while_its_growth_is_measured():
    from statecert.frameworks.openai.turns import chat

    async def measured(session):
        await (await chat(session))("hello", True)
        return len(session.items)

    assert asyncio.run(measured(Compacts())) == 2


def test_a_session_that_has_items_of_its_own_keeps_them():
    USERS_OWN.items = [HELLO]
    with pytest.raises(Exception, match="Give the factory a session_id"), port_on(users_own) as port:
        port.perform("open", SUITE, {})
    assert USERS_OWN.items == [HELLO]


def test_no_trace_reaches_an_exporter():
    import agents

    processor = Mock(agents.TracingProcessor)
    agents.set_trace_processors([processor])
    agents.set_tracing_disabled(False)
    with agents.trace("before"):
        assert processor.on_trace_start.call_count == 1
    with port_on(Traces) as port:
        port.perform("open", SUITE, {})
        port.perform("call", 0, "add_items", {"session": "a", "items": [HELLO]})
        port.perform("close")
    assert processor.on_trace_start.call_count == 1


@pytest.mark.parametrize(("errors", "rule", "place"), [(100, "durable", 2), (1, "well-formed", 1)])
def test_an_error_after_a_restart_is_blamed_on_the_read_if_it_lasts_and_otherwise_on_the_restart(errors, rule, place):
    class Damaged(Plain):
        reads = 0

        async def get_items(self, limit=None):
            self.reads += 1
            if self.reads <= errors:
                raise ValueError("The file ends early.")
            return [HELLO]

    def factory(folder):
        is_reopened = (folder / "opened").exists()
        (folder / "opened").touch()
        return Damaged() if is_reopened else Plain()

    catalogue = Catalogue()
    steps = Step("add_items", {"session": "a", "items": [HELLO]}), Step("reopen"), Step("get_items", {"session": "a"})
    with LivePort(any_target(factory, catalogue, in_process=True, claims=["durable"])) as port:
        history = run_trace(RunContext(catalogue[SUITE], port, False, frozenset({"durable"})), Trace({}, steps))
    assert (history.failure.rule, history.failure.place) == (rule, place)
