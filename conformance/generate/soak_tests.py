"""Soak tests. Stores compact, rotate, snapshot and evict every so many writes, and lose things then.

Each repeats a filler up to each round count. One kind of write falls on that count and on either side of it, since
stores differ by one in how they count.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack, Steps, execute
from statecert.drive.open_store import OpenStore
from statecert.generate.plan import Plan
from statecert.judge.history import History
from statecert.models.trace import KILL, REOPEN, Step
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.soak_tests import SoakTest
from statecert.suite.suite import Suite

_SERIES = ((32, 64, 128, 256, 512, 1024, 2048, 4096), (50, 100, 200, 500, 1000, 2000, 4000))
"""Restarts follow the counts of one series. Most gaps in it are round too, for a store that counts from its opening."""
_SIDES = [-1, 0, 1]
_SHORTEST, _LEAST_SOAK_TESTS = 100, 4
_ROUNDS_FOR_A_SOAK_TEST = 4


class SoakRun(Struct, frozen=True):
    """One soak test, as a task."""

    soak: Callable[[], SoakTest]
    counts: Sequence[int]
    """Those on which its kind of write falls, ascending."""
    reopens: Collection[int] = ()
    kills: Collection[int] = ()
    ignored: Sequence[str] = ()
    """The rules that are not judged."""

    def __call__(self, context: RunContext) -> History:
        """Dropping any step would move the counts, so a failure is first tried on each count alone."""
        history = retried(partial(self._run, context))
        if (failure := history.failure) and not failure.is_silence:
            for soak_run in self._narrowed(history):
                plainer = retried(partial(soak_run._run, context))
                if plainer.failure and bool(plainer.failure.call_error) == bool(failure.call_error):
                    return plainer
        return history

    def _narrowed(self, failed: History) -> Iterator["SoakRun"]:
        restarts = {step.call for step in failed.trace.steps} & {REOPEN, KILL}
        counts = [count for count in self.counts if count < len(failed.tape)]
        yield from (replace(self, counts=[count], reopens=[count] * bool(restarts), kills=()) for count in counts)
        yield from (replace(self, counts=[count], reopens=(), kills=[count]) for count in counts if count in self.kills)

    def _run(self, context: RunContext) -> History:
        soak = self.soak()
        config = context.suite.model.ignoring(soak.config, self.ignored)
        history = execute(context, config, partial(self._steps, soak), reads_back=True)
        # What is left would be tried again and again, at the whole test's cost each time.
        history.unsent.clear()
        return history

    def _steps(self, soak: SoakTest, store: OpenStore) -> Steps:
        yield from soak.opening
        made: list[tuple[int, str]] = []
        written, prefix, used = len(soak.opening), "", 0
        for count in self.counts:
            if store.is_over:
                return
            if times := count - 1 - written:
                prefix, used = f"n{count}-", 0
                yield replace(soak.filler({"$n": written + 1}, {"$n": prefix}, times), times=times)
            made.append((count, f"{prefix}{used}"))
            written, used = count, used + 1
            yield from (soak.write(*made[-1]), *soak.checks(*made[-1]))
            if count in self.kills or count in self.reopens:
                yield from (Step(KILL if count in self.kills else REOPEN), *soak.checks(*made[-1]))
                yield ReadBack()
            elif count + 1 not in self.counts:
                yield ReadBack()
        yield from {
            repr(step): step for write in made for step in (*soak.checks(*write), *soak.sequel(*write))
        }.values()


def soak_runs(
    suite: Suite, limits: Limits, plan: Plan, seed: str, number: int, reopens: bool, kills: bool
) -> list[SoakRun]:
    """Of one round. The first has a test for each kind of write. Now and then a later one has a far longer one."""
    choices, (turn, rest) = Choices(f"{seed}:lives:{number}".encode()), divmod(number, _ROUNDS_FOR_A_SOAK_TEST)
    is_due = plan.soak if number == 0 else plan.longest_soak and rest == 1
    soak_tests = list(suite.generator.soak_tests(limits) if is_due else ())
    if not soak_tests:
        return []
    if number:
        lengths = {
            soak_tests[(Choices(seed.encode()).byte() + turn) % len(soak_tests)]: plan.longest_soak
            >> (2, 1, 2, 0)[turn % 4]
        }
    else:
        lengths = _shared_out(soak_tests, int(plan.soak_calls / suite.cost**0.5), plan.soak, choices)
    found = []
    for place, (soak, writes) in enumerate(lengths.items()):
        # A write that cannot be repeated gets the counts on either side only in later rounds.
        sides = _SIDES if soak().repeats else [choices.pick(_SIDES) if number else 0]
        counts = sorted(count + side for series in _SERIES for count in series if count <= writes for side in sides)
        restarts = [[count + sides[len(sides) // 2] for count in series if count <= writes] for series in _SERIES]
        # Each kill costs a process. The last counts are multiples of most others.
        killed = [count for series in restarts for count in series[-1:]] * (kills and place == 0)
        found.append(SoakRun(soak, counts, [*choices.pick(restarts), *counts[-1:]] * reopens, killed))
    return found


def _shared_out(
    soak_tests: list[Callable[[], SoakTest]], calls: int, longest: int, choices: Choices
) -> dict[Callable[[], SoakTest], int]:
    """Where the calls are too few for all, the first kinds have a test, and one other. One test is always long."""
    count = max(calls // _SHORTEST, _LEAST_SOAK_TESTS)
    chosen = choices.shuffled(
        soak_tests if len(soak_tests) <= count else [*soak_tests[: count - 1], choices.pick(soak_tests[count - 1 :])]
    )
    share = max(calls // max(len(chosen), _LEAST_SOAK_TESTS), _SHORTEST)
    return {soak: min(share if place else max(share, 2 * _SHORTEST), longest) for place, soak in enumerate(chosen)}
