"""Random traces from a plain seeded PRNG: many times the rate of Hypothesis, and the same traces everywhere."""

from collections.abc import Collection, Sequence
from typing import Literal

from msgspec.structs import replace

from statecert.drive.context import SECOND_PROCESS, RunContext
from statecert.drive.executor import ReadBack, Steps, execute
from statecert.drive.open_store import OpenStore
from statecert.drive.ops.faults import Scribble
from statecert.judge.history import History
from statecert.models.trace import RELEASE, REOPEN, SCRIBBLE, Step
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits

Mode = Literal["plain", "overlap", "reopen"]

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
    walk = RandomWalk(context, limits, Choices(seed.encode()), mode, skipped)
    return execute(context, context.suite.model.ignoring(walk.config, ignored), walk.steps, reads_back=True)


class RandomWalk:
    """The source of one random trace. It chooses each step by the state that the model is then in."""

    def __init__(
        self, context: RunContext, limits: Limits, choices: Choices, mode: Mode, skipped: Collection[str]
    ) -> None:
        self._generator = context.suite.generator(choices, limits)
        self.config = self._generator.config
        self._choices, self._mode, self._skipped = choices, mode, skipped
        # Reading can hide a fault as well as show one, so traces differ in how often they look.
        self._read_back_percent = choices.pick((0, 10, 30, 60, 100, 100))
        self._release_percent = choices.pick((20, 35, 35, 60))
        self._scribbles = mode == "plain" and choices.chance(4) and Scribble.is_available(context)
        is_shared = mode == "overlap" and choices.chance(60) and not context.lacks(SECOND_PROCESS)
        self._processes = 2 if is_shared else 1

    def steps(self, store: OpenStore) -> Steps:
        length, chance = self._generator.length, self._choices.chance
        for _ in range(length if self._mode == "plain" else min(length, _DISTURBED_LENGTH)):
            if store.is_over and not self._is_resumed(store):
                return
            mode = "plain" if store.is_over else self._mode
            if mode == "overlap" and not store.held and chance(30):
                yield from self._overlap(store)
            elif mode == "reopen" and not store.held and chance(25):
                yield from (Step(REOPEN), ReadBack())
            else:
                yield from self._call(store)

    def _is_resumed(self, store: OpenStore) -> bool:
        failure = store.history.failure
        return failure is not None and failure.rule in self._skipped and not failure.call_error

    def _call(self, store: OpenStore) -> Steps:
        choices = self._choices
        is_released = store.held and choices.chance(self._release_percent)
        step = Step(RELEASE) if is_released else self._generator.step(store.state, choices)
        yield replace(step, process=1) if self._processes > 1 and choices.chance(50) else step
        if self._scribbles and choices.chance(40):
            yield Step(SCRIBBLE)
        if (step.call in store.model.writes or step.call == RELEASE) and choices.chance(self._read_back_percent):
            yield ReadBack(choices.below(self._processes))

    def _overlap(self, store: OpenStore) -> Steps:
        choices = self._choices
        calls = choices.pick((1, 1, 2, 3))
        for client in range(1, 3 + choices.below(3)):
            for _ in range(calls):
                step = self._generator.contended(store.state, choices)
                yield replace(step, client=client, process=client % self._processes)
        yield ReadBack(choices.below(self._processes))
