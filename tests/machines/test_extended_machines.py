"""A machine that a user extends, and how each kind of failure is shrunk."""

import asyncio
from functools import partial

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, initialize, invariant, rule

from statecert import bind, state_machine
from statecert.errors import SetupError
from statecert.jobs.identity import identity_of
from statecert.testing import _seed_from
from tests.declared import shelves
from tests.machines.test_state_machine import failure_of, run, steps_of

SHRINKING = [Phase.generate, Phase.shrink]


class TakesStaleTags(shelves.Shelf):
    opened = 0

    def __init__(self):
        super().__init__()
        TakesStaleTags.opened += 1

    def put(self, key, value, if_match):
        return super().put(key, value, if_match and (self.get(key).tag or if_match))


@pytest.mark.slow
def test_a_broken_rule_is_shrunk_in_few_runs_to_steps_that_can_be_pasted():
    machine = state_machine(shelves.kv, shelves.bound(TakesStaleTags))
    steps = steps_of(failure_of(machine, phases=SHRINKING))
    assert [step.partition("(")[0] for step in steps[1:]] == ["state.open", *["state.put"] * 3, "state.teardown"]
    assert TakesStaleTags.opened < 250
    with pytest.raises(AssertionError, match=r"^kv\.cas: "):
        exec("\n".join(steps), {"KvMachine": machine})


def test_a_broken_invariant_is_shrunk_in_few_runs_too():
    torn_down = []

    class Counted(state_machine(shelves.kv, shelves.backend)):
        @invariant()
        def has_one_key_at_most(self):
            assert len(self.store.keys()) < 2, "two keys"

        def teardown(self):
            torn_down.append(self)
            super().teardown()

    error = failure_of(Counted, phases=SHRINKING)
    assert "two keys" in str(error)
    calls = [step.partition("(")[0].removeprefix("state.") for step in steps_of(error)[2:]]
    assert calls == ["put", "put", "has_one_key_at_most", "teardown"]
    assert len(torn_down) < 150


@pytest.mark.slow
def test_a_failure_that_needs_the_users_own_rule_is_shrunk_by_hypothesis():
    class Meddling(state_machine(shelves.kv, shelves.backend)):
        @rule()
        def write_behind_its_back(self):
            self.store.items["z"] = "z", shelves.Item("x", "t")

    steps = steps_of(failure_of(Meddling, phases=SHRINKING, stateful_step_count=3))
    assert steps[2] == "state.write_behind_its_back()"


def test_an_initializer_has_an_open_store_and_a_rule_can_make_our_calls():
    seen = []

    class Extended(state_machine(shelves.kv, shelves.backend)):
        tags = Bundle("tags")

        @initialize(target=tags, value=st.integers(0, 9))
        def first_write(self, value):
            return self.put(key="own", value=value, tag=None)

        @rule(tag=tags)
        def write_again(self, tag):
            seen.append(self.put(key="own", value="x", tag=tag))

    run(Extended, max_examples=10, stateful_step_count=8)
    assert "t1" in seen


class AsyncShelf(shelves.Shelf):
    async def keys(self):
        self.loop = getattr(self, "loop", asyncio.get_running_loop())
        assert self.loop is asyncio.get_running_loop()
        return super().keys()


@pytest.mark.slow
def test_an_invariant_can_await_the_store_and_an_async_rule_is_refused():
    machine = state_machine(shelves.kv, shelves.bound(AsyncShelf))

    class Checked(machine):
        @invariant()
        def plain(self):
            assert len(self.awaited(self.store.keys())) <= len(self.model)

        @invariant()
        async def stays_empty(self):
            assert not await self.store.keys(), "it has a key"

    class Unawaited(machine):
        @rule()
        async def look(self): ...

    assert "it has a key" in str(failure_of(Checked))
    with pytest.raises(SetupError, match="The rule look is an `async def`"):
        run(Unawaited)


def targets():
    def closing_over(kind):
        return lambda: kind()

    kinds = shelves.Shelf, shelves.FoldsCase
    return [
        *map(shelves.bound, kinds),
        *(shelves.bound(closing_over(kind)) for kind in kinds),
        *(partial(shelves.bound, kind) for kind in kinds),
        bind(shelves.kv, open=lambda: shelves.Shelf()),
        bind(shelves.kv, open=lambda: shelves.FoldsCase()),
        bind(shelves.kv, open=shelves.Shelf, keys=lambda shelf: []),
        bind(shelves.kv, open=shelves.Shelf),
    ]


def test_each_target_has_a_key_of_its_own_that_is_the_same_next_time():
    keys = [repr(identity_of(target)) for target in targets()]
    assert len(set(keys)) == len(keys)
    assert keys == [repr(identity_of(target)) for target in targets()]
    assert "0x" not in "".join(keys)


@pytest.mark.parametrize(("profile", "seed"), [("ci", 1), ("varied", None)])
def test_the_seed_of_conformance_tests_follows_derandomize(profile, seed):
    earlier = settings.get_current_profile_name()
    settings.register_profile("varied", derandomize=False)
    settings.load_profile(profile)
    try:
        assert (_seed_from(None), _seed_from("7")) == (seed, 7)
    finally:
        settings.load_profile(earlier)
