import asyncio
import contextlib
import itertools
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.bugs import bank, first_use, windows_in_asyncio, windows_in_files, windows_in_threads
from statecert.bugs.planting_in_parts import AsyncStore, PartsBackend
from statecert.diagnose.reproduction import rejudge
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.drive.port import Playback, TapeMismatch
from statecert.drive.schedules import other_schedules
from statecert.jobs import runner
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.selection import select
from statecert.models.rules import OF_FAULTS
from statecert.models.trace import Step, Stop, Trace
from statecert.reports.finding_text import show_finding
from statecert.reports.html import report_html
from statecert.reports.timeline import timeline_of
from statecert.suite.catalogue import SUITES
from statecert.transports.dispatcher import BadRequest, Dispatcher
from statecert.transports.targets import factory_target
from tests.declared import shelves
from tests.engine.jobs import BARE, failed, report_of
from tests.scheduler.styles import STYLES, OneLock, Style
from tests.support import QUICK, ROOT, broken_rules, context_on, read_report, run_job, statecert

ONLY_SCHEDULES = replace(QUICK, calls=0, overlaps=0, reopens=0, kills=0, directed_kills=0, held_races=0, sizes=(6,))
"""Nothing is left to luck, or to how busy the machine is."""
UNTIL_FOUND = replace(ONLY_SCHEDULES, schedules=2000, line_kills=12, minimising_seconds=0)
NARROW = [
    name
    for name in bank()
    if any(hasattr(one, name) for one in (windows_in_threads, windows_in_asyncio, windows_in_files, first_use))
]

EMPTY = {"content": {"agents": {}, "tools": {}}}
REPLACE = Step("replace", {"content": {"agents": {"a": "p"}, "tools": {}}})
RACE = Trace(EMPTY, (replace(REPLACE, client=1), replace(REPLACE, client=2), Step("snapshot")))


def registry_of(store):
    return partial(PartsBackend, store, "registry")


def hunt(name, plan=UNTIL_FOUND, timeout=60):
    bug = bank()[name]
    # A write that a kill can tear is torn by a full disk too.
    settings = Settings(label=name, selection=select(SUITES, "core", [bug.suite], skip=OF_FAULTS), plan=plan, seed=1)
    port = LivePort(resolve_target(bug.target), timeout)
    result = runner.run_job(port, settings, until=lambda job: bug.rule in job.broken_rules)
    assert broken_rules(result) == [bug.rule]
    return result


def failures(factory, trace):
    with context_on(factory, "registry") as context:
        context = context.with_timing(long_settle=True)
        yield from (outcome for outcome in other_schedules(context, trace) if outcome.failure)


def quotes(outcome):
    return [halt.text for event in outcome.events if event.ran for halt in event.ran.halts]


@pytest.fixture(scope="module")
def torn_read():
    return hunt("SnapshotReadsTwice", replace(UNTIL_FOUND, minimising_seconds=120))


def test_a_finding_shows_the_line_and_what_ran_meanwhile(torn_read, tmp_path):
    (finding,) = torn_read.report.findings
    assert (finding.steps, finding.reproduced, finding.attempts) == (2, 10, 10)
    place = "Step 1, snapshot, was stopped at statecert/bugs/windows_in_threads.py:"
    for text in (show_finding(finding), report_html(torn_read.report, tmp_path)):
        assert place in text and "content = self.current.content" in text and "ran from start to end" in text
    stopped, other, stop = timeline_of(finding).bars
    assert (stop.kind, stop.lane) == ("stop", stopped.lane)
    assert stopped.start < stop.start < other.start < other.end < stop.end < stopped.end


def test_a_recorded_schedule_is_judged_again(torn_read):
    (saved,) = torn_read.traces.values()
    assert rejudge(SUITES["registry"], saved).rule == "linearizable"


def test_a_tape_cannot_excuse_a_reply_with_a_stop_that_was_never_asked_for():
    trace = Trace(EMPTY, (replace(REPLACE, cancel=True, stops=()),))
    with context_on(registry_of(AsyncStore), "registry") as context:
        tape = run_trace(context, trace).tape
    tape[1].result["lanes"][0][0] |= {
        "reply": None,
        "halts": [{"stop": {"file": "a", "line": 1}, "text": "", "start": 1}],
    }
    with pytest.raises(TapeMismatch):
        run_trace(replace(context, port=Playback(context.port.hello, tape)), trace)


def test_a_whole_job_plays_back_from_its_tape_which_quotes_no_source():
    tape, plan = [], replace(ONLY_SCHEDULES, schedules=30)
    factory = registry_of(AsyncStore)
    live = run_job(factory, suites=["registry"], plan=plan, on_history=lambda one: tape.extend(one.tape)).report
    with LivePort(factory_target(factory, "test")) as port:
        playback = Playback(port.hello, tape)
    settings = Settings(label="", selection=select(SUITES, "strict", ["registry"]), plan=plan, seed=1)
    again = runner.run_job(contextlib.nullcontext(playback), settings).report
    assert again.rules == live.rules and again.stats.schedules == live.stats.schedules > again.stats.cancellations > 0
    assert playback.played == len(tape) and "round_trip" not in repr(tape)


@pytest.mark.parametrize("style", STYLES)
def test_a_correct_backend_passes_in_any_style(style):
    report = run_job(STYLES[style], suites=["registry"], plan=replace(ONLY_SCHEDULES, schedules=40), timeout=60).report
    assert (report.findings, report.incidents) == ([], [])
    statuses = {rule.id: rule.status for rule in report.rules}
    assert statuses["registry.linearizable"] == "passed" and statuses["registry.cancel-safe"] != "untested"


@pytest.mark.parametrize("name", ["LoadedOnFirstUse", "CacheFilledAfterAwait", "CancelledBeforeTheSeal"])
def test_a_bug_of_each_kind_is_found(name):
    assert any(step.stops for step in hunt(name).report.findings[0].shown)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NARROW, "TwinSlipsBetweenCommits"])
def test_each_narrow_window_is_found_and_nothing_else_is_blamed(name):
    result = hunt(name, timeout=2 if bank()[name].rule.endswith("responsive") else 60)
    assert any(step.stops for step in result.report.findings[0].shown)


@pytest.mark.slow
def test_a_lock_that_is_made_on_first_use_is_found_in_a_declared_suite():
    class LocksLate(shelves.Shelf):
        made = None

        @property
        def lock(self):
            if self.made is None:
                self.made = threading.RLock()
            return self.made

        @lock.setter
        def lock(self, _):
            pass

    assert failed(report_of(shelves.bound(LocksLate), replace(BARE, share=0.0, schedules=100))) == ["linearizable"]


class Unlocked(Style):
    def run(self, job):
        return job()


class OnAPool(Style):
    def run(self, job):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(job).result()


class NeverSuspends(Style):
    async def call(self, method, /, **args):
        return self.job(method, args)


@pytest.mark.parametrize("store", [Unlocked, OnAPool])
def test_a_call_is_stopped_on_its_own_thread_and_on_an_executors(store):
    assert quotes(next(failures(registry_of(store), RACE)))


def test_code_on_the_loop_is_not_stopped_between_its_awaits():
    assert next(failures(registry_of(NeverSuspends), RACE), None) is None


def test_a_race_that_needs_two_switches_is_found():
    class LockMadeOnFirstUse(OneLock):
        def start(self):
            self.lock = None

        def run(self, job):
            if self.lock is None:
                self.lock = threading.Lock()
            return super().run(job)

    assert len(quotes(next(failures(registry_of(LockMadeOnFirstUse), RACE)))) >= 2


def test_a_deadlock_breaks_responsive_and_says_where_each_call_waits():
    read, end = (Step(call, {"session": "s"}, client=client) for client, call in enumerate(("read", "end"), 1))
    with LivePort(resolve_target("statecert.bugs:LocksTakenInBothOrders"), 1) as port:
        context = RunContext(SUITES["permissions"], port, False, frozenset(["concurrent"]))
        failure = next(one.failure for one in other_schedules(context, Trace({}, (read, end))) if one.failure)
    assert failure.rule == "responsive"
    assert (
        "read waits at statecert/" in failure.call_error.detail
        and "with self.lock, self.journal:" in failure.call_error.detail
    )


def test_a_cancellation_is_thrown_in_at_each_await():
    met = []

    class Counting(AsyncStore):
        async def write(self, method, args):
            for number in range(3):
                try:
                    await asyncio.sleep(0)
                except asyncio.CancelledError:
                    met.append(number)
                    raise
            return await super().write(method, args)

    assert not list(failures(registry_of(Counting), Trace(EMPTY, (replace(REPLACE, cancel=True), Step("snapshot")))))
    assert met == [0, 1, 2]


def test_every_hook_is_given_back():
    seen, submit = [], ThreadPoolExecutor.submit

    def debugger(frame, event, argument):
        return None

    class Watched(OneLock):
        def start(self):
            super().start()
            self.pool = ThreadPoolExecutor(1, initializer=sys.settrace, initargs=[debugger])

        def run(self, job):
            return self.pool.submit(super().run, job).result()

        def close(self, discard):
            seen.append(self.pool.submit(lambda: (sys.gettrace(), sys.getprofile())).result())
            self.pool.shutdown()

    with context_on(registry_of(Watched), "registry") as context:
        outcomes = list(itertools.islice(other_schedules(context, RACE), 20))
    assert any(one.counts["schedules"] for one in outcomes)
    assert set(seen) == {(debugger, None)} and ThreadPoolExecutor.submit is submit


def test_a_stop_that_is_never_reached_kills_nothing():
    cut = replace(REPLACE, kill_after_us=0, stops=(Stop("elsewhere.py", 1),))
    with LivePort(resolve_target("sqlite"), 60) as port:
        outcome = run_trace(RunContext(SUITES["registry"], port, False, frozenset(["durable"])), Trace(EMPTY, (cut,)))
    assert (outcome.failure, outcome.counts["kills"], outcome.events[0].reply["version"]) == (None, 0, 2)


def test_a_server_that_anyone_can_reach_offers_no_scheduler():
    dispatcher = Dispatcher(registry_of(AsyncStore)())
    hello = dispatcher.handle("hello", {})
    assert "schedule" not in hello["probes"] and hello["suites"] == {"registry": ["concurrent"]}
    with pytest.raises(BadRequest, match="no method"):
        dispatcher.check_request("schedule", {})
    dispatcher.offer_scheduling()
    with pytest.raises(BadRequest, match="mode"):
        dispatcher.check_request("schedule", {})


def test_a_seed_fixes_how_many_schedules_are_run():
    def schedules():
        plan = replace(ONLY_SCHEDULES, schedules=20)
        return run_job(MemoryBackend, suites=["registry"], plan=plan).report.stats.schedules

    assert 0 < schedules() == schedules() <= 20


MOVABLE = """
from statecert.backends.memory import MemoryBackend, MemoryRegistry
{padding}
class Registry(MemoryRegistry):
    def snapshot(self):
        current = self.current
        version = current.version
        return {{"version": version, "content": {source}.content}}

class Backend(MemoryBackend):
    suites = {{"registry": ["concurrent"]}}
    stores = {{"registry": Registry}}
"""


@pytest.mark.slow
def test_repro_and_the_corpus_follow_a_race_that_has_moved_and_pass_its_fix(tmp_path):
    def command(padding, source, *arguments):
        (tmp_path / "movable.py").write_text(MOVABLE.format(padding="\n" * padding, source=source))
        return statecert(*arguments, "movable:Backend", cwd=tmp_path, env={"PYTHONDONTWRITEBYTECODE": "1"})

    run = ("run", "--rule", "linearizable", "--seed", 1, "--corpus", "corpus", "--out", "out")
    command(0, "self.current", *run)
    trace = shutil.copy(tmp_path / "out/traces/registry.linearizable.json", tmp_path)
    moved = command(20, "self.current", "repro", trace)
    # The window between the two reads of `self.current` is two lines wide.
    assert "movable.py:27" in moved.stdout or "movable.py:28" in moved.stdout
    assert moved.returncode == 1 and "reproduced 10 of 10" in moved.stdout
    assert "The code may have moved" in moved.stdout
    fixed = command(20, "current", "repro", trace)
    assert fixed.returncode == 0 and "under the saved schedule or" in fixed.stdout
    command(20, "current", *run)
    assert [one["rule"] for one in read_report(tmp_path / "out")["fixed"]] == ["registry.linearizable"]


@pytest.mark.slow
def test_it_works_beside_coverage(tmp_path):
    test = f"{__file__}::test_a_bug_of_each_kind_is_found"
    command = [sys.executable, "-m", "coverage", "run", f"--data-file={tmp_path}/data", "-m", "pytest", "-q", test]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "CoverageWarning" not in done.stderr, done.stdout + done.stderr
