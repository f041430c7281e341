"""Random traces from a plain seeded PRNG: many times the rate of Hypothesis, and the same traces everywhere."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.generate.aftermath import follow_cut
from statecert.generate.nemesis import unheld
from statecert.judge.history import History
from statecert.models.trace import KILL, RELEASE, REOPEN, SCRIBBLE, Step
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits

Mode = Literal["plain", "overlap", "reopen", "kill"]

_KILL_DELAYS_US = (0, 50, 100, 200, 400, 700, 1_000, 2_000, 4_000, 8_000, 100_000, 100_000)
_KILLS_IN_A_TRACE = 2
_DISTURBED_LENGTH = 16


def explore(
    context: RunContext,
    limits: Limits,
    seed: str,
    mode: Mode = "plain",
    ignored: Sequence[str] = (),
    skipped: Collection[str] = (),
) -> History:
    """Generates and runs the one trace that this seed stands for.

    If it breaks a `skipped` rule, the rest is still generated, as unsent steps with which the trace is resumed.
    """
    choices = Choices(seed.encode())
    walk = RandomWalk(context, limits, choices, mode, ignored)
    while walk.goes_on(skipped):
        walk.advance(choices)
    return walk.finish()


class RandomWalk:
    """One generated trace, taken a step at a time."""

    def __init__(
        self, context: RunContext, limits: Limits, choices: Choices, mode: Mode, ignored: Sequence[str]
    ) -> None:
        self._generator = context.suite.generator(choices, limits)
        self._writes, self._may_cut_short = context.suite.model.writes, context.may_cut_short
        self._context, self._mode = context, mode
        # Reading can hide a fault as well as show one, so traces differ in how often they look.
        self._audit_percent = choices.pick((0, 10, 30, 60, 100, 100))
        self._release_percent = choices.pick((20, 35, 35, 60))
        self._scribbles = mode == "plain" and choices.chance(4) and not context.lacks(Step(SCRIBBLE))
        self._processes = (
            2 if mode == "overlap" and choices.chance(60) and not context.lacks(Step("", process=1)) else 1
        )
        self._kills_left = _KILLS_IN_A_TRACE
        self._left = self._generator.length if mode == "plain" else min(self._generator.length, _DISTURBED_LENGTH)
        self._executor = Executor(context, context.suite.model.ignoring(self._generator.config, ignored))

    def goes_on(self, skipped: Collection[str]) -> bool:
        failure = self._executor.history.failure
        is_resumed = failure is not None and failure.rule in skipped and not failure.call_error
        return self._left > 0 and (is_resumed or not self._executor.is_over)

    def advance(self, choices: Choices) -> None:
        executor = self._executor
        self._left -= 1
        if self._mode != "plain" and not executor.is_over and self._disturb(choices):
            return
        if executor.held and choices.chance(self._release_percent):
            step = Step(RELEASE)
        else:
            step = self._generator.step(executor.state, choices)
        if self._processes > 1 and choices.chance(50):
            step = replace(step, process=1)
        executor.perform(step)
        if self._scribbles and choices.chance(40):
            executor.perform(Step(SCRIBBLE))
        if (step.call in self._writes or step.call == RELEASE) and choices.chance(self._audit_percent):
            executor.audit(choices.below(self._processes))

    def finish(self) -> History:
        return self._executor.finish(audit=True)

    def _disturb(self, choices: Choices) -> bool:
        executor = self._executor
        if self._mode == "overlap" and not executor.held and choices.chance(30):
            self._overlap(choices)
        elif self._mode == "reopen" and not executor.held and choices.chance(25):
            executor.perform(Step(REOPEN))
            executor.audit()
        elif (
            self._mode == "kill"
            and self._kills_left
            and choices.chance(50 if executor.held else 150 // (self._left + 3))
        ):
            self._kills_left -= 1
            self._kill(choices)
        else:
            return False
        return True

    def _overlap(self, choices: Choices) -> None:
        executor, calls = self._executor, choices.pick((1, 1, 2, 3))
        for client in range(1, 3 + choices.below(3)):
            for _ in range(calls):
                step = self._generator.contended(executor.state, choices)
                executor.perform(replace(step, client=client, process=client % self._processes))
        executor.audit(choices.below(self._processes))

    def _kill(self, choices: Choices) -> None:
        executor = self._executor
        cut_short = None if executor.held or choices.chance(25) else self._generator.contended(executor.state, choices)
        if cut_short and not self._may_cut_short(cut_short.call):
            executor.perform(cut_short)
            cut_short = None
        retry = cut_short
        if executor.held:
            retry = unheld(
                next(event.step for event in executor.history.events[::-1] if event.params is executor.held.params)
            )
        executor.perform(replace(cut_short, kill_after_us=choices.pick(_KILL_DELAYS_US)) if cut_short else Step(KILL))
        if retry:
            follow_cut(self._context, executor, retry, turn=choices.byte())
        else:
            executor.audit()
