"""What a suite's history amounts to, and whether that is as much as its plan asks."""

from collections import Counter

from statecert.certification.plan import Terms
from statecert.certification.verdict import Refusal
from statecert.drive.context import SECOND_PROCESS, RunContext
from statecert.drive.ops.overlaps import Overlap
from statecert.drive.ops.restarts import Kill
from statecert.judge.history import History
from statecert.models.rules import RESPONSIVE, WELL_FORMED
from statecert.models.trace import KILL, REOPEN
from statecert.reports.certificate import Tally
from statecert.transports.codec import encode

_CALLS_FOR_A_NEW_WRITE = 20


class Work:
    def __init__(self, context: RunContext, terms: Terms) -> None:
        self.counts: Counter[str] = Counter()
        self._context, self._terms = context, terms
        self._hits, self._sent, self._writes = Counter[str](), Counter[str](), set[int]()

    def record(self, history: History) -> None:
        answered, known = len(history.events), len(self._writes)
        self._hits.update(history.hits)
        self._hits.update({WELL_FORMED: answered, RESPONSIVE: answered})
        suite, so_far = self._context.suite, hash(encode(history.config))
        calls = [entry.arguments[1:] for entry in history.tape if entry.action == "call"]
        # A write is new unless its trace has made it before, or another has made it after the same writes.
        for write in dict.fromkeys(encode(call) for call in calls if call[0] in suite.model.writes):
            so_far = hash((so_far, write))
            self._writes.add(so_far)
        faults = sum(not suite.interface.fault_params.isdisjoint(params) for _, params in calls)
        new = len(history.tape) if len(self._writes) > known else 0
        second = sum(entry.action == "call" and entry.arguments[0] == 1 for entry in history.tape)
        self.counts.update(history.counts, traces=1, faults=faults, new_calls=new, second_process=second)
        self._sent.update(entry.arguments[1] if entry.action == "call" else entry.action for entry in history.tape)

    def tally(self, calls: int) -> Tally:
        """Returns the counts that a certificate claims. Raises `Refusal` if a rule has too few hits."""
        context, counts, minimum = self._context, self.counts, self._terms.minimum_hits
        hits, unsupported = {}, []
        for rule in self._terms.suites[context.suite.name].rules:
            rule_id = f"{context.suite.name}.{rule.name}"
            if rule.level == "strict" and not context.strict:
                continue
            if rule.needs and rule.needs not in context.capabilities:
                if rule.needs == "hold":
                    raise Refusal(f"is of a backend without hold, which {rule_id} needs.")
                unsupported.append(rule_id)
                continue
            if rule.lacks(context.absent):
                unsupported.append(rule_id)
                continue
            hits[rule_id] = self._hits[rule.name] if all(counts[f"held:{method}"] for method in rule.held) else 0
            if hits[rule_id] < minimum:
                raise Refusal(f"gives {rule_id} {hits[rule_id]} hits, and the plan needs {minimum}.")
        others = ("traces", "overlaps", "two_process_overlaps", "reopens", "kills")
        return Tally(hits, unsupported, calls, **{name: counts[name] for name in others})

    def check_amount(self) -> None:
        """Refuses a history of an older plan if it has too little work. An honest one is well over each minimum."""
        context, terms, sent, counts = self._context, self._terms, self._sent, self.counts
        suite, can = terms.suites[context.suite.name], context.capabilities
        calls = suite.durable_calls if "durable" in can else suite.calls
        is_shared = Overlap.is_available(context, *SECOND_PROCESS)
        minimums = {
            "calls in traces that are neither trivial nor repeated": (counts["new_calls"], calls * 3 // 4),
            "writes that are not repeated": (len(self._writes), calls // _CALLS_FOR_A_NEW_WRITE),
            "overlaps": (sent["overlap"], terms.overlaps if "concurrent" in can else 0),
            "reopens": (sent[REOPEN], terms.reopens if "durable" in can else 0),
            "kills": (sent[KILL], terms.kills if Kill.is_available(context) else 0),
            "calls of a second process": (counts["second_process"], terms.minimum_hits if is_shared else 0),
            "faults": (counts["faults"], terms.minimum_hits if "faults" in can and context.strict else 0),
        }
        for what, (count, least) in minimums.items():
            if count < least:
                raise Refusal(f"has {count:,} {what}, and the plan needs {least:,}.")
