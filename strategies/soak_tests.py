"""What a suite supplies for a soak test: a write that can be repeated without end, and one to put on round counts."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from statecert.models.step import Json
from statecert.models.trace import Step


def _nothing(number: int, name: str) -> Sequence[Step]:
    return ()


class SoakTest(Struct, frozen=True, kw_only=True):
    """Each function gets a number that no other write has, and a name."""

    config: Json = {}
    opening: Sequence[Step] = ()
    """Writes that the others rest on."""
    filler: Callable[[Any, Any, int], Step]
    """Also gets how often it is repeated. Its number and its name are `$n` forms, so each round has new ones."""
    write: Callable[[int, str], Step]
    """Its name is one that the last filler had."""
    repeats: bool = True
    """Whether several such writes in a row each change something."""
    checks: Callable[[int, str], Sequence[Step]] = _nothing
    """Calls that change nothing, and show what is left of that write where a read-back may not."""
    sequel: Callable[[int, str], Sequence[Step]] = _nothing
    """Likewise, but they are writes, and so wait until the counting is over."""
