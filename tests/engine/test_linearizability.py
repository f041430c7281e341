import random

import pytest

from benchmarks.histories import brute_force, history, spoiled
from statecert.judge.linearizability import Linearized, NoOrder, Undecided, linearize
from statecert.judge.worlds import World, spread
from statecert.suite.catalogue import SUITES

CONCURRENT = ["permissions", "registry", "fork"]


@pytest.mark.parametrize("suite", CONCURRENT)
def test_the_search_agrees_with_brute_force_on_the_verdict_and_on_every_final_state(suite):
    model, verdicts = SUITES[suite].model, []
    for seed in range(150):
        rng = random.Random(seed)
        state, operations = history(SUITES[suite], seed, *rng.choice([(2, 2), (2, 3), (3, 2), (4, 1)]))
        for _ in range(rng.randrange(4)):
            operations = spoiled(operations, rng)
        wanted = [model.state_key(world.state) for worlds in brute_force(model, state, operations) for world in worlds]
        result = linearize(model, [World(state)], operations)
        verdicts.append(bool(wanted))
        assert isinstance(result, Linearized if wanted else NoOrder), seed
        if wanted:
            got = [model.state_key(world.state) for world in spread(model, result.worlds)]
            assert all(one in got for one in wanted) and all(one in wanted for one in got), seed
    assert 10 < sum(verdicts) < 145, "both verdicts must come up"


@pytest.mark.parametrize("suite", CONCURRENT)
def test_a_correct_history_of_four_clients_is_accepted_within_the_budget(suite):
    for seed in range(10):
        state, operations = history(SUITES[suite], seed, 4, 5)
        assert isinstance(linearize(SUITES[suite].model, [World(state)], operations), Linearized)


def test_past_its_budget_the_search_is_undecided():
    state, operations = history(SUITES["registry"], 0, 4, 5)
    assert linearize(SUITES["registry"].model, [World(state)], operations, budget=10) == Undecided()
