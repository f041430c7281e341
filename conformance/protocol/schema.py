"""The JSON Schemas of every call, and validation against them.

Each file in `schemas/` defines `<method>.params` and `<method>.result` for a suite's calls, and its `config`.
"""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

PROTOCOL_VERSION = 1
COMMON = "common"
MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_NESTING = 200

_FOLDER = files(__package__) / "schemas"


@cache
def suite_names() -> frozenset[str]:
    return frozenset(entry.name.removesuffix(".json") for entry in _FOLDER.iterdir()) - {COMMON}


@cache
def definitions(suite: str) -> dict[str, Any]:
    """A file's definitions joined to the common ones, with every reference local."""
    text = (_FOLDER / f"{suite}.json").read_text("utf-8").replace(f'"{COMMON}.json#', '"#')
    own: dict[str, Any] = json.loads(text)["$defs"]
    shared = {} if suite == COMMON else definitions(COMMON)
    return {name: schema for name, schema in shared.items() if "." not in name} | own


@cache
def methods(suite: str) -> tuple[str, ...]:
    return tuple(name.removesuffix(".params") for name in definitions(suite) if name.endswith(".params"))


def split_method(wire_method: str) -> tuple[str, str] | None:
    """The suite and method that a wire name stands for, if there is such a call."""
    suite, _, method = wire_method.rpartition("/")
    if suite and suite not in suite_names():
        return None
    return (suite or COMMON, method) if method in methods(suite or COMMON) else None


def schema(suite: str, name: str) -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": definitions(suite),
        "$ref": f"#/$defs/{name}",
    }


@cache
def validator(suite: str, name: str) -> Callable[[Any], bool]:
    import jsonschema_rs

    return jsonschema_rs.Draft202012Validator(schema(suite, name)).is_valid


def explain(suite: str, name: str, value: Any) -> str:
    """Why a value does not fit. jsonschema is a hundred times slower than the validator, and words it better."""
    import jsonschema

    checker = jsonschema.Draft202012Validator(schema(suite, name))
    try:
        error = jsonschema.exceptions.best_match(checker.iter_errors(value))
    except RecursionError:
        return "it is nested too deeply"
    if error is None:
        return f"it does not fit the schema {name}"
    message = error.message if len(error.message) < 240 else f"{error.message[:120]} ... {error.message[-100:]}"
    return f"at {error.json_path}: {message}"
