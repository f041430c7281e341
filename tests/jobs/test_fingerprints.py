import pytest

from statecert.bugs import bank
from statecert.deadlines import Deadline
from statecert.diagnose.triage import Triage
from statecert.generate.explorer import explore
from statecert.strategies.generator import Limits
from tests.support import context_on

EVERYDAY = ["RestoreMerges", "OriginUnchecked", "RemovalsRunLast"]
MORE = [
    *("SecondEndUnseals", "RestoreNeverRaces", "KnownDotIsARetry", "UnchangedContentKeepsItsVersion"),
    *("FailedUpdateUsesANumber", "RepeatMakesAnotherFork", "DeleteDropsTheReceipt", "SourceLimitIgnored"),
    "VerifyComparesNothing",
]


def fingerprint(name, seed):
    """By random traces alone: the directed ones are the same for every seed."""
    bug = bank()[name]
    with context_on(bug.factory, bug.suite) as context:
        triage = Triage(context, [bug.rule.partition(".")[2]], Deadline, lambda: None)
        for index in range(2000):
            outcome = explore(context, Limits(True, context.capabilities, (6,)), f"{seed}:{index}")
            if outcome.failure:
                triage.examine(outcome, outcome.failure, 0)
            for finding, _ in triage.in_order():
                return finding.fingerprint
    raise AssertionError(f"{name} was not found")


@pytest.mark.parametrize("name", [*EVERYDAY, *(pytest.param(name, marks=pytest.mark.slow) for name in MORE)])
def test_one_bug_has_one_fingerprint_whatever_the_seed(name):
    assert len({fingerprint(name, seed) for seed in range(3)}) == 1


def test_a_missed_race_and_an_imagined_one_are_told_apart():
    assert bank()["RestoreNeverRaces"].rule == bank()["RefusalCountsAsAWrite"].rule
    assert fingerprint("RestoreNeverRaces", 0) != fingerprint("RefusalCountsAsAWrite", 0)
