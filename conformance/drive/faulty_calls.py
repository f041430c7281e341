"""Sends a call that meets a fault beneath the store, and the calls that follow it in the same trace.

Any of them may raise, since a pool may find a dead connection much later. One that raises is tried again, and then
on a new store object. Whatever is not an error is judged as usual, and a write that raised may or may not have landed.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from msgspec import convert

from statecert.drive.context import OWN_PROCESS, RunContext
from statecert.drive.open_store import OpenStore
from statecert.drive.port import Playback
from statecert.judge.checker import Inconclusive, ViolationError
from statecert.judge.history import Event, Failure
from statecert.models.rules import CONNECTION_FAULTS, DISK_FAULTS, FaultFamily
from statecert.models.step import Call, Json, Violation
from statecert.models.trace import NEVER, REOPEN, Fault, Step
from statecert.suite.matching import is_refusal
from statecert.suite.model import DeclaredModel
from statecert.transports.injection import INJECT, Attempt
from statecert.transports.link import CallError

PAUSES = (0, 0, 0, 0.01, 0.04, 0.15, 0.4, 1.0)
"""In seconds, before each further try of a call that raised. A client may reconnect in the background."""
_PROBES = 3


def family_of(fault: Fault) -> FaultFamily:
    return DISK_FAULTS if fault.is_of_the_disk else CONNECTION_FAULTS


def send_with_fault(store: OpenStore, step: Step, call: Call, fault: Fault) -> None:
    family, event = family_of(fault), store.begin(step, call.params)
    store.fault = family
    attempt = event.attempt = _attempt(store, call, fault)
    event.reply = attempt.reply
    # Nothing may tell of a short write, or of a lack of descriptors that the store has hidden.
    may_be_met = attempt.is_met or (fault.kind in ("disk-full", "no-descriptors") and fault.at != NEVER)
    if not may_be_met:
        store.fault = None
        if attempt.error:
            raise CallError("error", attempt.error)
        store.checker.judge(call, attempt.reply)
        return
    # A client may turn the error into a refusal, or be refused because its own first try has landed.
    has_raised = bool(attempt.error) or _stands_for_an_error(store, call, attempt.reply)
    if attempt.is_met or attempt.error:
        store.history.counts[family.counted_as] += 1
        store.unconfirmed |= {family.rule, family.recovery_rule}
    if has_raised:
        store.checker.observe(call, None, True)
    else:
        store.checker.judge(call, attempt.reply)


def send_after_fault(store: OpenStore, step: Step, call: Call, family: FaultFamily) -> None:
    event = store.begin(step, call.params)
    if _is_answered(store, event, call):
        return
    is_write = call.method in store.model.writes
    if is_write:
        store.checker.observe(call, None, True)
        if store.resolve(step.call, step.args) is None:
            return
    pauses = _pauses(store, family.recovery_rule)
    # The checker follows one try of a write that raised, and no more.
    if _is_answered(store, event, call, pauses[:1]) or _is_answered(store, event, call, pauses[1:], not is_write):
        return
    _note_stuck(store, event, family)
    if "durable" not in store.context.capabilities:
        _try_another_store(store, family)
    reopen_after_fault(store, family)
    store.checker.detach()
    store.tell(0, store.settings())
    if not _is_answered(store, event, call, (0, *_pauses(store, family.rule)), not is_write):
        _give_up(store, family, event.attempt)


def reopen_after_fault(store: OpenStore, family: FaultFamily) -> Json:
    """Replaces the store object. The old one may fail to close."""
    _insist(store, Call(REOPEN, {}), family)
    return {}


def restart_if_cut_off(store: OpenStore) -> None:
    """Restarts a process whose stores share a dead client. Or the next trace would fail too, as in an outage."""
    history = store.history
    if store.fault is not CONNECTION_FAULTS or history.tape[-1].call_error:
        return
    if not (history.failure or history.events[-1].attempt):
        return
    faulty = next(event for event in reversed(history.events) if event.step.fault)
    with suppress(CallError):
        for _ in range(_PROBES):
            probe = _attempt(store, Call(faulty.step.call, faulty.params), Fault("request-lost", NEVER))
            if probe.exchanges:
                return
            _attempt(store, Call(REOPEN, {}))
        if not store.context.lacks([OWN_PROCESS]):
            store.ask("kill", None, {}, 0)


def shows_an_empty_store(context: RunContext, config: Json, call: Call, reply: Json) -> bool:
    """Tells whether a read would get this reply from a store to which nothing has been written."""
    model = context.suite.model
    empty = model.initial(config, context.strict)
    is_sendable = model.resolve(empty, call.method, call.params) is not None
    return is_sendable and not isinstance(model.step(empty, call, reply, ()), Violation)


def _pauses(store: OpenStore, rule: str) -> Sequence[float]:
    return [0] * len(PAUSES) if rule in store.context.stuck else PAUSES


def _attempt(store: OpenStore, call: Call, fault: Fault | None = None, pause: float = 0) -> Attempt:
    if pause and not isinstance(store.context.port, Playback):
        time.sleep(pause)
    return convert(store.ask(INJECT, call.method, call.params, fault), Attempt)


def _is_answered(
    store: OpenStore, event: Event, call: Call, pauses: Sequence[float] = (0,), is_judged: bool = True
) -> bool:
    """Tries the call after each pause, until it does not raise. A reply that is not to be judged ends the trace."""
    for pause in pauses:
        attempt = _attempt(store, call, pause=pause)
        if attempt.error:
            event.attempt = attempt
            continue
        event.reply = attempt.reply
        may_be_an_error = _stands_for_an_error(store, call, attempt.reply)
        if not (is_judged or may_be_an_error):
            raise Inconclusive
        try:
            store.checker.judge(call, attempt.reply)
        except ViolationError:
            if not may_be_an_error:
                raise
            event.reply, event.attempt = None, Attempt(error=f"refused ({attempt.reply['reason']})")
            continue
        if not is_judged:
            raise Inconclusive
        return True
    return False


def _stands_for_an_error(store: OpenStore, call: Call, reply: Json) -> bool:
    """Tells whether a reply is a refusal that a binding may have made of the driver's exception.

    A read that is refused as it would be on an empty store says "nothing there", which is an answer.
    """
    if not (isinstance(store.model, DeclaredModel) and is_refusal(reply)):
        return False
    return call.method in store.model.writes or not shows_an_empty_store(
        store.context, store.history.config, call, reply
    )


def _insist(store: OpenStore, call: Call, family: FaultFamily) -> None:
    """Tries a call until it does not raise, and leaves its reply unjudged."""
    for pause in (0, *_pauses(store, family.rule)):
        if not (attempt := _attempt(store, call, pause=pause)).error:
            return
    _give_up(store, family, attempt)


def _give_up(store: OpenStore, family: FaultFamily, last: Attempt | None) -> NoReturn:
    store.context.stuck.add(family.rule)
    raise CallError("error", f"{last.error if last else ''} (a new store object fails too)")


def _note_stuck(store: OpenStore, event: Event, family: FaultFamily) -> None:
    """Notes that the object has not recovered. The trace goes on, since a new one may show something worse."""
    store.history.counts[family.stuck_counted_as] = 1
    store.unconfirmed.discard(family.recovery_rule)
    store.context.stuck.add(family.recovery_rule)
    if store.context.strict and not store.late_failure:
        error = CallError("error", f"{event.attempt.error if event.attempt else ''} (in {1 + len(PAUSES)} tries)")
        violation = Violation(family.recovery_rule, "a result")
        store.late_failure = Failure(violation, store.place, (store.pending, False), error)


def _try_another_store(store: OpenStore, family: FaultFamily) -> NoReturn:
    """Ends the trace of a store that is not known to outlast its object. A new store must still work."""
    first = store.history.events[0]
    store.ask("close")
    store.ask("open", store.model.suite, store.history.config)
    _insist(store, Call(first.step.call, first.params), family)
    store.history.hits += sorted(store.unconfirmed)
    raise Inconclusive
