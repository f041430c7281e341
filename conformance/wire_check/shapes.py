"""The schema of a call's params, as the OpenAPI document has it and as an adapter may fairly read it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jsonschema_rs

from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, Interface, bundled, find_call

_CAPABILITY_OF = {"hold": "hold", "fault": "faults"}
_BOUNDS = ("pattern", "minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems")


def call_of(suite: Interface, method: str) -> tuple[Interface, str]:
    """Returns the interface that defines a wire method, and the method's name there."""
    return find_call(method, {suite.name: suite}) or (bundled(COMMON), "")


@cache
def params_schema(suite: Interface, method: str) -> Json:
    """Returns the schema of a method's params, with no references. That of `open` has this suite's config."""
    interface, name = call_of(suite, method)
    params: Json = _inlined(interface.definitions[f"{name}.params"], interface)
    if method == "open":
        params["properties"]["config"] = _inlined(suite.definitions["config"], suite)
    return params


def _inlined(value: Any, interface: Interface) -> Any:
    if isinstance(value, list):
        return [_inlined(item, interface) for item in value]
    if not isinstance(value, dict):
        return value
    if "$ref" in value:
        return _inlined(interface.definitions[value["$ref"].rpartition("/")[2]], interface)
    return {key: _inlined(item, interface) for key, item in value.items()}


def rewritten(shape: Json, rewrite: Callable[[Json], Json]) -> Json:
    """Returns a copy in which each subschema has been through `rewrite`, innermost first."""
    shape = dict(shape)
    for keyword in shape.keys() & {"items", "additionalProperties"}:
        if isinstance(shape[keyword], dict):
            shape[keyword] = rewritten(shape[keyword], rewrite)
    for keyword in shape.keys() & {"oneOf", "anyOf", "allOf"}:
        shape[keyword] = [rewritten(branch, rewrite) for branch in shape[keyword]]
    if "properties" in shape:
        shape["properties"] = {name: rewritten(field, rewrite) for name, field in shape["properties"].items()}
    return rewrite(shape)


@cache
def fits(suite: Interface, method: str) -> Callable[[Any], bool]:
    return jsonschema_rs.Draft202012Validator(params_schema(suite, method)).is_valid


@cache
def fits_but_for_counters(suite: Interface, method: str) -> Callable[[Any], bool]:
    def unbounded(shape: Json) -> Json:
        return {"type": "integer"} if shape.get("minimum") == 0 else shape

    return jsonschema_rs.Draft202012Validator(rewritten(params_schema(suite, method), unbounded)).is_valid


@cache
def may_seem_to_fit(suite: Interface, method: str, capabilities: frozenset[str]) -> Callable[[Any], bool]:
    """Returns a validator that fails only a missing field, a wrong JSON type or an unknown `op`."""
    params = rewritten(params_schema(suite, method), _lenient)
    unused = {"dir"} | {field for field, capability in _CAPABILITY_OF.items() if capability not in capabilities}
    params["properties"] = {name: field for name, field in params["properties"].items() if name not in unused}
    return jsonschema_rs.Draft202012Validator(params).is_valid


def _lenient(shape: Json) -> Json:
    shape = {keyword: value for keyword, value in shape.items() if keyword not in _BOUNDS}
    if shape.keys() - {"description"} == {"type"} and shape["type"] == "object":
        # An adapter passes a free-form object on as it came.
        return {}
    if "properties" not in shape:
        return shape
    fields, required = {}, []
    for name, field in shape["properties"].items():
        # Which words are allowed is the backend's business. A typed adapter cannot tell an absent field from a null.
        fields[name] = _any_like(field["enum"]) if "enum" in field and name != "op" else field
        if name not in shape.get("required", ()):
            fields[name] = {"anyOf": [{"type": "null"}, fields[name]]}
        elif not field or not jsonschema_rs.is_valid(field, None):
            required.append(name)
    return shape | {"properties": fields, "required": required}


def _any_like(words: list[Any]) -> Json:
    return {"type": "string"} if all(isinstance(word, str) for word in words) else {}
