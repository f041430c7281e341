"""After a fault, a job sends earlier writes again, with the same serial numbers. Each model must allow for that."""

import pytest

from statecert.drive.executor import run_trace
from statecert.drive.first_check import learn_calls, scenarios
from statecert.frameworks.interfaces import interfaces
from statecert.models.trace import Trace
from tests.frameworks.programs import context_on
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks

WHOLE_STORES = {
    "adk-session": "google.adk.sessions:InMemorySessionService",
    "langgraph-checkpoint": "tests.frameworks.langgraph_bugs:Saver",
    "langgraph-store": "tests.frameworks.langgraph_bugs:Store",
}
"""These suites' reference stores have only what a program needs."""


@pytest.mark.parametrize("interface", interfaces(), ids=lambda interface: interface.suite)
def test_a_correct_store_passes_each_scenario_with_its_writes_sent_twice(interface):
    need_package(interface.framework.distribution)
    with context_on(WHOLE_STORES.get(interface.suite, interface.references[0])) as context:
        learn_calls(context)
        failed = []
        for trace in scenarios(context):
            steps = [one for step in trace.steps for one in [step] * (1 + (step.call in context.suite.model.writes))]
            history = run_trace(context, Trace(trace.config, tuple(steps)), audited=True)
            if history.failure:
                failed.append((history.failure.rule, history.failure.violation.expected, history.trace.steps[-3:]))
    assert failed == []
