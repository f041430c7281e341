"""Judging histories again: every reply meets the schemas and the models, and the work is counted anew.

For the current plan, its own job runs with the history in place of the backend, so every call must also be the one
that the plan makes next. For an older plan, the calls are taken as they were recorded.
"""

import multiprocessing
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.certification.history import history_name, read_history
from statecert.certification.plan import FixedPlan, Terms
from statecert.certification.recorded import recorded_histories
from statecert.certification.tally import Work
from statecert.certification.verdict import Refusal
from statecert.drive.context import RunContext
from statecert.drive.port import Hello, Playback, TapeMismatch
from statecert.errors import SetupError
from statecert.jobs.runner import run_job
from statecert.judge.history import History
from statecert.models.rules import Level
from statecert.reports.certificate import Tally
from statecert.reports.text import clipped
from statecert.suite.catalogue import CONTRACTS, SUITES
from statecert.transports.codec import describe
from statecert.transports.link import CallError


class Evidence(Struct, frozen=True):
    """A folder of histories, and what they are said to be the record of."""

    folder: Path
    hello: Hello
    terms: Terms
    level: Level
    challenge: str | None


class Judged(Struct, frozen=True):
    tally: Tally
    later_rules: list[str]
    """The rules that were broken, and are newer than the plan."""


class _LenientPlayback(Playback):
    """Lets the trace end when the history parts from it. If a violation came first, that is the cause to name."""

    mismatch: CallError | None = None

    def perform(self, action: str, *arguments: Any) -> Any:
        if self.mismatch is None:
            try:
                return super().perform(action, *arguments)
            except TapeMismatch as mismatch:
                self.mismatch = CallError("error", str(mismatch))
        raise self.mismatch


def judge_histories(evidence: Evidence, current: FixedPlan, processes: int | None = None) -> dict[str, Judged]:
    """Raises `Refusal` unless each suite's history is a pass of its plan. The first refusal ends the work.

    Each suite gets a process, unless `processes` are fewer.
    """
    names = evidence.hello.suites
    # A suite cannot be sent to another process, which must import it.
    if len(names) < 2 or current.suites is not SUITES:
        return {name: _judge(name, evidence, current) for name in names}
    context, others = multiprocessing.get_context("spawn"), multiprocessing.active_children()
    with ProcessPoolExecutor(processes or len(names), context, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        try:
            futures = {name: pool.submit(_judge_bundled, name, evidence, replace(current, suites={})) for name in names}
            for future in as_completed(futures.values()):
                future.result()
        except BrokenExecutor:
            raise SetupError("A process that judged a suite ended early.", "Check the memory, and run again.") from None
        finally:
            for process in set(multiprocessing.active_children()).difference(others):
                process.kill()
    return {name: future.result() for name, future in futures.items()}


def _judge_bundled(name: str, evidence: Evidence, current: FixedPlan) -> Judged:
    return _judge(name, evidence, replace(current, suites=SUITES))


def _judge(name: str, evidence: Evidence, current: FixedPlan) -> Judged:
    suite, terms, file = current.suites[name], evidence.terms, history_name(name)
    port = _LenientPlayback(evidence.hello, read_history(evidence.folder / file))
    absent = {call for call in suite.interface.calls if suite.wire_name(call) in evidence.hello.absent}
    context = RunContext(suite, port, evidence.level == "strict", frozenset(evidence.hello.suites[name]), absent=absent)
    work = Work(context, terms)

    def check_the_calls() -> None:
        if port.mismatch:
            what = "plan and challenge" if name in CONTRACTS else "plan, challenge and version of the suite"
            raise Refusal(f"is not the record of this {what}: {port.mismatch.detail}.")

    def check(history: History) -> None:
        failure, where = history.failure, f"before entry {port.played}"
        if failure and (failure.call_error is None or failure.call_error is not port.mismatch):
            expected = clipped(failure.violation.expected, 400)
            raise Refusal(f"breaks {name}.{failure.rule} {where}. Expected: {expected}")
        if history.counts["undecided"]:
            raise Refusal(f"has overlapping calls that are too costly to judge, {where}.")
        check_the_calls()
        work.record(history)

    # A rule that has moved from strict to core came later for a core certificate.
    demanded = {rule.name for rule in terms.suites[name].rules if rule.level in ("core", evidence.level)}
    later = {rule.name for rule in suite.rules.values()} - demanded
    try:
        if required := absent - suite.optional:
            raise Refusal(f"is of a backend without {min(required)}, which is not optional.")
        if terms.version == current.version:
            settings = current.settings(evidence.level, [name], evidence.challenge)
            report = run_job(nullcontext(port), settings, on_history=check).report
            check_the_calls()
            if report.error:
                raise Refusal("shows an adapter that failed its first check.")
            if next(port.tape, None):
                raise Refusal(f"goes on after entry {port.played}, where the plan ends.")
        else:
            for history in recorded_histories(context, port, later):
                check(history)
            work.check_amount()
        return Judged(work.tally(port.operations), sorted(rule for rule in later if work.counts[f"later:{rule}"]))
    except Refusal as refusal:
        raise Refusal(f"{file} {refusal}") from None
    except Exception as error:
        # A job that passed met no such reply, or it would have stopped there too.
        cause = clipped(describe(error)[0], 200)
        raise Refusal(f"{file} could not be judged at entry {port.played}: {cause}") from None
