"""A step that is written by hand is sent, or raises."""

import pytest

from statecert import refused, state_machine
from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.errors import SetupError
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.permissions import steps
from statecert.suite.catalogue import SUITES
from tests.backends.contrary import backend_of
from tests.declared import shelves
from tests.machines.test_state_machine import failure_of, steps_of

EMPTY = {"content": {"agents": {}, "tools": {}}}
GRANT = steps.apply("s1", steps.rule(), steps.add()).args


@pytest.fixture
def opened():
    machines = []

    def open_machine(suite, target, config=None):
        machines.append(state_machine(suite, target)())
        machines[-1].open(config=config or {})
        return machines[-1]

    yield open_machine
    for machine in machines:
        machine.teardown()


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        ({"key": "a", "value": "y", "tag": "t9"}, r"tag='t9' holds no tag .*\{'\$tag': \['a', 1\]\}"),
        ({"key": "a", "value": "y", "tag": {"$tag": ["a", 7]}}, "holds no tag"),
        ({"key": "a", "value": "y", "tag": None, "ttl": 1}, "no argument ttl, and takes key, value, tag"),
        ({"key": "a", "tag": None}, "'value' is a required property"),
        ({"key": 1, "value": "y", "tag": None}, "1 is not a string"),
        ({"key": "", "value": "y", "tag": None}, "key='' is outside what the suite declares"),
    ],
)
def test_a_step_that_cannot_be_sent_says_why(opened, args, reason):
    state = opened(shelves.kv, shelves.backend)
    tag = state.put(key="a", value="x", tag=None)
    with pytest.raises(SetupError, match=f"The step put.* cannot be sent: .*{reason}"):
        state.put(**args)
    assert state.put(key="a", value="y", tag=tag) == "t1"
    assert state.put(key="a", value="y", tag=shelves.TAG("a", 1)) == refused("conflict")
    state.put(key="a", value=b"z", tag={"$tag": ["a", 2]})
    assert state.store.get("a").value == state.get(key="a")["value"] == b"z"


def test_an_unknown_symbol_of_a_contract_is_named(opened):
    config = SUITES["fork"].generator(Choices(b""), Limits(False, frozenset(), (6,))).config
    with pytest.raises(SetupError, match=r"no reply has given a value to \{'\$fork': 'op9'\}"):
        opened("fork", MemoryBackend, config).delete(id={"$fork": "op9"})


def test_holds_and_releases_must_pair_up(opened):
    state = opened("permissions", MemoryBackend)
    with pytest.raises(SetupError, match="no call is held"):
        state.release()
    state.apply(**GRANT, hold=True)
    with pytest.raises(SetupError, match="the held apply must be released first"):
        state.apply(**GRANT, hold=True)


def test_a_call_may_be_answered_before_its_pause_point_and_still_be_released(opened):
    class NeverPauses(MemoryPermissions):
        def apply(self, session, grant, pause):
            return super().apply(session, grant, lambda: None)

    state = opened("permissions", backend_of("permissions", NeverPauses))
    state.apply(**GRANT, hold=True)
    state.release()
    with pytest.raises(SetupError, match="no call is held"):
        state.release()


def test_a_step_that_the_target_lacks_raises(opened):
    class NoIds(MemoryRegistry):
        def ids(self, **_):
            raise NotImplementedError

    with pytest.warns(UserWarning, match="Not tested"):
        state = opened("registry", backend_of("registry", NoIds, []), EMPTY)
    with pytest.raises(SetupError, match="would need the call registry/ids"):
        state.ids(agent="a", tool="t")
    with pytest.raises(SetupError, match="would need the capability hold"):
        state.update(edits=[], fail=False, hold=True)


def test_open_is_checked_too(opened):
    with pytest.raises(SetupError, match="'content' is a required property"):
        opened("registry", MemoryBackend)
    with pytest.raises(SetupError, match="a store is open already"):
        opened("registry", MemoryBackend, EMPTY).open(config=EMPTY)


def test_drawn_steps_that_were_not_sent_are_not_printed():
    class Unheld(state_machine("permissions", backend_of("permissions", MemoryPermissions, []))):
        def _take_drawn(self, calls):
            super()._take_drawn([("apply", GRANT | {"hold": True}), ("end", {"session": "s1"})])
            raise AssertionError

    printed = steps_of(failure_of(Unheld))
    assert printed[2:] == ["state.end(session='s1')", "state.teardown()"]
