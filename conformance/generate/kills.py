"""Kills aimed at the moment of a commit.

A write made of two commits can be torn only between them, which a kill at a random time seldom hits. That gap lies
where kills stop leaving nothing and start leaving something. So each kill comes earlier than the last if the write
showed, and later if it did not, by a step that shrinks whenever the direction turns.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.generate.examples import Example, Examples
from statecert.generate.tasks import followed, running
from statecert.judge.history import History

_FIRST_DELAY_US = 700
_DELAYS_US = (30, 1_000_000)
_FIRST_FACTOR, _LEAST_FACTOR = 2.5, 1.2


def aimed_kills(context: RunContext, examples: Examples, count: int) -> Iterator[History]:
    for example in examples.largest.values():
        yield from _close_in(context, examples, example, count // len(examples.largest))


def _close_in(context: RunContext, examples: Examples, example: Example, count: int) -> Iterator[History]:
    write = example.write.step
    delay, factor, was_late = float(_FIRST_DELAY_US), _FIRST_FACTOR, None
    for turn in range(count):
        # A process that has just started is slow, and unevenly so. This warms it up.
        yield running(example.trace(write))(context)
        cut_short = replace(write, kill_after_us=round(delay))
        history = followed(example.trace(cut_short), write, turn)(context)
        yield history
        place = next((at for at, event in enumerate(history.events) if event.step == cut_short), None)
        if place is None or history.failure:
            return
        is_late = examples.change_at(history.events, place) > 0
        if was_late is not None and is_late != was_late:
            factor = max(factor**0.5, _LEAST_FACTOR)
        delay = min(max(delay / factor if is_late else delay * factor, _DELAYS_US[0]), _DELAYS_US[1])
        was_late = is_late
