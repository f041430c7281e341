"""A write that is cut short is followed by writes, which show the damage that no read does."""

import pytest
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.drive.schedules import other_schedules
from statecert.jobs.resolving import resolve_target
from statecert.models.trace import Step, Trace
from statecert.transports.targets import factory_target
from tests.engine import accounts
from tests.engine.jobs import BARE, failed, report_of, statuses


@pytest.mark.parametrize(("torn", "first"), [("register", "rows"), ("register", "index"), ("remove", "rows")])
def test_a_torn_write_is_found_on_every_seed(torn, first):
    backend = accounts.in_memory(accounts.InMemory, torn, first)
    assert [failed(report_of(backend, seed=seed)) for seed in range(3)] == [["cancel-safe"]] * 3


@pytest.mark.parametrize("kind", [accounts.InMemory, accounts.WaitsFirst])
def test_writes_that_cannot_be_torn_pass(kind):
    report = report_of(accounts.in_memory(kind))
    assert statuses(report)["cancel-safe"] == "passed"
    assert bool(report.stats.cancellations) == (kind is accounts.WaitsFirst)


def test_a_suite_that_demands_no_atomic_write_passes():
    backend = accounts.in_memory(accounts.InMemory, "remove", suite=accounts.declared(atomic=False))
    assert statuses(report_of(backend))["cancel-safe"] == "passed"


@pytest.mark.parametrize(("atomic", "hits"), [(True, 1), (False, 0)])
def test_only_a_cancellation_that_was_made_and_judged_is_a_hit(atomic, hits):
    backend = accounts.in_memory(accounts.WaitsFirst, suite=accounts.declared(atomic))
    trace = Trace({}, (Step("register", {"name": "ann"}, cancel=True, stops=()),))
    with LivePort(factory_target(lambda: backend, "test")) as port:
        context = RunContext(backend.suite, port, False, frozenset(["cancellable"]))
        survey, cut = (run_trace(context, one.trace, audited=True) for one in list(other_schedules(context, trace)))
    assert (survey.hits.count("cancel-safe"), cut.hits.count("cancel-safe")) == (0, hits)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "broken"), [("torn_in_files", ["durable"]), ("whole_in_files", [])])
def test_a_remove_that_a_kill_tears_is_found(name, broken):
    target = resolve_target(f"tests.engine.accounts:{name}")
    report = report_of(getattr(accounts, name), replace(BARE, reopens=5), target=target)
    assert failed(report) == broken
    assert report.stats.kills
