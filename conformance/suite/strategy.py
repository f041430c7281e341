"""A Hypothesis strategy as a draw.

Nothing can tell whether a strategy could give some value. So a value may be sent only if the strategy has given it,
or if it is trusted: it comes from a stored trace, or from the user's own code.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from statecert.strategies.choices import Choices
from statecert.suite.arguments import Leaf, Scene, Theme
from statecert.suite.mistakes import caller
from statecert.suite.tagged import as_key, from_json, to_json
from statecert.transports.codec import encode

if TYPE_CHECKING:
    from statecert.suite.sampling import Example

_BATCH = 50
"""Values are drawn so many at a time, by number, so that every process knows the same. Each run sends the first."""
_LEAST_BATCHES, _MOST_BATCHES = 4, 20
_CHOICES = 15_000
"""A strategy whose values are large gets fewer batches, so that Hypothesis makes about so many choices in all."""
_VALUES_TO_MEET = 10
_PLAIN_VALUES = 3
_FRESH_PERCENT = 40
"""The other draws come from the trace's small pool, so that calls collide."""
_SHRINKING_TRIES = 150

_lock = threading.RLock()
"""Traces are generated side by side, and Hypothesis has one home for the whole process."""


class Strategy(Leaf):
    has_strategies = True

    def __init__(self, strategy: Any) -> None:
        self.schema, self.allowed = {}, lambda value: False
        self._strategy, self._place = strategy, caller()
        self._batches: dict[int, list[Any]] = {}
        self._examples: dict[str, Example] = {}
        self._trusted: set[str] = set()
        self._met = 0

    @cached_property
    def plain(self) -> tuple[Any, ...]:  # type: ignore[override]
        """The simplest value, and the shortest few others."""
        by_length = sorted(self.odd, key=lambda value: len(as_key(value)))
        accepted = [by_length[0]]
        self.shrink(by_length[0], lambda value: accepted.append(value) is None)  # type: ignore[func-returns-value]
        return _distinct([accepted[-1], *by_length])[:_PLAIN_VALUES]

    @cached_property
    def odd(self) -> list[Any]:  # type: ignore[override]
        if not (values := self._batch(0)):
            cause = f"The strategy {self._strategy!r} gave no value that can be sent."
            raise self._place.mistake(cause, "Loosen its filters.")
        return list(_distinct(values))

    @cached_property
    def _batch_count(self) -> int:
        choices = sum(len(self._examples[as_key(value)].choices) for value in self._batch(0))
        return min(max(_CHOICES // (choices or 1), _LEAST_BATCHES), _MOST_BATCHES)

    def pick(self, scene: Scene) -> Any:
        is_fresh = not scene.theme.is_plain and scene.choices.chance(_FRESH_PERCENT)
        return self._any(scene.choices) if is_fresh else super().pick(scene)

    def pool(self, theme: Theme, choices: Choices) -> Sequence[Any]:
        return *self.plain[: 1 + choices.below(2)], self._any(choices), self._any(choices)

    def admits(self, value: Any, strict: bool) -> bool:
        key = as_key(value)
        return key in self._trusted or self._draws_until(lambda: key in self._examples)

    def trust(self, value: Any) -> None:
        self._trusted.add(as_key(value))

    def meet_classes(self) -> bool:
        """Draws a few more values, only so that their classes can be rebuilt. Tells whether any were left to draw."""
        with _lock:
            seeds = range(self._met, min(self._met + _VALUES_TO_MEET, _MOST_BATCHES * _BATCH))
            self._met = seeds.stop
            self._drawn(seeds)
        return bool(seeds)

    def shrink(self, value: Any, accepts: Callable[[Any], bool]) -> None:
        """Offers ever simpler values to `accepts`, and goes on from each that it accepts."""
        from statecert.suite import sampling

        if not self._draws_until(lambda: as_key(value) in self._examples):
            return
        verdicts, known = {as_key(value): True}, set(self._examples)

        def is_accepted(example: "Example") -> bool:
            for simpler in self._kept(example):
                if (key := as_key(simpler)) not in verdicts:
                    verdicts[key] = len(verdicts) < _SHRINKING_TRIES and accepts(simpler)
                return verdicts[key]
            return False

        sampling.shrink(self._strategy, self._examples[as_key(value)], is_accepted)
        # Only the result stays sendable, or the shrinker's other passes could wander back to a value on the way.
        *_, result = filter(verdicts.get, verdicts)
        for key in verdicts.keys() - known - {result}:
            del self._examples[key]

    def _any(self, choices: Choices) -> Any:
        return choices.pick(self._batch(choices.below(self._batch_count)) or self.odd)

    def _draws_until(self, is_enough: Callable[[], bool]) -> bool:
        for number in range(self._batch_count):
            if is_enough():
                return True
            self._batch(number)
        return is_enough()

    def _batch(self, number: int) -> list[Any]:
        with _lock:
            if number not in self._batches:
                self._batches[number] = self._drawn(range(number * _BATCH, (number + 1) * _BATCH))
            return self._batches[number]

    def _drawn(self, seeds: range) -> list[Any]:
        from statecert.suite import sampling

        try:
            with sampling.scratch_home():
                examples = [sampling.example(self._strategy, seed) for seed in seeds]
        except Exception as error:
            raise self._place.raised(error, f"The strategy {self._strategy!r}") from None
        return [value for example in examples if example for value in self._kept(example)]

    def _kept(self, example: "Example") -> list[Any]:
        """Remembers the example, and returns its value as JSON. The list is empty if it cannot be sent or compared."""
        try:
            value = to_json(example.value, exact=True)
        except (TypeError, RecursionError) as error:
            advice = "Draw what the object is made from, and make it in the binding."
            raise self._place.mistake(f"The strategy {self._strategy!r} gave a value, and {error}.", advice) from None
        if not _is_usable(value):
            return []
        self._examples.setdefault(as_key(value), example._replace(value=None))
        return [value]


def is_strategy(value: Any) -> bool:
    strategies = sys.modules.get("hypothesis.strategies")
    return strategies is not None and isinstance(value, strategies.SearchStrategy)


as_draw = cache(Strategy)
"""One strategy is one draw wherever it is used, so that the calls meet on its values."""


def _distinct(values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple({as_key(value): value for value in values}.values())


def _is_usable(value: Any) -> bool:
    """Tells a value from one with half a surrogate pair, or with a signalling NaN, which raises when compared."""
    try:
        encode(value)
        _ = from_json(value) == from_json(value)
    except (ValueError, ArithmeticError):
        return False
    return True
