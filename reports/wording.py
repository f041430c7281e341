"""What the HTML page, the Markdown summary and the JUnit file all say of a report."""

from collections import defaultdict

from msgspec import Struct

from statecert.models.rules import CONNECTION_FAULTS, DISK_FAULTS, FaultFamily, is_own
from statecert.models.step import counted as counted
from statecert.reports.plan_done import OUT_OF_TIME, shortfall
from statecert.reports.result import FLAKY, NOT_OFFERED, STOPPED, Finding, Report, RuleResult, Status

DURABILITY = "Durability: nothing was restarted or killed"
NO_FAULTS = "Faults that were not injected: "
_LACKS_A_CALL = "Needs a call that the target does not offer"


class Gap(Struct, frozen=True):
    """Rules that went untested for one reason."""

    status: Status
    reason: str
    rules: list[str]

    @property
    def is_for_want_of_a_call(self) -> bool:
        """A note or an incident then says which calls."""
        return self.status == "unsupported" and self.reason == _LACKS_A_CALL


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    parts = [(minutes, "min"), (rest, "s")] if minutes < 60 else [(minutes // 60, "h"), (minutes % 60, "min")]
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount)


def subject(report: Report) -> str:
    name = f"{report.backend.name} {report.backend.version}".strip() if report.backend else report.target
    if old := report.versions.get("upgraded_from"):
        return f"{name}, upgraded from {old}"
    return f"{name}, {' and '.join(report.flavours)} methods" if report.flavours else name


def broken_rules(report: Report) -> list[str]:
    """Those that fail the job."""
    return list(dict.fromkeys(rule for finding in report.findings if not finding.excuse for rule in finding.rules))


def status_of(report: Report, rule: RuleResult) -> str:
    """A rule that failed is `excused`, if each of its findings is."""
    excuses = [finding.excuse for finding in report.findings if rule.id in finding.rules]
    return "excused" if excuses and all(excuses) else rule.status


def headline(report: Report) -> str:
    """Why the verdict is what it is. It holds no text from the backend."""
    statuses = [rule.status for rule in report.rules]
    if report.verdict == "error":
        return "The job could not be done"
    if report.verdict == "fail":
        if report.baseline_problems and not broken_rules(report):
            return "The baseline is out of date"
        count = len(broken_rules(report)) or statuses.count("failed")
        return f"{counted(count, 'rule was', 'rules were')} broken"
    if report.verdict == "incomplete":
        if any(incident.startswith(OUT_OF_TIME) for incident in report.incidents):
            return OUT_OF_TIME
        if "untested" in statuses:
            return f"{counted(statuses.count('untested'), 'rule')} went untested"
        if report.absent_calls and any(NOT_OFFERED in incident for incident in report.incidents):
            return f"The target lacks {counted(len(report.absent_calls), 'call')}"
        return "The job left something undecided" if "passed" in statuses else "No rule was tested"
    held = _held([rule.id for rule in report.rules if rule.status == "passed"])
    if excused := sum(bool(finding.excuse) for finding in report.findings):
        known = f"baseline excuses {counted(excused, 'known failure')}"
        held = f"{held}, and the {known}" if "passed" in statuses else f"The {known}"
    return f"{held}. Durability was not tested" if untested_durability(report) else held


def _held(rule_ids: list[str]) -> str:
    own = sum(map(is_own, rule_ids))
    if own in (0, len(rule_ids)):
        return f"{counted(len(rule_ids), 'rule')} held"
    return f"{counted(own, 'rule')} held, and {len(rule_ids) - own} that every suite has"


def untested_durability(report: Report) -> list[RuleResult]:
    """Returns the rules on restarts and kills that went untested because the target does not claim to outlast them."""
    return [rule for rule in report.rules if rule.needs == "durable" and rule.status == "unsupported"]


def effort(report: Report) -> list[str]:
    """What the job did to the backend."""
    stats = report.stats
    done = [
        (stats.operations, "call", ""),
        (stats.traces, "trace", ""),
        (stats.overlaps, "history of overlapping calls", "histories of overlapping calls"),
        (stats.two_process_overlaps, "history across two processes", "histories across two processes"),
        (stats.schedules, "schedule", ""),
        (stats.reopens, "reopen", ""),
        (stats.kills, "kill", ""),
        (stats.cancellations, "cancellation", ""),
        (stats.upgrades, "store carried across releases", "stores carried across releases"),
    ]
    faults = [
        (stats.connection_faults, "lost connection", stats.stuck_after_connection_faults, CONNECTION_FAULTS),
        (stats.disk_faults, "disk fault", stats.stuck_after_disk_faults, DISK_FAULTS),
    ]
    return [counted(count, one, many) for count, one, many in done if count] + [
        counted(count, name) + _recovery(report, stuck, family) for count, name, stuck, family in faults if count
    ]


def _recovery(report: Report, stuck: int, family: FaultFamily) -> str:
    """Says whether the same store object worked again, which users choose stores by."""
    if stuck:
        return f" (after {stuck:,} the store object had to be replaced)"
    has_held = all(rule.status != "failed" for rule in report.rules if rule.id.endswith(f".{family.rule}"))
    return " (the same store object recovered)" * has_held


def suite_of(rule_id: str) -> str:
    return rule_id.partition(".")[0]


def by_suite(rules: list[RuleResult]) -> dict[str, list[RuleResult]]:
    suites = defaultdict(list)
    for rule in rules:
        suites[suite_of(rule.id)].append(rule)
    return dict(suites)


def why_not_tested(report: Report, rule: RuleResult) -> str:
    """Empty for a rule that was tested."""
    if rule.status in ("passed", "failed"):
        return ""
    if rule.status == "skipped":
        return "Only at the strict level" if (rule.level, report.level) == ("strict", "core") else "Not selected"
    if rule.needs == "durable":
        return f"{DURABILITY}. {rule.advice}".rstrip(". ")
    if rule.needs in ("proxy", "disk"):
        return _faults_not_injected(report)
    if rule.needs:
        return f"Needs the capability {rule.needs}, which the target does not declare"
    if rule.absent:
        return f"Needs {', '.join(rule.absent)}, which the target does not offer"
    if suite_of(rule.id) not in report.capabilities:
        return "The target does not declare the suite"
    seldom = f"Its situation arose fewer than {counted(report.minimum_hits, 'time')}"
    if STOPPED in report.incidents or report.error or shortfall(report):
        return f"{seldom} before the job ended"
    if any(suite_of(finding.rule) == suite_of(rule.id) for finding in report.findings):
        return f"{seldom}, perhaps since a trace ends at its first failure"
    return seldom


def _faults_not_injected(report: Report) -> str:
    advice = dict.fromkeys(rule.advice for rule in report.rules if rule.needs in ("proxy", "disk"))
    return f"{NO_FAULTS}{'; '.join(filter(None, advice))}"


def gaps(report: Report) -> list[Gap]:
    """The gravest first. Those for want of a call are one, since a note or an incident lists the calls."""
    grouped: dict[tuple[Status, str], list[str]] = defaultdict(list)
    for status in ("untested", "unsupported", "skipped"):
        for rule in report.rules:
            if rule.status == status:
                reason = _LACKS_A_CALL if rule.absent and not rule.needs else why_not_tested(report, rule)
                grouped[rule.status, reason].append(rule.id)
    found = [Gap(status, reason, rules) for (status, reason), rules in grouped.items()]
    idle = [f"{suite}.*" for suite in report.capabilities if suite not in by_suite(report.rules)]
    return [*found, Gap("skipped", "Declared, but not run", idle)] if idle else found


def remarks(finding: Finding) -> list[str]:
    """What a reader might otherwise take amiss."""
    is_by_order = bool(not finding.problem and not finding.in_adapter and any(step.client for step in finding.shown))
    by_order = "No order of the overlapping calls fits every reply. The one that fits best gives what was expected."
    return list(filter(None, [by_order * (is_by_order and not finding.code), _why_not_always(finding)]))


def _why_not_always(finding: Finding) -> str:
    """What it means that some runs of its trace did not fail. Empty if each did."""
    others = finding.attempts - finding.reproduced
    if others <= 0 or FLAKY in finding.problem:
        return ""
    went_otherwise = f"In {others} of {counted(finding.attempts, 'more run')}, the same steps did not fail in this way"
    if any(step.client or "(waited)" in step.reply or "then a kill" in step.arguments for step in finding.shown):
        return f"{went_otherwise}, since it depends on timing. One such history is enough to break the rule."
    return f"{went_otherwise}. Look for chance in the backend: random values, clocks, threads, or what stores share."


def numbered_from(finding: Finding) -> int:
    """The number of the first step that is shown."""
    return finding.steps - len(finding.shown) + 1
