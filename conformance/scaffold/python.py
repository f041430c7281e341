"""Shapes as Python's TypedDicts."""

import keyword
import re

from statecert.scaffold.shapes import Choice, Record, Tagged
from statecert.scaffold.spelling import Speller
from statecert.scaffold.text import quoted


class Python(Speller):
    scalars = {"any": "Any", "null": "None", "boolean": "bool", "string": "str"}
    scalars |= {"integer": "int", "bigint": "int", "number": "float"}
    list_of, map_of = "list[{}]", "dict[str, {}]"
    wire_calls = {"pause": "call.pause()", "keep": "call.keep(snapshot)", "kept": "call.kept()"}

    def inline(self, shape: Choice | Record | Tagged) -> str | None:
        return _literal(shape) if isinstance(shape, Choice) and len(shape.values) == 1 else None

    def choice(self, choice: Choice) -> str:
        return f"{choice.name} = {_literal(choice)}"

    def record(self, record: Record) -> str:
        types = {
            field.key: self.type(field.shape) if field.is_required else f"NotRequired[{self.type(field.shape)}]"
            for field in record.fields
        }
        if all(re.fullmatch(r"[a-z][A-Za-z0-9_]*", key) and not keyword.iskeyword(key) for key in types):
            body = "".join(f"\n    {key}: {spelled}" for key, spelled in types.items())
            return f"class {record.name}(TypedDict):" + (body or "\n    pass")
        body = "".join(f"    {_string(key)}: {spelled},\n" for key, spelled in types.items())
        return f'{record.name} = TypedDict("{record.name}", {{\n{body}}})'

    def tagged(self, tagged: Tagged) -> str:
        return f"{tagged.name} = {' | '.join(map(self.type, tagged.whole_records()))}"

    def method_names(self, suite: str, calls: list[str]) -> list[str]:
        return [f"{suite.replace('-', '_')}_{call}" for call in calls]


def _literal(choice: Choice) -> str:
    return f"Literal[{', '.join(map(_string, choice.values))}]"


def _string(text: str) -> str:
    return quoted(text, "\\U{:08x}")
