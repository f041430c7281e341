"""The reference model of the fork suite."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from statecert.models.fork import changes, sending
from statecert.models.fork.forking import (
    RULE_OF_REASON,
    guard_reasons,
    identity_of,
    invalid_metadata,
    new_fork,
    refusal_reasons,
)
from statecert.models.fork.observing import RULE_OF_FIELD, differing_field, listing, marked_revisions, mismatch, observe
from statecert.models.fork.rules import RULES
from statecert.models.fork.state import UNSEEN, Forks, Hold, LastWrite, Receipt
from statecert.models.rules import REFUSAL_IS_CLEAN
from statecert.models.step import Accepted, Call, Json, Model, Violation, refusal

Judgement = Accepted[Forks] | Violation

_REFUSED = LastWrite(REFUSAL_IS_CLEAN, None, (REFUSAL_IS_CLEAN,))
_RECEIPT_REASONS = {"operation_conflict": "operation-conflict", "fork_deleted": "no-resurrection"}


class ForkModel(Model[Forks]):
    suite = "fork"
    rules = RULES
    writes = frozenset({"create", "append", "mark", "delete", "configure", "fork"})
    circumstantial = frozenset({"unknown-outcome", "independent"})
    symbols = {"$fork": "id", "$revision": 1}

    def initial(self, config: Json, strict: bool) -> Forks:
        return Forks(config["host"], strict)

    def step(self, state: Forks, call: Call, reply: Json, overlapping: Sequence[Call]) -> Judgement:
        if not state.floors or call.method not in ("sessions", "fork", "release", "receipt"):
            return self._judge(state, call, reply, overlapping)
        params = call.params["params"] if call.method == "release" else call.params
        shown = marked_revisions(state, call.method, params, reply)
        for session_id, revision in shown.items():
            if state.strict and revision != state.floors[session_id]:
                return Violation("revision-exact", f"the revision {state.floors[session_id]}, as before the mark")
            state = changes.revealed(state, session_id, {"id": session_id, "revision": revision})
        judged = self._judge(state, call, reply, overlapping)
        if shown and state.strict and isinstance(judged, Accepted):
            return replace(judged, hits=(*judged.hits, "revision-exact"))
        return judged

    def _judge(self, state: Forks, call: Call, reply: Json, overlapping: Sequence[Call]) -> Judgement:
        method, params = call.method, call.params
        if method == "sessions":
            return listing(state, reply["sessions"])
        if method == "fork":
            return (
                _held(state, params) if reply["outcome"] == "held" else _fork(state, params, reply, overlapping, None)
            )
        if method == "release":
            return _fork(replace(state, hold=None), params["params"], reply, overlapping, state.hold)
        if method == "receipt":
            return _lookup(state, params["reference"], reply)
        if method == "append":
            return _append(state, params, reply["revision"])
        if method == "create":
            state = changes.created(state, params, reply["session"]["revision"])
            return _compared(state, state.sessions[params["id"]], reply["session"], ())
        return Accepted(next(iter(self.effects(state, call)), state))

    def effects(self, state: Forks, call: Call) -> Iterable[Forks]:
        method, params = call.method, call.params
        if method == "configure":
            return [replace(state, host=params["host"], last=LastWrite())]
        if method == "delete":
            return [changes.deleted(state, params["id"])]
        if method == "create":
            return [] if params["id"] in state.earlier else [changes.created(state, params, None)]
        if method == "fork":
            operation, source, revision = params["reference"]["id"], params["source"], params["expectedRevision"]
            if not state.strict and revision >= state.floors.get(source, revision + 1):
                state = changes.revealed(state, source, {"id": source, "revision": revision})
            if operation in state.receipts or refusal_reasons(state, params):
                return []
            return [changes.forked(state, params, new_fork(state, params, UNSEEN + operation, None))]
        if method not in self.writes or params["id"] not in state.sessions:
            return []
        return [changes.marked(state, params) if method == "mark" else changes.appended(state, params, None)]

    def undecided(self, state: Forks, call: Call, reply: Json | None) -> Forks:
        params = call.params
        if call.method == "release":
            state, params = replace(state, hold=None), params["params"]
        if "fault" in params and params["reference"]["id"] not in state.receipts and not refusal_reasons(state, params):
            state = replace(state, doubted=state.doubted | {params["reference"]["id"]})
        return replace(state, last=LastWrite())

    def detached(self, state: Forks) -> Forks:
        return replace(state, hold=None)

    def resolve(self, state: Forks, method: str, args: Json) -> Json | None:
        return sending.resolve(state, method, args)

    def audit(self, state: Forks) -> Sequence[Call]:
        return (Call("sessions", {}),)

    def reattach(self, state: Forks) -> Sequence[Call]:
        return (Call("configure", {"host": state.host}),)

    def may_overlap(self, first: Call, second: Call) -> bool:
        return sending.may_overlap(first, second)

    def state_key(self, state: Forks) -> object:
        return state.sessions, state.floors, state.receipts, state.host, state.hold

    def refusal_rule(self, symptom: str, reason: str) -> str:
        if reason == "fork_deleted":
            return "no-resurrection"
        return symptom if symptom == "operation-conflict" else REFUSAL_IS_CLEAN


def _append(state: Forks, params: Json, revision: int) -> Judgement:
    session = state.sessions.get(params["id"])
    if session is None:
        return Violation("independent", "no such session")
    floor = changes.least_revision(state, params["id"])
    is_inside = changes.is_inside_turns(session["history"], params["events"])
    if floor is not None and revision <= floor:
        if revision < floor or not is_inside:
            return Violation("revision-checked", f"a revision above {floor}")
        if state.strict:
            return Violation("revision-exact", f"a revision above {floor}")
    return Accepted(changes.appended(state, params, revision), ("revision-exact",) * (is_inside and state.strict))


def _turned_away(state: Forks, expected: str) -> Judgement:
    """Judges a refusal for one of the `guard_reasons`, where only the core level allows it."""
    return Violation("receipt-always", expected) if state.strict else Accepted(replace(state, last=_REFUSED))


def _held(state: Forks, params: Json) -> Judgement:
    was_repeat = params["reference"]["id"] in state.receipts
    reasons = {} if was_repeat else refusal_reasons(state, params)
    revision = _source_revision(state, params)
    if params["source"] in state.floors and not (state.strict or was_repeat):
        # A mark may have raised the revision, and the call may have seen that already.
        reasons, revision = reasons | {"revision_conflict": "revision-checked"}, None
    return Accepted(replace(state, hold=Hold(params, reasons, revision, was_repeat)))


def _source_revision(state: Forks, params: Json) -> int | None:
    source = state.sessions.get(params["source"])
    return source["revision"] if source else None


def _fork(state: Forks, params: Json, reply: Json, overlapping: Sequence[Call], hold: Hold | None) -> Judgement:
    operation = params["reference"]["id"]
    receipt = state.receipts.get(operation)
    reasons = refusal_reasons(state, params)
    reason = reply["reason"] if reply["outcome"] == "refused" else None

    if reason and hold and reason in hold.reasons and _has_numbers(params, reply, hold.source_revision):
        return Accepted(replace(state, last=_REFUSED))
    # A call that began before its twin committed found no receipt, and went on to the other checks.
    if receipt and reason in reasons and any(twin.params == receipt.made_by for twin in overlapping):
        receipt = None
    if reason in guard_reasons(state, params) and (receipt or reason not in reasons):
        return _turned_away(state, "the answer of its receipt" if receipt else refusal(reasons))
    if receipt is None:
        judged = _new(state, params, reply, reasons)
        raced = hold is not None and not hold.reasons and bool(reasons)
    else:
        judged = _repeat(state, receipt, params, reply, reasons)
        raced = hold is not None and not hold.reasons and not hold.was_repeat

    if isinstance(judged, Violation):
        if raced:
            return replace(judged, rule="commit-race")
        return replace(judged, rule="unknown-outcome") if operation in state.doubted else judged
    if raced:
        judged = replace(judged, hits=(*judged.hits, "commit-race"))
    if reason is None and (operation in state.doubted or ("fault" in params and receipt is None)):
        last = replace(judged.state.last, hits=(*judged.state.last.hits, "unknown-outcome"))
        if operation in state.doubted:
            last = replace(last, rule="unknown-outcome")
        return replace(judged, state=replace(judged.state, doubted=state.doubted - {operation}, last=last))
    return judged


def _has_numbers(params: Json, reply: Json, actual: int | None) -> bool:
    if reply["reason"] != "revision_conflict":
        return True
    numbers = reply.get("expected"), reply.get("actual")
    if not all(isinstance(number, int | float) and not isinstance(number, bool) for number in numbers):
        return False
    return bool(numbers[0] == params["expectedRevision"] and actual in (None, numbers[1]))


def _new(state: Forks, params: Json, reply: Json, reasons: dict[str, str]) -> Judgement:
    if reply["outcome"] == "refused":
        reason = reply["reason"]
        if reason not in reasons:
            of_reason = RULE_OF_REASON.get(reason, "preconditions")
            rule = next(iter(reasons.values()), "unknown-outcome" if "fault" in params else of_reason)
            expected = refusal(reasons) if reasons else "forked"
            if reason in _RECEIPT_REASONS:
                return Violation(_RECEIPT_REASONS[reason], expected)
            return Violation(rule, expected, detail=invalid_metadata(params))
        actual = _source_revision(state, params)
        if not _has_numbers(params, reply, actual):
            expected = f"refused (revision_conflict, expected {params['expectedRevision']}, actual {actual})"
            return Violation("revision-checked", expected)
        # A refusal shows that a check exists only if nothing else could have caused it.
        return Accepted(replace(state, last=_REFUSED), (reasons[reason],) if len(reasons) == 1 else ())

    shown = reply["session"]
    if shown["id"] in state.sessions:
        return Violation("distinct-operations", refusal(reasons) if reasons else "a new session")
    if reasons:
        return Violation(next(iter(reasons.values())), refusal(reasons), detail=invalid_metadata(params))
    session = new_fork(state, params, shown["id"], shown["revision"])
    source = state.sessions[params["source"]]
    hits = ["inherits"]
    if session["history"]:
        hits.append("copies-prefix")
    if any(session[field] != source[field] for field in ("access", "requestPermissions", "tools")):
        hits.append("never-widens")
    identity = identity_of(params)
    if any(receipt.identity == identity and receipt.session for receipt in state.receipts.values()):
        hits.append("distinct-operations")
    return _compared(changes.forked(state, params, session), session, shown, tuple(hits))


def _compared(state: Forks, session: Json, shown: Json, hits: tuple[str, ...]) -> Judgement:
    field = differing_field(session, shown)
    return mismatch(RULE_OF_FIELD[field], field, session, shown) if field else Accepted(state, hits)


def _repeat(state: Forks, receipt: Receipt, params: Json, reply: Json, reasons: dict[str, str]) -> Judgement:
    conflicts = receipt.identity != identity_of(params)
    if conflicts or receipt.session is None:
        due = "operation_conflict" if conflicts else "fork_deleted"
        rule = _RECEIPT_REASONS[due]
        if reply["outcome"] != "refused" or reply["reason"] != due:
            return Violation(rule, refusal([due]))
        return Accepted(replace(state, last=_REFUSED if conflicts else LastWrite(rule, None, (rule,))), (rule,))

    obstacles = reasons.keys() - {"metadata_invalid"}
    if reply["outcome"] == "refused":
        ahead = reply["reason"] != "metadata_invalid" and bool(obstacles)
        return Violation("receipt-first" if ahead else "idempotent", "forked, the same session as before")
    seen, field = observe(state, receipt.session, reply["session"])
    if field:
        rule = "never-widens" if RULE_OF_FIELD[field] == "never-widens" else "idempotent"
        return mismatch(rule, field, state.sessions[receipt.session], reply["session"])
    hits: tuple[str, ...] = ("idempotent",)
    if obstacles - {"closed", "cancelled"}:
        hits += ("receipt-first",)
    if state.strict and guard_reasons(state, params):
        hits += ("receipt-always",)
    return Accepted(replace(seen, last=LastWrite("idempotent", None, hits)))


def _lookup(state: Forks, reference: Json, reply: Json) -> Judgement:
    reasons = [] if reference["id"] else ["reference_invalid"]
    if (reference["scope"], reference["method"]) != ("local", "fork"):
        reasons.append("reference_unavailable")
    if reply["outcome"] == "refused" and reply["reason"] in guard_reasons(state, {}):
        return _turned_away(state, refusal(reasons) if reasons else "the fork, or null")
    state = replace(state, last=LastWrite("receipt-lookup"))
    if reasons:
        right = reply["outcome"] == "refused" and reply["reason"] in reasons
        return Accepted(state) if right else Violation("receipt-lookup", refusal(reasons))
    rule = "unknown-outcome" if reference["id"] in state.doubted else "receipt-lookup"
    receipt = state.receipts.get(reference["id"])
    filed_as = receipt.session if receipt else None
    if reply["outcome"] == "refused" or (reply["session"] is None) != (filed_as is None):
        return Violation(rule, "null" if filed_as is None else "the fork")
    if filed_as is None:
        return Accepted(state)
    seen, field = observe(state, filed_as, reply["session"])
    return (
        mismatch(rule, field, state.sessions[filed_as], reply["session"])
        if field
        else Accepted(seen, ("receipt-lookup",))
    )
