"""Building the steps of the registry suite, and tool parameters that are easy to serialise wrongly."""

from typing import Any

from statecert.models.step import Json
from statecert.models.trace import Step
from statecert.strategies import awkward


def _nested(depth: int) -> Json:
    return {"z": [_nested(depth - 1)], "a": depth} if depth else {}


_SCHEMA: Json = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$id": "tool",
    "$defs": {"unused": {}},
    "title": "Tool",
    "type": ["object", "null"],
    "required": ["b", "a"],
    "additionalProperties": False,
    "properties": {"b": {"description": "", "default": None, "format": "uint32"}, "a": {"examples": [2, 1]}},
    "anyOf": [{"type": "string"}, {"const": 0}],
}
"""A real schema, of the kind that a backend may be tempted to tidy."""

PARAMETERS: tuple[Json, ...] = (
    {},
    {"type": "object", "properties": {}},
    _SCHEMA,
    {"b": 1, "a": 2},
    {"a": 2, "b": 1},
    {"z": {"y": 1, "x": 2}},
    {"list": [{"b": 1, "a": 2}, [{"d": 1, "c": 2}]]},
    {"enum": ["b", "a", "b", 2, 1]},
    {"b": 0, "B": 0, "a": 0, "Z": 0, "_": 0},
    {"9": 0, "10": 0, "2": 0, "a": 0, "-1": 0},  # JavaScript puts integer keys first, by value
    {"\U0001f600": 0, "\uff5e": 0, "\u00e9": 0, "z": 0},  # UTF-16 puts the astral key before U+FF5E
    {"ab": 0, "a b": 0, "a": 0, "a!": 0, "": 0, "a\n": 0, 'a"': 0, "a#": 0},  # another order once quoted or escaped
    {"__proto__": {"x": 1}, "constructor": 1, "toJSON": "x"},
    {"v": True},
    {"v": 1},
    {"v": False, "w": 0, "x": None, "y": "", "z": []},
    {"v": "1", "w": "true", "x": "null", "y": "2024-01-01T00:00:00Z"},
    {"v": [None, [], {}, [[]]]},
    {"max": 2**53 - 1, "min": -(2**53 - 1), "wide": 2**32 + 1, "round": 10**15, "negative": -1},
    {"description": "inner", "parameters": {"title": "x"}, "$ref": "#/a", "a.b": 1},
    _nested(12),
    *({"text": text, text[:20]: 1} for text in awkward.TEXTS),
)


def tool(description: str = "d", parameters: Json | None = None) -> Json:
    return {"description": description, "parameters": parameters or {}}


def content(agents: Json | None = None, tools: Json | None = None) -> Json:
    return {"agents": agents or {}, "tools": tools or {}}


def put_agent(name: Any, prompt: str = "p") -> Json:
    return {"op": "put_agent", "id": name, "prompt": prompt}


def append_prompt(name: str, text: str = "x") -> Json:
    return {"op": "append_prompt", "id": name, "text": text}


def put_tool(name: str, description: str = "d", parameters: Json | None = None) -> Json:
    return {"op": "put_tool", "id": name, **tool(description, parameters)}


def remove(kind: str, name: str) -> Json:
    return {"op": f"remove_{kind}", "id": name}


def update(*edits: Json, fail: bool = False, hold: bool = False) -> Step:
    args = {"edits": list(edits), "fail": fail}
    return Step("update", args | {"hold": True} if hold else args)


def replace(new: Json) -> Step:
    return Step("replace", {"content": new})


def ids(agent: str, tool_name: str, keep: str | None = None) -> Step:
    args = {"agent": agent, "tool": tool_name}
    return Step("ids", args | {"keep": keep} if keep else args)


def snapshot(keep: str = "k1") -> Step:
    return Step("snapshot", {"keep": keep})


def many(size: int) -> Json:
    return content({f"a{n}": f"p{n}" for n in range(size)}, {f"t{n}": tool() for n in range(size)})
