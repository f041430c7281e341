"""Directed traces that take every awkward id, value and size through every argument of a declared suite."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from statecert.models.step import Json
from statecert.models.trace import SCRIBBLE, Step, Trace, rounds
from statecert.strategies import awkward
from statecert.strategies.choices import Choices, in_turn
from statecert.strategies.generator import Limits
from statecert.structs import replace
from statecert.suite.arguments import Draw, Ids, Leaf, Lists, Serial, Theme
from statecert.suite.model import DeclaredModel
from statecert.suite.moves import move
from statecert.suite.simulation import Simulation, situations
from statecert.suite.strategy import Strategy

Row = dict[Draw, Any]
"""The values that a sweep sets, whatever is drawn."""

_VALUES_IN_A_TRACE = 6
"""A failure ends its trace, and hides the values after it."""
_LARGEST_SIZE = 200
_FIRST_SERIAL = 1000
_TRIES = 20
_EDITABLE = (["x"], {"x": "x"}, {"x": ["x"]})
"""The last is for a store whose copies are shallow."""


def sweeps(model: DeclaredModel, limits: Limits) -> Iterator[Trace]:
    """Yields the three kinds in turn, so that a job cut short has done some of each."""
    kinds = _ids(model, limits), _values(model, limits), _sizes(model, limits)
    return (trace for trace in in_turn(*kinds) if trace.steps)


class Sweep:
    def __init__(
        self, model: DeclaredModel, strict: bool, seed: str, lead_up: Sequence[Step] = (), is_steady: bool = False
    ) -> None:
        self._is_steady = is_steady
        self._model, self._choices, self._theme = model, Choices(seed.encode()), Theme(strict)
        self.simulation = Simulation(model, strict)
        for step in lead_up:
            self.simulation.take(step, reads_back=False)
        self._theme.serial = itertools.count(_FIRST_SERIAL if lead_up else 1)

    @property
    def trace(self) -> Trace:
        return Trace({}, tuple(self.simulation.steps))

    def keep_to_one_place(self) -> None:
        fields = (draw for draw in draws_of(self._model, *self._model.operations) if isinstance(draw, Ids))
        self._theme.pools |= {field: field.plain[:1] for field in fields}

    def draw(self, method: str, fixed: Row, is_steady: bool = True) -> Step:
        self._theme.fixed = fixed
        return move(
            self._model, method, self.simulation.state, self._theme, self._choices, self._is_steady and is_steady
        )

    def send(self, method: str, fixed: Row) -> None:
        self.simulation.take(self.draw(method, fixed), reads_back=False)

    def store(self, method: str, fixed: Row) -> None:
        self.simulation.take(self.landing(method, fixed), reads_back=self._model.has_handles)

    def landing(self, method: str, fixed: Row, tries: int = _TRIES) -> Step:
        """Returns a step with other arguments that let the write land, if a few tries find some."""
        steps = (self.draw(method, fixed, is_steady=not tried) for tried in range(tries))
        return next(filter(self.simulation.is_changed_by, steps), None) or self.draw(method, fixed)

    def numbered(self, method: str, fixed: Row, name: Json, times: int) -> Step:
        """Returns a write to repeat. Each round has new serial numbers, and `name` in place of a fixed value."""
        first = next(self._theme.serial)
        step, arguments = self.landing(method, fixed), self._model.operations[method].arguments
        drawn = next(self._theme.serial) - first
        self._theme.serial = itertools.count(first + drawn * (times + 1))

        def number(leaf: Leaf, value: Any) -> Any:
            if isinstance(leaf, Serial) and value > first:
                return {"$n": first + (value - first) * times}
            return name if leaf in fixed and value == fixed[leaf] else value

        # The key of a map cannot be numbered.
        with suppress(TypeError):
            if arguments.admits(step.args, True):
                return Step(method, arguments.rewritten(step.args, number), times)
        return replace(step, times=times)

    def take_rounds(self, step: Step, count: int) -> int:
        """Simulates so many rounds, and returns how many changed something before one did not."""
        for taken, args in enumerate(itertools.islice(rounds(step), count) if step.times else [step.args]):
            before = self.simulation.state.value
            self.simulation.take(Step(step.call, args), reads_back=self._model.has_handles)
            if self.simulation.state.value == before:
                return taken
        return count

    def nearest_reads(self) -> list[Step]:
        """Returns the call of each read that is likeliest to show the last write."""
        calls = self._model.audit(replace(self.simulation.state, reads=0), 1)
        return [Step(call.method, call.params) for call in calls]

    def look(self, rows: Sequence[Row]) -> None:
        """Adds the reads that no read-back makes."""
        audited = {call.method for call in self._model.audit(replace(self.simulation.state, reads=0))}
        for method in self._model.drawn_calls():
            if method not in self._model.writes and method not in audited:
                for row in _distinct(self._model, method, rows):
                    self.send(method, row)


@cache
def scribbled(model: DeclaredModel, strict: bool) -> list[tuple[Step, ...]]:
    """Returns traces in which a write and the reads of it have their objects edited. The read-back must not show it."""
    traces = []
    for (method, lead_up), turn in itertools.product(lead_ups(model, strict).items(), range(len(_EDITABLE))):
        row: Row = {}
        for draw in draws_of(model, method):
            if isinstance(draw, Strategy):
                row[draw] = draw.odd[turn % len(draw.odd)]
            elif isinstance(draw, Leaf) and not draw.schema and draw.allowed(_EDITABLE[turn]):
                row[draw] = _EDITABLE[turn]
        sweep = Sweep(model, strict, f"scribble {turn}", lead_up)
        sweep.store(method, row)
        written = len(sweep.simulation.steps)
        sweep.look([{}])
        steps = sweep.simulation.steps
        traces.append((*steps, *sweep.nearest_reads(), Step(SCRIBBLE), *steps[written:]))
    return traces


def _ids(model: DeclaredModel, limits: Limits) -> Iterator[Trace]:
    """Yields traces in which a family's ids meet in each field, with the others alike, and across any two fields."""
    offered = model.drawn_calls(limits.absent)
    fields = [draw for draw in draws_of(model, *offered) if isinstance(draw, Ids)]
    writes = [method for method in offered if method in model.writes]
    own = [{field: family} for field in fields for family in field.families]
    for number, families in enumerate([*own, *(dict.fromkeys(fields, family) for family in awkward.FAMILIES)]):
        members = {field: list(filter(field.allowed, families.get(field, ()))) for field in fields}
        base: Row = {field: (members[field] or field.plain)[0] for field in fields}
        rows = [base, *(base | {field: other} for field in fields for other in members[field][1:])]
        sweep = Sweep(model, limits.strict, f"ids {number}", is_steady=True)
        for place, method in enumerate(writes if any(members.values()) else ()):
            # The first write is likely to create. Each later one changes an id, and must leave its lookalikes alone.
            distinct = _distinct(model, method, rows)
            for row in distinct if place == 0 else [base, *distinct[1 + (number + place) % 2 :: 2]]:
                sweep.send(method, row)
            if place == 0:
                sweep.look(rows)
        if sweep.simulation.steps:
            # What was removed must not show through when its id is used again.
            sweep.store(writes[0], base)
        yield sweep.trace


def _values(model: DeclaredModel, limits: Limits) -> Iterator[Trace]:
    for method, lead_up in _offered_lead_ups(model, limits):
        for leaf in (draw for draw in draws_of(model, method) if isinstance(draw, Leaf) and draw.odd):
            values = [*leaf.odd, *filter(leaf.allowed, [awkward.HUGE_TEXT])]
            for start in range(0, len(values), _VALUES_IN_A_TRACE):
                sweep = Sweep(model, limits.strict, f"values {start}", lead_up)
                for value in values[start : start + _VALUES_IN_A_TRACE]:
                    sweep.store(method, {leaf: value})
                sweep.look([{}])
                yield sweep.trace


def _sizes(model: DeclaredModel, limits: Limits) -> Iterator[Trace]:
    """Yields a long list in one write, many writes to one place, and a write to each of many ids of a field."""
    size = max(size for size in limits.sizes if size <= _LARGEST_SIZE)
    for method, lead_up in _offered_lead_ups(model, limits):
        draws, earlier = draws_of(model, method), draws_before(model, method, limits.absent)
        for draw in (None, *draws):
            sweep = Sweep(model, limits.strict, "sizes", lead_up)
            if isinstance(draw, Lists) and draw.is_unbounded:
                sweep.store(method, {draw: size})
            elif draw is None or (isinstance(draw, Ids) and draw not in earlier):
                step = sweep.draw(method, {one: 1 for one in draws if isinstance(one, Lists) and one.is_unbounded})
                sweep.simulation.take(_repeated(model, step, draw, size), reads_back=False)
                if draw is None and not sweep.simulation.is_changed_by(step):
                    # Nothing has piled up. The soak tests repeat such a write where it has an effect.
                    continue
            else:
                continue
            sweep.look([{}])
            yield sweep.trace


def _repeated(model: DeclaredModel, step: Step, numbered: Draw | None, times: int) -> Step:
    def number(leaf: Leaf, value: Any) -> Any:
        return {"$n": value * _FIRST_SERIAL} if isinstance(leaf, Serial) else value

    fields = model.operations[step.call].arguments.fields
    if not model.operations[step.call].arguments.admits(step.args, True):
        return step
    args = {name: fields[name].rewritten(value, number) for name, value in step.args.items()}
    names = [name for name, draw in fields.items() if numbered in list(draw.walk()) and isinstance(args[name], str)]
    return replace(
        step, args=args | {name: {"$n": args[name]} for name in names}, times=times if names or not numbered else 0
    )


def lead_ups(model: DeclaredModel, strict: bool) -> dict[str, tuple[Step, ...]]:
    """Returns, for each write, the steps after which it changes something."""
    found = situations(model, strict).items()
    return {method: way[:-1] for (method, ending, *_), way in reversed(found) if ending == "changes"}


def _offered_lead_ups(model: DeclaredModel, limits: Limits) -> Iterator[tuple[str, tuple[Step, ...]]]:
    return (pair for pair in lead_ups(model, limits.strict).items() if pair[0] not in limits.absent)


def draws_of(model: DeclaredModel, *methods: str) -> list[Draw]:
    return list(dict.fromkeys(draw for method in methods for draw in model.operations[method].arguments.walk()))


def draws_before(model: DeclaredModel, method: str, absent: Collection[str]) -> list[Draw]:
    """Returns the draws of the writes that are declared before this one. A field's first write is likely to create."""
    earlier = itertools.takewhile(method.__ne__, model.operations)
    return draws_of(model, *(name for name in earlier if name in model.writes and name not in absent))


def _distinct(model: DeclaredModel, method: str, rows: Sequence[Row]) -> list[Row]:
    """Returns the rows that differ in a field which this call has."""
    own = draws_of(model, method)
    return list({tuple(row.get(draw) for draw in own): row for row in reversed(rows)}.values())[::-1]
