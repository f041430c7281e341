"""The result of a job, as data. `report.json` is exactly this."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from statecert.models.rules import HARMS, Harm, Level
from statecert.models.trace import StopAction
from statecert.reports.trace_file import TraceFile

Verdict = Literal["pass", "fail", "error", "incomplete"]
Status = Literal["passed", "failed", "untested", "unsupported", "skipped"]

EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "error": 2, "incomplete": 3}

MAX_SAMPLES = 32
TRACES_FOR_AN_ACCIDENT, FREE_ACCIDENTS = 20, 5

_RETRIES = "Tries that were cut short, and made again on a new store"
_ACCIDENTS = "Broken connections and gateway errors"
STOPPED = "The job was stopped before its end."
NO_REPLY, NOT_SENT = "no reply", "not sent"
FLAKY = "The backend is not deterministic"
NOT_OFFERED = "the target does not offer every call"
NO_WIRE_CHECK = "The adapter was not checked against the OpenAPI document: `statecert run` does that."


class RuleResult(Struct, frozen=True):
    """What came of one rule."""

    id: str
    level: Level
    status: Status
    hits: int
    """How often its situation arose."""
    needs: str | None = None
    """The capability that the target would have to declare, where that is why the rule was not tested."""
    absent: list[str] = []
    """The calls that the target would have to offer, where that is why the rule was not tested."""
    statement: str = ""
    advice: str = ""
    """How to have it tested, where it needs a capability."""


class ShownStop(Struct, frozen=True):
    """Where the scheduler stopped a call."""

    action: StopAction
    file: str
    line: int
    visit: int
    """Which of the call's visits to that line, from 1."""
    text: str
    """The line's source."""
    start: int
    end: int


class ShownStep(Struct, frozen=True):
    """One step of a finding, in words."""

    call: str
    arguments: str
    reply: str
    start: int
    end: int
    """Moments that keep the order in which calls began and ended, and nothing else. A held call ends at `held`."""
    client: int = 0
    process: int = 0
    at_fault: bool = False
    stops: list[ShownStop] | UnsetType = UNSET


class Finding(Struct, frozen=True, kw_only=True):
    """One bug, with the shortest trace that shows it."""

    rule: str
    statement: str
    harm: Harm = "wrong result"
    effect: str = ""
    """What an application would see."""
    also_breaks: list[str] = []
    """The ids of other rules that the same cause breaks."""
    steps: int
    """The length of its trace."""
    is_minimal: bool = True
    """False if the trace may have steps that do not matter, because minimising it was cut short or not possible."""
    trace: str
    """Its path inside the output folder."""
    script: str = ""
    """The path there of a program that shows the fault without the harness. Only a library's own store has one."""
    code: str = ""
    """The heart of the script: the store's own calls, one assertion and what came back. It is shown for the steps."""
    raised: str = ""
    """The exception that the store raised there, with the store's own frames."""
    script_check: str = ""
    """On what the script was run before it was offered, in a sentence."""
    reproduced: int
    """How often the trace failed again, in `attempts` runs."""
    attempts: int
    setup: str
    """The store's config in words, if it has one."""
    shown: list[ShownStep]
    """The steps, or the last 40 of a longer trace."""
    expected: str
    """What the model allowed, with the field at fault."""
    diff: str = ""
    """The first 12 differences between that and what came."""
    problem: str = ""
    """What went wrong with a call that got no usable reply."""
    log: str = ""
    """The end of what the store or its adapter had logged."""
    in_adapter: bool = False
    """The reply broke the protocol, so the adapter is a likelier culprit than the backend."""
    calls_until_found: int = 0
    minimising_runs: int = 0
    """How many traces were run to minimise it."""
    fingerprint: str = ""
    """The same for one bug, whatever the seed."""
    novelty: Literal["new", "known"] = "new"
    """Known, if the corpus or the baseline had it."""
    excuse: str = ""
    """The baseline's reason. An excused finding does not fail the job."""
    suite_reference: str = ""
    """What `--suite` takes to load the rule's suite, unless it is installed. It is printed, and never imported."""

    @property
    def rules(self) -> list[str]:
        """The ids of all the rules that its cause breaks."""
        return [self.rule, *self.also_breaks]


class Fixed(Struct, frozen=True):
    """A finding of the corpus whose trace breaks no rule any more."""

    rule: str
    fingerprint: str


class Sample(Struct, frozen=True):
    """The running totals at one moment of a job."""

    seconds: float
    operations: int
    hits: dict[str, int]
    """By suite, without `well-formed` and `responsive`, which every call exercises."""
    findings: int


class Stats(Struct, frozen=True):
    operations: int = 0
    """Calls sent to the backend."""
    seconds: float = 0.0
    traces: int = 0
    reopens: int = 0
    kills: int = 0
    overlaps: int = 0
    """Histories in which a write really overlapped another call."""
    two_process_overlaps: int = 0
    undecided: int = 0
    """Histories that were too costly to judge."""
    schedules: int = 0
    """Traces in which the scheduler stopped a call: to let others run, to kill its process or to cancel it."""
    cancellations: int = 0
    connection_faults: int = 0
    """Traces in which a call met a lost connection."""
    disk_faults: int = 0
    """Traces in which a call met a failing disk."""
    stuck_after_connection_faults: int = 0
    """Lost connections after which the same store object did not work again."""
    stuck_after_disk_faults: int = 0
    """Disk faults after which the same store object did not work again."""
    upgrades: int = 0
    """Stores in which one release read what another had written."""
    retries: int = 0
    """Traces that were cut short, on the way to the backend or by the job's own load, and run again on a new store."""
    accidents: int = 0
    """The broken connections and gateways' answers behind those. An outage that cuts several traces short is one."""

    @property
    def allowed_accidents(self) -> int:
        return max(self.traces // TRACES_FOR_AN_ACCIDENT, FREE_ACCIDENTS)


class PlanPart(Struct, frozen=True):
    """One kind of work in a job's plan, summed over suites, workers and merged jobs."""

    name: str
    """All but `random calls` are directed traces."""
    done: int
    planned: int
    """It may be a guess until the part ends."""


class BackendInfo(Struct, frozen=True):
    name: str
    version: str


class Report(Struct, frozen=True, kw_only=True):
    format: Literal[1]
    verdict: Verdict
    target: str
    """As on the command line, without credentials."""
    backend: BackendInfo | None
    """Null if the target never answered."""
    capabilities: dict[str, list[str]]
    """For each suite that the target declares."""
    level: Level
    seed: int
    versions: dict[str, str]
    """Of statecert, the contract, the protocol, Hypothesis and Python."""
    minimum_hits: int
    """How many hits a rule needs in order to pass."""
    rules: list[RuleResult]
    findings: list[Finding]
    stats: Stats
    incidents: list[str] = []
    """What kept the job from being complete, such as a crash that did not reproduce."""
    notes: list[str] = []
    """What was not tested, and why."""
    absent_calls: list[str] = []
    """The calls that the target does not offer, as in `registry/update`."""
    error: str | None = None
    """Why the job could not go on."""
    fixed: list[Fixed] = []
    baseline_problems: list[str] = []
    """The entries that are stale, have expired or must be renewed. Each fails the job."""
    samples: list[Sample] = []
    """Of a job with a time budget: a bounded number, however long it ran."""
    plan: list[PlanPart] = []
    """Of a job with a time budget, which may end before its plan does."""
    suite_seconds: dict[str, float] = {}
    """The time spent on each suite, summed over workers and merged jobs."""
    flavours: list[str] = []
    """Of a store that may have sync and async methods: those of the two that are whole, and were tested."""


SCRIPT_SUFFIXES = (".py", ".mjs")


class Script(Struct, frozen=True):
    """A finding as a program. `code`, `raised` and `check` become the finding's `code`, `raised` and `script_check`."""

    text: str
    code: str = ""
    raised: str = ""
    check: str = ""
    suffix: str = ".py"
    """One of `SCRIPT_SUFFIXES`."""


class Result(Struct, frozen=True):
    report: Report
    traces: dict[str, TraceFile] = {}
    """By `Finding.trace`."""
    scripts: dict[str, str] = {}
    """By `Finding.script`."""


def verdict_of(rules: list[RuleResult], incomplete: bool, error: str | None) -> Verdict:
    statuses = {rule.status for rule in rules}
    if "failed" in statuses:
        return "fail"
    if error:
        return "error"
    return "incomplete" if incomplete or "untested" in statuses or "passed" not in statuses else "pass"


def judged(report: Report) -> Report:
    """The report with the verdict that its contents call for. A rule whose findings are all excused does not fail."""
    report = replace(_with_its_retries(report), findings=worst_first(report.findings))
    unexcused = {finding.rule for finding in report.findings if not finding.excuse}
    if unexcused or report.baseline_problems:
        return replace(report, verdict="fail")
    excused = {rule for finding in report.findings for rule in finding.rules}
    rules = [replace(rule, status="passed") if rule.id in excused else rule for rule in report.rules]
    return replace(report, verdict=verdict_of(rules, bool(report.incidents), report.error))


def worst_first(findings: list[Finding]) -> list[Finding]:
    """Returns the findings by their harm, with those that the baseline excuses last."""
    return sorted(findings, key=lambda one: (bool(one.excuse), HARMS.index(one.harm), one.novelty == "known"))


def _with_its_retries(report: Report) -> Report:
    """What is said of them follows from the stats, which workers and the OpenAPI check add to."""
    stats = report.stats
    notes = [note for note in report.notes if not note.startswith(_RETRIES)]
    incidents = [incident for incident in report.incidents if not incident.startswith(_ACCIDENTS)]
    count = f"{stats.accidents:,}, of {stats.allowed_accidents:,} allowed in {stats.traces:,} traces"
    if stats.retries:
        notes.append(f"{_RETRIES}: {stats.retries:,}. {_ACCIDENTS}: {count}.")
    if stats.accidents > stats.allowed_accidents:
        incidents.append(f"{_ACCIDENTS} were not rare: {count}. See why in the logs of the server and its gateway.")
    return replace(report, notes=notes, incidents=incidents)


def revised(result: Result, **fields: Any) -> Result:
    """The result with other values for these fields of its report, judged again."""
    return replace(result, report=judged(replace(result.report, **fields)))


def with_scripts(result: Result, write: Callable[[Sequence[TraceFile]], Iterable[Script | None]]) -> Result:
    """Returns the result with the scripts that `write` gives, one or None for each of the findings' traces."""
    paths = [finding.trace for finding in result.report.findings if finding.trace in result.traces]
    written = dict(zip(paths, write([result.traces[path] for path in paths]), strict=True)) if paths else {}
    findings, scripts = [], dict[str, str]()
    for finding in result.report.findings:
        script = written.get(finding.trace) or Script("")
        path = f"scripts/{PurePosixPath(finding.trace).stem}{script.suffix}" if script.text else ""
        findings.append(
            replace(finding, script=path, code=script.code, raised=script.raised, script_check=script.check)
        )
        scripts |= {path: script.text} if path else {}
    return replace(result, report=replace(result.report, findings=findings), scripts=scripts)


def with_incident(result: Result, incident: str) -> Result:
    return revised(result, incidents=[*result.report.incidents, incident])


def stale_entry(rule: str) -> str:
    return f"The entry for {rule} is stale: the rule was tested and held. Remove the entry."
