"""The schema of a call's params, as the OpenAPI document has it and as an adapter may fairly read it."""

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import jsonschema_rs

from statecert.protocol import openapi
from statecert.protocol.backend import Json

_CAPABILITY_OF = {"hold": "hold", "fault": "faults"}


@cache
def _document() -> Any:
    return json.loads(openapi.shipped())


@cache
def params_schema(suite: str, method: str) -> Json:
    """With no references. That of `open` has this suite's config."""
    body = _document()["paths"][f"/v1/{method}"]["post"]["requestBody"]
    params: Json = _inlined(body["content"]["application/json"]["schema"])
    if method == "open":
        by_suite = {case["if"]["properties"]["suite"]["const"]: case["then"] for case in params.pop("allOf")}
        params["properties"] |= by_suite[suite]["properties"]
    return params


def _inlined(value: Any) -> Any:
    if isinstance(value, list):
        return [_inlined(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$ref" in value:
        return _inlined(_document()["components"]["schemas"][value["$ref"].rpartition("/")[2]])
    return {key: _inlined(item) for key, item in value.items()}


def rewritten(shape: Json, rewrite: Callable[[Json], Json]) -> Json:
    """A copy in which each subschema has been through `rewrite`, innermost first."""
    shape = dict(shape)
    for keyword in shape.keys() & {"items", "additionalProperties"}:
        shape[keyword] = rewritten(shape[keyword], rewrite)
    for keyword in shape.keys() & {"oneOf", "anyOf", "allOf"}:
        shape[keyword] = [rewritten(branch, rewrite) for branch in shape[keyword]]
    if "properties" in shape:
        shape["properties"] = {name: rewritten(field, rewrite) for name, field in shape["properties"].items()}
    return rewrite(shape)


@cache
def fits(suite: str, method: str) -> Callable[[Any], bool]:
    return jsonschema_rs.Draft202012Validator(params_schema(suite, method)).is_valid


@cache
def fits_but_for_counters(suite: str, method: str) -> Callable[[Any], bool]:
    def unbounded(shape: Json) -> Json:
        return {"type": "integer"} if shape.get("minimum") == 0 else shape

    return jsonschema_rs.Draft202012Validator(rewritten(params_schema(suite, method), unbounded)).is_valid


@cache
def may_seem_to_fit(suite: str, method: str, capabilities: frozenset[str]) -> Callable[[Any], bool]:
    """False only for a missing field, a wrong JSON type or an unknown `op`, which no reading of the protocol allows."""
    params = rewritten(params_schema(suite, method), _lenient)
    unused = {"dir"} | {field for field, capability in _CAPABILITY_OF.items() if capability not in capabilities}
    params["properties"] = {name: field for name, field in params["properties"].items() if name not in unused}
    return jsonschema_rs.Draft202012Validator(params).is_valid


def _lenient(shape: Json) -> Json:
    shape = {keyword: value for keyword, value in shape.items() if keyword not in ("pattern", "minimum", "maximum")}
    if shape.keys() - {"description"} == {"type"} and shape["type"] == "object":
        # An adapter passes a free-form object on as it came.
        return {}
    if "properties" not in shape:
        return shape
    fields, required = {}, []
    for name, field in shape["properties"].items():
        # Which words are allowed is the backend's business. A typed adapter cannot tell an absent field from a null.
        fields[name] = {"type": "string"} if "enum" in field and name != "op" else field
        if name not in shape.get("required", ()):
            fields[name] = {"anyOf": [{"type": "null"}, fields[name]]}
        elif not field or not jsonschema_rs.is_valid(field, None):
            required.append(name)
    return shape | {"properties": fields, "required": required}
