"""Long lives. Stores compact, rotate, snapshot and evict every so many writes, and lose things then.

A life repeats a filler up to each round count. One kind of write falls on that count and on either side of it, since
stores differ by one in how they count.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.bench import Bench
from statecert.drive.case import Case
from statecert.generate.plan import Plan
from statecert.judge.history import Outcome
from statecert.models.trace import KILL, REOPEN, Step
from statecert.strategies.dice import Dice
from statecert.strategies.generator import Reach
from statecert.strategies.lives import Life
from statecert.suite.suite import Suite

_SERIES = ((32, 64, 128, 256, 512, 1024, 2048, 4096), (50, 100, 200, 500, 1000, 2000, 4000))
"""Restarts follow the counts of one series. Most gaps in it are round too, for a store that counts from its opening."""
_SIDES = [-1, 0, 1]
_SHORTEST, _LEAST_LIVES = 100, 4
_ROUNDS_FOR_A_LIFE = 4


class Course(Struct, frozen=True):
    """One life, as a task."""

    life: Callable[[], Life]
    counts: Sequence[int]
    """Those on which its kind of write falls, ascending."""
    reopens: Collection[int] = ()
    kills: Collection[int] = ()
    ignored: Sequence[str] = ()
    """The rules that are not judged."""

    def __call__(self, bench: Bench) -> Outcome:
        """No step of a life can be dropped without moving the counts, so a failure is first tried on each alone."""
        outcome = retried(partial(self._run, bench))
        if (failure := outcome.failure) and not failure.is_silence:
            for course in self._narrowed(outcome):
                plainer = retried(partial(course._run, bench))
                if plainer.failure and bool(plainer.failure.breakdown) == bool(failure.breakdown):
                    return plainer
        return outcome

    def _narrowed(self, failed: Outcome) -> Iterator["Course"]:
        restarts = {step.call for step in failed.trace.steps} & {REOPEN, KILL}
        counts = [count for count in self.counts if count < len(failed.tape)]
        yield from (replace(self, counts=[count], reopens=[count] * bool(restarts), kills=()) for count in counts)
        yield from (replace(self, counts=[count], reopens=(), kills=[count]) for count in counts if count in self.kills)

    def _run(self, bench: Bench) -> Outcome:
        life = self.life()
        case, made = Case(bench, bench.suite.model.ignoring(life.config, self.ignored)), list[tuple[int, str]]()

        def perform(*steps: Step) -> None:
            for step in steps:
                case.perform(step)

        perform(*life.opening)
        written, prefix, used = len(life.opening), "", 0
        for count in self.counts:
            if case.is_over:
                break
            if times := count - 1 - written:
                prefix, used = f"n{count}-", 0
                perform(replace(life.filler({"$n": written + 1}, {"$n": prefix}, times), times=times))
            made.append((count, f"{prefix}{used}"))
            written, used = count, used + 1
            perform(life.write(*made[-1]), *life.checks(*made[-1]))
            if count in self.kills or count in self.reopens:
                perform(Step(KILL if count in self.kills else REOPEN), *life.checks(*made[-1]))
                case.audit()
            elif count + 1 not in self.counts:
                case.audit()
        perform(*{repr(step): step for write in made for step in (*life.checks(*write), *life.sequel(*write))}.values())
        outcome = case.finish(audit=True)
        # What is left would be tried again and again, at a life's cost each time.
        outcome.unsent.clear()
        return outcome


def courses(suite: Suite, reach: Reach, plan: Plan, seed: str, number: int, reopens: bool, kills: bool) -> list[Course]:
    """Of one round. The first has a life for each kind of write. Now and then a later one has a far longer one."""
    dice, (turn, rest) = Dice(f"{seed}:lives:{number}".encode()), divmod(number, _ROUNDS_FOR_A_LIFE)
    is_due = plan.life if number == 0 else plan.longest_life and rest == 1
    lives = list(suite.generator.lives(reach) if is_due else ())
    if not lives:
        return []
    if number:
        lengths = {lives[(Dice(seed.encode()).byte() + turn) % len(lives)]: plan.longest_life >> (2, 1, 2, 0)[turn % 4]}
    else:
        lengths = _shared_out(lives, int(plan.life_calls / suite.cost**0.5), plan.life, dice)
    found = []
    for place, (life, writes) in enumerate(lengths.items()):
        # A write that cannot be repeated gets the counts on either side only in later rounds.
        sides = _SIDES if life().repeats else [dice.pick(_SIDES) if number else 0]
        counts = sorted(count + side for series in _SERIES for count in series if count <= writes for side in sides)
        restarts = [[count + sides[len(sides) // 2] for count in series if count <= writes] for series in _SERIES]
        # Each kill costs a process. The last counts are multiples of most others.
        killed = [count for series in restarts for count in series[-1:]] * (kills and place == 0)
        found.append(Course(life, counts, [*dice.pick(restarts), *counts[-1:]] * reopens, killed))
    return found


def _shared_out(lives: list[Callable[[], Life]], calls: int, longest: int, dice: Dice) -> dict[Callable[[], Life], int]:
    """Where the calls are too few for all, the first kinds have a life, and one other. One life is always long."""
    count = max(calls // _SHORTEST, _LEAST_LIVES)
    chosen = dice.shuffled(lives if len(lives) <= count else [*lives[: count - 1], dice.pick(lives[count - 1 :])])
    share = max(calls // max(len(chosen), _LEAST_LIVES), _SHORTEST)
    return {life: min(share if place else max(share, 2 * _SHORTEST), longest) for place, life in enumerate(chosen)}
