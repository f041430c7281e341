"""A pause point that comes too early hides no race, whether or not the backend declares `concurrent`."""

import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.diagnose.reproduction import rejudge, reproduce
from statecert.drive.executor import run_trace
from statecert.models.trace import Step, Stop, Trace
from statecert.protocol.backend import refused
from statecert.strategies.permissions import steps
from statecert.suite.catalogue import SUITES
from tests.backends.contrary import backend_of
from tests.engine.jobs import BARE
from tests.support import broken_rules, context_on, run_job

HELD_RACES = replace(BARE, schedules=0)


class ChecksTheSealBeforeTheLock(MemoryPermissions):
    def apply(self, session, grant, pause):
        pause()
        if session in self.sealed:
            return refused("session_ended")
        with self.lock:
            was_sealed = self.sealed & {session}
            self.sealed -= was_sealed
            reply = super().apply(session, grant, lambda: None)
            self.sealed |= was_sealed
            return reply


class BuildsOnAnEarlyRead(MemoryRegistry):
    def update(self, edits, fail, pause):
        pause()
        draft = MemoryRegistry({"content": self.snapshot()["content"]})
        reply = draft.update(edits, fail, lambda: None)
        return reply if fail else self.replace(draft.snapshot()["content"])


@pytest.mark.parametrize("capabilities", [["hold"], ["hold", "concurrent"]])
def test_the_race_is_filed_under_the_rule_of_the_hold_and_can_be_reproduced(capabilities):
    backend = backend_of("permissions", ChecksTheSealBeforeTheLock, capabilities)
    result = run_job(backend, rules=["seal-race"], plan=replace(HELD_RACES, minimising_seconds=20))
    (saved,) = result.traces.values()
    assert [step.call for step in saved.steps] == ["apply", "end", "read"]
    assert saved.rule == "permissions.seal-race"
    assert rejudge(SUITES["permissions"], saved).rule == "seal-race"
    moved = replace(saved, steps=(replace(saved.steps[0], stops=(Stop("gone.py", 1),)), *saved.steps[1:]))
    with context_on(backend, "permissions") as context:
        assert [reproduce(context, one).rule for one in (saved, moved)] == ["seal-race"] * 2
    with context_on(backend_of("permissions", MemoryPermissions, capabilities), "permissions") as context:
        assert reproduce(context, saved).failure is None


def test_a_lost_update_behind_an_early_pause_is_found():
    backend = backend_of("registry", BuildsOnAnEarlyRead, ["hold"])
    assert broken_rules(run_job(backend, rules=["no-lost-update"], plan=replace(HELD_RACES, held_races=0))) == []
    assert broken_rules(run_job(backend, rules=["no-lost-update"], plan=HELD_RACES)) == ["registry.no-lost-update"]


@pytest.mark.parametrize("suite", ["permissions", "registry", "fork"])
def test_a_correct_backend_that_declares_only_hold_passes(suite):
    report = run_job(backend_of(suite, MemoryBackend.stores[suite], ["hold"]), level="core", plan=HELD_RACES).report
    assert (report.findings, report.stats.overlaps) == ([], 0)
    assert report.stats.schedules


def test_hold_alone_allows_no_race_but_that_of_a_pausing_call_and_a_write():
    grant, end, read = steps.apply("s1", steps.rule(), steps.add()), Step("end", {"session": "s1"}), steps.read("s1")

    def calls_sent(*pair, as_hold=True):
        race = (replace(step, client=at + 1, stops=(), as_hold=as_hold) for at, step in enumerate(pair))
        return len(run_trace(context, Trace({}, tuple(race))).events)

    with context_on(backend_of("permissions", MemoryPermissions, ["hold"]), "permissions") as context:
        assert calls_sent(grant, end) == 2
        assert calls_sent(end, grant) == calls_sent(grant, read) == calls_sent(grant, end, as_hold=False) == 0
