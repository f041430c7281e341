"""The write templates of a declared suite: one for each write. The model says which calls can be repeated to effect."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from statecert.models.step import Json
from statecert.models.trace import Step, rounds
from statecert.strategies.generator import Limits
from statecert.strategies.templates import Template, Templates
from statecert.strategies.words import PLAIN_ID, Word
from statecert.structs import Struct
from statecert.suite.arguments import Ids, Leaf, Lists
from statecert.suite.model import DeclaredModel
from statecert.suite.sweeps import Row, Sweep, draws_before, draws_of, lead_ups

_SIMULATED_ROUNDS, _NEIGHBOURS = 4, 3
_TRIAL_ROUNDS = 34
"""A write that a model allows this often in a row is taken to be allowed without end."""
_FILLERS = 2
"""To try, of those in one place and of those in many."""
_TRIES_FOR_A_WORD = 4


class _Filler(Struct, frozen=True):
    method: str
    field: Ids | None = None
    """The id that is new in each round. Without one, all writes go to one place."""


def templates(model: DeclaredModel, limits: Limits) -> Templates:
    """Puts local and optional writes last, since they tend to be variants of the others."""
    writes = [name for name in model.operations if name in lead_ups(model, limits.strict) and name not in limits.absent]
    in_order = sorted(writes, key=lambda name: (model.operations[name].local, model.operations[name].optional))
    return [partial(_template, model, limits.strict, method, tuple(in_order)) for method in in_order]


def _template(model: DeclaredModel, strict: bool, method: str, writes: tuple[str, ...]) -> Template:
    filler, repeats = _best_filler(model, strict, method, writes)
    writer = _Writer(model, strict, filler or _Filler(method), method, writes)
    return Template(
        opening=writer.opening,
        write=writer.write,
        filler=writer.filler if filler else None,
        repeats=repeats,
        checks=writer.checks,
        carry=writer.carry if writer.leaves else None,
        changes=writer.changes,
    )


@cache
def _best_filler(
    model: DeclaredModel, strict: bool, method: str, writes: tuple[str, ...]
) -> tuple[_Filler | None, bool]:
    """Returns the first filler after which most of a few writes in a row change something, and whether all do."""
    best, most = None, 0
    fillers = sorted(_fillers(model, strict, writes), key=lambda filler: filler.method != method)
    # A store may count for each place, so one place is best.
    for filler in (*[f for f in fillers if not f.field][:_FILLERS], *[f for f in fillers if f.field][:_FILLERS]):
        writer = _Writer(model, strict, filler, method)
        writer.filler({"$n": 1}, {"$n": "n-"}, _SIMULATED_ROUNDS)
        if writer.landed == _SIMULATED_ROUNDS:
            for number in range(_NEIGHBOURS):
                writer.write(number, f"n-{number}")
            if writer.landed - _SIMULATED_ROUNDS > most:
                best, most = filler, writer.landed - _SIMULATED_ROUNDS
            if most == _NEIGHBOURS:
                break
    return best, most == _NEIGHBOURS


@cache
def _fillers(model: DeclaredModel, strict: bool, writes: tuple[str, ...]) -> list[_Filler]:
    def lasts(filler: _Filler) -> bool:
        writer = _Writer(model, strict, filler, filler.method)
        writer.filler({"$n": 1}, {"$n": "n-"}, _TRIAL_ROUNDS, simulated=_TRIAL_ROUNDS)
        return writer.landed == _TRIAL_ROUNDS

    def variants(method: str) -> Iterator[_Filler]:
        yield _Filler(method)
        fields = [draw for draw in draws_of(model, method) if isinstance(draw, Ids) and draw.allowed("n-0")]
        yield from (_Filler(method, field) for field in reversed(fields))

    return [filler for method in writes for filler in variants(method) if lasts(filler)]


class _Writer:
    """Draws the steps of one trace, and follows them on the model so that each lands."""

    def __init__(
        self, model: DeclaredModel, strict: bool, filler: _Filler, method: str, writes: Sequence[str] = ()
    ) -> None:
        ways = lead_ups(model, strict)
        self._sweep = Sweep(model, strict, "life", max(ways[method], ways[filler.method], key=len), is_steady=True)
        self._sweep.keep_to_one_place()
        self._model, self._filler, self._method = model, filler, method
        self._reads: dict[int, Sequence[Step]] = {}
        self.opening, self.landed = self._sweep.trace.steps, 0
        self._unsimulated: Iterator[Json | None] = iter(())
        self._writes = [name for name in model.operations if name in writes]
        earlier = draws_before(model, method, absent=model.writes.difference(writes))
        leaves = (draw for draw in draws_of(model, method) if isinstance(draw, Leaf) and draw not in earlier)
        self.leaves = [leaf for leaf in leaves if leaf.odd or isinstance(leaf, Ids)]
        """Those that get the words here. Each gets them in the first write that has it, which is likely to create."""

    def filler(self, number: Any, name: Any, times: int, simulated: int = _SIMULATED_ROUNDS) -> Step:
        """Simulates only its first rounds, which make all that the writes after them need."""
        method, first = self._filler.method, f"{name['$n']}0"
        lists = [one for one in draws_of(self._model, method) if isinstance(one, Lists) and one.is_unbounded]
        step = self._sweep.numbered(method, dict.fromkeys(lists, 1) | self._fixed(method, first, first), name, times)
        self.landed += self._sweep.take_rounds(step, min(times, simulated))
        self._unsimulated = chain([None] * _NEIGHBOURS, islice(rounds(step), simulated, None))
        return step

    def write(self, number: int, name: str) -> Step:
        """Writes to what the filler made, or else to something new. A long streak needs more of the filler's rounds."""
        if args := next(self._unsimulated, None):
            self._sweep.take_rounds(Step(self._filler.method, args), 1)
        step = self._sweep.landing(self._method, self._fixed(self._method, name, f"w{name}"))
        if self._filler.field and not self._sweep.simulation.is_changed_by(step):
            step = self._sweep.landing(self._method, self._fixed(self._method, f"w{name}", f"w{name}"))
        self.landed += self._sweep.take_rounds(step, 1)
        reads = self._sweep.nearest_reads()
        self._reads[number] = [read for read in reads if name in repr(read.args)] if self._filler.field else reads[:1]
        return step

    def checks(self, number: int, name: str) -> Sequence[Step]:
        """Gives the reads that the next write could spoil. The others are among the read-backs at each round count."""
        return self._reads[number]

    def carry(self, word: Word) -> list[list[Step]] | None:
        """Puts a word alone into all ids at once. One that is joined to an id collides only if the others are alike."""
        ids = [leaf for leaf in self.leaves if isinstance(leaf, Ids)]
        named: Row = {leaf: name for leaf in ids if leaf.allowed(name := word.beside(leaf.plain[0]))}
        texts: Row = {leaf: word.text for leaf in self.leaves if leaf.odd and leaf.allowed(word.text)}
        if word == PLAIN_ID:
            rows: list[Row] = [{}]
        elif objects := word.objects():
            # A decoder meets an object at any depth, but some look only at the top for their keys.
            value = {word.text: "x", "nested": objects}
            values: Row = {leaf: value for leaf in self.leaves if leaf.odd and leaf.allowed(value)}
            rows = [named | {leaf: one} for leaf, one in (*texts.items(), *values.items())] or [named] * bool(named)
        else:
            # With a text of its own, each write shows if it has replaced another.
            rows = [texts | {leaf: name} for leaf, name in named.items()]
        writes = [steps for row in rows if (steps := self._stored(row, word))]
        return writes if writes or not rows else None

    def changes(self) -> list[Step]:
        first = len(self._sweep.simulation.steps)
        for method in self._writes:
            self._sweep.send(method, {})
        return self._sweep.simulation.steps[first:]

    def _stored(self, row: Row, word: Word) -> list[Step]:
        """Returns a write of the row and the reads that would show it, unless no way is found to make it land."""
        step = self._sweep.landing(self._method, row, _TRIES_FOR_A_WORD)
        if not (self._sweep.simulation.is_changed_by(step) and self._sweep.take_rounds(step, 1)):
            return []
        reads = self._sweep.nearest_reads()
        # A joined word is only an id, so any read that names it shows whether it is there.
        naming = [read for read in reads if word.text and word.place != "alone" and word.text in repr(read.args)]
        return [step, *(naming[:1] or reads)]

    def _fixed(self, method: str, name: str, text: str) -> Row:
        """Gives each write a text of its own, so that the loss of any shows."""
        arguments = self._model.operations[method].arguments.parts
        fixed: Row = {one: text for one in arguments if isinstance(one, Leaf) and one.odd and one.allowed(text)}
        return fixed | ({self._filler.field: name} if self._filler.field else {})
