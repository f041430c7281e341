"""A job: the chosen suites in turn against one target, and what is known of it at any moment."""

import math
import platform
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from statecert.deadlines import Budget
from statecert.diagnose.triage import Triage
from statecert.drive.context import RunContext
from statecert.drive.pool import Pool
from statecert.drive.port import Port
from statecert.errors import SetupError
from statecert.generate.campaign import Campaign
from statecert.generate.material import Material
from statecert.generate.plan import Plan
from statecert.generate.upgrades import UpgradeCampaign
from statecert.jobs.regressions import Regressions
from statecert.jobs.results import SuiteResults, undeclared_rules
from statecert.jobs.samples import Sampler
from statecert.jobs.selection import Selection
from statecert.judge.history import History
from statecert.models.rules import CONTRACT_VERSION, RESPONSIVE, WELL_FORMED
from statecert.protocol.calls import PROTOCOL_VERSION
from statecert.reports.plan_done import directed_traces, summed
from statecert.reports.result import BackendInfo, Finding, PlanPart, Report, Result, Sample, Stats, revised
from statecert.reports.signature import NOT_DETERMINISTIC
from statecert.reports.trace_file import TraceFile
from statecert.suite.releases import AcrossReleases
from statecert.suite.suite import Suite

_DURABLE_PACE = 0.3
"""A durable store waits for its disk at every write."""
_HOPELESS_ACCIDENTS = 20
"""This far past their limit, the rest of the plan will hardly make up for them."""
_AMID_OTHERS = "Other stores were in use at the time: if --parallel 1 passes, then stores disturb each other."


class Settings(Struct, frozen=True, kw_only=True):
    label: str
    """The target's, to report."""
    selection: Selection
    plan: Plan
    seed: int
    pace: float = 1.0
    saved: Sequence[TraceFile] = ()
    """Traces to run first."""
    words: Sequence[str] = ()
    """The user's, for the dictionary."""
    database: Path | None = None
    """The folder of Hypothesis's example database."""
    worker: int = 0
    workers: int = 1
    """Jobs that differ only in `worker` share out the plan between them."""


class Job:
    def __init__(
        self, port: Port, pool: Pool, settings: Settings, budget: Budget, on_finding: Callable[[], None]
    ) -> None:
        """With a time budget, the plan's random part repeats until it is spent."""
        self._port, self._settings, self._budget, self._on_finding = port, settings, budget, on_finding
        self._pool = pool
        self._regressions = Regressions(settings.saved, settings.selection.level)
        self._sampler = Sampler(self._sample)
        self._results: dict[str, SuiteResults] = {}
        self._campaigns: dict[str, Campaign] = {}
        selection, declared = settings.selection, port.hello.suites
        chosen = selection.chosen(declared)
        self._undeclared = [suite for suite in chosen if suite.name not in declared]
        for suite in chosen:
            if suite.name in declared:
                self._add(suite)

    @property
    def progress(self) -> float:
        if self._budget.seconds:
            return min(max(1 - self._budget.deadline.left / self._budget.seconds, 0), 1)
        return sum(campaign.progress for campaign in self._campaigns.values()) / max(len(self._campaigns), 1)

    @property
    def broken_rules(self) -> list[str]:
        return [f"{name}.{rule}" for name, results in self._results.items() for rule in results.triage.findings]

    def histories(self) -> Iterator[History]:
        """Does the job. Each planned trace is yielded before it is counted and examined, and no rerun is."""
        timed = self._budget.seconds is not None
        working = {
            name: campaign.histories(self._regressions.histories(self._results[name].context))
            for name, campaign in self._campaigns.items()
        }
        while working and not self._budget.deadline.has_passed and not self._budget.is_stopped:
            name = min(working, key=self._precedence)
            results, began = self._results[name], time.monotonic()
            # Only a job that may still pass needs to know whether its last call hangs.
            with self._budget.patience(timed and self._has_done_its_directed_traces()):
                turn = [] if results.triage.is_hopeless else list(islice(working[name], 1))
            if not turn:
                del working[name]
                self._campaigns[name].end()
            if not (turn and (history := turn[0])):
                continue
            yield history
            results.record(history)
            results.seconds += time.monotonic() - began
            if timed:
                self._sampler.tick()
            if history.counts["accidents"] and self._is_cut_off():
                return

    def record_gathered(self) -> None:
        """Counts the traces that were run but not yet yielded when the job ended, and then examines their failures."""
        failed = []
        with self._budget.interrupts(allowed=False):
            for name, campaign in self._campaigns.items():
                for history in campaign.gathered():
                    if history.failure:
                        failed.append((self._results[name], history))
                    else:
                        self._results[name].record(history)
        for results, history in failed:
            results.record(history)

    def result(self) -> Result:
        """Returns what is known so far."""
        settings, hello, parts = self._settings, self._port.hello, self._results.values()
        rules = [rule for part in parts for rule in part.rules()]
        rules += [rule for suite in self._undeclared for rule in undeclared_rules(suite, settings.selection)]
        stats = self._stats()
        incidents = [incident for part in parts for incident in part.incidents()]
        if stats.undecided:
            incidents.append(f"{stats.undecided} overlapping histories were too costly to judge.")
        if self._is_cut_off():
            incidents.append("The job ended early, since so many traces were cut short.")
        notes = [f"{suite.name}: the target does not declare this suite." for suite in self._undeclared]
        if self._pool.retries:
            width = self._pool.width
            notes.append(f"More stores at once than {width}: the target failed some calls only under that load.")
        found = [pair for part in parts for pair in part.triage.in_order()]
        findings = [self._explained(finding, saved) for finding, saved in found]
        return revised(
            Result(not_started(settings).report, {finding.trace: saved for finding, saved in found}),
            backend=BackendInfo(hello.name, hello.version),
            capabilities=hello.suites,
            rules=rules,
            findings=findings,
            stats=stats,
            incidents=incidents,
            notes=notes + [note for part in parts for note in part.notes()],
            absent_calls=[call for part in parts for call in part.absent_calls()],
            flavours=[flavour for part in parts for flavour in part.flavours()],
            fixed=self._regressions.fixed(rules, findings),
            samples=self._sampler.samples() if self._budget.seconds else [],
            suite_seconds={name: round(part.seconds, 3) for name, part in self._results.items()},
            plan=self._plan_done() if self._budget.seconds else [],
        )

    def _precedence(self, name: str) -> tuple[float, ...]:
        """Suites share a time budget evenly, and keep in step to share a wide pool. Otherwise they go one by one."""
        if self._budget.seconds is not None:
            return (self._results[name].seconds,)
        return self._campaigns[name].position if self._pool.was_wide else ()

    def _plan_done(self) -> list[PlanPart]:
        """Leaves out a suite that was given up, since more time would not get it done."""
        going = (one for name, one in self._campaigns.items() if not self._results[name].triage.is_hopeless)
        return summed(part for campaign in going for part in campaign.parts())

    def _has_done_its_directed_traces(self) -> bool:
        done, planned = directed_traces(self._plan_done())
        return done == planned

    def _is_cut_off(self) -> bool:
        stats = self._stats()
        return stats.accidents > stats.allowed_accidents + _HOPELESS_ACCIDENTS

    def _explained(self, finding: Finding, saved: TraceFile) -> Finding:
        if self._pool.was_wide and saved.signature == NOT_DETERMINISTIC:
            return replace(finding, problem=f"{finding.problem} {_AMID_OTHERS}")
        return finding

    def _stats(self) -> Stats:
        counts = sum((part.counts for part in self._results.values()), Counter(retries=self._pool.retries))
        special = {name: counts[name] for name in Stats.__struct_fields__ if name not in ("operations", "seconds")}
        return Stats(self._port.operations, self._budget.elapsed, **special)

    def _sample(self) -> Sample:
        hits = {
            name: sum(count for rule, count in results.hits.items() if rule not in (WELL_FORMED, RESPONSIVE))
            for name, results in self._results.items()
        }
        findings = sum(len(results.triage.in_order()) for results in self._results.values())
        return Sample(self._budget.elapsed, self._port.operations, hits, findings)

    def _add(self, suite: Suite) -> None:
        settings, selection = self._settings, self._settings.selection
        capabilities, rules = frozenset(self._port.hello.suites[suite.name]), selection.rules_of(suite)
        pace = settings.pace * (_DURABLE_PACE if "durable" in capabilities else 1)
        plan = self._portion(settings.plan.at_pace(pace).at_cost(suite.trace_cost))
        context = RunContext(suite, self._port, selection.level == "strict", capabilities)
        deadline = partial(self._budget.for_finding, plan.minimising_seconds)
        skipped = replace(selection, skip=()).rules_of(suite) - rules
        triage = Triage(context, rules, deadline, self._on_finding, settings.saved, skipped)
        seed = f"{settings.seed}/{settings.worker}" if settings.worker else str(settings.seed)
        self._results[suite.name] = SuiteResults(triage, selection, plan.minimum_hits)
        is_timed = self._budget.seconds is not None
        material = Material(triage.context, rules, plan, seed, settings.database, settings.words, is_timed)
        kind = UpgradeCampaign if isinstance(suite, AcrossReleases) else Campaign
        self._campaigns[suite.name] = kind(material, self._pool)

    def _portion(self, plan: Plan) -> Plan:
        """Returns this worker's part. All run the scenarios and share the random traces, and one does the rest."""
        workers = self._settings.workers
        if len(self._campaigns) % workers != self._settings.worker:
            plan = replace(plan, share=0.0, directed_kills=0, aimed_kills=0, soak=0, waits_out_faults=False)
        if self._campaigns:
            # The suites of one backend share its timeouts.
            plan = replace(plan, waits_out_faults=False)
        if self._budget.seconds:
            return plan
        random_parts = ("calls", "examples", "overlaps", "reopens", "kills", "schedules", "line_kills")
        return replace(plan, **{name: math.ceil(getattr(plan, name) / workers) for name in random_parts})


@cache
def versions() -> dict[str, str]:
    return {
        "statecert": version("statecert"),
        "contract": str(CONTRACT_VERSION),
        "protocol": str(PROTOCOL_VERSION),
        "hypothesis": version("hypothesis"),
        "python": platform.python_version(),
    }


def not_started(settings: Settings, error: SetupError | None = None) -> Result:
    report = Report(
        format=1,
        verdict="error" if error else "incomplete",
        target=settings.label,
        backend=None,
        capabilities={},
        level=settings.selection.level,
        seed=settings.seed,
        versions=versions(),
        minimum_hits=settings.plan.minimum_hits,
        rules=[],
        findings=[],
        stats=Stats(),
        error=str(error) if error else None,
    )
    return Result(report)
