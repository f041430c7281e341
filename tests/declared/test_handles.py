"""A handle may stand inside a record or a list, and may be declared as rising."""

import itertools

import pytest

from statecert import Suite, bind, draw, refused
from statecert.errors import SetupError
from statecert.suite.matching import Comparison
from tests.declared.test_declared_suites import report_on

tasks = Suite("tasks", initial={}, rules={"cas": "A save lands if its version is current, and gives a greater one."})
ID, VERSION = draw.ids("a", "b"), tasks.handle("version", per="id", rising=True)
TASK = draw.records(id=ID, version=draw.maybe(VERSION.seen()))


@tasks.write("cas", batch=draw.lists(TASK, 1, 1))
def save(state, batch):
    key = batch[0]["id"]
    saves = state.get(key, 0)
    if batch[0]["version"] != (VERSION(key, saves) if saves else None):
        return state, refused("stale")
    return state | {key: saves + 1}, {"version": VERSION(key, saves + 1)}


def backend(numbers, is_current=lambda sent, stored: sent == stored):
    def saved(store, batch):
        (task,), (versions, fresh) = batch, store
        if not is_current(task["version"], versions.get(task["id"])):
            return refused("stale")
        versions[task["id"]] = next(fresh)
        return {"version": versions[task["id"]]}

    return bind(tasks, open=lambda: ({}, numbers()), save=saved)


@pytest.mark.parametrize(
    ("store", "steps"),
    [
        (backend(lambda: itertools.count(8, 3)), []),
        (backend(lambda: itertools.count(999, -1)), [2]),
        (backend(itertools.count, lambda sent, stored: (sent is None) == (stored is None)), [3]),
    ],
    ids=["correct", "falling", "takes a stale version"],
)
def test_a_rising_handle_inside_a_record_is_sent_back_and_judged(store, steps):
    report = report_on(store, level="core")
    assert [one.steps for one in report.findings] == steps
    assert report.verdict == ("fail" if steps else "pass")


@pytest.mark.parametrize(
    ("got", "fits"), [([7, 3, 1], True), ([3, 7, 1], False), ([3, 3, 1], False), ([7, "3", 1], False)]
)
def test_rising_goes_by_the_parts_and_not_by_which_is_seen_first(got, fits):
    wanted = [VERSION("a", 2), VERSION("a", 1), VERSION("b", 3)]
    assert (Comparison({}, ()).compare(wanted, got) is None) == fits


def test_a_handle_must_follow_what_it_is_per():
    suite = Suite("s", initial=0, rules={"a": "."})
    with pytest.raises(SetupError, match="per id, which save does not declare before"):
        suite.write("a", batch=draw.records(version=VERSION.seen(), id=ID))(save)
    suite.write("a", batch=draw.records(id=ID), version=VERSION.seen())(save)
