"""A skipped rule takes no other rule's test with it."""

import asyncio

import pytest
from msgspec.structs import replace

from statecert import Suite, bind, draw
from statecert.backends.memory.registry import MemoryRegistry
from tests.backends.contrary import backend_of
from tests.engine.jobs import BARE, failed, report_of
from tests.support import broken_rules, run_job


def counter(*strict):
    suite = Suite(
        "counter", initial=0, rules={"counts": "It counts."}, strict_rules=dict.fromkeys(strict, "It holds."), cost=20
    )

    @suite.write("counts")
    def bump(state):
        return state + 1, None

    @suite.read("counts")
    def total(state):
        return state

    return suite


class OneAtATime:
    """It raises if a write begins before the last one has ended, as after a cancellation."""

    count, is_busy = 0, False

    async def bump(self):
        if self.is_busy:
            raise RuntimeError("another operation is in progress")
        self.is_busy = True
        await asyncio.sleep(0)
        self.count, self.is_busy = self.count + 1, False

    async def total(self):
        return self.count


@pytest.mark.parametrize(("capability", "rule"), [("concurrent", "linearizable"), ("cancellable", "cancel-safe")])
def test_an_exception_is_found_in_the_traces_of_a_skipped_rule(capability, rule):
    backend = bind(counter(), open=OneAtATime, capabilities=[capability])
    assert failed(report_of(backend, skip=[rule])) == ["well-formed"]


def test_the_traces_of_a_rule_that_is_outside_the_level_or_not_asked_for_are_not_run():
    strict = bind(counter("cancel-safe"), open=OneAtATime, capabilities=["cancellable"])
    both = bind(counter(), open=OneAtATime, capabilities=["cancellable", "concurrent"])
    for report in report_of(strict), report_of(both, rules=["counts"]):
        assert (report.verdict, report.stats.schedules) == ("pass", 0)


def test_a_malformed_reply_after_a_reopen_is_found_without_durable():
    class Forgetful(MemoryRegistry):
        is_reopened = False

        def version(self):
            return {"version": "?"} if self.is_reopened else super().version()

    class Backend(backend_of("registry", Forgetful, ["durable"])):
        def open(self, store, suite, config, folder, resume):
            self.saved = self.saved if resume else super().open(store, suite, config, folder, resume)
            self.saved.is_reopened = resume
            return self.saved

    result = run_job(Backend, skip=["durable"], plan=replace(BARE, reopens=10))
    assert broken_rules(result) == ["registry.well-formed"]


def test_a_skipped_rule_that_is_broken_hides_no_fault_that_needs_a_longer_trace():
    suite = Suite("pair", initial=0, rules={"counts": "It counts.", "pings": "A ping is answered with 1."})

    @suite.write("pings")
    def ping(state):
        return state, 1

    @suite.write("counts", by=draw.choice(1, 2))
    def bump(state, by):
        return state + by, state + by

    class Store:
        count = 0

        def ping(self):
            return 0

        def bump(self, by):
            self.count += by
            return min(self.count, 14)

    report = report_of(bind(suite, open=Store), replace(BARE, calls=300), skip=["pings"])
    assert failed(report) == ["counts"]
