"""Writes Schemathesis's bodies for each call as JSON. They know nothing of a store's state, or of what is never sent.

Usage: python -m statecert.wire_check.generation SEED, with each suite's schemas as JSON on stdin.
"""

import json
import pkgutil
import sys
import zlib
from typing import Any

import hypothesis
import schemathesis
from schemathesis import GenerationMode

from statecert.protocol.backend import Json
from statecert.protocol.calls import COMMON, Interface, bundled
from statecert.transports.codec import decode, encode
from statecert.wire_check.shapes import params_schema, rewritten

_EXAMPLES = 12
_MAX_RANDOM_SCHEMA = 1500
"""Characters of a field's schema. Random values of a larger one take seconds, and are never ones that may be sent."""


def bodies_of(suite: Interface, seed: str) -> dict[str, list[Any]]:
    bodies = {method: _boundary_bodies(suite, method) for method in bundled(COMMON).calls}
    for method in (f"{suite.name}/{name}" for name in suite.calls):
        bodies[method] = _boundary_bodies(suite, method) + _random_bodies(suite, method, seed)
    return bodies


def _boundary_bodies(suite: Interface, method: str) -> list[Any]:
    """Returns bodies with each field in turn missing, of each wrong type, and at and past each bound."""
    api = _api(method, rewritten(params_schema(suite, method), _filled))
    cases = _coverage_cases(api, api[f"/v1/{method}"]["POST"])
    # The other HTTP methods are no part of the protocol.
    return [case.body for case in cases if case.method == "POST" and _is_json(case.body)]


def _coverage_cases(api: Any, operation: Any) -> Any:
    options = {"generation_modes": list(GenerationMode), "generation_config": api.config.generation}
    if hasattr(api, "iter_coverage_cases"):
        return api.iter_coverage_cases(operation, **options)
    # Before Schemathesis 4.19. Only such a release can be installed beside langgraph-api.
    generate = pkgutil.resolve_name("schemathesis.generation.hypothesis.builder:generate_coverage_cases")
    return generate(
        operation=operation,
        auth_storage=None,
        as_strategy_kwargs={},
        generate_duplicate_query_parameters=False,
        unexpected_methods=set(),
        **options,
    )


def _random_bodies(suite: Interface, method: str, seed: str) -> list[Json]:
    """Returns bodies that fit, but for the large fields that they lack."""
    fields = params_schema(suite, method)["properties"]
    small = {name: field for name, field in fields.items() if len(json.dumps(field)) <= _MAX_RANDOM_SCHEMA}
    if len(small) == 1:
        return []
    shape = rewritten({"type": "object", "properties": small, "required": list(small)}, _closed)
    strategy = _api(method, shape)[f"/v1/{method}"]["POST"].as_strategy()
    bodies: list[Json] = []

    # Every field is set: with CI in the environment, Hypothesis would otherwise change some.
    @hypothesis.settings(
        max_examples=_EXAMPLES,
        phases=[hypothesis.Phase.generate],
        database=None,
        derandomize=False,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        backend="hypothesis",
    )
    @hypothesis.seed(zlib.crc32(f"{seed}:{method}".encode()))
    @hypothesis.given(strategy)
    def collect(case: Any) -> None:
        bodies.append(case.body)

    collect()
    return bodies


def _api(method: str, shape: Json) -> schemathesis.BaseSchema:
    """Returns a document of one operation. The config is given, so that no user's schemathesis.toml is read."""
    operation = {"requestBody": {"required": True, "content": {"application/json": {"schema": shape}}}}
    document = {
        "openapi": "3.1.0",
        "info": {"title": "", "version": ""},
        "paths": {f"/v1/{method}": {"post": operation}},
    }
    config = schemathesis.Config.from_dict({"generation": {"allow-x00": False, "codec": "utf-8"}})
    return schemathesis.openapi.from_dict(document, config=config)


def _filled(shape: Json) -> Json:
    """Forbids empty strings, since an empty id is never sent and would be a second fault."""
    return shape | {"minLength": 1} if shape.get("type") == "string" and "pattern" not in shape else shape


def _closed(shape: Json) -> Json:
    """Forbids further fields, since a random one could bear a name that means something, such as `hold`."""
    return shape | {"additionalProperties": False} if "properties" in shape else shape


def _is_json(body: Any) -> bool:
    return body is None or isinstance(body, dict | list | str | int | float)


if __name__ == "__main__":
    suites = [Interface(name, definitions) for name, definitions in decode(sys.stdin.buffer.read()).items()]
    sys.stdout.buffer.write(encode({suite.name: bodies_of(suite, sys.argv[1]) for suite in suites}))
