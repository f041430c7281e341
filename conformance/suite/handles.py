"""Handles: values that the backend chooses. A trace holds a symbol for each, wherever it stands in an argument."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from statecert.models.step import Json
from statecert.suite.arguments import UNFIT, Change, Draw, Records, Scene, Swap, as_json
from statecert.suite.matching import Symbol
from statecert.suite.tagged import as_key, from_json


class Handle:
    """A kind of value that the backend chooses, such as an id or an entity tag."""

    def __init__(self, name: str, per: tuple[str, ...], rising: bool) -> None:
        self.name, self.per, self.rising = name, per, rising

    def __call__(self, *parts: Any) -> Symbol:
        """Returns the symbol with these strings or numbers as its parts. Two symbols never stand for one value."""
        return Symbol(self.name, tuple(map(_part, parts)), len(self.per), self.rising)

    def seen(self) -> Draw:
        """Returns an argument, or a part of one: a value that a reply has shown, current or not."""
        return Seen(self)

    def in_scope(self, symbols: Iterable[Symbol], args: Json) -> list[Symbol]:
        scope = (self.name, *(part_of(next(_values_named(name, args), None)) for name in self.per))
        return [symbol for symbol in symbols if symbol.scope == scope]


class Seen(Draw):
    has_handles = True

    def __init__(self, handle: Handle) -> None:
        self.handle, self.schema = handle, {}

    def pick(self, scene: Scene) -> Any:
        symbols = self.handle.in_scope(scene.seen, scene.args)
        if not symbols:
            return as_json(self.handle())
        return as_json(scene.choices.pick(symbols) if scene.choices.chance(50) else symbols[-1])

    def admits(self, value: Any, strict: bool) -> bool:
        parts = value.get(f"${self.handle.name}") if type(value) is dict and len(value) == 1 else None
        return type(parts) is list and not any(isinstance(part, dict | list) for part in parts)

    def rewritten(self, value: Any, change: Change) -> Any:
        return value

    def swapped(self, value: Any, swap: Swap, args: Json) -> Any:
        return swap(self, value, args)

    def symbol_in(self, value: Any) -> Symbol | None:
        return self.handle(*value[f"${self.handle.name}"]) if self.admits(value, True) else None


def to_values(bound: Mapping[Symbol, Any], seen: Seen, value: Any, args: Json) -> Any:
    """Swaps a trace's symbol for the value that the backend chose."""
    symbol = seen.symbol_in(value)
    return bound[symbol] if symbol and symbol in seen.handle.in_scope(bound, args) else UNFIT


def to_symbols(bound: Mapping[Symbol, Any], seen: Seen, value: Any, args: Json) -> Any:
    """Swaps a value that the backend chose for its symbol."""
    return next((symbol for symbol in seen.handle.in_scope(bound, args) if bound[symbol] == value), UNFIT)


def to_json_symbols(bound: Mapping[Symbol, Any], seen: Seen, value: Any, args: Json) -> Any:
    """Swaps a value that the backend chose for its symbol, as a trace holds that. A symbol stays."""
    symbol = seen.symbol_in(value) or to_symbols(bound, seen, value, args)
    return UNFIT if symbol is UNFIT else as_json(symbol)


def renamed(names: Json, seen: Seen, value: Any, args: Json) -> Any:
    """Swaps a trace's symbol for one in whose parts these ids have their new names."""
    symbol = seen.symbol_in(value)
    if symbol is None:
        return UNFIT
    # A number that is not a part of the scope is likely to be a count, and no id.
    ids = (type(part) is str or place < symbol.scoping_parts for place, part in enumerate(symbol.parts))
    parts = (names.get(part, part) if is_id else part for part, is_id in zip(symbol.parts, ids, strict=True))
    return as_json(seen.handle(*parts))


def replaced(old: Symbol, new: Symbol, seen: Seen, value: Any, args: Json) -> Any:
    """Swaps one of a trace's symbols for another."""
    symbol = seen.symbol_in(value)
    return as_json(new if symbol == old else symbol) if symbol else UNFIT


def symbols_in(draw: Draw, value: Any) -> list[Symbol]:
    """Returns the symbols in a trace's value of this draw."""
    found = []

    def note(seen: Seen, value: Any, args: Json) -> Any:
        if symbol := seen.symbol_in(value):
            found.append(symbol)
        return value if symbol else UNFIT

    if draw.has_handles:
        draw.swapped(value, note, {})
    return found


def names_in(draw: Draw) -> set[str]:
    """Returns the name of each argument and field in it."""
    return {name for part in draw.walk() if isinstance(part, Records) for name in part.fields}


def unscoped(draw: Draw, earlier: frozenset[str] = frozenset()) -> Iterator[tuple[Handle, str]]:
    """Yields each handle in it that is `per` a name which is not declared before it, with that name."""
    if isinstance(draw, Seen):
        yield from ((draw.handle, name) for name in draw.handle.per if name not in earlier)
    elif isinstance(draw, Records):
        for name, field in draw.fields.items():
            yield from unscoped(field, earlier)
            earlier |= {name, *(names_in(field) if isinstance(field, Records) else ())}
    else:
        for part in draw.parts:
            yield from unscoped(part, earlier)


def part_of(held: Any) -> Any:
    """Returns the part of a symbol that stands for this value of a trace."""
    return held if type(held) is str else _part(from_json(held))


def _part(value: Any) -> Any:
    """Returns a part of a symbol as a trace holds it. Anything but a string or a number becomes a text."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    held = as_json(value)
    return as_key(held) if isinstance(held, dict | list) else held


def _values_named(name: str, args: Json) -> Iterator[Any]:
    """Yields the argument of that name, and then each such field of a record among the arguments."""
    if name in args:
        yield args[name]
    for value in args.values():
        if isinstance(value, dict):
            yield from _values_named(name, value)
