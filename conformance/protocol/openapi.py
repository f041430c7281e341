"""The OpenAPI document of the HTTP transport, made from the JSON Schemas.

`python -m statecert.protocol.openapi > conformance/protocol/openapi.json` renews the copy that is shipped.
"""

import json
import re
import sys
from importlib.resources import files
from typing import Any

from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, PROTOCOL_VERSION, bundled, bundled_suites

_COMPONENTS = "#/components/schemas/"
_ABOUT = (
    "Each call is a POST whose body is its params. A refusal is a result, with status 200. "
    "Unknown fields are ignored on both sides. The body of any other status is free."
)


def shipped() -> bytes:
    return (files("statecert.protocol") / "openapi.json").read_bytes()


def rendered() -> str:
    return json.dumps(document(), indent=2) + "\n"


def document() -> Json:
    suites = list(bundled_suites())
    paths, components = {}, {}
    for suite in (COMMON, *suites):
        for name, definition in bundled(suite).definitions.items():
            components[_component(suite, name)] = _relinked(suite, definition)
        for method in bundled(suite).calls:
            wire_method = method if suite == COMMON else f"{suite}/{method}"
            paths[f"/v1/{wire_method}"] = {"post": _operation(suite, method)}
    components[_component(COMMON, "open.params")]["allOf"] = [
        {
            "if": {"required": ["suite"], "properties": {"suite": {"const": suite}}},
            "then": {"properties": {"config": {"$ref": _COMPONENTS + _component(suite, "config")}}},
        }
        for suite in suites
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


def _operation(suite: str, method: str) -> Json:
    def content(part: str) -> Json:
        return {"application/json": {"schema": {"$ref": _COMPONENTS + _component(suite, f"{method}.{part}")}}}

    responses = {
        "200": {"description": "The result, refusals included.", "content": content("result")},
        "400": {"description": "The request breaks its schema."},
    }
    if method != "hello":
        responses["404"] = {"description": "The store is unknown."}
    return {
        "operationId": method if suite == COMMON else f"{suite}_{method}",
        "tags": [suite],
        "requestBody": {"required": True, "content": content("params")},
        "responses": responses,
    }


def _component(suite: str, name: str) -> str:
    """Suites reuse names, such as Session, so each has its suite's as a prefix."""
    is_shared = bundled(suite).definitions[name] is bundled(COMMON).definitions.get(name)
    return name if is_shared else f"{suite}.{name}"


def _relinked(suite: str, definition: Json) -> Any:
    text = json.dumps(definition)
    return json.loads(re.sub(r'#/\$defs/([^"]+)', lambda ref: _COMPONENTS + _component(suite, ref[1]), text))


if __name__ == "__main__":
    sys.stdout.write(rendered())
