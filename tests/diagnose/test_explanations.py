"""The model alone says what a store would have to ignore, lose or confuse to give its wrong reply."""

import pytest

from statecert import Suite, bind, draw, expect
from statecert.deadlines import Deadline
from statecert.diagnose.triage import Triage
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.models.trace import Step, Trace
from statecert.transports.targets import factory_target

RULES = ("put", "tags", "nulls", "owners", "equal", "range", "list")
SUITE = Suite("notes", initial={}, rules=dict.fromkeys(RULES, "It holds."), cost=20)
OWNER = draw.choice("u1", "u2")
NOTE = draw.maps(draw.choice("text", "tag"), draw.choice("x", "y", None))


@SUITE.write("put", owner=OWNER, note=NOTE)
def put(state, owner, note):
    return state | {owner: state.get(owner, {}) | note}, None


@SUITE.read("put", owner=OWNER)
def get(state, owner):
    if owner not in state:
        return expect.under("owners", None)
    note = state[owner]
    return expect.under("nulls" if None in note.values() else "tags" if "tag" in note else "put", note)


@SUITE.read("list", where=draw.maybe(draw.records(op=draw.choice("is", "above"), owner=OWNER)))
def owners(state, where):
    rule = "list" if where is None else "equal" if where["op"] == "is" else "range"
    return expect.under(rule, sorted(one for one in state if matches(one, where)))


def matches(owner, where):
    return where is None or (owner == where["owner"] if where["op"] == "is" else owner > where["owner"])


class Notes:
    def __init__(self):
        self.notes = {}

    def put(self, owner, note):
        self.notes.setdefault(owner, {}).update(self.kept(note))

    def kept(self, note):
        return note

    def get(self, owner):
        return self.notes.get(owner)

    def owners(self, where):
        return sorted(one for one in self.notes if matches(one, where))


class IgnoresFilters(Notes):
    def owners(self, where):
        return super().owners(None)


class DropsTags(Notes):
    def kept(self, note):
        return {key: value for key, value in super().kept(note).items() if key != "tag"}


class DropsNulls(Notes):
    def kept(self, note):
        return {key: value for key, value in super().kept(note).items() if value is not None}


class ListsNothing(Notes):
    def owners(self, where):
        return []


def putting(owner="u1", **note):
    return Step("put", {"owner": owner, "note": note})


def listing(op=None, owner="u2"):
    return Step("owners", {"where": op and {"op": op, "owner": owner}})


GET = Step("get", {"owner": "u1"})
BY_VALUE, BY_RANGE, ALL = ([putting(), listing(op)] for op in ("is", "above", None))
TAG, NULL_TAG, NULL_TEXT = ([putting(**note), GET] for note in ({"tag": "x"}, {"tag": None}, {"text": None}))


def found(faults, traces, saved=()):
    backend = bind(SUITE, open=type("Faulty", faults, {}))
    with LivePort(factory_target(lambda: backend, "test"), 20) as port:
        context = RunContext(SUITE, port, True, frozenset())
        triage = Triage(context, set(RULES), Deadline, lambda: None, saved)
        for steps in traces:
            history = run_trace(context, Trace({}, tuple(steps)))
            triage.examine(history, history.failure, 0)
    return triage.in_order()


@pytest.mark.parametrize(
    ("fault", "steps", "explanation"),
    [
        (IgnoresFilters, BY_RANGE, ("ignores", "owners", "where")),
        (DropsTags, TAG, ("ignores", "put", "note", "tag")),
        (ListsNothing, ALL, ("loses", "owners", "put")),
    ],
)
def test_a_wrong_reply_has_its_narrowest_explanation(fault, steps, explanation):
    ((_, saved),) = found((fault,), [steps])
    assert saved.signature.explanations == (explanation,)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("faults", "traces", "causes"),
    [
        ((IgnoresFilters,), [BY_VALUE, BY_RANGE], [{"equal", "range"}]),
        ((DropsTags,), [TAG, NULL_TAG], [{"tags", "nulls"}]),
        ((DropsTags, DropsNulls), [TAG, NULL_TEXT], [{"nulls"}, {"tags"}]),
        ((DropsTags, ListsNothing), [TAG, ALL], [{"list"}, {"tags"}]),
    ],
)
def test_there_is_one_finding_for_each_cause(faults, traces, causes, order):
    rules = [{rule.partition(".")[2] for rule in finding.rules} for finding, _ in found(faults, traces[::order])]
    assert sorted(rules, key=sorted) == causes


def test_a_null_that_the_failure_does_not_need_does_not_name_the_finding():
    assert [finding.rule for finding, _ in found((DropsTags,), [NULL_TAG])] == ["notes.tags"]


@pytest.mark.parametrize(
    ("faults", "first", "later", "novelties"),
    [
        ((IgnoresFilters,), BY_VALUE, BY_RANGE, ["known"]),
        ((DropsTags, DropsNulls), TAG, NULL_TEXT, ["known", "new"]),
    ],
)
def test_a_known_bug_takes_in_only_the_failures_that_have_its_explanation(faults, first, later, novelties):
    saved = [trace for _, trace in found(faults, [first])]
    assert sorted(finding.novelty for finding, _ in found(faults, [later], saved)) == novelties
