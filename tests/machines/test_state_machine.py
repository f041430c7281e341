"""`statecert.state_machine`, used as any Hypothesis machine is."""

import re
import subprocess
import sys

import hypothesis
import pytest
from hypothesis import Phase
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.stateful import RuleBasedStateMachine, invariant, run_state_machine_as_test

from statecert import Suite, bind, draw, state_machine
from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.registry import MemoryRegistry
from statecert.bugs import bank
from statecert.errors import SetupError
from statecert.strategies.choices import Choices, DrawnChoices
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from tests.declared import shelves

HEADLINE_BUGS = {
    # Before it is shrunk, this bug may show as a grant that is answered `landed` and then not stored.
    "permissions.(dot-unique|grant-lands)": "KnownDotIsARetry",
    "permissions.seal-one-way": "SecondEndUnseals",
    "permissions.restore-race": "RestoreNeverRaces",
    "registry.monotonic": "UnchangedContentKeepsItsVersion",
    "fork.idempotent": "RepeatMakesAnotherFork",
}


def run(machine, seed=1, **changes):
    changes = {"database": None, "phases": [Phase.generate], "derandomize": False, "print_blob": False} | changes
    settings = hypothesis.settings(machine.TestCase.settings, **changes)
    run_state_machine_as_test(hypothesis.seed(seed)(machine), settings=settings)


def failure_of(machine, **changes):
    with pytest.raises(AssertionError) as raised:
        run(machine, **changes)
    return raised.value


def steps_of(error):
    return [line for note in error.__notes__ for line in note.splitlines() if line.startswith("state")]


def machine_for(name, level="strict"):
    bug = bank()[name]
    return state_machine(bug.suite, bug.factory, level)


def rules_of(machine):
    return {rule.function.__name__ for rule in machine.setup_state().rules}


@pytest.mark.parametrize("suite", ["permissions", "registry", "fork"])
def test_there_is_a_rule_for_each_call_and_it_makes_that_call(suite):
    machine, calls = state_machine(suite, MemoryBackend), SUITES[suite].interface.calls
    assert issubclass(machine, RuleBasedStateMachine)
    assert rules_of(machine) == {*calls, "release"}
    made = set()

    class Watched(machine):
        @invariant()
        def moves_are_of_their_call(self):
            for method in filter(lambda method: self._generator.offers(method, self.model), calls):
                step = self._generator.move(method, self.model, Choices(repr(self._taken).encode()))
                assert (step.call, step.times) == (method, 0)
                made.add(method)

    run(Watched, max_examples=15, stateful_step_count=15)
    assert made == set(calls)


def test_replay_has_a_rule_for_each_episode_and_passes_the_memory_backend():
    machine = state_machine("replay", MemoryBackend, "strict")
    assert rules_of(machine) == {"new_batch", "faulty_batch", "same_cassettes", "replay", "stray", "release"}
    run(machine, max_examples=8, stateful_step_count=5)


def rule_broken_by(machine, seed):
    try:
        run(machine, seed=seed)
    except AssertionError as error:
        return str(error).partition(":")[0]
    return ""


@pytest.mark.slow
@pytest.mark.parametrize("rule", HEADLINE_BUGS)
def test_default_settings_find_a_bug_of_each_headline_invariant(rule):
    """A hundred examples can miss a race, and a seed's examples differ between versions of Hypothesis."""
    named = [rule_broken_by(machine_for(HEADLINE_BUGS[rule], "core"), seed) for seed in (1, 2, 3)]
    assert sum(bool(re.fullmatch(rule, name)) for name in named) >= 2, named


def test_a_failure_is_shrunk_to_plain_calls():
    error = failure_of(machine_for("UnchangedContentKeepsItsVersion"), phases=[Phase.generate, Phase.shrink])
    first, opening, write, last = steps_of(error)
    assert (first, last) == ("state = RegistryMachine()", "state.teardown()")
    assert opening.startswith("state.open(config={'content': ")
    assert write.startswith(("state.update(edits=", "state.replace(content="))


@pytest.mark.parametrize("name", ["RestoreNeverRaces", "RepeatMakesAnotherFork", "EmptyWorkspaceReused"])
@pytest.mark.slow
def test_the_printed_steps_can_be_pasted(name):
    machine = machine_for(name)
    error = failure_of(machine, stateful_step_count=25, max_examples=1000)
    script = "\n".join(steps_of(error))
    with pytest.raises(AssertionError, match=f"^{str(error).partition(':')[0]}: "):
        exec(script, {machine.__name__: machine})
    exec(script, {machine.__name__: state_machine(bank()[name].suite, MemoryBackend, "strict")})


@pytest.mark.parametrize("target", [MemoryBackend, [sys.executable, "-m", "statecert", "serve", "memory", "--stdio"]])
def test_an_invariant_sees_the_store_and_the_model(target):
    class Capped(state_machine("registry", target)):
        @invariant()
        def versions_agree_and_stay_low(self):
            assert isinstance(self.store, MemoryRegistry) == (target is MemoryBackend)
            assert self.held or self.store.version() == {"version": self.model.version}
            assert self.model.version < 3, "too high"

    assert "too high" in str(failure_of(Capped))


def test_a_passing_machine_leaves_the_saved_examples_of_another_target_alone():
    database = InMemoryExampleDatabase()
    failure_of(machine_for("StartsAtZero"), database=database)
    run(
        state_machine("registry", MemoryBackend, "strict"),
        database=database,
        phases=[Phase.reuse, Phase.generate],
        max_examples=1,
    )
    failure_of(machine_for("StartsAtZero"), database=database, phases=[Phase.reuse])


@pytest.mark.slow
def test_a_declared_suite_has_a_machine():
    class Shelves(state_machine(shelves.kv, shelves.backend)):
        @invariant()
        def the_keys_agree(self):
            assert isinstance(self.store, shelves.Shelf)
            assert set(self.store.keys()) == {key for key, (*_, is_there) in self.model.items() if is_there}

    run(Shelves, max_examples=5)
    assert str(failure_of(state_machine(shelves.kv, shelves.bound(shelves.IgnoresTags)))).startswith("kv.cas: ")


def test_names_that_python_or_hypothesis_has_taken_get_an_underscore():
    suite = Suite("odd-names", initial=0, rules={"counts": "It counts."})
    names = ["import", "teardown", "bundles", "store"]
    for name in names:

        def count(state, **arguments):
            return state + 1, state

        count.__name__ = name
        suite.write("counts", machine=draw.ids(), target=draw.ids())(count)
    backend = bind(suite, {name: lambda _, **arguments: 0 for name in names}, open=dict)
    machine = state_machine(suite, backend)
    assert rules_of(machine) == {"import_", "teardown_", "bundles_", "store_", "release"}
    script = "\n".join(steps_of(failure_of(machine)))
    with pytest.raises(AssertionError, match=r"^odd-names\.counts: "):
        exec(script, {"OddNamesMachine": machine})


def test_a_partial_backend_is_told_what_was_not_tested():
    class NoIds(MemoryRegistry):
        def ids(self, **_):
            raise NotImplementedError

    class Backend(MemoryBackend):
        stores = {"registry": NoIds}

    with pytest.warns(UserWarning, match="Not tested.*ids"):
        run(state_machine("registry", Backend), max_examples=3)


def test_mistakes_in_the_arguments_are_named():
    with pytest.raises(SetupError, match="Did you mean fork"):
        state_machine("frok", MemoryBackend)
    with pytest.raises(SetupError, match="no level 'lax'"):
        state_machine("fork", MemoryBackend, "lax")
    with pytest.raises(SetupError, match="does not declare the suite fork"):
        run(state_machine("fork", bank()["StartsAtZero"].factory))


def test_a_draw_of_zeros_makes_the_plainest_choices():
    choices = DrawnChoices(bytes(16))
    for _ in range(20):
        assert (choices.below(1000), choices.pick("abc"), choices.shuffled([1, 2, 3])) == (0, "a", [1, 2, 3])
        assert (choices.chance(99), choices.chance(100)) == (False, True)
    assert not DrawnChoices(b"\xff" * 16).chance(0)
    assert DrawnChoices(b"\xff" * 16).below(1000) == 999


@pytest.mark.parametrize("suite", SUITES)
def test_any_theme_can_be_drawn_from_zeros(suite):
    generator = SUITES[suite].generator(DrawnChoices(bytes(16)), Limits(True, frozenset({"hold"}), (6,)))
    assert SUITES[suite].interface.validator("config")(generator.config)


def test_importing_the_package_loads_neither_hypothesis_nor_pytest():
    script = "import statecert, sys; print({'hypothesis', 'pytest'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
