"""The values in a trace: which field each is in, whether it is an ordinary one, and plainer ones to try in its place.

What is ordinary is learned from the suite's scenarios, and the names of fields from its schemas.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.models.trace import Step, Trace
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.model import IGNORING
from statecert.suite.programs import RUN
from statecert.suite.suite import Suite

_TRIED = 3
"""How many of a field's commonest values are tried in place of another."""
_LONG_TEXT = 64
_REMEMBERED = 1024
_NUMBER = re.compile("[0-9]{1,4}")
_CHARACTERS = {
    "NUL": re.compile("\0"),
    "white space": re.compile(r"[\s\ufeff]"),
    "a control character": re.compile("[\x01-\x08\x0e-\x1b\x7f]"),
    "a wildcard": re.compile(r"[%_*?\[\]]"),
    "a quote": re.compile(r"""['"`\\]"""),
    "punctuation": re.compile(r"[!#$&()+,\-./:;<=>@^{|}~]"),
    "upper case": re.compile("[A-Z\u00c0-\u00de\u0130\u0391-\u03a9\u0400-\u042f]"),
    "non-ASCII text": re.compile(r"[^\0-\x7f\s\ufeff]"),
}


class Value(Struct, frozen=True):
    field: str
    """The nearest name that the schemas know, with `*` for what lies below it, or `key` for the keys of a map."""
    kind: type
    """Keeps `1` apart from `true`."""
    value: Any

    def become(self, other: Any) -> "Value":
        return Value(self.field, type(other), other)


class Vocabulary:
    def __init__(self, suite: Suite, capabilities: frozenset[str]) -> None:
        schemas = suite.interface.definitions
        self._names = {name for names in _keyword(schemas, "properties", dict) for name in names}
        self._usual_params: dict[str, set[str]] = {}
        counts, stems = Counter[Value](), Counter[str]()
        for scenario in suite.generator.scenarios(Limits(True, capabilities, SIZES)):
            values = self.values_in(scenario)
            counts.update(values)
            for step in scenario.steps:
                self._usual_params.setdefault(step.call, set(step.args)).intersection_update(step.args)
            stems.update({_stem(value.value) for value in values if value.kind is str and value.value})
        direct_fields = {value.field for value in counts}
        for program in suite.programs.directed if suite.programs else ():
            values = self.values_in(Trace({}, (Step(RUN, {"program": program}),)))
            counts.update(value for value in values if value.field not in direct_fields)
        self._stems = {stem for stem, scenarios in stems.items() if scenarios > 1 and len(stem) <= _LONG_TEXT}
        self._choices = {str(choice) for choices in _keyword(schemas, "enum", list) for choice in choices}
        self._stems |= set(map(_stem, self._choices))
        self._commonest: dict[str, list[Value]] = defaultdict(list)
        for value, _ in counts.most_common():
            if value.value is not None and not (self._commonest[value.field] and self.is_odd(value)):
                self._commonest[value.field].append(value)

    def values_in(self, trace: Trace) -> list[Value]:
        """Returns each value once, in the order of first use."""
        found: dict[Value, None] = {}

        def walk(field: str, item: Any) -> None:
            if isinstance(item, dict):
                for key, part in item.items():
                    if not self.is_name(key):
                        walk(f"{field} key", key)
                    walk(self.field_below(field, key), part)
            elif isinstance(item, list):
                for part in item:
                    walk(field, part)
            else:
                found[Value(field, type(item), item)] = None

        walk("", [{} if IGNORING in trace.config else trace.config, *(step.args for step in trace.steps)])
        return list(found)

    def options_of(self, step: Step) -> set[str]:
        """Returns those of the step's params that such a call does not always have."""
        return step.args.keys() - self._usual_params.get(step.call, set())

    def is_name(self, key: str) -> bool:
        return key in self._names or key.startswith("$")

    def field_below(self, field: str, key: str) -> str:
        return key if self.is_name(key) else f"{field.removesuffix('*')}*"

    def is_odd(self, value: Value) -> bool:
        """Tells whether the value is unusual. A text is usual if a schema lists it, or several scenarios do."""
        if value in self._commonest[value.field][:1] or value.field.startswith("$"):
            return False
        return _stem(value.value) not in self._stems if value.kind is str else bool(_traits(value.value))

    def is_plain(self, value: Value) -> bool:
        """Tells whether the value says nothing about a bug. Which numbered id it is, is a matter of chance."""
        if self.is_odd(value):
            return False
        is_choice = value.value is True or (value.kind is str and not _NUMBER.search(value.value))
        return not is_choice or value in self._commonest[value.field][:1]

    def is_out_of_place(self, value: Value) -> bool:
        """Tells whether the value is a usual text of other fields only, such as a session's id given as a title."""
        stems = {_stem(usual.value) for usual in self._commonest[value.field] if usual.kind is str}
        return bool(stems) and value.kind is str and not self.is_odd(value) and _stem(value.value) not in stems

    def is_a_choice(self, value: Value) -> bool:
        """Tells whether it is one of a few values that mean something, and not a text that only has to be distinct."""
        return value.kind is not str or value.value in self._choices

    def traits_of(self, value: Value) -> set[str]:
        """Returns what is awkward about the value, and is not so about its field's commonest one."""
        usual = self._commonest[value.field]
        return _traits(value.value) - _traits(usual[0].value if usual else None)

    def replacements(self, value: Value, trace: Trace) -> Iterator[Value]:
        """Yields plainer values. Some are new to the trace, since an odd id may matter only by being distinct."""
        usual = self._commonest[value.field]
        if not self.is_odd(value):
            yield from usual[: min(usual.index(value), _TRIED) if value in usual else _TRIED]
            return
        used = {other.value for other in self.values_in(trace)}
        yield from usual[:1]
        yield from [other for other in usual if other.value not in used][: _TRIED - 1]
        if isinstance(text := value.value, str):
            traits = self.traits_of(value)
            tamer = [pattern.sub("x", text) for trait, pattern in _CHARACTERS.items() if trait in traits]
            yield from (value.become(other) for other in ("x", text[:_LONG_TEXT], *tamer) if other != text)

    def commonest_for(self, value: Value) -> Value | None:
        """Returns the commonest value of the same field and type."""
        return next((usual for usual in self._commonest[value.field][:1] if usual.kind is value.kind), None)

    def tamed(self, trace: Trace, is_spared: Callable[[Value], bool]) -> Trace:
        """Returns the trace with a plain value for each odd one. Texts that differed still do, as ids must."""
        used = self.values_in(trace)
        taken, plainer = {value.value for value in used}, dict[Any, Any]()
        for value in used:
            if self.is_odd(value) and not is_spared(value) and value.value not in plainer:
                usual = [other.value for other in self._commonest[value.field]]
                fresh = [other for other in usual if other not in taken]
                plainer[value.value] = [*fresh, *usual, "x"][0]
                taken.add(plainer[value.value])
        return self._mapped(trace, lambda one: plainer.get(one.value, one.value) if self.is_odd(one) else one.value)

    def swapped(self, trace: Trace, old: Value, new: Value) -> Iterator[Trace]:
        """Yields the trace with the value replaced in every field, as an id needs, and then in its own field only."""
        if old.kind is new.kind is str and old.value and not self.is_out_of_place(old):
            yield self._mapped(trace, lambda value: new.value if value.value == old.value else value.value)
        yield self._mapped(trace, lambda value: new.value if value == old else value.value)

    def _mapped(self, trace: Trace, change: Callable[[Value], Any]) -> Trace:
        def walk(field: str, item: Any) -> Any:
            if isinstance(item, list):
                return [walk(field, part) for part in item]
            if not isinstance(item, dict):
                return change(Value(field, type(item), item))
            return {
                key if self.is_name(key) else str(walk(f"{field} key", key)): walk(self.field_below(field, key), part)
                for key, part in item.items()
            }

        # The rules that a trace leaves unjudged are no data of the store's.
        config = trace.config if IGNORING in trace.config else walk("", trace.config)
        return Trace(config, tuple(replace(step, args=walk("", step.args)) for step in trace.steps))


vocabulary_of = cache(Vocabulary)


@lru_cache(maxsize=_REMEMBERED)
def _stem(text: str) -> str:
    return _NUMBER.sub("0", text)


def _traits(value: Any) -> set[str]:
    if isinstance(value, str):
        found = {trait for trait, pattern in _CHARACTERS.items() if pattern.search(value)}
        return found | {"long text"} if len(value) > _LONG_TEXT else found
    if isinstance(value, float):
        return {"a fraction"}
    if isinstance(value, int) and not 0 <= value < 2**15:
        return {"a negative number" if value < 0 else "a large number"}
    return set()


def _keyword(schema: Any, name: str, kind: type) -> Iterator[Any]:
    """Yields the values of a keyword, wherever it stands in the schema."""
    if isinstance(schema, dict):
        if isinstance(schema.get(name), kind):
            yield schema[name]
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _keyword(part, name, kind)
