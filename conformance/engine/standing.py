"""Where each rule stands, and a plain account of what was not tested."""

from collections.abc import Iterator

from statecert.engine.ledger import Ledger
from statecert.engine.selection import Selection
from statecert.engine.suite import Suite
from statecert.models.rules import DURABLE, LINEARIZABLE, Rule
from statecert.reports.result import RuleResult, Status

NO_WIRE_CHECK = "The adapter was not checked against the OpenAPI document: `statecert run` does that."


def rule_results(ledger: Ledger, selection: Selection, minimum_hits: int) -> Iterator[RuleResult]:
    for rule_id, rule in ledger.bench.suite.rules.items():
        hits = 0 if _never_held(ledger, rule) else ledger.hits[rule.name]
        missing = rule.needs if rule.needs not in ledger.bench.capabilities else None
        status: Status = "passed" if hits >= minimum_hits else "untested"
        if rule_id not in selection.rules:
            status, missing = "skipped", None
        elif rule.name in ledger.findings:
            status = "failed"
        elif missing:
            # Holds are part of core: without them the verdict cannot be a pass.
            status = "untested" if missing == "hold" or rule_id in selection.demanded else "unsupported"
        yield RuleResult(rule_id, rule.level, status, hits, missing)


def _never_held(ledger: Ledger, rule: Rule) -> list[str]:
    return [method for method in rule.held if not ledger.counts[f"held:{method}"]]


def undeclared_rules(suite: Suite, selection: Selection) -> Iterator[RuleResult]:
    for rule_id, rule in suite.rules.items():
        yield RuleResult(rule_id, rule.level, "untested" if rule_id in selection.rules else "skipped", 0)


def incidents_of(ledger: Ledger) -> Iterator[str]:
    yield from ledger.incidents
    if ledger.unsettled and ledger.unsettled not in ledger.findings:
        yield f"{ledger.bench.suite.name}.{ledger.unsettled}: the job ended while a failure was being examined."


def notes_on(ledger: Ledger, rules: list[RuleResult]) -> Iterator[str]:
    bench, name = ledger.bench, ledger.bench.suite.name
    mine = {rule.id.partition(".")[2]: rule for rule in rules if rule.id.startswith(f"{name}.")}
    killable = bench.port.hello.killable
    starved = [rule for rule in mine.values() if rule.status == "untested" and not rule.needs]
    if starved:
        yield from _why_starved(ledger)
        unheld = "hold" in bench.capabilities and not ledger.counts["held"]
        if unheld and any(bench.suite.rules[rule.id].needs == "hold" for rule in starved):
            yield f"{name}: no call with `hold` answered `held`, so no race could be staged."
        for rule in starved if ledger.counts["held"] else ():
            for method in _never_held(ledger, bench.suite.rules[rule.id]):
                yield f"{rule.id}: no {method} with `hold` answered `held`. It needs a pause point too."
    if DURABLE in mine and mine[DURABLE].status == "passed" and not ledger.counts["kills"]:
        why = "The job ended too soon" if killable else "The harness can kill only an adapter that it starts"
        yield f"{name}: kills. {why}, so only `reopen` was tried."
    shared = LINEARIZABLE in mine and mine[LINEARIZABLE].status == "passed" and "shared" in bench.capabilities
    if shared and not ledger.counts["two_process_overlaps"]:
        why = "Their calls never overlapped" if killable else "That needs an adapter that the harness starts"
        yield f"{name}: two processes on one store. {why}."
    for method, held in sorted(ledger.avoided):
        yield f"{name}: {method}{' during a hold' * held} was no longer sent once it had often got no usable reply."
    for skipped in sorted(ledger.broken_but_skipped):
        yield f"{name}.{skipped} was skipped, and is broken. Each trace that broke it ended there."


def _why_starved(ledger: Ledger) -> Iterator[str]:
    evaded = {
        key.partition(":")[2]: count for key, count in ledger.counts.items() if key.startswith("evaded:") and count
    }
    if evaded:
        name, log = ledger.bench.suite.name, ledger.bench.port.log().rstrip()
        calls = ", ".join(f"{name}/{method} ({count:,} times)" for method, count in evaded.items())
        tail = f"\nThe end of the adapter's log:\n{log}" if log else ""
        yield f"{calls} answered `unavailable` or `unknown`, which exercises no rule.{tail}"
