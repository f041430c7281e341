"""A dictionary's words through every argument of a declared suite that allows them."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.words import Word, names_beside
from statecert.suite.arguments import Draw, Ids, Leaf
from statecert.suite.model import DeclaredModel
from statecert.suite.sweeps import Sweep, draws_of, lead_ups

Row = dict[Draw, Any]

_TRIES = 4


def worded(model: DeclaredModel, strict: bool, absent: Collection[str], words: Sequence[Word]) -> Iterator[Trace]:
    """Each draw gets them in the first write that has it."""
    ways = lead_ups(model, strict)
    writes = [method for method in model.operations if method in ways and method not in absent]
    seen = set[Draw]()
    for method in writes:
        leaves = [draw for draw in draws_of(model, method) if isinstance(draw, Leaf)]
        base: Row = {leaf: leaf.plain[0] for leaf in leaves if isinstance(leaf, Ids)}
        new = [leaf for leaf in leaves if leaf not in seen]
        seen.update(new)
        start = partial(Sweep, model, strict, "words", ways[method])
        rows = deque(_id_rows(base, [leaf for leaf in new if leaf in base], words))
        while rows:
            yield _with_ids(start(is_steady=True), method, base, rows, writes)
        for leaf in (leaf for leaf in new if leaf.odd):
            if values := list(filter(leaf.allowed, _values(words))):
                yield _with_values(start(), method, leaf, values)


def _with_ids(sweep: Sweep, method: str, base: Row, rows: deque[Row], writes: Sequence[str]) -> Trace:
    """Takes rows until one does not land, as when a model allows a store only so many things."""
    reads = _stored(sweep, method, base) or []
    for taken in range(len(rows)):
        shown = _stored(sweep, method, rows[0])
        if shown is None and taken:
            break
        rows.popleft()
        reads += shown or ()
    # What is done to the plain id must leave the others alone.
    for later in writes:
        sweep.send(later, base)
    return Trace({}, (*sweep.trace.steps, *{repr(read): read for read in reads}.values(), Step(REOPEN)))


def _with_values(sweep: Sweep, method: str, leaf: Leaf, values: Sequence[Any]) -> Trace:
    steps = list(sweep.trace.steps)
    for value in values:
        if (reads := _stored(sweep, method, {leaf: value})) is not None:
            steps += [sweep.simulation.steps[-1], *reads]
    return Trace({}, (*steps, Step(REOPEN)))


def _id_rows(base: Row, fields: list[Leaf], words: Sequence[Word]) -> list[Row]:
    """A word alone goes into all fields at once. Joined to an id, it collides only if the other fields are alike."""
    alone = ({field: word.text for field in fields if field.allowed(word.text)} for word in words if word.objects())
    joined = [word for word in words if not word.objects()]
    single = ({field: name} for field in fields for name in names_beside(base[field], joined) if field.allowed(name))
    return [base | row for row in (*alone, *single) if row]


def _values(words: Sequence[Word]) -> list[Any]:
    """A decoder meets an object at any depth, so one list takes them all. Some look only at the top for their keys."""
    texts = [word.text for word in words if word.objects()]
    objects = [one for word in words for one in word.objects()]
    return [*texts, objects, dict.fromkeys(texts, "x")] if texts else []


def _stored(sweep: Sweep, method: str, row: Row) -> list[Step] | None:
    """Gives the reads that would show the write, or None if no way was found to make it land."""
    step = sweep.landing(method, row, _TRIES)
    return sweep.nearest_reads() if sweep.simulation.is_changed_by(step) and sweep.take_rounds(step, 1) else None
