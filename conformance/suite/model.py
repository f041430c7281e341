"""The model of a declared suite. One function for each call serves both to judge a reply and to follow a lost write."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from statecert.models.rules import DURABLE, OWN_COPIES_RULE, Rule
from statecert.models.step import Accepted, Call, Json, Model, Violation, same_json
from statecert.reports.text import word
from statecert.structs import Struct, replace
from statecert.suite.arguments import UNFIT, Records, as_json
from statecert.suite.callbacks import Callback
from statecert.suite.handles import Seen, to_json_symbols, to_symbols, to_values
from statecert.suite.matching import (
    Comparison,
    Mismatch,
    SomeOf,
    Symbol,
    Under,
    in_words,
    is_json_outside,
    is_refusal,
    nearest,
    parts_of,
    shown,
)
from statecert.suite.operations import Alternative, Operation
from statecert.suite.programs import PROGRAM_CALLS, RESUME, START, Programs
from statecert.suite.recent import Recent
from statecert.suite.tagged import UnknownClass, from_json, is_scalar
from statecert.transports.codec import encode

IGNORING = "ignoring"
"""The one field of a config."""

_REMEMBERED_WRITES = 32
_MAX_ORDERS = 2000
_RECENT_CALLS, _ADMITTED_CALLS = 128, 10_000


class Declared(Struct, frozen=True):
    value: Any
    """The suite's own state."""
    strict: bool
    ignored: frozenset[str]
    """The rules that are not judged."""
    bound: dict[Symbol, Any] = {}
    written: tuple[Json, ...] = ()
    """The arguments of the latest writes, the last one first."""
    reads: int = 0
    """Since the last write or restart."""
    is_scribbled: bool = False
    """The objects of the calls have been edited since the last write."""
    is_unspecified: bool = False
    """Overlap or a lost write led to a call where it is never sent. Nothing is demanded from here on."""
    program_call: str | None = None
    """The last call that ran a program. The model does not know what that wrote, so no direct call follows."""


class _OverlappedCall(Call, frozen=True):
    writes: list[tuple[str, Json]]


class DeclaredModel(Model[Declared]):
    def __init__(
        self,
        suite: str,
        start: Any,
        rules: Sequence[Rule],
        operations: Mapping[str, Operation],
        *,
        overlaps: Callback | None,
        when_overlapped: Callback | None,
        reopened: Callback | None,
        programs: Programs | None,
    ) -> None:
        self.suite, self.rules, self.operations, self.programs = suite, tuple(rules), operations, programs
        self.writes = frozenset(name for name, operation in operations.items() if operation.writes)
        self.not_atomic = frozenset(name for name in self.writes if not operations[name].atomic)
        self.strict_rules = frozenset(rule.name for rule in rules if rule.level == "strict")
        self.has_handles = any(operation.handles for operation in operations.values())
        self._start, self._overlaps, self._reopened = start, overlaps, reopened
        self._when_overlapped = when_overlapped
        self._recent_alternatives = Recent[list[Alternative]](_RECENT_CALLS)
        self._recent_audits = Recent[list[Call]](_RECENT_CALLS // 8)
        self._admitted: set[tuple[str, bool, int]] = set()
        self.aliasing_rule = next((rule.name for rule in rules if rule.name == OWN_COPIES_RULE.name), None)

    def drawn_calls(self, absent: Collection[str] = ()) -> list[str]:
        """Returns the calls that random traces and sweeps make. A scan is left out, since others' rows slow it."""
        return [name for name, operation in self.operations.items() if name not in absent and not operation.scans]

    def initial(self, config: Json, strict: bool) -> Declared:
        return Declared(
            self._start, strict, frozenset((*config.get(IGNORING, ()), *(() if strict else self.strict_rules)))
        )

    def minds_aliasing(self, strict: bool) -> bool:
        return self.aliasing_rule is not None and (strict or self.aliasing_rule not in self.strict_rules)

    def scribbled(self, state: Declared) -> Declared:
        return replace(state, reads=0, is_scribbled=bool(state.written))

    def trust(self, method: str, args: Json) -> None:
        if operation := self.operations.get(method):
            operation.decoded(args)
            operation.arguments.trust(args)

    def written_args(self, state: Declared, method: str, args: Json) -> Json:
        """A handle may be given as its symbol, or as the value that the backend chose."""
        operation = self.operations.get(method)
        if operation is None or args.keys() != operation.arguments.fields.keys():
            return args
        return self.unresolved(state, Call(method, operation.arguments.taken(args)))

    def reply_for_a_user(self, reply: Json) -> Any:
        if reply["outcome"] != "ok":
            return reply
        try:
            return from_json(reply.get("value"))
        except UnknownClass:
            return from_json(reply["value"], builds_objects=False)

    def ignoring(self, config: Json, rules: Sequence[str]) -> Json:
        return config | {IGNORING: list(rules)} if rules else config

    def arguments_of(self, method: str) -> Records | None:
        """Returns None for one of the engine's own steps."""
        if self.programs and method in PROGRAM_CALLS:
            return self.programs.arguments(method)
        return self.operations[method].arguments if method in self.operations else None

    def alternatives(self, state: Declared, call: Call) -> list[Alternative]:
        """What a call, as it went over the wire, may do here. Nothing, if it is never sent."""
        operation = self.operations[call.method]
        if state.is_unspecified or state.program_call:
            return []
        key = id(state.value), id(state.bound), state.strict, call.method, encode(call.params)
        found = self._recent_alternatives.get(key, partial(_alternatives, state, operation, call.params), state)
        if not found or not state.ignored.isdisjoint(one.rule for one in found):
            return []
        if self._when_overlapped and isinstance(call, _OverlappedCall):
            subject, named = "The function of `when_overlapped`", self._named(call)
            given = self._when_overlapped.guarded(subject, state.value, named, call.writes)
            return found if given is None else operation.alternatives_in(state.value, given)
        return found

    def forget(self) -> None:
        """Has each call's function run again, though it has just run with the same state and arguments."""
        self._recent_alternatives.clear()

    def step(
        self, state: Declared, call: Call, reply: Json, overlapping: Sequence[Call]
    ) -> Accepted[Declared] | Violation:
        if self.programs and call.method in PROGRAM_CALLS:
            return _after_a_program(self.programs, state, call.method, reply)
        # A write that a kill cut short runs no longer, though it may still show.
        writes = [self._named(other) for other in overlapping if not other.params.get("lost")]
        if writes and self._when_overlapped and not state.strict:
            call = _OverlappedCall(call.method, call.params, writes)
        operation, alternatives = self.operations[call.method], self.alternatives(state, call)
        if not alternatives:
            return Accepted(replace(state, is_unspecified=True) if operation.writes else state)
        got = reply.get("value") if reply["outcome"] == "ok" else {"outcome": "refused", "reason": reply["reason"]}
        # A read that overlapped a write is no read-back of it.
        state, accepted, mismatches = replace(state, reads=-1) if overlapping else state, [], []
        for alternative in alternatives:
            comparison = Comparison(state.bound, state.ignored)
            if mismatch := comparison.compare(alternative.reply, got):
                mismatches.append(replace(mismatch, rule=mismatch.rule or alternative.rule))
            else:
                # A read of an empty store shows nothing of what its rule is about.
                is_idle = not operation.writes and alternative.rule == operation.rule and not state.written
                hits = comparison.hits + (alternative.rule,) * (alternative.is_hit and not is_idle)
                hits += (OWN_COPIES_RULE.name,) * (state.is_scribbled and not operation.writes)
                accepted.append((self.after(replace(state, bound=comparison.bound), call, alternative), hits))
        if not accepted:
            for alternative in alternatives:
                self.check(operation, alternative)
            return _violation(operation, nearest(mismatches))
        (first, hits), *others = accepted
        shared = tuple(dict.fromkeys(rule for rule in hits if all(rule in theirs for _, theirs in others)))
        return Accepted(first, shared, tuple(other for other, _ in others))

    def after(self, state: Declared, call: Call, alternative: Alternative) -> Declared:
        operation = self.operations[call.method]
        if not operation.writes:
            return replace(state, reads=state.reads + 1)
        args = {name: call.params[name] for name in operation.arguments.fields if name not in operation.handles}
        written = (args, *state.written[:_REMEMBERED_WRITES])
        return replace(state, value=alternative.state, reads=0, written=written, is_scribbled=False)

    def check(self, operation: Operation, alternative: Alternative) -> None:
        """Raises if the model's reply is one that no backend could give."""
        place, subject = operation.model.place, f"The model of {operation.name}"
        for part in parts_of(Under(alternative.rule, alternative.reply), with_atoms=False):
            if isinstance(part, Under) and not any(rule.name == part.rule for rule in self.rules):
                raise place.mistake(f"{subject} names the rule {part.rule!r}.", "Add it to the suite's rules.")
            if not is_json_outside(part):
                cause = f"{subject} gave a reply that a trace cannot hold, since it has {word(repr(part), 80)}."
                raise place.mistake(cause, "Use JSON, bytes, dates, dataclasses, pydantic models or the like.")

    def effects(self, state: Declared, call: Call) -> Iterable[Declared]:
        landed = [self.after(state, call, alternative) for alternative in self.alternatives(state, call)]
        is_whole = landed and call.method not in self.not_atomic
        return landed if is_whole else [*landed, replace(state, is_unspecified=True)]

    def refuses(self, state: Declared, call: Call) -> bool:
        return all(is_refusal(alternative.reply) for alternative in self.alternatives(state, call))

    def undecided(self, state: Declared, call: Call, reply: Json | None) -> Declared:
        is_write = call.method in self.writes
        return self.after(state, call, Alternative(state.value, None, "")) if is_write else state

    def detached(self, state: Declared) -> Declared:
        reopened = self._reopened
        value = reopened.guarded("The function of `reopened`", state.value) if reopened else state.value
        return replace(state, value=value, reads=0)

    def resolve(self, state: Declared, method: str, args: Json) -> Json | None:
        if self.programs and method in PROGRAM_CALLS:
            is_due = state.program_call == START if method == RESUME else not (state.program_call or state.written)
            return args if is_due and self.programs.arguments(method).admits(args, state.strict) else None
        operation = self.operations[method]
        if not self._admits(operation, args, state.strict):
            return None
        params = operation.swapped(args, partial(to_values, state.bound))
        return params if params is not None and self.alternatives(state, Call(method, params)) else None

    def _admits(self, operation: Operation, args: Json, strict: bool) -> bool:
        """Remembers only a yes, since a value may come to be trusted later."""
        key = operation.name, strict, hash(encode(args))
        if key not in self._admitted:
            if not operation.arguments.admits(args, strict):
                return False
            if len(self._admitted) > _ADMITTED_CALLS:
                self._admitted.clear()
            self._admitted.add(key)
        return True

    def why_never_sent(self, state: Declared, method: str, args: Json) -> str:
        if method not in self.operations:
            return "a program must be one that the suite declares, and needs a store of its own"
        operation = self.operations[method]
        for name, draw in operation.arguments.fields.items():
            value = args[name]
            if draw.has_handles and draw.swapped(value, partial(to_values, state.bound), args) is UNFIT:
                handle = next(part.handle for part in draw.walk() if isinstance(part, Seen))
                shown = ", ".join(repr(as_json(one)) for one in handle.in_scope(state.bound, args)) or "none so far"
                return f"{name}={value!r} holds no {handle.name} that a reply has shown ({shown})"
            if not draw.admits(value, state.strict):
                return f"{name}={value!r} is outside what the suite declares for {name} at this level"
        return super().why_never_sent(state, method, args)

    def unresolved(self, state: Declared, call: Call) -> Json:
        operation = self.operations.get(call.method)
        as_in_a_trace = operation and operation.swapped(call.params, partial(to_json_symbols, state.bound))
        return as_in_a_trace or call.params

    def audit(self, state: Declared, most: int = _REMEMBERED_WRITES, only: str | None = None) -> Sequence[Call]:
        """Each read whose arguments the latest writes give. With an `audit`, that stands for all but the last write."""
        flags = state.strict, state.ignored, state.is_unspecified, state.program_call
        key = id(state.value), id(state.bound), id(state.written), most, only, flags
        calls = self._recent_audits.get(key, partial(self._audit, state, most, only), state)
        # What has just been read back is not read again after every further read.
        return calls if state.reads < len(calls) else []

    def _audit(self, state: Declared, most: int, only: str | None) -> list[Call]:
        calls, last = [], state.written[0] if state.written else {}
        for method, operation in self.operations.items():
            if not operation.read_back or only not in (None, method):
                continue
            names = operation.arguments.fields.keys()
            written = (*state.written[: 1 if operation.audit else None], {})
            wanted = [{name: args[name] for name in names} for args in written if args.keys() >= names]
            if operation.audit:
                wanted += map(operation.arguments.taken, operation.audit.guarded(f"The audit of {method}", state.value))
            distinct = {repr(args): args for args in wanted}.values()
            likest = sorted(distinct, key=lambda args: sum(args[name] != last.get(name) for name in args))
            nearest_args = likest[: min(most, operation.read_back)]
            calls += [Call(method, args) for args in nearest_args if self.resolve(state, method, args) is not None]
        return calls

    def may_overlap(self, first: Call, second: Call) -> bool:
        if self._overlaps is None:
            return True
        pair = self._named(first), self._named(second)
        return all(self._overlaps.guarded("The function of `overlaps`", *order) for order in (pair, pair[::-1]))

    def _named(self, call: Call) -> tuple[str, Json]:
        """Returns a call as the suite's own functions get it."""
        return call.method, from_json(call.params)

    def is_sendable_in_any_order(self, state: Declared, calls: Sequence[Call]) -> bool:
        """False too if there are too many orders to try. A smaller overlap can still show the fault."""
        reached = [(state, frozenset(range(len(calls))))]
        for before, left in reached:
            for place in left:
                alternatives = self.alternatives(before, calls[place])
                if not alternatives or len(reached) > _MAX_ORDERS:
                    return False
                changes = (one for one in alternatives if _Exactly(one.state) != _Exactly(before.value))
                reached += [(self.after(before, calls[place], one), left - {place}) for one in changes]
        return True

    def is_unspecified(self, state: Declared) -> bool:
        return state.is_unspecified

    def state_key(self, state: Declared) -> object:
        return None if state.is_unspecified else (_Exactly(state.value), state.bound)

    def refusal_rule(self, symptom: str, reason: str) -> str:
        return symptom


class _Exactly:
    """Equality that keeps `1` apart from `True`, so that no possible state is taken for another and dropped."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Exactly) and same_json(self.value, other.value)


def _after_a_program(programs: Programs, state: Declared, method: str, reply: Json) -> Accepted[Declared] | Violation:
    if reply["outcome"] != "ok":
        return Accepted(state)
    hits = () if method == START else programs.judge(reply["value"], state.ignored)
    if isinstance(hits, Violation):
        return hits
    if method != START and reply["value"].get("is_stopped"):
        # A fault beneath the store has stopped it, so it can be resumed.
        method = START
    return Accepted(replace(state, program_call=method), (DURABLE,) if hits and method == RESUME else hits)


def _alternatives(state: Declared, operation: Operation, params: Json) -> list[Alternative]:
    args = _with_symbols(state, operation, params)
    return [] if args is None else operation.alternatives(state.value, args, state.strict)


def _with_symbols(state: Declared, operation: Operation, params: Json) -> Json | None:
    """Returns the arguments as the suite's function takes them: with a symbol for each value that the backend chose."""
    return operation.swapped(params, partial(to_symbols, state.bound))


def _violation(operation: Operation, mismatch: Mismatch) -> Violation:
    wanted, got = mismatch.wanted, mismatch.got
    # Fields that the model spells out are the shape of the reply, and no data that a backend could have damaged.
    is_record = isinstance(wanted, dict) and wanted and wanted.keys() <= operation.constants and not is_refusal(wanted)
    if is_record and not mismatch.path and got is not None and not is_refusal(got) and not _is_part_of(got, wanted):
        cause = (
            f"The model of {operation.name} gives the fields {', '.join(wanted)}, and the reply is {word(got, 120)}."
        )
        raise operation.model.place.mistake(cause, "Make the binding, or the adapter, give the reply that shape.")
    path = "".join(f"[{key}]" if isinstance(key, int) else f".{word(key)}" for key in mismatch.path).removeprefix(".")
    expected = f"{path} = {in_words(wanted)}" if path else in_words(wanted)
    both = shown(wanted), got
    if isinstance(wanted, SomeOf) and isinstance(got, list):
        both = sorted(both[0], key=repr), sorted(got, key=repr)
    has_diff = all(isinstance(one, dict | list) and not (is_refusal(one) or is_scalar(one)) for one in both)
    detail = f"the reply has {word(got, 80)} there" if path and not has_diff else ""
    wanted, got = both if has_diff else (None, None)
    return Violation(mismatch.rule or operation.rule, expected, wanted, got, at=path, detail=detail)


def _is_part_of(got: Any, wanted: Json) -> bool:
    return isinstance(got, dict) and (got.keys() <= wanted.keys() or got.keys() >= wanted.keys())
