"""Random traces from a plain seeded PRNG: many times the rate of Hypothesis, and the same traces everywhere."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec.structs import replace

from statecert.drive.bench import Bench
from statecert.drive.case import Case
from statecert.generate.aftermath import follow_cut
from statecert.generate.nemesis import unheld
from statecert.judge.history import Outcome
from statecert.models.trace import KILL, RELEASE, REOPEN, SCRIBBLE, Step
from statecert.strategies.dice import Dice
from statecert.strategies.generator import Reach

Mode = Literal["plain", "overlap", "reopen", "kill"]

_KILL_DELAYS_US = (0, 50, 100, 200, 400, 700, 1_000, 2_000, 4_000, 8_000, 100_000, 100_000)
_KILLS_IN_A_TRACE = 2
_DISTURBED_LENGTH = 16


def explore(
    bench: Bench,
    reach: Reach,
    seed: str,
    mode: Mode = "plain",
    ignored: Sequence[str] = (),
    skipped: Collection[str] = (),
) -> Outcome:
    """Generates and runs the one trace that this seed stands for.

    If it breaks a `skipped` rule, the rest is still generated, as unsent steps with which the trace is resumed.
    """
    dice = Dice(seed.encode())
    walk = RandomWalk(bench, reach, dice, mode, ignored)
    while walk.goes_on(skipped):
        walk.advance(dice)
    return walk.finish()


class RandomWalk:
    """One generated trace, taken a step at a time."""

    def __init__(self, bench: Bench, reach: Reach, dice: Dice, mode: Mode, ignored: Sequence[str]) -> None:
        self._generator = bench.suite.generator(dice, reach)
        self._writes, self._may_cut_short = bench.suite.model.writes, bench.may_cut_short
        self._bench, self._mode = bench, mode
        # Reading can hide a fault as well as show one, so traces differ in how often they look.
        self._audit_percent = dice.pick((0, 10, 30, 60, 100, 100))
        self._release_percent = dice.pick((20, 35, 35, 60))
        self._scribbles = mode == "plain" and dice.chance(4) and not bench.lacks(Step(SCRIBBLE))
        self._processes = 2 if mode == "overlap" and dice.chance(60) and not bench.lacks(Step("", process=1)) else 1
        self._kills_left = _KILLS_IN_A_TRACE
        self._left = self._generator.length if mode == "plain" else min(self._generator.length, _DISTURBED_LENGTH)
        self._case = Case(bench, bench.suite.model.ignoring(self._generator.config, ignored))

    def goes_on(self, skipped: Collection[str]) -> bool:
        failure = self._case.outcome.failure
        is_resumed = failure is not None and failure.rule in skipped and not failure.breakdown
        return self._left > 0 and (is_resumed or not self._case.is_over)

    def advance(self, dice: Dice) -> None:
        case = self._case
        self._left -= 1
        if self._mode != "plain" and not case.is_over and self._disturb(dice):
            return
        if case.held and dice.chance(self._release_percent):
            step = Step(RELEASE)
        else:
            step = self._generator.step(case.state, dice)
        if self._processes > 1 and dice.chance(50):
            step = replace(step, process=1)
        case.perform(step)
        if self._scribbles and dice.chance(40):
            case.perform(Step(SCRIBBLE))
        if (step.call in self._writes or step.call == RELEASE) and dice.chance(self._audit_percent):
            case.audit(dice.below(self._processes))

    def finish(self) -> Outcome:
        return self._case.finish(audit=True)

    def _disturb(self, dice: Dice) -> bool:
        case = self._case
        if self._mode == "overlap" and not case.held and dice.chance(30):
            self._overlap(dice)
        elif self._mode == "reopen" and not case.held and dice.chance(25):
            case.perform(Step(REOPEN))
            case.audit()
        elif self._mode == "kill" and self._kills_left and dice.chance(50 if case.held else 150 // (self._left + 3)):
            self._kills_left -= 1
            self._kill(dice)
        else:
            return False
        return True

    def _overlap(self, dice: Dice) -> None:
        case, calls = self._case, dice.pick((1, 1, 2, 3))
        for client in range(1, 3 + dice.below(3)):
            for _ in range(calls):
                step = self._generator.contended(case.state, dice)
                case.perform(replace(step, client=client, process=client % self._processes))
        case.audit(dice.below(self._processes))

    def _kill(self, dice: Dice) -> None:
        case = self._case
        cut_short = None if case.held or dice.chance(25) else self._generator.contended(case.state, dice)
        if cut_short and not self._may_cut_short(cut_short.call):
            case.perform(cut_short)
            cut_short = None
        retry = cut_short
        if case.held:
            retry = unheld(next(event.step for event in case.outcome.events[::-1] if event.params is case.held.params))
        case.perform(replace(cut_short, kill_after_us=dice.pick(_KILL_DELAYS_US)) if cut_short else Step(KILL))
        if retry:
            follow_cut(self._bench, case, retry, turn=dice.byte())
        else:
            case.audit()
