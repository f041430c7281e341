import jsonschema
import pytest

from statecert.protocol import openapi
from statecert.protocol.calls import COMMON, bundled
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES


def fits(path, value):
    document = openapi.document()
    body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]
    return jsonschema.Draft202012Validator(document | body).is_valid(value)


def test_the_shipped_document_is_fresh():
    renew = "python -m statecert.protocol.openapi > conformance/protocol/openapi.json"
    assert openapi.shipped().decode() == openapi.rendered(), renew


def test_every_call_has_a_path():
    calls = [*bundled(COMMON).calls, *(f"{suite}/{name}" for suite in SUITES for name in bundled(suite).calls)]
    assert sorted(openapi.document()["paths"]) == sorted(f"/v1/{call}" for call in calls)


@pytest.mark.parametrize("suite", ["registry", "fork"])
def test_the_config_of_open_depends_on_its_suite(suite):
    config = next(SUITES[suite].generator.scenarios(Limits(False, frozenset(), (6,)))).config
    opening = {"store": "s", "suite": suite, "resume": False}
    assert fits("/v1/open", opening | {"config": config})
    assert not fits("/v1/open", opening | {"config": {}})


@pytest.mark.slow
def test_the_document_is_valid_openapi_to_schemathesis():
    import schemathesis

    api = schemathesis.openapi.from_dict(openapi.document(), config=schemathesis.Config())
    api.validate()
    assert len([operation.ok() for operation in api.get_all_operations()]) == len(openapi.document()["paths"])
