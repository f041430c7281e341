"""Python values as tagged JSON, such as `{"$py.date": "2024-01-31"}`, and back.

A tag never causes an import. An object is rebuilt from its fields, and only if this process has turned an object of
its class into JSON before. So a trace can name no class but those of its suite.
"""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping, Set
from enum import Enum
from functools import cached_property
from typing import Any

from statecert.reports.tags import CLASS, PREFIX
from statecert.suite.scalars import SCALARS
from statecert.transports.codec import encode

SET = f"{PREFIX}set"
DICT, _TUPLE, _FROZENSET, _MEMBER = (PREFIX + name for name in ("dict", "tuple", "frozenset", "member"))
_CONTAINERS = {DICT: dict, _TUPLE: tuple, SET: set, _FROZENSET: frozenset}
_SCALAR_TAGS = {PREFIX + name for name in SCALARS}
_MAY_HOLD_DATA = ("bytes", "bytearray", "path", "uuid")
_ENCODED_PREFIX = f'"{PREFIX}'.encode()
ATOMS = frozenset({str, int, bool, type(None)})

_classes: dict[str, Any] = {}


class UnknownClass(LookupError):
    """The JSON names a class that this process has not met."""


def to_json(value: Any, exact: bool = False, special: Callable[[Any], Any] = lambda value: None) -> Any:
    """Returns the value as tagged JSON, or raises TypeError. `special` gives what stands for a part, or None.

    An `exact` form gives the same types back. The other is for comparing: a tuple is a list there, a frozenset is a
    set, and a member of a string or integer enum is its value.
    """
    if is_plain(value):
        return value

    def convert(item: Any) -> Any:
        if type(item) in ATOMS:
            return item
        if type(item) is list:
            return list(map(convert, item))
        if type(item) is not dict and (standing_in := special(item)) is not None:
            return standing_in
        if isinstance(item, Mapping):
            if all(_is_plain_key(key) or (isinstance(key, str) and type(key) is not str and not exact) for key in item):
                return {convert(key): convert(part) for key, part in item.items()}
            pairs = [[convert(key), convert(part)] for key, part in item.items()]
            return {DICT: pairs if exact else sorted(pairs, key=lambda pair: repr(pair[0]))}
        if isinstance(item, Enum) and (exact or not isinstance(item, str | int)):
            return {CLASS: _name_of(type(item)), _MEMBER: convert(item.value)}
        if isinstance(item, list | tuple) and not exact:
            return list(map(convert, item))
        if isinstance(item, Set):
            return {_FROZENSET if exact and type(item) is frozenset else SET: sorted(map(convert, item), key=repr)}
        if (fields := fields_of(item, exact)) is not None:
            return {CLASS: _name_of(type(item))} | {name: convert(part) for name, part in fields.items()}
        if isinstance(item, tuple):
            return {_TUPLE: list(map(convert, item))}
        return _scalar_to_json(bytes(item) if isinstance(item, bytearray) and not exact else item)

    return convert(value)


def from_json(value: Any, builds_objects: bool = True) -> Any:
    """Returns what tagged JSON stands for, or raises UnknownClass or ValueError. An object can be left a dict."""
    if not _may_have_tags(value):
        return value

    def convert(item: Any) -> Any:
        if type(item) is list:
            return list(map(convert, item))
        if type(item) is not dict:
            return item
        parts = {key: convert(part) for key, part in item.items()}
        if CLASS in parts:
            name = parts.pop(CLASS)
            return _built(name, parts) if builds_objects else parts.get(_MEMBER, parts)
        tag = next(iter(parts), "")
        if not tag.startswith(PREFIX):
            return parts
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](parts[tag])
        return SCALARS[tag.removeprefix(PREFIX)].from_text(parts[tag])

    try:
        return convert(value)
    except (KeyError, TypeError, AttributeError, ArithmeticError) as error:
        raise ValueError(f"a tagged value is damaged ({type(error).__name__}: {error})") from None


def is_plain(value: Any) -> bool:
    """Tells whether the value is its own tagged JSON."""
    kind = type(value)
    if kind is list:
        return all(map(is_plain, value))
    if kind is dict:
        return all(map(_is_plain_key, value)) and all(map(is_plain, value.values()))
    return kind in ATOMS or (kind is float and math.isfinite(value))


def _may_have_tags(value: Any) -> bool:
    """Looks through the encoded value, which is many times quicker than a walk. Most values have no tag."""
    try:
        return _ENCODED_PREFIX in encode(value)
    except (TypeError, ValueError):
        return True


def is_scalar(value: Any) -> bool:
    """Tells whether this JSON is one tagged value with nothing inside, such as a date."""
    return type(value) is dict and len(value) == 1 and value.keys() <= _SCALAR_TAGS


def are_equal_scalars(left: Any, right: Any) -> bool:
    """Compares two tagged scalars as Python does, but for NaN, which equals itself here."""
    try:
        return bool(left == right or (left.keys() == right.keys() and from_json(left) == from_json(right)))
    except (ValueError, ArithmeticError):
        return False


def without_figures(value: Any) -> Any:
    """Returns tagged JSON without its tags, and with 0 for each date or the like, which says as little as a number."""
    if type(value) is list:
        return list(map(without_figures, value))
    if type(value) is not dict:
        return value
    parts = {key: without_figures(item) for key, item in value.items() if key != CLASS}
    tag = next(iter(parts), "")
    if not tag.startswith(PREFIX):
        return parts
    return 0 if tag in _SCALAR_TAGS and tag.removeprefix(PREFIX) not in _MAY_HOLD_DATA else parts[tag]


def as_key(value: Any) -> str:
    """Returns a text by which JSON can be looked up. It keeps `1`, `1.0` and `true` apart."""
    return json.dumps(value)


def fields_of(value: Any, is_any_class: bool = False) -> dict[str, Any] | None:
    """Returns the fields of a dataclass, a pydantic model or the like. A plain class counts once it has been met."""
    kind: Any = type(value)
    if hasattr(kind, "model_construct"):
        return dict(value)
    if names := getattr(kind, "__struct_fields__", None) or getattr(kind, "_fields", None):
        return {name: getattr(value, name) for name in names}
    declared = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else getattr(kind, "__attrs_attrs__", None)
    is_plain_class = kind.__new__ is object.__new__ and hasattr(value, "__dict__")
    if declared is None and not (is_plain_class and (is_any_class or kind in _classes.values())):
        return None
    own = [
        name for name in getattr(value, "__dict__", ()) if not isinstance(getattr(kind, name, None), cached_property)
    ]
    return {name: getattr(value, name) for name in (*(field.name for field in declared or ()), *own)}


def _is_plain_key(key: Any) -> bool:
    return type(key) is str and not key.startswith(PREFIX)


def _scalar_to_json(value: Any) -> Any:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return int(value) if isinstance(value, int) else float(value)
    for name, scalar in SCALARS.items():
        if isinstance(value, scalar.types):
            return {PREFIX + name: scalar.to_text(value)}
    raise TypeError(f"a trace cannot hold an object of the type {type(value).__name__}")


def _name_of(kind: type) -> str:
    name = f"{kind.__module__}.{kind.__qualname__}"
    _classes[name] = kind
    return name


def _class_like(name: str) -> Any:
    """Finds a class whose module has a longer or shorter name here, as under pytest and on the command line."""
    alike = [kind for known, kind in _classes.items() if known.endswith(f".{name}") or name.endswith(f".{known}")]
    if len(alike) != 1:
        raise UnknownClass(name)
    return alike[0]


def _built(name: str, fields: dict[str, Any]) -> Any:
    kind = _classes.get(name) or _class_like(name)
    if issubclass(kind, Enum):
        return kind(fields[_MEMBER])
    if hasattr(kind, "model_construct"):
        return kind.model_construct(**fields)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    if hasattr(kind, "__struct_fields__"):
        return kind(**fields)
    made = object.__new__(kind)
    for field, value in fields.items():
        object.__setattr__(made, field, value)
    return made
