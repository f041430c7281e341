"""In each framework's suite, the directed traces find a store whose call raises, and one whose call never returns."""

import asyncio
import pkgutil

import pytest

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import resolve_target
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import Catalogue
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks

STORES = {
    "langgraph-checkpoint": ("langgraph", "langgraph.checkpoint.memory:InMemorySaver", "aput_writes"),
    "langgraph-store": ("langgraph", "langgraph.store.memory:InMemoryStore", "abatch"),
    "adk-session": ("google-adk", "google.adk.sessions:InMemorySessionService", "delete_session"),
    "adk-artifact": ("google-adk", "google.adk.artifacts:InMemoryArtifactService", "delete_artifact"),
    "openai-session": ("openai-agents", "agents:SQLiteSession", "pop_item"),
}


async def raises(*args, **kwargs):
    raise ZeroDivisionError


async def hangs(*args, **kwargs):
    await asyncio.sleep(3600)


@pytest.mark.parametrize(("rule", "fault"), [("well-formed", raises), ("responsive", hangs)])
@pytest.mark.parametrize("suite", STORES)
def test_a_failing_call_is_found_whatever_the_seed(suite, rule, fault, monkeypatch):
    package, target, method = STORES[suite]
    need_package(package)
    monkeypatch.setattr(pkgutil.resolve_name(target), method, fault)
    suites = Catalogue()
    with LivePort(resolve_target(target, suites=suites).as_disposable(), 1) as port:
        context = RunContext(suites[suite], port, False, frozenset())
        scenarios = context.suite.generator.scenarios(Limits(False, frozenset(), SIZES))
        failures = (run_trace(context, trace).failure for trace in scenarios)
        assert next(filter(None, failures)).rule == rule
