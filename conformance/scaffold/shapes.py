"""JSON Schemas as types that any language can spell. It reads as much of JSON Schema as suites use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from statecert.protocol.backend import Json
from statecert.scaffold.text import Names, pascal


class Scalar(Struct, frozen=True):
    kind: str
    """A type of JSON Schema, or `any`; or `bigint` for integers that 64 bits may not hold."""


class ListOf(Struct, frozen=True):
    item: Shape


class MapOf(Struct, frozen=True):
    value: Shape


class Union(Struct, frozen=True):
    options: tuple[Shape, ...]


class Choice(Struct, frozen=True):
    """One of some strings."""

    name: str
    values: tuple[str, ...]


class Field(Struct, frozen=True):
    key: str
    shape: Shape
    is_required: bool = True


class Record(Struct, frozen=True):
    name: str
    fields: tuple[Field, ...]


class Tagged(Struct, frozen=True):
    """Records that the string in one field tells apart. They are listed by that string, without that field."""

    name: str
    tag: str
    variants: tuple[tuple[str, Record], ...]
    is_result: bool = False

    def whole_records(self) -> Iterator[Record]:
        for value, record in self.variants:
            yield replace(record, fields=(Field(self.tag, Choice("", (value,))), *record.fields))


Shape = Scalar | ListOf | MapOf | Union | Choice | Record | Tagged
Named = TypeVar("Named", Choice, Record)

ANY, NULL, STRING = Scalar("any"), Scalar("null"), Scalar("string")
_KINDS = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string"}


def without_null(union: Union) -> Shape | None:
    """Returns the only option besides null, or None if there are more."""
    others = [option for option in union.options if option != NULL]
    return others[0] if len(others) == 1 else None


class Shapes:
    """Gives each type a name: that of its definition, or else that of the first place where it occurs."""

    def __init__(self, definitions: Json) -> None:
        self._definitions = definitions
        self._defined: dict[str, Shape] = {}
        self._named: dict[Shape, str] = {}
        self.names = Names()

    def of(self, schema: Json, name: str) -> Shape:
        if schema.keys() == {"$ref"}:
            title = schema["$ref"].rpartition("/")[2]
            if title not in self._defined:
                self._defined[title] = self.of(self._definitions[title], title)
            return self._defined[title]
        if "anyOf" in schema or "oneOf" in schema:
            return self._union(list(_options(schema)), name)
        if (values := _values(schema)) is not None:
            return self._one_of(values, name)
        schema = self.flattened(schema)
        match schema.get("type"):
            case list(kinds):
                return self._union([schema | {"type": kind} for kind in kinds], name)
            case "array":
                return ListOf(self.of(schema.get("items", {}), f"{name}Item"))
            case "object" if schema["properties"]:
                return self._once(Record(name, self.fields(schema, name)))
            case "object":
                return MapOf(self.of(schema.get("additionalProperties", {}), f"{name}Value"))
            case "integer" if not -(2**63) <= schema.get("minimum", 0) <= schema.get("maximum", 2**63 - 1) < 2**63:
                return Scalar("bigint")
            case kind:
                return Scalar(kind or "any")

    def fields(self, schema: Json, owner: str, but: Iterable[str] = ()) -> tuple[Field, ...]:
        """Returns the fields of a flattened schema."""
        return tuple(
            Field(key, self.of(part, owner + pascal(key)), key in schema["required"])
            for key, part in schema["properties"].items()
            if key not in but
        )

    def flattened(self, schema: Json, outcome: str | None = None) -> Json:
        """Merges a schema with all that it includes, and with what it demands of a result that has this outcome."""
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            parts.append(self._definitions[schema["$ref"].rpartition("/")[2]])
        if "if" in schema and schema["if"]["properties"]["outcome"]["const"] == outcome:
            parts.append(schema["then"])
        whole: Json = {"properties": {}, "required": []}
        for part in [schema, *(self.flattened(part, outcome) for part in parts)]:
            properties, required = part.get("properties", {}), part.get("required", [])
            whole = part | whole | {"properties": whole["properties"] | properties}
            whole["required"] = [*whole["required"], *required]
        return {key: value for key, value in whole.items() if key not in ("$ref", "allOf", "if", "then")}

    def tagged(self, name: str, tag: str, variants: dict[str, Json], is_result: bool = False) -> Tagged:
        name, records = self.names.claim(name), []
        for value, schema in variants.items():
            title = self.names.claim(name + pascal(value))
            records.append((value, Record(title, self.fields(schema, title, but=[tag]))))
        return Tagged(name, tag, tuple(records), is_result)

    def _union(self, options: list[Json], name: str) -> Shape:
        records = [option for option in options if option.get("properties")]
        shapes: list[Shape] = []
        if len(records) > 1 and (found := _by_tag(records)):
            options, shapes = [option for option in options if option not in records], [self.tagged(name, *found)]
        if values := [value for option in options for value in _values(option) or ()]:
            shapes.append(self._one_of(values, name))
        return _either([*(self.of(option, name) for option in options if _values(option) is None), *shapes])

    def _one_of(self, values: list[object], name: str) -> Shape:
        texts = tuple(dict.fromkeys(value for value in values if isinstance(value, str)))
        shapes: list[Shape] = [self._once(Choice(name, texts))] if texts else []
        others = [_KINDS.get(type(value), "any") for value in values if not isinstance(value, str)]
        if any(isinstance(value, int) and abs(value) >= 2**63 for value in values):
            others = ["bigint" if kind == "integer" else kind for kind in others]
        return _either([*shapes, *map(Scalar, others)])

    def _once(self, shape: Named) -> Named:
        nameless = replace(shape, name="")
        if nameless not in self._named:
            self._named[nameless] = self.names.claim(shape.name)
        return replace(shape, name=self._named[nameless])


def _values(schema: Json) -> list[object] | None:
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _options(schema: Json) -> Iterator[Json]:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        for option in options:
            yield from _options(option)
    else:
        yield schema


def _by_tag(records: list[Json]) -> tuple[str, dict[str, Json]] | None:
    for key in records[0]["properties"]:
        tags = [(tag, one) for one in records for tag in _values(one["properties"].get(key, {})) or [None]]
        variants = {tag: one for tag, one in tags if isinstance(tag, str)}
        if len(variants) == len(tags):
            return key, variants
    return None


def _either(shapes: list[Shape]) -> Shape:
    flat = dict.fromkeys(one for shape in shapes for one in (shape.options if isinstance(shape, Union) else [shape]))
    options = [one for one in flat if not (isinstance(one, Choice) and STRING in flat)]
    options.sort(key=lambda one: one == NULL)
    return ANY if ANY in flat else options[0] if len(options) == 1 else Union(tuple(options))
