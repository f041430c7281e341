"""A job: the chosen suites against one target, ending in a report whatever happens on the way."""

import gc
import math
import platform
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from statecert.engine.campaign import Campaign
from statecert.engine.case import Bench
from statecert.engine.ledger import Ledger
from statecert.engine.outcome import Outcome
from statecert.engine.plan import Plan
from statecert.engine.port import Port
from statecert.engine.rechecks import Rechecks
from statecert.engine.sampling import Sampler
from statecert.engine.selection import Selection
from statecert.engine.standing import incidents_of, notes_on, rule_results, undeclared_rules
from statecert.engine.suite import Suite
from statecert.errors import SetupError
from statecert.models.rules import CONTRACT_VERSION, RESPONSIVE, WELL_FORMED
from statecert.protocol.schema import PROTOCOL_VERSION
from statecert.reports.result import BackendInfo, Report, Result, Sample, Stats, revised, verdict_of
from statecert.reports.trace_file import TraceFile

_DURABLE_PACE = 0.3
"""A durable store waits for its disk at every write."""

STOPPED = "The job was stopped before its end."


class Settings(Struct, frozen=True, kw_only=True):
    selection: Selection
    plan: Plan
    seed: int
    pace: float = 1.0
    seconds: float | None = None
    """With a time budget, the suites take turns and the plan's random part repeats until it is spent."""
    saved: Sequence[TraceFile] = ()
    """Traces to run first."""
    database: Path | None = None
    """The folder of Hypothesis's example database."""
    worker: int = 0
    workers: int = 1
    """Jobs that differ only in `worker` share out the plan between them."""


class Job:
    def __init__(
        self,
        suites: Mapping[str, Suite],
        port: Port,
        target: str,
        settings: Settings,
        on_outcome: Callable[[Outcome], None] | None = None,
        on_finding: Callable[[], None] = lambda: None,
    ) -> None:
        """`target` is the label to report. `on_outcome` sees each planned trace, but no rerun of a failing one."""
        self.current = ""
        """The suite at work."""
        self._port, self._target, self._settings = port, target, settings
        self._started = time.monotonic()
        self._deadline = self._started + (settings.seconds or float("inf"))
        self._error: str | None = None
        self._incidents: list[str] = []
        self._on_outcome, self._on_finding = on_outcome, on_finding
        self._rechecks = Rechecks(settings.saved, settings.selection)
        self._sampler = Sampler(self._sample)
        selection, declared = settings.selection, port.hello.suites
        chosen = [suite for suite in suites.values() if suite.rules.keys() & selection.rules]
        self._undeclared = [s for s in chosen if s.name not in declared and s.name in selection.required_suites]
        testable = [suite for suite in chosen if suite.name in declared]
        self._campaigns = {suite.name: self._campaign(suite, place) for place, suite in enumerate(testable)}
        if not self._campaigns and not self._undeclared:
            cause = f"The target declares none of the suites {', '.join(suite.name for suite in chosen)}."
            raise SetupError(cause, "Check `suites` in its answer to `hello`.")

    @property
    def progress(self) -> float:
        if self._settings.seconds:
            return min((time.monotonic() - self._started) / self._settings.seconds, 1)
        return sum(campaign.progress for campaign in self._campaigns.values()) / max(len(self._campaigns), 1)

    @property
    def finding_count(self) -> int:
        return sum(len(campaign.ledger.findings) for campaign in self._campaigns.values())

    @property
    def broken_rules(self) -> list[str]:
        return [found.rule for campaign in self._campaigns.values() for found, _ in campaign.ledger.findings.values()]

    def run(self, on_progress: Callable[["Job"], None] = lambda job: None) -> Result:
        """`on_progress` is called after every trace. Raising KeyboardInterrupt from it stops the job in good order."""
        try:
            for _ in self.work():
                on_progress(self)
        except KeyboardInterrupt:
            self._incidents.append(STOPPED)
        except SetupError as error:
            self._error = str(error)
        return self.result()

    def result(self) -> Result:
        """What is known so far."""
        settings, hello = self._settings, self._port.hello
        ledgers = [campaign.ledger for campaign in self._campaigns.values()]
        rules = [
            rule for ledger in ledgers for rule in rule_results(ledger, settings.selection, settings.plan.minimum_hits)
        ]
        rules += [rule for suite in self._undeclared for rule in undeclared_rules(suite, settings.selection)]
        counts = sum((ledger.counts for ledger in ledgers), Counter[str]())
        incidents = self._incidents + [incident for ledger in ledgers for incident in incidents_of(ledger)]
        if counts["undecided"]:
            incidents.append(f"{counts['undecided']} overlapping histories were too costly to judge.")
        notes = [f"{suite.name}: the target does not declare this suite." for suite in self._undeclared]
        found = [pair for ledger in ledgers for pair in ledger.in_order()]
        special = {name: counts[name] for name in Stats.__struct_fields__ if name not in ("operations", "seconds")}
        report = Report(
            format=1,
            verdict=verdict_of(rules, bool(incidents), self._error),
            target=self._target,
            backend=BackendInfo(hello.name, hello.version),
            capabilities=hello.suites,
            level=settings.selection.level,
            seed=settings.seed,
            versions=versions(),
            minimum_hits=settings.plan.minimum_hits,
            rules=rules,
            findings=[finding for finding, _ in found],
            stats=Stats(self._port.operations, round(time.monotonic() - self._started, 3), **special),
            incidents=incidents,
            notes=notes + [note for ledger in ledgers for note in notes_on(ledger, rules)],
            error=self._error,
            fixed=self._rechecks.fixed(rules, [finding for finding, _ in found]),
            samples=self._sampler.samples() if settings.seconds else [],
        )
        return Result(report, {finding.trace: saved for finding, saved in found})

    def _sample(self) -> Sample:
        hits = {
            name: sum(count for rule, count in campaign.ledger.hits.items() if rule not in (WELL_FORMED, RESPONSIVE))
            for name, campaign in self._campaigns.items()
        }
        return Sample(round(time.monotonic() - self._started, 3), self._port.operations, hits, self.finding_count)

    def _observe(self, suite: str, outcome: Outcome) -> None:
        self._rechecks.observe(suite, outcome)
        if self._on_outcome:
            self._on_outcome(outcome)

    def _campaign(self, suite: Suite, place: int) -> Campaign:
        settings = self._settings
        capabilities = frozenset(self._port.hello.suites[suite.name])
        bench = Bench(suite, self._port, settings.selection.level == "strict", capabilities)
        ledger = Ledger(bench, settings.selection, settings.plan.minimising_seconds)
        ledger.deadline, ledger.on_finding = self._deadline, self._on_finding
        plan = settings.plan.at_pace(settings.pace * (_DURABLE_PACE if "durable" in capabilities else 1))
        seed = f"{settings.seed}/{settings.worker}" if settings.worker else str(settings.seed)
        observe = partial(self._observe, suite.name)
        return Campaign(ledger, _portion(plan, settings, place), seed, settings.database, observe)

    def work(self) -> Iterator[None]:
        """Does the job, and yields after every trace."""
        settings = self._settings
        timed = settings.seconds is not None
        working = {
            name: campaign.work(self._rechecks.traces(name), endless=timed)
            for name, campaign in self._campaigns.items()
        }
        spent = dict.fromkeys(working, 0.0)
        while working and (began := time.monotonic()) < self._deadline:
            name = self.current = min(working, key=spent.__getitem__) if timed else next(iter(working))
            campaign = self._campaigns[name]
            self._port.hurried = campaign.ledger.expects_hangs
            with rare_collections():
                is_done = next(working[name], "done")
            if is_done:
                del working[name]
                campaign.progress = 1.0
            spent[name] += time.monotonic() - began
            if timed:
                self._sampler.tick()
            yield


def _portion(plan: Plan, settings: Settings, suite_place: int) -> Plan:
    """Every worker runs the scenarios. One takes a suite's other directed traces, and all share its random ones."""
    if suite_place % settings.workers != settings.worker:
        plan = replace(plan, share=0.0, directed_kills=0, aimed_kills=0)
    if settings.seconds:
        return plan
    random_parts = ("calls", "examples", "overlaps", "reopens", "kills")
    return replace(plan, **{name: math.ceil(getattr(plan, name) / settings.workers) for name in random_parts})


@contextmanager
def rare_collections() -> Iterator[None]:
    """A trace keeps its replies alive, and looking through them for cycles would take a sixth of the time."""
    earlier = gc.get_threshold()
    gc.set_threshold(50_000, *earlier[1:])
    try:
        yield
    finally:
        gc.set_threshold(*earlier)


@cache
def versions() -> dict[str, str]:
    return {
        "statecert": version("statecert"),
        "contract": str(CONTRACT_VERSION),
        "protocol": str(PROTOCOL_VERSION),
        "hypothesis": version("hypothesis"),
        "python": platform.python_version(),
    }


def failed_to_start(target: str, settings: Settings, error: SetupError) -> Result:
    return revised(not_started(target, settings), error=str(error))


def not_started(target: str, settings: Settings) -> Result:
    report = Report(
        format=1,
        verdict="incomplete",
        target=target,
        backend=None,
        capabilities={},
        level=settings.selection.level,
        seed=settings.seed,
        versions=versions(),
        minimum_hits=settings.plan.minimum_hits,
        rules=[],
        findings=[],
        stats=Stats(),
    )
    return Result(report)
