"""Jobs with faults beneath the store. benchmarks/faults.py runs every store of `stores`, on many seeds."""

import copy

import pytest
from msgspec.structs import replace

from statecert.diagnose.reproduction import rejudge
from statecert.errors import SetupError
from statecert.frameworks.disposable import refuse_data_outside
from statecert.reports.terminal import show_report
from statecert.transports.targets import factory_target
from tests.faults import stores
from tests.faults.running import SMALL, database, result_of

ONE_OF_EACH_KIND = [
    "HasNoTransaction",
    "TakesHalfAReply",
    "ReadsAFailedConnectAsEmpty",
    "KeepsAConnectionWhenCancelled",
    "IgnoresAShortWrite",
    "ReadsAnUnopenedFileAsEmpty",
    "NeverRollsBack",
    "SharesOneConnection",
]


@pytest.fixture(scope="module")
def server():
    with database() as running:
        yield running


def in_process(name):
    return factory_target(getattr(stores, f"bound_{name}"), name)


def has_a_finding(job):
    return bool(job.broken_rules)


def test_a_pop_that_is_sent_twice_is_shrunk_described_and_judged_again(server):
    plan = replace(SMALL, minimising_seconds=20)
    result = result_of("RetriesAPop", plan, target=in_process("RetriesAPop"), until=has_a_finding)
    [finding] = result.report.findings
    assert (finding.rule, [step.call for step in finding.shown]) == ("stacks.connection-loss", ["push", "pop"])
    assert "after the server has handled request 1 [RPOP], and before its reply" in finding.shown[1].arguments
    assert rejudge(stores.suite, result.traces[finding.trace]).rule == "connection-loss"


@pytest.mark.slow
@pytest.mark.parametrize("name", ONE_OF_EACH_KIND)
def test_a_planted_bug_is_found_under_its_rule(server, name):
    report = result_of(name, until=has_a_finding).report
    assert ([finding.rule for finding in report.findings], report.error) == (
        [f"stacks.{stores.PLANTED[name][1]}"],
        None,
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", stores.CORRECT)
def test_a_correct_store_passes(server, name):
    report = result_of(name).report
    assert report.verdict == "pass" and "(the same store object recovered)" in show_report(report, None)


@pytest.mark.slow
def test_core_accepts_an_object_that_never_reconnects_and_says_so(server):
    report = result_of("NeverReconnects", level="core").report
    assert report.verdict == "pass" and report.stats.stuck_after_connection_faults
    assert "the store object had to be replaced" in show_report(report, None)


@pytest.mark.slow
def test_a_server_that_goes_down_for_good_is_an_outage_and_no_finding():
    with database() as server:

        def go_down_after_a_fault(history):
            server.is_down |= bool(history.counts["connection_faults"])

        report = result_of("Raises", on_history=go_down_after_a_fault).report
    assert (report.verdict, report.findings) == ("error", []) and "as in an outage" in report.error


def test_a_server_behind_the_relay_must_be_disposable(server):
    before = dict(server.lists)
    with pytest.raises(SetupError, match=f"connects to 127.0.0.1:{server.server_address[1]}"):
        refuse_data_outside(copy.copy(stores.bound_Raises), 5)
    assert server.lists == before
