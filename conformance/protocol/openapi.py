"""The OpenAPI document of the HTTP transport, made from the JSON Schemas.

`python -m statecert.protocol.openapi > conformance/protocol/openapi.json` renews the copy that is shipped.
"""

import json
import re
import sys
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, PROTOCOL_VERSION, Interface, bundled, bundled_suites

_COMPONENTS = "#/components/schemas/"
_ABOUT = (
    "Each call is a POST whose body is its params. A refusal is a result, with status 200. "
    "Unknown fields are ignored on both sides. The body of any other status is free."
)


def shipped() -> bytes:
    return (files("statecert.protocol") / "openapi.json").read_bytes()


def rendered() -> str:
    return json.dumps(document(), indent=2) + "\n"


def served(suites: Mapping[str, Interface]) -> bytes:
    return shipped() if suites == bundled_suites() else json.dumps(document(suites)).encode()


def document(suites: Mapping[str, Interface] | None = None) -> Json:
    """By default, that of the bundled suites."""
    suites, common = suites or bundled_suites(), bundled(COMMON)
    paths, components = {}, {}
    for suite in (common, *suites.values()):
        for name, definition in suite.definitions.items():
            components[_component(suite, name)] = _relinked(suite, definition)
        for method in suite.calls:
            wire_method = method if suite is common else f"{suite.name}/{method}"
            paths[f"/v1/{wire_method}"] = {"post": _operation(suite, method)}
    components[_component(common, "open.params")]["allOf"] = [
        {
            "if": {"required": ["suite"], "properties": {"suite": {"const": suite.name}}},
            "then": {"properties": {"config": {"$ref": _COMPONENTS + _component(suite, "config")}}},
        }
        for suite in suites.values()
    ]
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "The statecert adapter protocol",
            "version": str(PROTOCOL_VERSION),
            "description": _ABOUT,
        },
        "paths": paths,
        "components": {"schemas": components},
    }


def _operation(suite: Interface, method: str) -> Json:
    def content(part: str) -> Json:
        return {"application/json": {"schema": {"$ref": _COMPONENTS + _component(suite, f"{method}.{part}")}}}

    responses = {
        "200": {"description": "The result, refusals included.", "content": content("result")},
        "400": {"description": "The request breaks its schema."},
    }
    if method != "hello":
        responses["404"] = {"description": "The store is unknown."}
    return {
        "operationId": method if suite.name == COMMON else f"{suite.name}_{method}",
        "tags": [suite.name],
        "requestBody": {"required": True, "content": content("params")},
        "responses": responses,
    }


def _component(suite: Interface, name: str) -> str:
    """Suites reuse names, such as Session, so each has its suite's as a prefix."""
    is_shared = suite.definitions[name] is bundled(COMMON).definitions.get(name)
    return name if is_shared else f"{suite.name}.{name}"


def _relinked(suite: Interface, definition: Json) -> Any:
    text = json.dumps(definition)
    return json.loads(re.sub(r'#/\$defs/([^"]+)', lambda ref: _COMPONENTS + _component(suite, ref[1]), text))


if __name__ == "__main__":
    sys.stdout.write(rendered())
