"""Judging histories again: the plan's own job runs with a history in place of the backend.

So every reply meets the schemas and the models, every call must be the one that the plan makes next, and the hits
are counted as they were live.
"""

import multiprocessing
import signal
from contextlib import ExitStack, nullcontext
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from msgspec import Struct

from statecert.certification.history import history_name, read_history
from statecert.certification.plan import FixedPlan
from statecert.certification.refusal import Refusal
from statecert.drive.port import Hello, Playback, TapeMismatch
from statecert.errors import SetupError
from statecert.jobs.runner import run_job
from statecert.judge.history import Outcome
from statecert.models.rules import Level
from statecert.reports.certificate import Tally
from statecert.reports.result import Report
from statecert.reports.text import clipped
from statecert.transports.codec import describe
from statecert.transports.link import Breakdown


class _Hearing(Struct, frozen=True):
    """One suite's history, and the job that it must be the record of."""

    suite: str
    folder: Path
    hello: Hello
    plan: FixedPlan
    level: Level
    challenge: str | None


class _Witness(Playback):
    """Lets the trace end when the history parts from the plan. If a violation came first, that is the cause to name."""

    mismatch: Breakdown | None = None

    def perform(self, action: str, *arguments: Any) -> Any:
        if self.mismatch is None:
            try:
                return super().perform(action, *arguments)
            except TapeMismatch as mismatch:
                self.mismatch = Breakdown("error", str(mismatch))
        raise self.mismatch


def rejudge(folder: Path, hello: Hello, plan: FixedPlan, level: Level, challenge: str | None) -> dict[str, Tally]:
    """What the history of each suite in `hello` amounts to. Raises `Refusal` unless each is a pass of the plan."""
    hearings = [_Hearing(suite, folder, hello, plan, level, challenge) for suite in hello.suites]
    return _side_by_side(hearings) if len(hearings) > 1 else {one.suite: _tally(one) for one in hearings}


def _side_by_side(hearings: list[_Hearing]) -> dict[str, Tally]:
    """Each suite has a process, and the first refusal ends them all. A pool could not stop work that has begun."""
    context = multiprocessing.get_context("spawn")
    tallies: dict[str, Tally] = {}
    with ExitStack() as stack:
        waiting = {}
        for hearing in hearings:
            receiver, sender = context.Pipe(duplex=False)
            stack.enter_context(receiver)
            with sender:
                process = context.Process(target=_send_tally, args=(hearing, sender))
                process.start()
            stack.callback(process.join)
            stack.callback(process.kill)
            waiting[hearing.suite] = receiver
        while waiting:
            ready = wait(waiting.values())
            suite = next(suite for suite, receiver in waiting.items() if receiver in ready)
            tallies[suite] = _received(suite, waiting.pop(suite))
    return {hearing.suite: tallies[hearing.suite] for hearing in hearings}


def _send_tally(hearing: _Hearing, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        sender.send(_tally(hearing))
    except Refusal as refusal:
        sender.send(refusal)


def _received(suite: str, receiver: Connection) -> Tally:
    try:
        answer: Tally | Refusal = receiver.recv()
    except EOFError:
        raise SetupError(f"The process that judged {suite} ended early.", "Check the memory, and run again.") from None
    if isinstance(answer, Refusal):
        raise answer
    return answer


def _tally(hearing: _Hearing) -> Tally:
    name = history_name(hearing.suite)
    port = _Witness(hearing.hello, read_history(hearing.folder / name))
    report = _play(hearing, port, name)
    if next(port.tape, None):
        raise Refusal(f"{name} goes on after entry {port.played}, where the plan ends.")
    for rule in report.rules:
        if rule.status == "untested":
            raise Refusal(f"{name} gives {rule.id} {rule.hits} hits, and the plan needs {report.minimum_hits}.")
    if report.verdict != "pass":
        raise Refusal(f"{name} is not a pass. {' '.join(report.incidents)}")
    stats = report.stats
    return Tally(
        hits={rule.id: rule.hits for rule in report.rules if rule.status == "passed"},
        unsupported=[rule.id for rule in report.rules if rule.status == "unsupported"],
        calls=stats.operations,
        traces=stats.traces,
        overlaps=stats.overlaps,
        two_process_overlaps=stats.two_process_overlaps,
        reopens=stats.reopens,
        kills=stats.kills,
    )


def _play(hearing: _Hearing, port: _Witness, name: str) -> Report:
    def check_the_calls() -> None:
        if port.mismatch:
            raise Refusal(f"{name} is not the record of this plan and challenge: {port.mismatch.detail}.")

    def check(outcome: Outcome) -> None:
        failure, where = outcome.failure, f"before entry {port.played}"
        if failure and (failure.breakdown is None or failure.breakdown is not port.mismatch):
            expected = clipped(failure.violation.expected, 400)
            raise Refusal(f"{name} breaks {hearing.suite}.{failure.rule} {where}. Expected: {expected}")
        if outcome.counts["undecided"]:
            raise Refusal(f"{name} has overlapping calls that are too costly to judge, {where}.")
        check_the_calls()

    try:
        report = run_job(
            nullcontext(port),
            hearing.plan.settings(hearing.level, [hearing.suite], hearing.challenge),
            on_outcome=check,
        ).report
    except Refusal:
        raise
    except Exception as error:
        # A job that passed met no such reply, or it would have stopped there too.
        cause = clipped(describe(error)[0], 200)
        raise Refusal(f"{name} could not be judged at entry {port.played}: {cause}") from None
    check_the_calls()
    if report.error:
        raise Refusal(f"{name} shows an adapter that failed its first check.")
    return report
