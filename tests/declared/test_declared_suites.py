"""A suite that a user declares finds its bugs, accuses no correct store, and owns up to its own mistakes."""

import asyncio
import contextlib
import re

import pytest
from msgspec.structs import replace

from statecert import Suite, bind, draw, expect, refused
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.job import Settings
from statecert.jobs.resolving import any_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.models.step import Call
from statecert.reports.finding_text import show_finding
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import Catalogue
from statecert.suite.matching import Comparison
from tests.declared import shelves
from tests.support import QUICK

SCENARIOS = replace(QUICK, calls=0, overlaps=0, share=0.0)


def report_on(*arguments, **options):
    return result_on(*arguments, **options).report


def result_on(backend, plan=SCENARIOS, level="strict", rules=(), until=None):
    catalogue = Catalogue([backend.suite])
    target = any_target(backend, catalogue, in_process=True)
    selection = select(catalogue, level, catalogue.named, rules)
    # Below this pace the plan's own share of the sweeps counts.
    settings = Settings(label="test", selection=selection, plan=plan, seed=1, pace=1.0 if plan.share else 1e-9)
    return run_job(LivePort(target, 30), settings, until=until)


def test_a_correct_store_passes_with_overlaps():
    report = report_on(shelves.backend, replace(QUICK, calls=500))
    assert (report.verdict, report.findings) == ("pass", [])
    assert report.stats.overlaps


@pytest.mark.parametrize(
    ("kind", "rule", "calls"),
    [
        (shelves.IgnoresTags, "cas", ["put", "put"]),
        (shelves.FoldsCase, "last-write", ["put", "get"]),
        (shelves.LosesFalse, "exact-values", ["put", "get"]),
        pytest.param(shelves.ReusesTags, "cas", ["put", "delete", "put"], marks=pytest.mark.slow),
        pytest.param(shelves.DeletesBelow, "last-write", ["put", "delete", "get"], marks=pytest.mark.slow),
        pytest.param(shelves.ListsOnePage, "lists-all", ["put", "keys"], marks=pytest.mark.slow),
    ],
)
def test_a_bug_is_found_with_no_random_call_and_its_trace_is_minimal(kind, rule, calls):
    plan = replace(QUICK, calls=0, overlaps=0, sizes=(6, 130))
    report = report_on(shelves.bound(kind), plan, rules=[f"kv.{rule}"], until=lambda job: job.broken_rules)
    assert [(one.rule, [step.call for step in one.shown]) for one in report.findings] == [(f"kv.{rule}", calls)]


def test_a_fault_in_every_read_does_not_hide_another():
    suite = Suite("stamped", initial={}, rules={"value": "It must be kept.", "stamp": "It must be there."})

    @suite.write("value", key=shelves.KEY, value=draw.texts())
    def put(state, key, value):
        return state | {key: value}, None

    @suite.read("value", key=shelves.KEY)
    def get(state, key):
        return [expect.under("stamp", True), state[key]] if key in state else None

    backend = bind(
        suite,
        open=dict,
        put=lambda store, key, value: store.update({key: value.strip()}),
        get=lambda store, key: [False, store[key]] if key in store else None,
    )
    report = report_on(backend, replace(QUICK, calls=300, overlaps=0))
    assert {one.rule for one in report.findings} == {"stamped.stamp", "stamped.value"}


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_reply_that_tests_nothing_is_judged_but_is_no_hit(is_whole):
    suite = Suite("marked", initial=0, rules={"call": "It must answer.", "mark": "It must be right."})

    @suite.write("call", tests=draw.choice(True, False))
    def put(state, tests):
        return state, expect.under("mark", [1], tests) if is_whole else [expect.under("mark", 1, tests)]

    def judged(tests, value):
        reply = {"outcome": "ok", "value": [value]}
        return suite.model.step(suite.model.initial({}, False), Call("put", {"tests": tests}), reply, ())

    assert ["mark" in judged(tests, 1).hits for tests in (True, False)] == [True, False]
    assert judged(False, 2).rule == "mark"


def test_a_part_under_a_strict_rule_is_not_compared_at_core():
    assert report_on(shelves.bound(shelves.LosesFalse), replace(QUICK, calls=0, overlaps=0), "core").findings == []


def test_an_async_context_manager_is_entered_and_left_and_its_methods_are_awaited():
    opened, closed = [], []

    @contextlib.asynccontextmanager
    async def shelf(folder):
        opened.append(folder)
        yield shelves.IgnoresTags()
        closed.append(folder)

    async def put(shelf, key, value, tag):
        await asyncio.sleep(0)
        return shelf.put(key, value, tag)

    assert [one.rule for one in report_on(shelves.bound(shelf, put=put)).findings] == ["kv.cas"]
    assert opened == closed and len(set(opened)) == len(opened) > 1
    assert not any(folder.exists() for folder in opened)


def counter(model, **calls):
    suite = Suite("counter", initial={"count": 0}, rules={"counts": "It must count."})
    suite.write("counts", step=draw.integers(1, 3))(model)
    return bind(suite, open=lambda: [0], **{model.__name__: added} | calls)


def added(cell, step):
    cell[0] += step
    return {"count": cell[0]}


def add(state, step):
    return {"count": state["count"] + step}, {"count": state["count"] + step}


def raises(state, step):
    return state, state["cuont"]


def edits_its_state(state, step):
    state["count"] += step
    return state, state


def gives_no_state(state, step):
    return {"count": step}


def gives_a_function(state, step):
    return state, [len]


def names_no_rule(state, step):
    return state, expect.under("cuonts", None)


async def awaits(state, step):
    return state, None


def with_a_handle(per):
    suite = Suite("s", initial={"count": 0}, rules={"a": "."})
    suite.handle("tag", per=per)
    suite.write("a", step=draw.integers())(add)
    return bind(suite, open=list)


def error_of(make):
    try:
        report = report_on(make())
    except SetupError as error:
        return str(error)
    assert (report.verdict, report.findings) == ("error", [])
    return report.error


@pytest.mark.parametrize(
    ("make", "cause", "line"),
    [
        (lambda: counter(raises), "raised KeyError: 'cuont'", 'return state, state["cuont"]'),
        (lambda: counter(edits_its_state), "changed the state", "def edits_its_state"),
        (lambda: counter(gives_no_state), "not a state and a reply", "def gives_no_state"),
        (lambda: counter(gives_a_function), "a trace cannot hold", "def gives_a_function"),
        (lambda: draw.choice(len), "cannot be an argument", "draw.choice(len)"),
        (lambda: counter(awaits), "is an `async def`", "async def awaits"),
        (lambda: with_a_handle("stpe"), "is per stpe, and no call has", "per=per"),
        (lambda: counter(names_no_rule), "names the rule 'cuonts'", "def names_no_rule"),
        (lambda: counter(add, add=lambda cell, step: cell.totl), "raised AttributeError", "cell.totl"),
        (
            lambda: counter(add, add=lambda cell, step: object()),
            "cannot hold an object of the type object",
            "step: object()",
        ),
        (lambda: counter(add, add=lambda cell, step: {"total": step}), "gives the fields count", "def add"),
        (lambda: counter(add, ad=added), "has no call ad", "return bind("),
        (lambda: Suite("s", initial=0, rules={"a": "."}, strict_rules={"a": "."}), "declared twice", "strict_rules"),
        (lambda: Suite("s", initial=0, rules={"a": "."}).read("b"), "has no rule 'b'", '.read("b")'),
        (lambda: Suite("s", initial=0, rules={"a": "."}).read("a", key=str), "cannot be drawn from", "key=str"),
        (lambda: Suite("s", initial=0, rules={"a": "."}).write("a")(add), "takes step", '.write("a")(add)'),
    ],
)
def test_a_mistake_in_a_suite_is_an_error_that_points_at_its_line(make, cause, line):
    error = error_of(make)
    assert cause in error
    assert line in re.search(r"test_declared_suites\.py, line \d+:\n(.*)", error)[1]


def test_a_listed_scenario_is_run_and_must_be_sendable():
    def suite_with(*calls):
        suite = Suite("s", initial={"count": 0}, rules={"a": "."}, scenarios=[calls])
        suite.write("a", step=draw.integers(0, 99))(add)
        return suite

    scenarios = suite_with(("add", {"step": 77})).generator.scenarios(Limits(False, frozenset(), ()))
    assert [step.args for step in list(scenarios)[-1].steps] == [{"step": 77}]
    with pytest.raises(SetupError, match="Scenario 1 of s has a call add that is never sent"):
        _ = suite_with(("add", {"step": 100})).generator


def test_a_call_cannot_be_declared_twice():
    suite = Suite("s", initial=0, rules={"a": "."})
    suite.write("a", step=draw.integers())(add)
    with pytest.raises(SetupError, match="The call add is declared twice"):
        suite.write("a", step=draw.integers())(add)


def test_an_exception_of_the_library_is_a_finding():
    def breaks(cell, step):
        return cell[step] if step > 1 else added(cell, step)

    (finding,) = report_on(counter(add, add=breaks)).findings
    assert finding.rule == "counter.well-formed"
    assert 'refusals={IndexError: "a reason"}' in show_finding(finding)


def test_a_call_that_an_overlap_turns_into_one_that_is_never_sent_may_raise():
    suite = Suite("stack", initial=0, rules={"counts": "It must count."})

    @suite.write("counts")
    def append(state):
        return state + 1, None

    @suite.write("counts")
    def pop(state):
        return (state - 1, "x") if state else expect.never_sent

    backend = bind(suite, open=list, append=lambda stack: stack.append("x"), capabilities=["concurrent"])
    report = report_on(backend, replace(QUICK, calls=0, overlaps=20))
    assert (report.verdict, report.findings) == ("pass", [])


def test_a_write_that_may_go_two_ways_is_held_to_the_one_that_it_took():
    def either(state, step):
        yield {"count": state["count"] + step}, state["count"] + step
        yield state, refused("full")

    def refusing(leaks):
        def call(cell, step):
            cell[0] += step if step < 3 or leaks else 0
            return refused("full") if step == 3 else cell[0]

        return report_on(counter(either, either=call), replace(QUICK, calls=300, overlaps=0))

    assert refusing(leaks=False).verdict == "pass"
    assert [one.rule for one in refusing(leaks=True).findings] == ["counter.counts"]


@pytest.mark.parametrize(
    ("wanted", "got", "fits"),
    [
        ({"a": 1}, {"a": True}, False),
        ((1, 2.0), [1, 2], True),
        (expect.any_order([1, 1, 2]), [2, 1, 1], True),
        (expect.any_order([1, 1, 2]), [2, 2, 1], False),
        (expect.any_order([expect.anything, 1]), [1, 2], True),
        (expect.some_of([1, 2, 3], 2), [3, 1], True),
        (expect.some_of([1, 2, 3], 2), [3, 3], False),
        (expect.some_of([1], 2), [1], True),
        (expect.one_of(None, refused("gone")), refused("gone"), True),
        (expect.anything, refused("gone"), False),
        ([shelves.TAG("k", 1), shelves.TAG("k", 2)], ["t", "t"], False),
        ([shelves.TAG("k", 1), shelves.TAG("j", 1), shelves.TAG("k", 1)], ["t", "t", "t"], True),
    ],
)
def test_what_a_reply_must_be(wanted, got, fits):
    assert (Comparison({}, ()).compare(wanted, got) is None) == fits
