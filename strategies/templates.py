"""A suite's writes with their names left open. The engine makes soak tests and worded traces from them."""

from collections.abc import Callable, Sequence
from typing import Any

from statecert.models.step import Json
from statecert.models.trace import Step
from statecert.strategies.words import Word
from statecert.structs import Struct

Carry = Callable[[Word], Sequence[Sequence[Step]] | None]
"""Gives the writes that store a word, each followed by the reads that show it, or None if the store is full."""


def _nothing(*_: Any) -> Sequence[Step]:
    return ()


class Template(Struct, frozen=True, kw_only=True):
    """One kind of write. Each use of a template makes a new one, since it may remember what it has given."""

    config: Json = {}
    opening: Sequence[Step] = ()
    """Steps that the others rest on."""
    write: Callable[[int, str], Step]
    """Gives the write, for a number that no other write has and a name that the last filler had."""
    filler: Callable[[Any, Any, int], Step] | None
    """Gives a write that can be repeated without end. It gets a number and a name as `$n` forms, and the count."""
    repeats: bool = True
    """Whether several of these writes in a row each change something."""
    checks: Callable[[int, str], Sequence[Step]] = _nothing
    """Gives calls that change nothing, and show what is left of that write where a read-back may not."""
    sequel: Callable[[int, str], Sequence[Step]] = _nothing
    """Gives more such calls. These are writes, and so wait until the counting is over."""
    carry: Carry | None = None
    changes: Callable[[], Sequence[Step]] = _nothing
    """Gives the writes to the plain id that must leave all the words alone, with any read of the whole store."""


Templates = Sequence[Callable[[], Template]]
