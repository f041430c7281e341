"""Shapes as TypeScript's types, which the JavaScript starter uses too."""

import re

from statecert.scaffold.shapes import Choice, Field, Record, Tagged
from statecert.scaffold.spelling import Speller
from statecert.scaffold.text import quoted


class TypeScript(Speller):
    scalars = {"any": "unknown", "null": "null", "boolean": "boolean", "string": "string"}
    scalars |= dict.fromkeys(("integer", "bigint", "number"), "number")
    list_of, map_of = "Array<{}>", "Record<string, {}>"
    wire_calls = {"pause": "`await call.pause()`", "keep": "call.keep(snapshot)", "kept": "call.kept()"}

    def inline(self, shape: Choice | Record | Tagged) -> str | None:
        return _string(shape.values[0]) if isinstance(shape, Choice) and len(shape.values) == 1 else None

    def choice(self, choice: Choice) -> str:
        return _alternatives(choice.name, list(map(_string, choice.values)))

    def record(self, record: Record) -> str:
        body = "".join(f"  {self._field(field)};\n" for field in record.fields)
        return f"export type {record.name} = " + (f"{{\n{body}}};" if body else "Record<string, never>;")

    def tagged(self, tagged: Tagged) -> str:
        options = [f"{{ {'; '.join(map(self._field, record.fields))} }}" for record in tagged.whole_records()]
        return _alternatives(tagged.name, options)

    def method_names(self, suite: str, calls: list[str]) -> list[str]:
        return [_string(f"{suite}/{call}") for call in calls]

    def _field(self, field: Field) -> str:
        key = field.key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", field.key) else _string(field.key)
        return f"{key}{'' if field.is_required else '?'}: {self.type(field.shape)}"


def _alternatives(name: str, options: list[str]) -> str:
    return f"export type {name} =" + "".join(f"\n  | {option}" for option in options) + ";"


def _string(text: str) -> str:
    return quoted(text, "\\u{{{:x}}}")
