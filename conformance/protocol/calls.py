"""A suite's calls as the wire sees them: their JSON Schemas, and what an adapter must do besides answering.

Each file in `schemas/` defines `<method>.params` and `<method>.result` for a suite's calls, and its `config`.
Its `calls` give the traits of those that have any.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from statecert.protocol.backend import Json
from statecert.structs import Struct, convert

PROTOCOL_VERSION = 1
COMMON = "common"
MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_NESTING = 200

_FOLDER = files(__package__) / "schemas"
_MAX_EXPLAINED_CHARACTERS = 200_000
"""Of a longer value, the validator names the first fault."""


class Traits(Struct, frozen=True, forbid_unknown_fields=True):
    waits: bool = False
    """It may wait for a held call, so later calls must be able to overtake it."""
    local: bool = False
    """It works on what one attachment has in memory, so a second process is never sent it."""
    runs_a_program: bool = False
    """It needs a framework's runtime, so no adapter is asked to write it."""
    fault: str | None = None
    """The param that injects a fault, for a backend that declares `faults`."""
    keeps: str | None = None
    """The param that names a handle, under which the adapter keeps the very object that the store returned."""
    takes: str | None = None
    """The param that names such a handle."""
    keyword: str | None = None
    """The argument in which the store gets the kept object. Without one, the adapter answers with that object."""


class Interface:
    def __init__(self, name: str, definitions: Json, traits: Mapping[str, Traits] = {}) -> None:
        self.name = name
        shared = {} if name == COMMON else bundled(COMMON).definitions
        self.definitions: Json = {key: shape for key, shape in shared.items() if "." not in key} | definitions
        methods = (key.removesuffix(".params") for key in definitions if key.endswith(".params"))
        self.calls = {method: traits.get(method, Traits()) for method in methods}
        self.direct_calls = {method: call for method, call in self.calls.items() if not call.runs_a_program}
        self.waiting = frozenset(method for method, call in self.calls.items() if call.waits)
        self.fault_params = frozenset(call.fault for call in self.calls.values() if call.fault)
        self.staging_params = self.fault_params | {"hold"}
        """The params that only some targets take."""
        self.handle_params = frozenset(key for call in self.calls.values() for key in (call.keeps, call.takes) if key)
        self.validator = cache(self._validator)

    def schema(self, name: str) -> Json:
        dialect = "https://json-schema.org/draft/2020-12/schema"
        return {"$schema": dialect, "$defs": self.definitions, "$ref": f"#/$defs/{name}"}

    def params(self, method: str) -> list[str]:
        shape = self.definitions[f"{method}.params"]
        if "$ref" in shape:
            shape = self.definitions[shape["$ref"].rpartition("/")[2]]
        return [name for name in shape["properties"] if name != "store"]

    def explain(self, name: str, value: Any) -> str:
        """Why a value does not fit. jsonschema is a hundred times slower than the validator, and words it better."""
        import jsonschema
        import jsonschema_rs

        try:
            if len(repr(value)) > _MAX_EXPLAINED_CHARACTERS:
                jsonschema_rs.Draft202012Validator(self.schema(name)).validate(value)
            checker = jsonschema.Draft202012Validator(self.schema(name))
            error = jsonschema.exceptions.best_match(checker.iter_errors(value))
        except RecursionError:
            return "it is nested too deeply"
        except jsonschema_rs.ValidationError as first:
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first.instance_path)
            return _located(f"${path}", first.message)
        if error is None:
            return f"it does not fit the schema {name}"
        while len(meant := _branches_meant(error)) == 1:
            error = jsonschema.exceptions.best_match(meant[0])
        return _located(error.json_path, _in_json_terms(error))

    def _validator(self, name: str) -> Callable[[Any], bool]:
        import jsonschema_rs

        return jsonschema_rs.Draft202012Validator(self.schema(name)).is_valid


def _branches_meant(error: Any) -> list[list[Any]]:
    """Of a choice between shapes: the faults under each shape whose tag, such as `op`, the value has."""
    branches: dict[int, list[Any]] = {}
    for fault in error.context:
        branches.setdefault(fault.relative_schema_path[0], []).append(fault)
    return [faults for faults in branches.values() if not any(one.validator in ("const", "enum") for one in faults)]


def _in_json_terms(error: Any) -> str:
    """jsonschema spells values as Python does, and the adapter may be in any language."""
    value, allowed = json.dumps(error.instance), error.validator_value
    if error.validator == "type":
        names = [allowed] if isinstance(allowed, str) else allowed
        kinds = (name if name == "null" else f"{'an' if name[0] in 'aio' else 'a'} {name}" for name in names)
        return f"{value} is not {' or '.join(kinds)}"
    if error.validator in ("enum", "const"):
        return f"{value} is not {'one of ' * (error.validator == 'enum')}{json.dumps(allowed)}"
    message: str = error.message
    return value + message.removeprefix(repr(error.instance)) if message.startswith(repr(error.instance)) else message


def _located(path: str, message: str) -> str:
    return f"at {path}: {message if len(message) < 240 else f'{message[:120]} ... {message[-100:]}'}"


@cache
def bundled(name: str) -> Interface:
    document = json.loads((_FOLDER / f"{name}.json").read_text("utf-8").replace(f'"{COMMON}.json#', '"#'))
    traits = {method: convert(given, Traits) for method, given in document.get("calls", {}).items()}
    return Interface(name, document["$defs"], traits)


@cache
def bundled_suites() -> Mapping[str, Interface]:
    names = sorted(entry.name.removesuffix(".json") for entry in _FOLDER.iterdir())
    return {name: bundled(name) for name in names if name != COMMON}


def find_call(wire_method: str, suites: Mapping[str, Interface]) -> tuple[Interface, str] | None:
    """The interface and the method that a wire name stands for, if there is such a call."""
    suite, _, method = wire_method.rpartition("/")
    interface = suites.get(suite) if suite else bundled(COMMON)
    return (interface, method) if interface and method in interface.calls else None
