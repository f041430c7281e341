"""Comparing a reply with what a model expects: JSON in which some parts are matchers or handles."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from statecert.errors import SetupError
from statecert.reports.tags import CLASS, PREFIX
from statecert.reports.text import clipped, word
from statecert.structs import Struct, replace
from statecert.suite.tagged import ATOMS, DICT, SET, are_equal_scalars, from_json, is_plain, is_scalar, to_json

Path = tuple[str | int, ...]

_SEQUENCES = (list, tuple)
_LONGEST = 80
"""Of a value in words. The diff shows the rest."""


class Symbol(Struct, frozen=True):
    """Stands for a value that the backend chooses. It is bound to that value at first sight."""

    handle: str
    parts: tuple[Any, ...]
    scoping_parts: int
    """Its value need differ only from those of the symbols that share so many first parts with it."""
    is_rising: bool = False
    """Whether the values in one scope are in the order of their symbols' parts."""

    @property
    def scope(self) -> tuple[Any, ...]:
        return self.handle, *self.parts[: self.scoping_parts]


class Mismatch(Struct, frozen=True):
    path: Path
    wanted: Any
    got: Any
    rule: str | None = None


class Comparison:
    """Gathers the rules that a right reply exercises, and the symbols that it binds."""

    def __init__(self, bound: dict[Symbol, Any], ignored: Collection[str]) -> None:
        self.bound, self.ignored = bound, ignored
        self.hits: tuple[str, ...] = ()

    def compare(self, wanted: Any, got: Any, path: Path = ()) -> Mismatch | None:
        if isinstance(wanted, dict):
            if type(got) is not dict or wanted.keys() != got.keys():
                return self._compare_fields(wanted, got, path)
            if is_scalar(got):
                return None if are_equal_scalars(wanted, got) else Mismatch(path, wanted, got)
            parts: Iterable[tuple[Any, Any]] = wanted.items()
        elif isinstance(wanted, _SEQUENCES):
            if type(got) is not list or len(wanted) != len(got):
                return Mismatch(path, wanted, got)
            parts = enumerate(wanted)
        elif isinstance(wanted, Matcher):
            return wanted.mismatch(got, self, path)
        elif isinstance(wanted, Symbol):
            return self._bind(wanted, got, path)
        elif type(wanted) not in ATOMS and not is_plain(wanted):
            return self._compare_tagged(wanted, got, path)
        else:
            # Python's equality takes `true` for `1`.
            is_same = wanted == got and isinstance(wanted, bool) == isinstance(got, bool)
            return None if is_same else Mismatch(path, wanted, got)
        for key, item in parts:
            is_same_text = type(item) is str and item == got[key]
            if not is_same_text and (mismatch := self.compare(item, got[key], (*path, key))):
                return mismatch
        return None

    def trial(self) -> "Comparison":
        """Returns a copy, on which a comparison leaves no mark here."""
        return Comparison(self.bound, self.ignored)

    def _compare_fields(self, wanted: dict[Any, Any], got: Any, path: Path) -> Mismatch | None:
        """Compares a dict with a reply that has other keys. A dict may stand for an object with those fields."""
        if not is_json_outside(wanted):
            return self._compare_tagged(wanted, got, path)
        if type(got) is dict and DICT in got and DICT not in wanted and any(key.startswith(PREFIX) for key in wanted):
            return self._compare_tagged(wanted, got, path)  # A key of the user's looks like a tag.
        if type(got) is dict and CLASS in got and CLASS not in wanted:
            fields = {name: item for name, item in got.items() if name in wanted or not name.startswith(("_", CLASS))}
            return self.compare(wanted, fields, path)
        return Mismatch(path, wanted, got)

    def _compare_tagged(self, wanted: Any, got: Any, path: Path) -> Mismatch | None:
        tagged = _tagged(wanted)
        return Mismatch(path, wanted, got) if tagged is wanted else self.compare(tagged, got, path)

    def _bind(self, symbol: Symbol, got: Any, path: Path) -> Mismatch | None:
        if symbol in self.bound:
            return self.compare(self.bound[symbol], got, path)
        rivals = ((other, value) for other, value in self.bound.items() if other.scope == symbol.scope)
        if got is None or is_refusal(got) or not all(_is_apart(symbol, got, *rival) for rival in rivals):
            return Mismatch(path, symbol, got)
        self.bound = {**self.bound, symbol: got}
        return None


def _is_apart(symbol: Symbol, value: Any, other: Symbol, others_value: Any) -> bool:
    """Tells whether two symbols of one scope may have these values."""
    if not symbol.is_rising:
        return bool(value != others_value)
    try:
        is_later = symbol.parts > other.parts
    except TypeError:
        cause = f"The handle {symbol.handle} is rising, and its parts {other.parts} and {symbol.parts} have no order."
        raise SetupError(cause, "Give it a number that counts the writes as its last part.") from None
    try:
        lower, higher = from_json([others_value, value] if is_later else [value, others_value], False)
        return bool(lower < higher)
    except (TypeError, ValueError):
        return False


class Matcher:
    """An expectation that is more than equality. It is no ABC, since `isinstance` on one is slow."""

    parts: Sequence[Any] = ()
    """The expectations inside it."""

    def mismatch(self, got: Any, comparison: Comparison, path: Path) -> Mismatch | None:
        raise NotImplementedError

    def shown(self) -> Any:
        """Returns it as JSON, for a person to read."""
        raise NotImplementedError


class Under(Matcher):
    def __init__(self, rule: str, wanted: Any, is_hit: bool = True) -> None:
        self.rule, self.parts, self.is_hit = rule, (wanted,), is_hit

    def mismatch(self, got: Any, comparison: Comparison, path: Path) -> Mismatch | None:
        if self.rule in comparison.ignored:
            return None
        mismatch = comparison.compare(self.parts[0], got, path)
        comparison.hits += (self.rule,) * self.is_hit
        return mismatch and replace(mismatch, rule=mismatch.rule or self.rule)

    def shown(self) -> Any:
        return shown(self.parts[0])


class SuchThat(Matcher):
    def __init__(self, holds: Callable[[Any], object], description: str) -> None:
        self.holds, self.description = holds, description

    def mismatch(self, got: Any, comparison: Comparison, path: Path) -> Mismatch | None:
        return None if not is_refusal(got) and self.holds(got) else Mismatch(path, self, got)

    def shown(self) -> Any:
        return f"<{self.description}>"


class OneOf(Matcher):
    def __init__(self, options: Sequence[Any]) -> None:
        self.parts = options

    def mismatch(self, got: Any, comparison: Comparison, path: Path) -> Mismatch | None:
        mismatches = [comparison.trial().compare(option, got, path) for option in self.parts]
        if None in mismatches:
            return comparison.compare(self.parts[mismatches.index(None)], got, path)
        return Mismatch(path, self, got, nearest(list(filter(None, mismatches))).rule)

    def shown(self) -> Any:
        return f"<{' or '.join(map(in_words, self.parts))}>"


class SomeOf(Matcher):
    """A list of `count` of the items, in any order, each at most as often as it is among them."""

    def __init__(self, items: Sequence[Any], count: int) -> None:
        self.parts, self.count = items, min(count, len(items))

    def mismatch(self, got: Any, comparison: Comparison, path: Path) -> Mismatch | None:
        got = got.get(SET, got) if type(got) is dict else got
        if type(got) is not list or len(got) != self.count:
            return Mismatch(path, self, got)
        partners: dict[int, int] = {}
        for place in range(len(got)):
            if not self._pair(place, got, comparison, partners, set()):
                free = (item for at, item in enumerate(self.parts) if at not in partners)
                misses = (comparison.trial().compare(item, got[place]) for item in free)
                return Mismatch(path, self, got, nearest(list(filter(None, misses))).rule)
        for at, place in partners.items():
            if mismatch := comparison.compare(self.parts[at], got[place], (*path, place)):
                return mismatch
        return None

    def _pair(self, place: int, got: list[Any], on: Comparison, partners: dict[int, int], tried: set[int]) -> bool:
        """Finds an expectation for the item at `place`. Another item gives up its own if it fits one more."""
        # A long reply is mostly in the model's order or in the opposite one, so the search spreads from the last pair.
        last = next(reversed(partners), 0)
        for at in sorted(range(len(self.parts)), key=lambda at: (at in partners, abs(at - last))):
            if at not in tried and on.trial().compare(self.parts[at], got[place]) is None:
                tried.add(at)
                if at not in partners or self._pair(partners[at], got, on, partners, tried):
                    partners[at] = place
                    return True
        return False

    def shown(self) -> Any:
        return [shown(item) for item in self.parts]


_UNTAGGED = (*_SEQUENCES, Matcher, Symbol)


def nearest(mismatches: Sequence[Mismatch]) -> Mismatch:
    """Returns the one that got furthest into the reply."""
    return max(mismatches, key=lambda one: (len(one.path), is_refusal(one.wanted) == is_refusal(one.got)))


def is_refusal(value: Any) -> bool:
    return isinstance(value, dict) and value.get("outcome") == "refused" and "reason" in value


def parts_of(wanted: Any, with_atoms: bool = True) -> list[Any]:
    """Returns the expectation and everything inside it, depth first. It is quicker without strings and numbers."""
    found, due = [], [wanted]
    while due:
        part = due.pop()
        if type(part) in ATOMS:
            if with_atoms:
                found.append(part)
            continue
        found.append(part := part if is_json_outside(part) else _tagged(part))
        if isinstance(part, dict):
            due += reversed(part.values())
        elif isinstance(part, _SEQUENCES):
            due += reversed(part)
        elif isinstance(part, Matcher):
            due += reversed(part.parts)
    return found


def is_json_outside(wanted: Any) -> bool:
    """Tells whether an expectation needs no tag, whatever is inside it."""
    if isinstance(wanted, dict):
        return set(map(type, wanted)) <= {str}
    return isinstance(wanted, _UNTAGGED) or is_plain(wanted)


def _tagged(wanted: Any) -> Any:
    """Returns an expectation as tagged JSON, with its matchers and symbols in it. What cannot be is left as it is."""
    try:
        return to_json(wanted, special=lambda part: part if isinstance(part, Matcher | Symbol) else None)
    except TypeError:
        return wanted


def shown(wanted: Any) -> Any:
    if isinstance(wanted, Matcher):
        return wanted.shown()
    if isinstance(wanted, Symbol):
        demand = "is above each earlier one" if wanted.is_rising else "was not given before"
        return f"<a {wanted.handle} that {demand}>"
    wanted = wanted if is_json_outside(wanted) else _tagged(wanted)
    if isinstance(wanted, dict):
        return {key: shown(item) for key, item in wanted.items()}
    return [shown(item) for item in wanted] if isinstance(wanted, list | tuple) else wanted


def in_words(wanted: Any) -> str:
    if isinstance(wanted, Under):
        return in_words(wanted.parts[0])
    if is_refusal(wanted):
        return f"refused ({wanted['reason']})"
    if isinstance(wanted, SuchThat | OneOf | Symbol):
        return clipped(shown(wanted)[1:-1], 160)
    text = word(shown(wanted), 1000)
    if len(text) > _LONGEST and isinstance(wanted, SomeOf | list | tuple):
        text = f"{len(shown(wanted))} items"
    text = clipped(text, _LONGEST)
    if isinstance(wanted, SomeOf) and wanted.count:
        return f"{text} in any order" if wanted.count == len(wanted.parts) else f"any {wanted.count} of {text}"
    return text
