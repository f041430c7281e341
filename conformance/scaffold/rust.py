"""Shapes as Rust's structs and enums, for serde. A union that no field tells apart is a `Value`."""

import textwrap

from statecert.scaffold.shapes import Choice, Record, Tagged, Union, without_null
from statecert.scaffold.spelling import Speller
from statecert.scaffold.text import Names, pascal, quoted, snake

_DERIVE = "#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]"
_KEYWORDS = """abstract as async await become box break const continue crate do dyn else enum extern false final fn for
gen if impl in let loop macro match mod move mut override priv pub ref return self static struct super trait true try
type typeof unsafe unsized use virtual where while yield"""


class Rust(Speller):
    scalars = {"any": "serde_json::Value", "null": "()", "boolean": "bool", "string": "String", "integer": "i64"}
    scalars |= dict.fromkeys(("bigint", "number"), "serde_json::Number")
    list_of, map_of = "Vec<{}>", "BTreeMap<String, {}>"
    wire_calls = {"pause": "`call.pause()?`", "keep": "`call.keep(snapshot)?`", "kept": "`call.kept()?`"}

    def union(self, union: Union) -> str:
        return self.scalars["any"] if (only := without_null(union)) is None else f"Option<{self.type(only)}>"

    def choice(self, choice: Choice) -> str:
        return f"{_DERIVE}\n{_enum(choice.name, dict.fromkeys(choice.values, ''))}"

    def record(self, record: Record) -> str:
        return f"{_DERIVE}\npub struct {record.name}{self._fields(record, 'pub ') or ' {}'}"

    def tagged(self, tagged: Tagged) -> str:
        variants = {value: self._fields(record, "") for value, record in tagged.variants}
        return f"{_DERIVE}\n#[serde(tag = {_string(tagged.tag)})]\n{_enum(tagged.name, variants)}"

    def method_names(self, suite: str, calls: list[str]) -> list[str]:
        names = Names(["open", "close"])
        return [names.claim(_identifier(call)) for call in calls]

    def _fields(self, record: Record, visibility: str) -> str:
        names, lines = Names(), []
        for field in record.fields:
            name, spelled = names.claim(_identifier(field.key)), self.type(field.shape)
            if name != field.key:
                lines.append(f"#[serde(rename = {_string(field.key)})]")
            if not field.is_required:
                lines.append('#[serde(skip_serializing_if = "Option::is_none")]')
            lines.append(f"{visibility}{name}: {spelled if field.is_required else f'Option<{spelled}>'},")
        return _block(lines) if lines else ""


def _enum(name: str, variants: dict[str, str]) -> str:
    names = Names(["Self"])
    lines = [
        f"#[serde(rename = {_string(tag)})]\n{names.claim(pascal(tag))}{fields}," for tag, fields in variants.items()
    ]
    return f"pub enum {name}{_block(lines)}"


def _block(lines: list[str]) -> str:
    return " {\n" + textwrap.indent("\n".join(lines), "    ") + "\n}"


def _identifier(text: str) -> str:
    name = snake(text)
    return f"{name}_" if name in _KEYWORDS.split() else name


def _string(text: str) -> str:
    return quoted(text, "\\u{{{:x}}}")
