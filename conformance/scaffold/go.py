"""Shapes as Go's structs. What a struct cannot hold without loss is `any`."""

import re
from collections.abc import Iterable

from statecert.scaffold.shapes import ANY, NULL, STRING, Choice, Field, Record, Tagged, Union, without_null
from statecert.scaffold.spelling import Speller
from statecert.scaffold.text import Names, pascal, quoted


class Go(Speller):
    scalars = {"any": "any", "null": "any", "boolean": "bool", "string": "string", "integer": "int64"}
    scalars |= dict.fromkeys(("bigint", "number"), "json.Number")
    list_of, map_of = "List[{}]", "Map[{}]"
    wire_calls = {"pause": "call.Pause() and pass its error up", "keep": "call.Keep(snapshot)", "kept": "Kept[T](call)"}

    def inline(self, shape: Choice | Record | Tagged) -> str | None:
        if isinstance(shape, Choice) or (isinstance(shape, Tagged) and shape.is_result):
            return None
        fields = shape.fields if isinstance(shape, Record) else _merged(shape)
        # A struct tag cannot name every key.
        fits = fields is not None and all(re.fullmatch(r"[\w$@][\w$@.:/-]*", one.key, re.ASCII) for one in fields)
        return None if fits else "Map[any]"

    def union(self, union: Union) -> str:
        return "any" if (only := without_null(union)) is None else f"*{self.type(only)}"

    def choice(self, choice: Choice) -> str:
        rows = [
            (self.type_names.claim(choice.name + pascal(value)), f"{choice.name} = {_string(value)}")
            for value in choice.values
        ]
        return f"type {choice.name} string\n\nconst (\n{_aligned(rows)})"

    def record(self, record: Record) -> str:
        names, rows = Names(), []
        for field in record.fields:
            spelled = self.type(field.shape)
            pointer = "" if field.is_required or spelled == "any" else "*"
            tag = f'`json:"{field.key}{"" if field.is_required else ",omitempty"}"`'
            rows.append((names.claim(_exported(field.key)), pointer + spelled, tag))
        return f"type {record.name} struct" + (f" {{\n{_aligned(rows)}}}" if rows else "{}")

    def tagged(self, tagged: Tagged) -> str:
        if not tagged.is_result:
            listed = ", ".join(_string(value) for value, _ in tagged.variants)
            heading = f"// The {_exported(tagged.tag)} of {tagged.name} is one of {listed}.\n"
            return heading + self.record(Record(tagged.name, _merged(tagged) or ()))
        parts = [
            f"// {tagged.name} is one of {', '.join(record.name for _, record in tagged.variants)}.\n"
            f"type {tagged.name} interface {{\n\toutcome() string\n\tis{tagged.name}()\n}}"
        ]
        for value, record in tagged.variants:
            parts.append(self.record(record))
            parts.append(f"func ({record.name}) outcome() string {{ return {_string(value)} }}")
            parts.append(f"func ({record.name}) is{tagged.name}() {{}}")
        return "\n\n".join(parts)

    def method_names(self, suite: str, calls: list[str]) -> list[str]:
        # go vet expects certain signatures of the methods that the standard library looks for.
        names = Names(["Close", "Handle", "Format", "Scan", "Seek", "GobDecode", "GobEncode"])
        standard = re.compile(r"(Read|Unread|Write)(Byte|Rune)|ReadFrom|WriteTo")
        return [names.claim(name + "Call" * bool(standard.fullmatch(name))) for name in map(_exported, calls)]


def _merged(tagged: Tagged) -> tuple[Field, ...] | None:
    """Returns all variants' fields as optional ones, unless two differ in type or null could be taken for absent."""
    shapes = dict.fromkeys((field.key, field.shape) for _, record in tagged.variants for field in record.fields)
    is_lossy = any(shape in (ANY, NULL) or isinstance(shape, Union) for _, shape in shapes)
    if is_lossy or len(shapes) > len({key for key, _ in shapes}):
        return None
    return (Field(tagged.tag, STRING), *(Field(key, shape, is_required=False) for key, shape in shapes))


def _exported(text: str) -> str:
    return re.sub(r"Id(?=s?(?![a-z]))", "ID", pascal(text))


def _aligned(rows: Iterable[tuple[str, ...]]) -> str:
    """Aligns rows in columns, as gofmt does."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "".join(f"\t{' '.join(map(str.ljust, row, widths)).rstrip()}\n" for row in table)


def _string(text: str) -> str:
    return quoted(text, "\\U{:08x}")
