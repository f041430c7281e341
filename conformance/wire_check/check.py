"""The wire check of each suite of a job, merged into the job's result."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.deadlines import Budget, Interrupted
from statecert.drive.context import RunContext
from statecert.drive.first_check import learn_calls
from statecert.drive.live_port import LivePort
from statecert.drive.pool import Pool, Task
from statecert.errors import SetupError
from statecert.judge.history import History
from statecert.models.rules import WELL_FORMED
from statecert.models.trace import ENGINE_STEPS, Step, Trace
from statecert.protocol.backend import Json
from statecert.protocol.calls import Traits
from statecert.reports.plan_done import OUT_OF_TIME
from statecert.reports.result import STOPPED, Finding, Fixed, Report, Result, revised
from statecert.reports.text import clipped
from statecert.reports.trace_file import TraceFile
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.suite import Suite
from statecert.transports.link import STORE
from statecert.wire_check import probes
from statecert.wire_check.bodies import Bodies, Generation, generated_bodies
from statecert.wire_check.trial import Miss, Trial, Unarranged, finding_of
from statecert.wire_check.verdicts import may_send

_MAX_INCIDENTS = 3
_PROBES_IN_A_BATCH = 20


class _Route(Struct, frozen=True):
    """A call that may be sent, and the steps that lead up to it."""

    setup: Trace
    method: str
    base: Json


class _Tried(Struct, frozen=True):
    """A batch of requests, up to the first that missed."""

    counts: Counter[str]
    miss: Miss | None = None
    is_unarranged: bool = False


def suites_due(known: Mapping[str, Suite], report: Report) -> list[Suite]:
    """Returns the suites to check: those whose `well-formed` is selected, and has not failed already."""
    due = {rule.id for rule in report.rules if rule.status in ("passed", "untested")}
    return [known[name] for name in known if name in report.capabilities and f"{name}.{WELL_FORMED}" in due]


def check_wire(
    port: LivePort, known: Mapping[str, Suite], result: Result, budget: Budget, generation: Generation | None = None
) -> Result:
    """Returns the result with the check's findings added. `generation` was started early, for these suites or more."""
    report = result.report
    suites = suites_due(known, report)
    if not suites or report.error:
        return result
    if not all(incident.startswith(OUT_OF_TIME) for incident in report.incidents):
        note = "The adapter was not checked against the OpenAPI document, since the job was incomplete."
        return revised(result, notes=[*report.notes, note])
    check, error = _Check(report.seed), None
    try:
        with budget.interrupts():
            interfaces = tuple(suite.interface for suite in suites)
            is_enough = generation and set(interfaces) <= set(generation.suites)
            bodies = generation.bodies() if generation and is_enough else generated_bodies(interfaces, report.seed)
            with port, Pool(port) as pool:
                contexts = [
                    RunContext(suite, port, False, frozenset(report.capabilities[suite.name])) for suite in suites
                ]
                check.run(pool, contexts, bodies, report.absent_calls)
    except Interrupted:
        check.incidents.append(STOPPED)
    except SetupError as problem:
        error = str(problem)
    return check.merged(result, port.operations, error)


class _Check:
    def __init__(self, seed: int) -> None:
        self.incidents: list[str] = []
        self._seed = seed
        self._counts: Counter[str] = Counter()
        self._started = time.monotonic()
        self._found: dict[str, tuple[Finding, TraceFile]] = {}

    def run(
        self, pool: Pool, contexts: list[RunContext], bodies: Mapping[str, Bodies], absent: Collection[str]
    ) -> None:
        """Finds the routes, lists their requests and sends them. Each stage starts for all suites at once."""
        smoke_tests = [pool.map(context, [_smoke_test]) for context in contexts]
        listings = []
        for context, (smoke_test,) in zip(contexts, smoke_tests, strict=True):
            routes = [route for route in self._routes(context, smoke_test) if route.method not in absent]
            tasks: list[Task[Any]] = [
                partial(self._probes, one, bodies[context.suite.name][one.method]) for one in routes
            ]
            listings.append(zip(routes, pool.map(context, tasks, lambda listed: listed is None), strict=True))
        trials = []
        for context, listing in zip(contexts, listings, strict=True):
            batches = [(route, batch) for route, listed in listing for batch in self._batches(route, listed)]
            tasks = [partial(_try, route, batch) for route, batch in batches]
            trials.append(zip((route for route, _ in batches), pool.map(context, tasks, _may_be_load), strict=True))
        for context, tried in zip(contexts, trials, strict=True):
            self._judge(context, tried)
            pool.abandon(context)
        self._counts["retries"] += pool.retries

    def _judge(self, context: RunContext, batches: Iterator[tuple[_Route, _Tried]]) -> None:
        for route, tried in batches:
            self._counts += tried.counts
            try:
                if tried.is_unarranged:
                    raise Unarranged
                if tried.miss:
                    with Trial(context, route.setup, route.method) as trial:
                        self._confirm(trial, tried.miss)
            except Unarranged:
                self._note_unarranged(route)
            if f"{context.suite.name}.{WELL_FORMED}" in self._found or len(self.incidents) >= _MAX_INCIDENTS:
                return

    def _note_unarranged(self, route: _Route) -> None:
        incident = f"{route.method} was not checked against the OpenAPI document: a call before it failed."
        if incident not in self.incidents:
            self.incidents.append(incident)

    def merged(self, result: Result, operations: int, error: str | None) -> Result:
        report = result.report
        findings = [finding for finding, _ in self._found.values()]
        refound = [Fixed(finding.rule, finding.fingerprint) for finding in findings]
        seconds = round(report.stats.seconds + time.monotonic() - self._started, 3)
        added = {"operations": operations, "retries": self._counts["retries"], "accidents": self._counts["accidents"]}
        totals = {name: getattr(report.stats, name) + count for name, count in added.items()}
        # Hits stay as they are: they count what a recorded history can show.
        return revised(
            replace(result, traces=result.traces | {finding.trace: saved for finding, saved in self._found.values()}),
            rules=[replace(rule, status="failed") if rule.id in self._found else rule for rule in report.rules],
            findings=report.findings + findings,
            fixed=[one for one in report.fixed if one not in refound],
            stats=replace(report.stats, seconds=seconds, **totals),
            incidents=report.incidents + self.incidents,
            error=error,
        )

    def _routes(self, context: RunContext, history: History) -> Iterator[_Route]:
        """Yields a route for each method, from a run of the first scenario."""
        suite, events, config = context.suite, history.events, history.config
        self._counts += history.counts
        if history.failure:
            events = events[: history.failure.place or 0]
            self.incidents.append(f"{suite.name}: not every call was checked against the OpenAPI document: one failed.")
        steps: list[Step] = []
        seen = set(ENGINE_STEPS)
        for event in events:
            call = event.step.call
            if call not in seen:
                seen.add(call)
                yield _Route(Trace(config, tuple(steps)), f"{suite.name}/{call}", {"store": STORE, **event.params})
            keeps = suite.interface.calls.get(call, Traits()).keeps
            if call in suite.model.writes or keeps in event.params:
                steps.append(event.step)
        for method, base in probes.common_bases(suite.name, config, context.capabilities).items():
            yield _Route(Trace(config, ()), method, base)

    def _probes(self, route: _Route, bodies: list[Any], context: RunContext) -> tuple[list[str], list[str]] | None:
        """Returns the requests that are broken and those that fit, or None if no store could be arranged."""
        suite, method = context.suite.interface, route.method
        broken = list(dict.fromkeys(probes.broken_bodies(suite, method, route.base, bodies)))
        if "/" not in method:
            return broken, []
        try:
            with Trial(context, route.setup, method) as trial:
                is_sendable = partial(may_send, context, trial.state, method)
        except Unarranged:
            return None
        return broken, list(probes.fitting_bodies(suite, method, route.base, bodies, self._seed, is_sendable))

    def _batches(self, route: _Route, listed: tuple[list[str], list[str]] | None) -> Iterator[list[str]]:
        """Yields the requests for each store. Broken ones can share a store, and each that fits uses one up."""
        if listed is None:
            self._note_unarranged(route)
            return
        broken, fitting = listed
        yield from (broken[at : at + _PROBES_IN_A_BATCH] for at in range(0, len(broken), _PROBES_IN_A_BATCH))
        yield from ([body] for body in fitting)

    def _confirm(self, trial: Trial, miss: Miss) -> None:
        """Records a miss as a finding. One that an outage could cause must happen again while other calls work."""
        rule = f"{trial.context.suite.name}.{WELL_FORMED}"
        if miss.may_be_an_outage:
            self.incidents.append(f"At {miss.method}, with the body {clipped(miss.body, 300)}: {miss.reply}.")
        else:
            self._found[rule] = finding_of(trial.context, miss, 1, 1)
        trial.check_health(miss)
        misses, attempts = trial.repeat(miss.body)
        if miss.may_be_an_outage and misses:
            trial.check_health(miss)
            self.incidents.pop()
        if misses or not miss.may_be_an_outage:
            self._found[rule] = finding_of(trial.context, [*misses, miss][0], len(misses), attempts)


def _smoke_test(context: RunContext) -> History:
    smoke_test = next(context.suite.generator.scenarios(Limits(False, frozenset(), SIZES)))
    return learn_calls(replace(context, capabilities=frozenset()), smoke_test)


def _try(route: _Route, bodies: list[str], context: RunContext) -> _Tried:
    try:
        with Trial(context, route.setup, route.method) as trial:
            miss = next(filter(None, map(trial.post, bodies)), None)
    except Unarranged:
        return _Tried(Counter(), is_unarranged=True)
    return _Tried(trial.counts, miss)


def _may_be_load(tried: _Tried) -> bool:
    is_broken = tried.miss and tried.miss.may_be_an_outage
    return tried.is_unarranged or bool(is_broken or tried.counts["crowded"])
