"""A call is sent only if a caller could make it in every state that the store may be in."""

import pytest

from statecert import Suite, draw, expect
from statecert.certification.recorded import recorded_histories
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.drive.port import Hello, Playback
from statecert.models.trace import Step, Trace
from statecert.reports.trace_file import Exchange
from statecert.transports.targets import factory_target
from tests.declared import shelves

suite = Suite("cell", initial=1, rules={"inverse": "The inverse is that of the last number."})


@suite.write("inverse", number=draw.choice(0, 1))
def put(state, number):
    return number, None


@suite.read("inverse")
def inverse(state):
    return 1 // state if state else expect.never_sent


def outcome_of(backend, *steps):
    with LivePort(factory_target(lambda: backend, "test")) as port:
        context = RunContext(backend.suite, port, False, frozenset(["concurrent"]))
        return run_trace(context, Trace({}, steps), audited=True), port.hello


def judged_again(suite, hello, tape):
    port = Playback(hello, tape)
    (outcome,) = recorded_histories(RunContext(suite, port, False, frozenset(["concurrent"])), port, ())
    return outcome


def rivals(*numbers):
    return [Step("put", {"number": number}, client=client) for client, number in enumerate(numbers, 1)]


def overlapping_tape(*numbers):
    lanes = [[(0, "put", {"number": number})] for number in numbers]
    done = {"outcome": "ok", "value": None}
    return [
        Exchange("open", ("cell", {}), None),
        Exchange("overlap", (lanes,), [[(0, 2, done)], [(1, 3, done)]]),
        Exchange("call", (0, "inverse", {}), {"outcome": "ok", "value": 1}),
        Exchange("close", (), None),
    ]


HELLO = Hello("cell", "1", {"cell": ["concurrent"]})


@pytest.mark.parametrize("numbers", [(0, 1), (1, 0)])
def test_a_read_back_that_one_order_of_overlapping_writes_rules_out_is_not_sent(numbers):
    opening, overlap, read, closing = overlapping_tape(*numbers)
    port = Playback(HELLO, [opening, read, overlap, closing])
    outcome = run_trace(
        RunContext(suite, port, False, frozenset(["concurrent"])), Trace({}, tuple(rivals(*numbers))), True
    )
    assert outcome.failure is None
    assert [event.step.call for event in outcome.events] == ["inverse", "put", "put"]


def test_an_older_history_with_such_a_read_back_is_still_judged():
    outcome = judged_again(suite, HELLO, overlapping_tape(0, 1))
    assert (outcome.failure, outcome.events[-1].step.call) == (None, "inverse")


def test_an_older_history_with_values_that_the_backend_chose_is_still_judged():
    first = Step("put", {"key": "a", "value": "x", "tag": None})
    second = Step("put", {"key": "a", "value": "y", "tag": {"$tag": ["a", 1]}})
    live, hello = outcome_of(shelves.backend, first, second)
    again = judged_again(shelves.kv, hello, live.tape)
    assert second in again.trace.steps
    assert (again.failure, again.hits) == (None, live.hits)
