"""What each cell of a comparison says, in every format."""

from collections.abc import Iterator
from typing import NamedTuple

from statecert.models.rules import HARMS
from statecert.reports.comparison import FAULTS, Fault, Row, Table
from statecert.reports.result import Status

HEADINGS = ("Findings", "Rules", "Optional features", *(fault.heading for fault in FAULTS))
LEGEND = (
    "A rule that was not tested never counts as held, and a fault that was not caused never counts as survived. "
    "A finding is fixed, or new, if its rule held on the other release at the same level and under the same faults. "
    "Otherwise it was only not seen again, or not seen before."
)
RULE_WORDS: dict[Status, str] = {"passed": "held", "failed": "broken", "untested": "not tested"}
CHANGE_TONES: dict[str, Status] = {"fixed": "passed", "new": "failed"}


class Mark(NamedTuple):
    """A few words in a cell."""

    text: str
    tone: Status
    anchor: str
    """Where it leads: to a finding, or else to the details of its row."""


def cells_of(table: Table, row: Row) -> list[list[Mark]]:
    """Returns the marks under each of HEADINGS."""
    cells = (_findings(row), _rules(table, row), _features(table, row), *([_outcome(row, one)] for one in FAULTS))
    return list(map(list, cells))


def rules_by_status(table: Table, row: Row) -> dict[Status, list[str]]:
    """Returns the rules that held, were broken and were not tested, whatever the reason."""
    grouped: dict[Status, list[str]] = {status: [] for status in RULE_WORDS}
    for rule in table.rules:
        grouped.get(row.status(rule), grouped["untested"]).append(rule)
    return grouped


def _findings(row: Row) -> Iterator[Mark]:
    for harm in HARMS:
        if entries := [entry for entry in row.entries if entry.finding.harm == harm]:
            yield Mark(f"{harm}: {len(entries)}", "failed", entries[0].anchor)
    if not row.entries:
        yield Mark("none found", "skipped", row.anchor)
    if row.troubles:
        yield Mark("incomplete run", "untested", row.anchor)
    for words, entries in row.changes().items():
        yield Mark(f"{len(entries)} {words}", CHANGE_TONES.get(words, "untested"), entries[0].anchor)


def _rules(table: Table, row: Row) -> Iterator[Mark]:
    for status, rules in rules_by_status(table, row).items():
        if rules:
            entry = row.entry_of(rules[0])
            yield Mark(f"{len(rules)} {RULE_WORDS[status]}", status, entry.anchor if entry else row.anchor)


def _features(table: Table, row: Row) -> Iterator[Mark]:
    if flavours := dict.fromkeys(flavour for job in row.jobs for flavour in job.report.flavours):
        yield Mark(" and ".join(flavours), "passed", row.anchor)
    lacked = [rule for rule in table.optional_rules if rule in row.rules and row.rules[rule].absent]
    for rule in table.optional_rules:
        name, entry = rule.partition(".")[2], row.entry_of(rule)
        if entry:
            yield Mark(f"{name}: broken", "failed", entry.anchor)
        elif row.status(rule) == "passed":
            yield Mark(name, "passed", row.anchor)
        elif rule not in lacked:
            yield Mark(f"{name}: not tested", "untested", row.anchor)
    if lacked:
        yield Mark(f"{len(lacked)} not offered", "unsupported", row.anchor)


def _outcome(row: Row, fault: Fault) -> Mark:
    if entry := next((entry for entry in row.entries if entry.needs(fault)), None):
        return Mark("failed", "failed", entry.anchor)
    if row.has_survived(fault):
        is_stuck = any(fault.stuck(job.report.stats) for job in row.jobs)
        return Mark("survived, once reopened" if is_stuck else "survived", "passed", row.anchor)
    entry = row.entry_of(f"{row.suite}.{fault.rule}")
    if entry and any(fault.count(job.report.stats) for job in row.jobs):
        return Mark("fails anyway", "failed", entry.anchor)
    return Mark("not tested", "untested", row.anchor)
