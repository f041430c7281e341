"""The arguments of a declared call: how each is drawn, what its schema is, and which values may be sent."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from statecert.models.step import Json, same_json
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.structs import Struct, replace
from statecert.suite.callbacks import Callback
from statecert.suite.matching import Symbol
from statecert.suite.mistakes import caller
from statecert.suite.tagged import from_json, to_json

_KNOWN_PERCENT = 85


class Theme:
    """What the arguments of one trace are drawn from. Its pools are small, so that calls collide."""

    def __init__(
        self, strict: bool, family: tuple[str, ...] | None = None, is_plain: bool = True, size: int = 0
    ) -> None:
        self.strict, self.family, self.is_plain, self.size = strict, family, is_plain, size
        self.pools: dict[Draw, Sequence[Any]] = {}
        self.fixed: dict[Draw, Any] = {}
        """A sweep sets these, whatever is drawn."""
        self.serial = itertools.count(1)


class Scene(Struct):
    """What a draw can see."""

    theme: Theme
    choices: Choices
    state: Any
    seen: Sequence[Symbol]
    args: Json
    """Those of the call that were declared before this one."""
    is_steady: bool = False
    """Every choice goes the same way as in the calls before, so that only what a sweep sets differs."""


Change = Callable[["Leaf", Any], Any]
Swap = Callable[[Any, Any, Json], Any]
"""Gets a handle's draw, the value in its place and the arguments around it. Returns another value, or UNFIT."""
UNFIT: Any = object()


class Draw(ABC):
    schema: Json
    parts: Sequence["Draw"] = ()

    @abstractmethod
    def pick(self, scene: Scene) -> Any: ...

    @abstractmethod
    def admits(self, value: Any, strict: bool) -> bool:
        """Whether a caller could send it. The shrinker and the wire check make values that no generator would."""

    @abstractmethod
    def rewritten(self, value: Any, change: Change) -> Any:
        """An admitted value, with `change` applied to each of its leaves."""

    def swapped(self, value: Any, swap: Swap, args: Json) -> Any:
        """Returns the value with `swap` applied to each handle in it, or UNFIT if it is no value of this draw."""
        return value if self.admits(value, True) else UNFIT

    @cached_property
    def has_handles(self) -> bool:
        return any(part.has_handles for part in self.parts)

    @cached_property
    def has_strategies(self) -> bool:
        return any(part.has_strategies for part in self.parts)

    def split(self, value: Any) -> Iterable[tuple["Draw", Any]]:
        """Returns the parts of the value, each with a draw that it may be of."""
        return ()

    def trust(self, value: Any) -> None:
        """Lets the value be sent, though no strategy in this draw has given its parts."""
        for part, item in self.split(value) if self.has_strategies else ():
            part.trust(item)

    def taken(self, value: Any) -> Any:
        """Returns a value from the user's own code as a trace holds it, and trusts it."""
        if type(value) is str and not self.has_strategies:
            return value
        held = as_json(value, exact=self.has_strategies)
        self.trust(held)
        return held

    def walk(self) -> Iterator["Draw"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    @cached_property
    def inside(self) -> frozenset["Draw"]:
        """It too."""
        return frozenset(self.walk())


class Leaf(Draw):
    """One of a pool: plain values, and in most traces a few awkward ones."""

    def __init__(self, schema: Json, plain: Sequence[Any], odd: Sequence[Any], allowed: Callable[[Any], bool]) -> None:
        self.schema, self.plain, self.allowed = schema, tuple(plain), allowed
        self.odd = [value for value in odd if allowed(value)]

    def pick(self, scene: Scene) -> Any:
        theme = scene.theme
        if self in theme.fixed:
            return theme.fixed[self]
        if scene.is_steady and "enum" in self.schema:
            return self.plain[0]
        if self not in theme.pools:
            theme.pools[self] = self.plain if theme.is_plain else self.pool(theme, scene.choices)
        return scene.choices.pick(theme.pools[self])

    def pool(self, theme: Theme, choices: Choices) -> Sequence[Any]:
        return (
            (*self.plain, choices.pick(self.odd), choices.pick(self.odd))
            if self.odd and choices.chance(60)
            else self.plain
        )

    def admits(self, value: Any, strict: bool) -> bool:
        return self.allowed(value)

    def rewritten(self, value: Any, change: Change) -> Any:
        return change(self, value)


class Ids(Leaf):
    def __init__(self, plain: Sequence[str], allowed: Callable[[Any], bool], families: list[tuple[str, ...]]) -> None:
        super().__init__({"type": "string"}, plain, (), allowed)
        self.families = families

    def pool(self, theme: Theme, choices: Choices) -> Sequence[Any]:
        is_own = self.families and choices.chance(30)
        drawn = awkward.pool(choices, choices.pick(self.families) if is_own else theme.family, self.plain)
        # With a single id, the calls collide on the other fields.
        return [one for one in drawn if self.allowed(one)][: choices.pick((3, 3, 1))] or self.plain


class Serial(Leaf):
    def __init__(self) -> None:
        super().__init__({"type": "integer", "minimum": 1}, (), (), lambda value: type(value) is int and value > 0)

    def pick(self, scene: Scene) -> Any:
        return scene.theme.fixed.get(self) or next(scene.theme.serial)


class Either(Draw):
    def __init__(self, parts: Sequence[Draw]) -> None:
        self.parts, self.schema = parts, {"anyOf": [part.schema for part in dict.fromkeys(parts)]}

    def pick(self, scene: Scene) -> Any:
        fixed = scene.theme.fixed
        parts = (fixed and [part for part in self.parts if not part.inside.isdisjoint(fixed)]) or self.parts
        return (parts[0] if scene.is_steady else scene.choices.pick(parts)).pick(scene)

    def admits(self, value: Any, strict: bool) -> bool:
        return any(part.admits(value, strict) for part in self.parts)

    def rewritten(self, value: Any, change: Change) -> Any:
        return next((part.rewritten(value, change) for part in self.parts if part.admits(value, True)), value)

    def split(self, value: Any) -> Iterable[tuple[Draw, Any]]:
        is_taken = any(part.admits(value, True) for part in self.parts if not part.has_strategies)
        return [(part, value) for part in self.parts if not is_taken]

    def swapped(self, value: Any, swap: Swap, args: Json) -> Any:
        # A number that happens to be a version which the backend gave is that version.
        handles_first = sorted(self.parts, key=lambda part: not part.has_handles)
        results = (part.swapped(value, swap, args) for part in handles_first)
        return next((result for result in results if result is not UNFIT), UNFIT)


class ByLevel(Either):
    def pick(self, scene: Scene) -> Any:
        return self.parts[scene.theme.strict].pick(scene)

    def admits(self, value: Any, strict: bool) -> bool:
        return any(part.admits(value, strict) for part in self.parts[: 1 + strict])


class Known(Either):
    def __init__(self, options: Callback, otherwise: Draw) -> None:
        super().__init__([otherwise])
        self._options = options

    def pick(self, scene: Scene) -> Any:
        is_swept = isinstance(self.parts[0], Ids) and self.parts[0] in scene.theme.fixed
        options = list(self._options.guarded("The function of `known`", scene.state, args=from_json(scene.args)))
        if options and not is_swept and not scene.choices.chance(100 - _KNOWN_PERCENT):
            return self.taken(scene.choices.pick(options))
        return self.parts[0].pick(scene)


class Lists(Draw):
    def __init__(self, item: Draw, least: int, most: int | None) -> None:
        self.parts, self._least, self._most = [item], least, most
        self.schema = {"type": "array", "items": item.schema, "minItems": least}
        self.schema |= {} if most is None else {"maxItems": most}

    @property
    def is_unbounded(self) -> bool:
        return self._most is None

    def pick(self, scene: Scene) -> Any:
        theme, least = scene.theme, self._least
        count = least + scene.choices.below((least + 3 if self._most is None else self._most) - least + 1)
        if theme.fixed:
            count = theme.fixed.get(self) or max(count, self._most != 0)
        elif self.is_unbounded and theme.size and scene.choices.chance(30):
            # Only once, so that lists inside lists stay small.
            count, theme.size = max(theme.size, least), 0
        return [self.parts[0].pick(scene) for _ in range(count)]

    def admits(self, value: Any, strict: bool) -> bool:
        if type(value) is not list or len(value) < self._least or (self._most is not None and len(value) > self._most):
            return False
        return all(self.parts[0].admits(item, strict) for item in value)

    def rewritten(self, value: Any, change: Change) -> Any:
        return [self.parts[0].rewritten(item, change) for item in value]

    def split(self, value: Any) -> Iterable[tuple[Draw, Any]]:
        return [(self.parts[0], item) for item in value] if type(value) is list else ()

    def swapped(self, value: Any, swap: Swap, args: Json) -> Any:
        items = [self.parts[0].swapped(item, swap, args) for item in value] if type(value) is list else [UNFIT]
        return UNFIT if UNFIT in items else items


class Maps(Draw):
    def __init__(self, keys: Draw, values: Draw, most: int) -> None:
        self.parts, self._most, self._place = [keys, values], most, caller()
        self.schema = {"type": "object", "additionalProperties": values.schema}

    def pick(self, scene: Scene) -> Any:
        count = max(scene.choices.below(self._most + 1), bool(scene.theme.fixed))
        return {self._key(scene): self.parts[1].pick(scene) for _ in range(count)}

    def _key(self, scene: Scene) -> Any:
        key = self.parts[0].pick(scene)
        if self.parts[0].has_strategies and type(key) is not str:
            raise self._place.mistake("The keys of `maps` must be strings.", "For others, use st.dictionaries.")
        return key

    def admits(self, value: Any, strict: bool) -> bool:
        keys, values = self.parts
        return type(value) is dict and all(
            keys.admits(k, strict) and values.admits(v, strict) for k, v in value.items()
        )

    def rewritten(self, value: Any, change: Change) -> Any:
        keys, values = self.parts
        return {keys.rewritten(key, change): values.rewritten(item, change) for key, item in value.items()}

    def split(self, value: Any) -> Iterable[tuple[Draw, Any]]:
        pairs = value.items() if type(value) is dict else ()
        return [one for pair in pairs for one in zip(self.parts, pair, strict=True)]

    def swapped(self, value: Any, swap: Swap, args: Json) -> Any:
        if type(value) is not dict:
            return UNFIT
        items = {key: self.parts[1].swapped(item, swap, args) for key, item in value.items()}
        return UNFIT if UNFIT in items.values() else items


class Records(Draw):
    def __init__(self, fields: Mapping[str, Draw]) -> None:
        self.fields, self.parts = fields, list(fields.values())
        properties = {name: field.schema for name, field in fields.items()}
        self.schema = {"type": "object", "required": list(fields), "properties": properties}

    def taken(self, value: Any) -> Any:
        if type(value) is not dict or value.keys() != self.fields.keys():
            return super().taken(value)
        return {name: self.fields[name].taken(item) for name, item in value.items()}

    def params_schema(self) -> Json:
        """Returns the schema of a call that has these arguments."""
        properties = {"store": {"$ref": "#/$defs/Store"}, **self.schema["properties"]}
        return {"type": "object", "required": ["store", *self.fields], "properties": properties}

    def pick(self, scene: Scene) -> Any:
        record: Json = {}
        for name, field in self.fields.items():
            # A handle may be `per` an earlier field.
            record[name] = field.pick(replace(scene, args=scene.args | record) if field.has_handles else scene)
        return record

    def admits(self, value: Any, strict: bool) -> bool:
        is_whole = type(value) is dict and value.keys() == self.fields.keys()
        return is_whole and all(field.admits(value[name], strict) for name, field in self.fields.items())

    def rewritten(self, value: Any, change: Change) -> Any:
        return {name: field.rewritten(value[name], change) for name, field in self.fields.items()}

    def split(self, value: Any) -> Iterable[tuple[Draw, Any]]:
        return [(self.fields[name], value[name]) for name in self.fields if type(value) is dict and name in value]

    def swapped(self, value: Any, swap: Swap, args: Json) -> Any:
        if type(value) is not dict or value.keys() != self.fields.keys():
            return UNFIT
        record: Json = {}
        for name, field in self.fields.items():
            record[name] = field.swapped(value[name], swap, args | record)
        return UNFIT if UNFIT in record.values() else record


def constants(options: Sequence[Any]) -> Leaf:
    listed = [as_json(option) for option in options]
    return Leaf({"enum": listed}, listed, (), lambda value: any(same_json(value, option) for option in listed))


def as_json(value: Any, exact: bool = False) -> Any:
    """Returns a value from the user's own code as a trace holds it. Only if it is `exact` does a tuple stay one."""
    try:
        return to_json(value, exact, _symbol_as_json)
    except TypeError as error:
        advice = "Use JSON, bytes, dates, dataclasses, pydantic models or the like."
        raise caller().mistake(f"{value!r} cannot be an argument, since {error}.", advice) from None


def _symbol_as_json(value: Any) -> Json | None:
    return {f"${value.handle}": list(value.parts)} if isinstance(value, Symbol) else None
