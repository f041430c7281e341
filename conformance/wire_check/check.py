"""The wire check of each suite of a job, merged into the job's result."""

import time
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from statecert.deadlines import Budget, Interrupted
from statecert.drive.bench import Bench
from statecert.drive.first_check import learn_calls
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.models.rules import WELL_FORMED
from statecert.models.trace import ENGINE_STEPS, Step, Trace
from statecert.protocol.backend import Json
from statecert.protocol.calls import Traits
from statecert.reports.result import STOPPED, Finding, Fixed, Result, revised
from statecert.reports.text import clipped
from statecert.reports.trace_file import TraceFile
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Reach
from statecert.suite.suite import Suite
from statecert.transports.http_link import STORE
from statecert.wire_check import probes
from statecert.wire_check.bodies import Bodies, generated_bodies
from statecert.wire_check.trial import Miss, Trial, Unarranged, finding_of
from statecert.wire_check.verdicts import may_send

_MAX_INCIDENTS = 3


def check_wire(port: LivePort, known: Mapping[str, Suite], result: Result, budget: Budget) -> Result:
    """A suite is checked if its `well-formed` is selected, and has not failed already."""
    report = result.report
    due = {rule.id for rule in report.rules if rule.status in ("passed", "untested")}
    suites = [name for name in known if name in report.capabilities and f"{name}.{WELL_FORMED}" in due]
    if not suites or report.error:
        return result
    if report.incidents:
        note = "The adapter was not checked against the OpenAPI document, since the job was incomplete."
        return revised(result, notes=[*report.notes, note])
    check, error = _Check(report.seed), None
    try:
        with budget.interrupts():
            bodies = generated_bodies(tuple(known[name].interface for name in suites), report.seed)
            with port:
                for name in suites:
                    capabilities = frozenset(report.capabilities[name])
                    check.run(Bench(known[name], port, False, capabilities), bodies[name], report.absent_calls)
    except Interrupted:
        check.incidents.append(STOPPED)
    except SetupError as problem:
        error = str(problem)
    return check.merged(result, port.operations, error)


class _Check:
    def __init__(self, seed: int) -> None:
        self.incidents: list[str] = []
        self._seed = seed
        self._started = time.monotonic()
        self._found: dict[str, tuple[Finding, TraceFile]] = {}

    def run(self, bench: Bench, bodies: Bodies, absent: Collection[str]) -> None:
        rule = f"{bench.suite.name}.{WELL_FORMED}"
        for setup, method, base in self._bases(bench):
            if method in absent:
                continue
            try:
                with Trial(bench, setup, method) as trial:
                    for body in self._probes(trial, base, bodies[method]):
                        miss = trial.post(body)
                        if miss:
                            self._confirm(trial, miss)
                        if rule in self._found or len(self.incidents) >= _MAX_INCIDENTS:
                            return
            except Unarranged:
                self.incidents.append(
                    f"{method} was not checked against the OpenAPI document: a call before it failed."
                )

    def merged(self, result: Result, operations: int, error: str | None) -> Result:
        report = result.report
        findings = [finding for finding, _ in self._found.values()]
        refound = [Fixed(finding.rule, finding.fingerprint) for finding in findings]
        seconds = round(report.stats.seconds + time.monotonic() - self._started, 3)
        # Hits stay as they are: they count what a recorded history can show.
        return revised(
            replace(result, traces=result.traces | {finding.trace: saved for finding, saved in self._found.values()}),
            rules=[replace(rule, status="failed") if rule.id in self._found else rule for rule in report.rules],
            findings=report.findings + findings,
            fixed=[one for one in report.fixed if one not in refound],
            stats=replace(report.stats, operations=report.stats.operations + operations, seconds=seconds),
            incidents=self.incidents,
            error=error,
        )

    def _bases(self, bench: Bench) -> Iterator[tuple[Trace, str, Json]]:
        """For each method, a call that may be sent and the steps that lead up to it, from the first scenario."""
        suite = bench.suite
        tour = next(suite.generator.scenarios(Reach(False, frozenset(), SIZES)))
        outcome = learn_calls(replace(bench, capabilities=frozenset()), tour)
        events = outcome.events
        if outcome.failure:
            events = events[: outcome.failure.place or 0]
            self.incidents.append(f"{suite.name}: not every call was checked against the OpenAPI document: one failed.")
        steps: list[Step] = []
        seen = set(ENGINE_STEPS)
        for event in events:
            call = event.step.call
            if call not in seen:
                seen.add(call)
                yield Trace(tour.config, tuple(steps)), f"{suite.name}/{call}", {"store": STORE, **event.params}
            keeps = suite.interface.calls.get(call, Traits()).keeps
            if call in suite.model.writes or keeps in event.params:
                steps.append(event.step)
        for method, base in probes.common_bases(suite.name, tour.config, bench.capabilities).items():
            yield Trace(tour.config, ()), method, base

    def _probes(self, trial: Trial, base: Json, bodies: list[Any]) -> Iterator[str]:
        suite, method = trial.bench.suite.interface, trial.method
        yield from dict.fromkeys(probes.broken_bodies(suite, method, base, bodies))
        if "/" in method:
            is_sendable = partial(may_send, trial.bench, trial.state, method)
            yield from probes.fitting_bodies(suite, method, base, bodies, self._seed, is_sendable)

    def _confirm(self, trial: Trial, miss: Miss) -> None:
        """Silence accuses only if it happens again. Until then it is an incident, as it stays if the server is gone."""
        rule = f"{trial.bench.suite.name}.{WELL_FORMED}"
        if miss.silence:
            self.incidents.append(f"At {miss.method}, with the body {clipped(miss.body, 300)}: {miss.reply}.")
        else:
            self._found[rule] = finding_of(trial.bench, miss, 1, 1)
        misses, attempts = trial.repeat(miss.body)
        if miss.silence and misses:
            self.incidents.pop()
        if misses or not miss.silence:
            self._found[rule] = finding_of(trial.bench, [*misses, miss][0], len(misses), attempts)
