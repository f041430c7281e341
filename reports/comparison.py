"""Stores side by side: a table for each suite, with a row for each store and release."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from statecert.models.rules import CONNECTION_FAULTS, DISK_FAULTS, DURABLE, HARMS, LINEARIZABLE, Level
from statecert.models.trace import KILL, RELEASE_CHANGES, Step
from statecert.reports.merging import STRONGEST_FIRST
from statecert.reports.result import Finding, Report, Result, RuleResult, Stats, Status
from statecert.reports.wording import suite_of, why_not_tested

_VERSION = re.compile(r"(?<![\w.-])v?\d[\w.+!-]*")


class Job(NamedTuple):
    """An output folder of a job that reached its store."""

    folder: Path
    result: Result
    label: str = ""
    """What the user calls the store."""

    @property
    def report(self) -> Report:
        return self.result.report


class Fault(NamedTuple):
    """Something that a job may do to a store, and that has a column of its own."""

    heading: str
    rule: str
    count: Callable[[Stats], int]
    is_in: Callable[[Step], bool]
    stuck: Callable[[Stats], int] = lambda stats: 0
    """How often the store object that met the fault never worked again."""


FAULTS = (
    Fault(
        "Kills", DURABLE, lambda stats: stats.kills, lambda step: step.call == KILL or step.kill_after_us is not None
    ),
    Fault("Two processes", LINEARIZABLE, lambda stats: stats.two_process_overlaps, lambda step: step.process > 0),
    Fault(
        "Lost connections",
        CONNECTION_FAULTS.rule,
        lambda stats: stats.connection_faults,
        lambda step: step.fault is not None and not step.fault.is_of_the_disk,
        lambda stats: stats.stuck_after_connection_faults,
    ),
    Fault(
        "Disk faults",
        DISK_FAULTS.rule,
        lambda stats: stats.disk_faults,
        lambda step: step.fault is not None and step.fault.is_of_the_disk,
        lambda stats: stats.stuck_after_disk_faults,
    ),
    Fault("Upgrades", "upgrade-keeps", lambda stats: stats.upgrades, lambda step: step.call in RELEASE_CHANGES),
)


class Entry(NamedTuple):
    """A finding of a row."""

    anchor: str
    finding: Finding
    job: Job

    @property
    def rules(self) -> list[str]:
        return [self.finding.rule, *self.finding.also_breaks]

    @property
    def script(self) -> str:
        return self.job.result.scripts.get(self.finding.script, "")

    def needs(self, fault: Fault) -> bool:
        saved = self.job.result.traces.get(self.finding.trace)
        return any(map(fault.is_in, saved.steps if saved else ()))

    def is_the_same_as(self, other: "Entry") -> bool:
        return (self.finding.rule, self.finding.fingerprint) == (other.finding.rule, other.finding.fingerprint)


@dataclass
class Row:
    """All that the jobs on one release of one store say of one suite."""

    suite: str
    anchor: str
    name: str
    release: str
    jobs: list[Job] = field(default_factory=list)
    earlier: "Row | None" = None
    """The same store's release before this one."""

    @property
    def title(self) -> str:
        return f"{self.name} {self.release}".strip().replace("\n", " ")

    @property
    def level(self) -> Level:
        return "strict" if any(job.report.level == "strict" for job in self.jobs) else "core"

    @cached_property
    def entries(self) -> list[Entry]:
        """The worst first. A finding that several jobs have is listed once, and one that a baseline excuses counts."""
        entries: list[Entry] = []
        for job in self.jobs:
            earlier = list(entries)
            for finding in job.report.findings:
                entry = Entry(f"{self.anchor}-finding-{len(entries) + 1}", finding, job)
                if suite_of(finding.rule) == self.suite and not any(map(entry.is_the_same_as, earlier)):
                    entries.append(entry)
        return sorted(entries, key=lambda entry: HARMS.index(entry.finding.harm))

    @cached_property
    def rules(self) -> dict[str, RuleResult]:
        """Each rule as the job that showed most of it has it."""
        results = [rule for job in self.jobs for rule in job.report.rules if suite_of(rule.id) == self.suite]
        by_strength = sorted(results, key=lambda rule: STRONGEST_FIRST.index(rule.status), reverse=True)
        return {rule.id: rule for rule in [*results, *by_strength]}

    @property
    def troubles(self) -> list[str]:
        """What kept its jobs from being complete."""
        return [text for job in self.jobs for text in (job.report.error, *job.report.incidents) if text]

    def entry_of(self, rule: str) -> Entry | None:
        return next((entry for entry in self.entries if rule in entry.rules), None)

    def status(self, rule: str) -> Status:
        if self.entry_of(rule):
            return "failed"
        return self.rules[rule].status if rule in self.rules else "skipped"

    def why_not_tested(self, rule: str) -> str:
        """Returns the reason, or nothing for a rule that was tested."""
        if rule not in self.rules:
            return "Its jobs had no such rule"
        report = next(job.report for job in self.jobs if self.rules[rule] in job.report.rules)
        return "" if self.entry_of(rule) else why_not_tested(report, self.rules[rule])

    def has_survived(self, fault: Fault) -> bool:
        """Tells whether one job both caused the fault and saw its rule hold, and no job saw the rule broken."""
        rule = f"{self.suite}.{fault.rule}"
        # A job counts its faults over all of its suites, and has a note on each suite that got none.
        exception = f"{self.suite}: {fault.heading.lower()}"
        return self.status(rule) == "passed" and any(
            fault.count(report.stats) > 0
            and any((one.id, one.status) == (rule, "passed") for one in report.rules)
            and not any(note.startswith(exception) for note in report.notes)
            for report in (job.report for job in self.jobs)
        )

    def is_free_of(self, entry: Entry) -> bool:
        """Tells whether the rule of another row's finding held here, with the faults and the level that it had."""
        has_its_faults = all(self.has_survived(fault) for fault in FAULTS if entry.needs(fault))
        has_its_level = self.level == "strict" or entry.job.report.level == "core"
        return self.status(entry.finding.rule) == "passed" and has_its_faults and has_its_level

    def changes(self) -> dict[str, list[Entry]]:
        """Returns how its findings differ from those of the earlier release, by the words for each difference."""
        if self.earlier is None:
            return {}
        changes: dict[str, list[Entry]] = {"fixed": [], "new": [], "not seen again": [], "not seen before": []}
        for entry in self.earlier.entries:
            if not any(map(entry.is_the_same_as, self.entries)):
                changes["fixed" if self.is_free_of(entry) else "not seen again"].append(entry)
        for entry in self.entries:
            if not any(map(entry.is_the_same_as, self.earlier.entries)):
                changes["new" if self.earlier.is_free_of(entry) else "not seen before"].append(entry)
        return {words: entries for words, entries in changes.items() if entries}


@dataclass
class Table:
    suite: str
    rows: list[Row]

    @cached_property
    def rules(self) -> list[str]:
        """The core rules, and each strict one that any job selected. Every row is counted against them all."""
        results = (rule for row in self.rows for rule in row.rules.values())
        return list(dict.fromkeys(rule.id for rule in results if rule.level == "core" or rule.status != "skipped"))

    @cached_property
    def optional_rules(self) -> list[str]:
        """Those that need a call which one of the stores does not offer."""
        lacked = {rule.id for row in self.rows for rule in row.rules.values() if rule.absent}
        return [rule for rule in self.rules if rule in lacked]


def tables_of(jobs: Sequence[Job]) -> list[Table]:
    """Returns a table for each suite that a job ran. Stores keep the order of their folders."""
    suites = dict.fromkeys(suite for job in jobs for suite in suites_of(job.report))
    return [
        Table(suite, list(_rows(suite, f"suite-{number}", [job for job in jobs if suite in suites_of(job.report)])))
        for number, suite in enumerate(suites, 1)
    ]


def suites_of(report: Report) -> list[str]:
    """Returns the suites that the store declares, and that the job did not leave out."""
    selected = {suite_of(rule.id) for rule in report.rules if rule.status != "skipped"}
    return [suite for suite in report.capabilities if suite in selected]


class _Store(NamedTuple):
    name: str
    target: str = ""
    """One class may keep its data in SQLite or in PostgreSQL, and only its factory tells which."""
    package: str = ""


def _rows(suite: str, prefix: str, jobs: Sequence[Job]) -> Iterator[Row]:
    stores: dict[_Store, dict[str, list[Job]]] = {}
    for job in jobs:
        stores.setdefault(_store_of(job), {}).setdefault(_release_of(job), []).append(job)
    namesakes = Counter((store.name, store.package) for store in stores)
    for number, (store, releases) in enumerate(stores.items(), 1):
        is_ambiguous = store.target and namesakes[store.name, store.package] > 1
        name, row = f"{store.name} from {store.target}" if is_ambiguous else store.name, None
        for place, release in enumerate(_oldest_first(list(releases)), 1):
            yield (row := Row(suite, f"{prefix}-store-{number}-{place}", name, release, releases[release], row))


def _store_of(job: Job) -> _Store:
    if job.label or not job.report.backend:
        return _Store(job.label)
    target = job.report.target
    without_options = target if target.startswith("-- ") else target.partition(" --")[0]
    return _Store(job.report.backend.name, without_options, _VERSION.sub("", _release_of(job)))


def _release_of(job: Job) -> str:
    return job.report.backend.version if job.report.backend else ""


def _oldest_first(releases: list[str]) -> list[str]:
    """Sorts by version numbers. If a release has none that can be read, the order of the folders decides."""
    try:
        return sorted(releases, key=lambda release: Version(["", *_VERSION.findall(release)][-1]))
    except InvalidVersion:
        return releases
