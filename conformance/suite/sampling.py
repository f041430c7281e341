"""Draws and shrinks one value of a Hypothesis strategy, outside any Hypothesis test.

The public API can do neither by a seed alone, so this uses the engine beneath it.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from random import Random
from typing import Any, NamedTuple

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.control import BuildContext
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.data import ConjectureData
from hypothesis.internal.conjecture.engine import ConjectureRunner, RunIsComplete
from hypothesis.internal.constants_ast import Constants

_TRIES = 20
_NO_LIMIT = 10**6


class Example(NamedTuple):
    value: Any
    choices: tuple[Any, ...]
    """What Hypothesis made the value from. Its shrinker works on these."""


def example(strategy: Any, seed: int) -> Example | None:
    """Returns the value that this seed stands for, unless the strategy's filters keep rejecting it."""
    random = Random(seed)
    for _ in range(_TRIES):
        data = ConjectureData(random=random)
        # Hypothesis would mix in constants from whichever modules this process has loaded so far.
        vars(data.provider)["_local_constants"] = Constants()
        with suppress(StopTest):
            return _drawn(strategy, data)
    return None


def shrink(strategy: Any, start: Example, accepts: Callable[[Example], bool]) -> None:
    """Offers ever simpler values of the strategy to `accepts`, and goes on from each that it accepts."""

    def test(data: ConjectureData) -> None:
        _drawn(strategy, data)

    def is_accepted(result: Any) -> bool:
        return accepts(_drawn(strategy, ConjectureData.for_choices(result.choices)))

    settings = hypothesis.settings(
        database=None,
        max_examples=_NO_LIMIT,
        phases=[hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        backend="hypothesis",
    )
    runner = ConjectureRunner(test, settings=settings, random=Random(0))
    with suppress(RunIsComplete):
        first: Any = runner.cached_test_function(start.choices)
        runner.shrink(first, is_accepted)


@contextmanager
def scratch_home() -> Iterator[None]:
    """Gives Hypothesis a temporary home. It would write caches into the working folder, even with no database."""
    earlier = storage_directory(intent_to_write=False).path
    with tempfile.TemporaryDirectory(prefix="statecert-") as scratch:
        set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            set_hypothesis_home_dir(earlier)


def _drawn(strategy: Any, data: ConjectureData) -> Example:
    with BuildContext(data, wrapped_test=_drawn):
        try:
            return Example(data.draw(strategy), data.choices)
        except UnsatisfiedAssumption:
            data.mark_invalid()
