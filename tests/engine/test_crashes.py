import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.diagnose.timing import with_less_luck
from statecert.drive.executor import run_trace
from statecert.judge.worlds import World, advance_all, spread
from statecert.models.step import Call, Violation
from statecert.models.trace import KILL, REOPEN, Step, Trace
from statecert.strategies.permissions import steps as permissions
from statecert.strategies.registry import steps as registry
from statecert.suite.catalogue import SUITES
from tests.backends.databases import served_context
from tests.support import LIGHT, broken_rules, run_job

EMPTY = {"content": {"agents": {}, "tools": {}}}
APPEND, SNAPSHOT = registry.update(registry.append_prompt("a", "x")), Step("snapshot")
GRANT = permissions.apply("s1", permissions.rule(), permissions.add())


def on_sqlite(*steps):
    with served_context("sqlite", "registry") as context:
        outcome = run_trace(context, Trace(EMPTY, steps), audited=True)
    assert outcome.failure is None
    return outcome


def test_reopens_and_kills_are_counted_apart_and_writing_goes_on():
    outcome = on_sqlite(APPEND, Step(REOPEN), APPEND, Step(KILL), APPEND, Step(REOPEN))
    assert (outcome.counts["reopens"], outcome.counts["kills"], outcome.hits.count("durable")) == (2, 1, 3)
    assert outcome.events[-1].reply == {"version": 4, "content": {"agents": {"a": "xxx"}, "tools": {}}}


def test_a_restart_with_nothing_written_is_no_hit():
    assert "durable" not in on_sqlite(Step(REOPEN), Step(KILL)).hits


def test_a_kill_in_a_hold_rolls_the_update_back_and_frees_its_lock():
    outcome = on_sqlite(replace(APPEND, args={**APPEND.args, "hold": True}), Step(KILL), APPEND)
    assert outcome.counts["held"] == 1
    assert outcome.events[-1].reply["content"]["agents"] == {"a": "x"}


def test_a_call_cut_short_may_or_may_not_have_landed():
    outcome = on_sqlite(replace(APPEND, kill_after_us=0), APPEND)
    assert outcome.counts["kills"] == 1
    assert outcome.events[-1].reply["content"]["agents"]["a"] in ("x", "xx")


@pytest.mark.parametrize(
    ("seen", "is_right"),
    [
        ([(1, ""), (1, "")], True),
        ([(2, "x"), (2, "x")], True),
        ([(1, ""), (2, "x")], True),
        ([(2, "x"), (1, "")], False),
        ([(2, "x"), (3, "xx")], False),
        ([(2, "")], False),
        ([(1, "x")], False),
    ],
)
def test_a_lost_write_takes_effect_once_and_wholly_at_any_time_or_never(seen, is_right):
    model = SUITES["registry"].model
    replies = [(Call("update", APPEND.args), None)] + [
        (Call("snapshot", {}), {"version": version, "content": {"agents": {"a": text} if text else {}, "tools": {}}})
        for version, text in seen
    ]
    worlds = [World(model.initial(EMPTY, True))]
    for call, reply in replies:
        result = advance_all(model, worlds, call, reply, reply is None)
        if isinstance(result, Violation):
            break
        worlds = spread(model, result[0])
    assert isinstance(result, Violation) != is_right


def test_a_kill_finds_what_a_reopen_hides_and_needs_no_timing_for_it():
    read = permissions.read("s1")
    with served_context("statecert.bugs:AcknowledgedBeforeCommit", "permissions") as context:
        assert run_trace(context, Trace({}, (GRANT, Step(REOPEN), read))).failure is None
        timed = run_trace(context, Trace({}, (GRANT, replace(read, kill_after_us=1000), read)))
        assert timed.failure.rule == "durable"
        assert with_less_luck(context, timed, timed.failure).trace.steps == (GRANT, read, Step(KILL), read)


def test_awkward_values_are_taken_through_a_reopen():
    class DefaultsAnEmptyTime(MemoryBackend):
        suites = {"permissions": ["hold", "durable"]}

        def open(self, store, suite, config, folder, resume):
            if not resume:
                self.saved = super().open(store, suite, config, folder, resume)
            for grants in self.saved.grants.values():
                grants.update({dot: one._replace(created_at=one.created_at or "now") for dot, one in grants.items()})
            return self.saved

    result = run_job(DefaultsAnEmptyTime, plan=replace(LIGHT, calls=0, reopens=0))
    assert broken_rules(result) == ["permissions.durable"]
