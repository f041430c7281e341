"""One suite's hits, where each of its rules stands, and a plain account of what was not tested."""

from collections import Counter
from collections.abc import Iterable, Iterator

from statecert.diagnose.triage import Triage
from statecert.frameworks.interfaces import is_for_a_framework
from statecert.generate.beneath import NO_FILES, NO_TRAFFIC
from statecert.generate.cost import MEASURED_COST
from statecert.generate.programs import FRAMEWORK_FAULT, NO_RUNTIME
from statecert.generate.upgrades import upgrade_incidents, upgrade_notes
from statecert.jobs.selection import Selection
from statecert.judge.history import History
from statecert.models.rules import (
    CONNECTION_FAULTS,
    DISK_FAULTS,
    DURABLE,
    LINEARIZABLE,
    RESPONSIVE,
    WELL_FORMED,
    Rule,
    is_own,
)
from statecert.models.step import counted
from statecert.reports.result import NOT_OFFERED, RuleResult, Status
from statecert.reports.text import clipped
from statecert.suite.suite import Suite

_LEAST_OBSTRUCTED_SHARE = 0.05
"""Of the traces. A bug that ends fewer is hardly why a rule went untested."""


class SuiteResults:
    def __init__(self, triage: Triage, selection: Selection, minimum_hits: int) -> None:
        self.triage, self.context = triage, triage.context
        self.hits: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        self.seconds = 0.0
        self._name, self._selection, self._minimum_hits = triage.context.suite.name, selection, minimum_hits

    def record(self, history: History) -> None:
        answered = max(len(history.events) - (history.failure is not None), 0)
        self.hits.update(history.hits)
        self.hits.update({WELL_FORMED: answered, RESPONSIVE: answered})
        self.counts.update(history.counts, traces=1, calls=len(history.tape))
        if history.failure:
            self.hits.update(self.triage.examine(history, history.failure, self.counts["calls"]))
        else:
            self.triage.observe(history)

    def rules(self) -> Iterator[RuleResult]:
        selected = self._selection.rules_of(self.context.suite)
        for rule_id, rule in self.context.suite.rules.items():
            hits = 0 if self._never_held(rule) else self.hits[rule.name]
            missing = rule.needs if rule.needs not in self.context.capabilities or self._has_no_files(rule) else None
            absent = [] if missing or rule.name not in selected else self._absent_for(rule, hits)
            status: Status = "passed" if hits >= self._minimum_hits else "untested"
            if rule.name not in selected:
                status, missing = "skipped", None
            elif rule.name in self.triage.findings:
                status, absent = "failed", []
            elif missing:
                # Holds are part of core: without them the verdict cannot be a pass.
                status = "untested" if missing == "hold" or self._selection.only else "unsupported"
            elif absent:
                status = (
                    "untested"
                    if self._selection.only and self.context.suite.optional.issuperset(absent)
                    else "unsupported"
                )
            calls, advice = self._on_the_wire(absent), self._advice_on(missing)
            yield RuleResult(rule_id, rule.level, status, hits, missing, calls, rule.statement, advice)

    def absent_calls(self) -> list[str]:
        return self._on_the_wire(self.context.absent)

    def flavours(self) -> list[str]:
        return [flavour for flavour, call in self.context.suite.flavours.items() if call in self.context.answered]

    def incidents(self) -> Iterator[str]:
        triage = self.triage
        if due := self._calls_to_write():
            yield f"{self._name}: {NOT_OFFERED}. Write these next: {', '.join(due)}.{self._how_to_accept_them()}"
        yield from self._runtime_to_install()
        yield from upgrade_incidents(self.context, self.counts)
        yield from triage.incidents
        yield from triage.doubts()
        if triage.unsettled and triage.unsettled not in triage.findings:
            yield f"{self._name}.{triage.unsettled}: the job ended while a failure was being examined."

    def notes(self) -> Iterator[str]:
        name, killable, rules = self._name, self.context.port.hello.killable, list(self.rules())
        passed = {rule.id.partition(".")[2] for rule in rules if rule.status == "passed"}
        if starved := [rule.id for rule in rules if rule.status == "untested" and not (rule.needs or rule.absent)]:
            yield from self._why_starved(starved)
        yield from self._features_lacking(rules)
        yield from upgrade_notes(self.context, self.counts)
        if DURABLE in passed and not self.counts["kills"]:
            why = "The job ended too soon" if killable else "The harness can kill only an adapter that it starts"
            yield f"{name}: kills. {why}, so only `reopen` was tried."
        if LINEARIZABLE in passed and "shared" in self.context.capabilities and not self.counts["two_process_overlaps"]:
            why = "Their calls never overlapped" if killable else "That needs an adapter that the harness starts"
            yield f"{name}: two processes on one store. {why}."
        yield from self._on_faults()
        if cost := self.counts[MEASURED_COST]:
            yield f"{name}: some random calls, as the store measured cost={cost}. Give the suite cost=1 to send all."
        for method, held in sorted(self.context.avoided):
            yield f"{name}: {method}{' during a hold' * held} was no longer sent once it had often got no usable reply."
        if faults := self._counted_under(FRAMEWORK_FAULT):
            listed = clipped("; ".join(faults), 600)
            yield f"{name}: the framework is at fault, not the store, since on a reference store too {listed}."
        yield from self._hidden_by_findings(rules)
        for skipped in sorted(self.triage.broken_but_skipped):
            yield f"{name}.{skipped} was skipped, and is broken."

    def _hidden_by_findings(self, rules: list[RuleResult]) -> Iterator[str]:
        """Yields a line on the rules that a bug has left no way to test, and one on failures that were passed over."""
        seldom = (rule for rule in rules if rule.hits < self._minimum_hits and not (rule.needs or rule.absent))
        # A rule that a new bug breaks is a finding already. One that a known bug breaks may look as if it were tested.
        statuses = ("untested", "failed") if self.triage.has_known_bugs else ("untested",)
        blocked = [rule.id for rule in seldom if rule.status in statuses]
        rule, count = self.triage.obstacle() or ("", 0)
        if blocked and count > _LEAST_OBSTRUCTED_SHARE * self.counts["traces"]:
            yield (
                f"{', '.join(blocked)}: too few traces got a right reply here, so further bugs may be hidden. "
                f"The bug under {rule} ended {count:,} of {counted(self.counts['traces'], 'trace')} early."
            )
        if count := self.triage.passed_over:
            times = counted(count, "time")
            yield f"{self._name}: further failures with the rule and symptom of a new finding ({times})."

    def _features_lacking(self, rules: list[RuleResult]) -> Iterator[str]:
        """Yields a line for each optional feature, and one for the required calls whose rules were all left out."""
        suite, absent = self.context.suite, self.context.absent
        features = {call: suite.features[call] for call in sorted(absent & suite.optional)}
        if not self._calls_to_write():
            required = sorted(absent - suite.optional)
            features |= dict.fromkeys(required, ", ".join(required))
        for feature in dict.fromkeys(features.values()):
            calls = {suite.wire_name(call) for call in features if features[call] == feature}
            count = sum(not calls.isdisjoint(rule.absent) for rule in rules)
            share = f" ({counted(count, 'rule')})" if count else ""
            yield f"{self._name}: {feature}, which the target does not offer{share}."

    def _how_to_accept_them(self) -> str:
        """Returns the options that leave out each rule that needs a missing call. Some calls cannot be done without."""
        required = set(self._on_the_wire(self.context.absent - self.context.suite.optional))
        needing = [rule.id for rule in self.rules() if not required.isdisjoint(rule.absent)]
        if self._unnamed_calls() or not any(rule.status == "passed" and is_own(rule.id) for rule in self.rules()):
            return ""
        return f" To accept a store without them, add: {' '.join(f'--skip {rule}' for rule in needing)}"

    def _has_no_files(self, rule: Rule) -> bool:
        return rule.needs == DISK_FAULTS.needs and bool(self.counts[NO_FILES])

    def _on_faults(self) -> Iterator[str]:
        name, counts = self._name, self.counts
        if counts[NO_TRAFFIC]:
            yield f"{name}: lost connections, since no call used the address that `proxy` gave. Connect to that."
        if counts[CONNECTION_FAULTS.stuck_counted_as] and "durable" not in self.context.capabilities:
            yield f"{name}: what a new store object finds after a lost connection. {self._advice_on('durable')}"

    def _advice_on(self, capability: str | None) -> str:
        if capability == CONNECTION_FAULTS.needs:
            return "lost connections, for which a factory takes `proxy` and connects through it"
        if capability == DISK_FAULTS.needs:
            how = (
                "--durable" if is_for_a_framework(self._name) else "a `durable` Python backend in a process of its own"
            )
            return f"disk faults, which need {how} and files in `folder`"
        if capability != "durable":
            return ""
        if is_for_a_framework(self._name):
            return "Add --durable if the store keeps its data in its `folder` or on a server."
        return "A backend that outlasts a restart declares the capability `durable`."

    def _counted_under(self, prefix: str) -> list[str]:
        return [key.removeprefix(prefix) for key in self.counts if key.startswith(prefix)]

    def _runtime_to_install(self) -> Iterator[str]:
        programs, selected = self.context.suite.programs, self._selection.rules_of(self.context.suite)
        if programs and not selected.isdisjoint(programs.rule_names):
            for reason in self._counted_under(NO_RUNTIME):
                cause = f"{self._name}: no program ran, since the runtime cannot be imported ({clipped(reason, 200)})."
                yield f"{cause} Run: {programs.installer} '{programs.requires}'"

    def _on_the_wire(self, calls: Iterable[str]) -> list[str]:
        return sorted(map(self.context.suite.wire_name, calls))

    def _absent_for(self, rule: Rule, hits: int) -> list[str]:
        """Returns the absent calls that keep the rule from being tested. A rule that names none needs any one write."""
        absent, writes = self.context.absent, self.context.suite.model.writes
        lacking = self.context.suite.with_calls(rule).lacks(absent)
        return lacking or (list(writes) if hits < self._minimum_hits and writes <= absent else [])

    def _calls_to_write(self) -> list[str]:
        """Returns the absent calls that are not optional, unless every rule that needs one was left out."""
        suite = self.context.suite
        if not (required := self.context.absent - suite.optional):
            return []
        calls = self._on_the_wire(required)
        is_needed = self._unnamed_calls() or any(call in calls for rule in self.rules() for call in rule.absent)
        return calls if is_needed else []

    def _unnamed_calls(self) -> set[str]:
        """Returns the absent calls that are not optional, and that no rule is known to need."""
        suite = self.context.suite
        required = set(self.context.absent - suite.optional)
        return required.difference(*(suite.with_calls(rule).lacks(required) for rule in suite.rules.values()))

    def _never_held(self, rule: Rule) -> list[str]:
        return [method for method in rule.held if not self.counts[f"held:{method}"]]

    def _why_starved(self, starved: list[str]) -> Iterator[str]:
        name, rules, counts = self._name, self.context.suite.rules, self.counts
        evaded = {key.partition(":")[2]: count for key, count in counts.items() if key.startswith("evaded:") and count}
        if evaded:
            calls = ", ".join(f"{name}/{method} ({counted(count, 'time')})" for method, count in evaded.items())
            log = self.context.port.log().rstrip()
            tail = f"\nThe end of the adapter's log:\n{log}" if log else ""
            yield f"{calls} answered `unavailable` or `unknown`, which exercises no rule.{tail}"
        if counts["held"]:
            for rule_id in starved:
                for method in self._never_held(rules[rule_id]):
                    if counts[f"ignored_hold:{method}"]:
                        yield f"{rule_id}: no {method} with `hold` answered `held`. It needs a pause point too."
        elif any(key.startswith("ignored_hold:") for key in counts) and any(
            rules[rule_id].needs == "hold" for rule_id in starved
        ):
            yield f"{name}: no call with `hold` answered `held`, so no race could be staged."


def undeclared_rules(suite: Suite, selection: Selection) -> Iterator[RuleResult]:
    selected = selection.rules_of(suite)
    for rule_id, rule in suite.rules.items():
        status: Status = "untested" if rule.name in selected else "skipped"
        yield RuleResult(rule_id, rule.level, status, 0, statement=rule.statement)
