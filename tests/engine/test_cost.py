"""A suite that states no cost has it measured."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from statecert import Suite, bind, draw
from statecert.generate import cost
from tests.declared.test_declared_suites import report_on
from tests.support import QUICK


@pytest.mark.slow
@pytest.mark.parametrize(("given", "seconds_per_call", "measured"), [(None, 0.001, 0), (None, 0.07, 8), (1, 0.07, 0)])
def test_a_slow_store_gets_fewer_random_calls_and_the_report_says_so(given, seconds_per_call, measured, monkeypatch):
    suite = Suite("timed", initial=0, rules={"answers": "It must answer."}, cost=given)
    calls = []

    @suite.write("answers", step=draw.integers())
    def add(state, step):
        return state, None

    monkeypatch.setattr(cost, "time", SimpleNamespace(monotonic=lambda: len(calls) * seconds_per_call))
    plan = replace(QUICK, calls=2000, random_seconds=20, overlaps=0)
    report = report_on(bind(suite, open=list, add=lambda _, step: calls.append(step)), plan, "core")
    assert report.verdict == "pass"
    assert (len(calls) < 1000) == bool(measured)
    assert any(f"cost={measured}." in note for note in report.notes) == bool(measured)
