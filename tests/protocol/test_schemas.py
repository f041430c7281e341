import inspect

import jsonschema
import pytest

import statecert
from statecert.backends.memory import MemoryBackend
from statecert.drive.executor import run_trace
from statecert.protocol.calls import COMMON, bundled
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from tests.support import context_on

INTERFACES = {
    "permissions": statecert.PermissionStore,
    "registry": statecert.RegistryStore,
    "fork": statecert.ForkStore,
    "replay": statecert.ReplayStore,
}


@pytest.mark.parametrize("suite", [COMMON, *SUITES])
def test_every_call_has_two_valid_schemas(suite):
    jsonschema.Draft202012Validator.check_schema(bundled(suite).schema("Done"))
    assert all(f"{method}.result" in bundled(suite).definitions for method in bundled(suite).calls)


@pytest.mark.parametrize("suite", SUITES)
def test_the_first_check_sends_every_method_and_both_validators_accept_the_replies(suite):
    with context_on(MemoryBackend, suite) as context:
        smoke_test = next(context.suite.generator.scenarios(Limits(True, context.capabilities, (6,))))
        events = [
            event for event in run_trace(context, smoke_test, audited=True).events if event.step.call != "release"
        ]
    assert {event.step.call for event in events} == set(bundled(suite).calls)
    for event in events:
        jsonschema.Draft202012Validator(bundled(suite).schema(f"{event.step.call}.result")).validate(event.reply)


@pytest.mark.parametrize("suite", SUITES)
def test_the_memory_stores_have_the_published_interfaces(suite):
    for method in set(bundled(suite).calls) - {"kept"}:
        wanted, got = (inspect.signature(getattr(c, method)) for c in (INTERFACES[suite], MemoryBackend.stores[suite]))
        assert list(got.parameters) == list(wanted.parameters)


def test_a_bad_reply_is_explained_with_its_path():
    reply = {"outcome": "published", "version": True}
    assert not bundled("registry").validator("update.result")(reply)
    assert bundled("registry").explain("update.result", reply) == "at $.version: true is not an integer"
