"""The part of msgspec that a store's process uses, on the standard library alone. Import it through `structs.py`.

It checks nothing that it reads, since all of that comes from the harness.
"""

import base64
import dataclasses
import datetime
import decimal
import enum
import inspect
import json
import typing
import uuid
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, ClassVar

replace = dataclasses.replace


class Meta:
    def __init__(self, **constraints: Any) -> None:
        pass


class Struct:
    __dataclass_fields__: ClassVar[dict[str, Any]]
    _by_json_name: ClassVar[dict[str, dataclasses.Field[Any]]]
    _options: ClassVar[dict[str, bool]] = {}

    def __init_subclass__(cls, kw_only: bool = False, **options: bool) -> None:
        super().__init_subclass__()
        cls._options = cls._options | options
        for name in inspect.get_annotations(cls):
            if type(default := vars(cls).get(name)) in (list, dict, set):
                setattr(cls, name, field(default=default))
        dataclasses.dataclass(cls, frozen=cls._options.get("frozen", False), kw_only=kw_only)
        cls._by_json_name = {one.metadata.get("name") or one.name: one for one in dataclasses.fields(cls)}


def field(*, name: str | None = None, **default: Any) -> Any:
    if type(default.get("default")) in (list, dict, set):
        default = {"default_factory": default["default"].copy}
    return dataclasses.field(**default, metadata={"name": name})


def asdict(value: Any) -> dict[str, Any]:
    return {one.name: getattr(value, one.name) for one in dataclasses.fields(value)}


def convert(value: Any, kind: Any) -> Any:
    """Returns JSON data as a value of the type, which may be made of structs, lists, tuples and optional values."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin in (UnionType, typing.Union) and len(parts) == 2 and parts[1] is NoneType:
        return None if value is None else convert(value, parts[0])
    if origin is list or (origin is tuple and parts[-1] is ...):
        return origin(convert(item, parts[0]) for item in value)
    if origin is tuple:
        return tuple(map(convert, value, parts))
    if origin or not (isinstance(kind, type) and issubclass(kind, Struct)):
        return value
    fields = kind._by_json_name
    given = dict(zip(fields, value, strict=False)) if kind._options.get("array_like") else value
    return kind(**{one.name: convert(given[name], one.type) for name, one in fields.items() if name in given})


class Decoder:
    decode = staticmethod(json.loads)


class Encoder:
    def __init__(self, enc_hook: Callable[[Any], Any]) -> None:
        """`enc_hook` turns a value of any other type into one that can be encoded, or raises TypeError."""
        self._hook = enc_hook
        self._text_of = json.JSONEncoder(
            ensure_ascii=False, check_circular=False, separators=(",", ":"), default=self._simpler
        ).encode

    def encode(self, value: Any) -> bytes:
        text = self._text_of(value)
        if "NaN" in text or "Infinity" in text:
            text = self._text_of(json.loads(text, parse_constant=lambda _: None))
        return text.encode()

    def _simpler(self, value: Any) -> Any:
        match value:
            case Struct():
                return _struct_as_json(value)
            case set() | frozenset():
                return list(value)
            case bytes() | bytearray() | memoryview():
                return base64.b64encode(value).decode()
            case datetime.date() | datetime.time():
                return value.isoformat().replace("+00:00", "Z")
            case uuid.UUID() | decimal.Decimal():
                return str(value)
            case enum.Enum():
                return value.value
        return asdict(value) if dataclasses.is_dataclass(type(value)) else self._hook(value)


def _struct_as_json(value: Struct) -> Any:
    fields = value._by_json_name
    items = {name: getattr(value, one.name) for name, one in fields.items()}
    if value._options.get("array_like"):
        return list(items.values())
    if value._options.get("omit_defaults"):
        return {name: item for name, item in items.items() if not _is_default(item, fields[name])}
    return items


def _is_default(item: Any, of: dataclasses.Field[Any]) -> bool:
    default = of.default if of.default_factory is dataclasses.MISSING else of.default_factory()
    return type(item) is type(default) and item == default
