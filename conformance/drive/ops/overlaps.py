"""Calls of several clients that are sent together: at once, or under the scheduler."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.open_store import Answered, OpenStore
from statecert.drive.ops.base import Op, Search
from statecert.drive.ops.calls import belongs_to_first, is_local
from statecert.drive.ops.stops import send_scheduled, shrink_stops
from statecert.judge.checker import Inconclusive
from statecert.judge.history import Event
from statecert.judge.linearizability import overlapping_writes
from statecert.models.rules import LINEARIZABLE
from statecert.models.step import Call
from statecert.models.trace import ENGINE_STEPS, RELEASE, Step
from statecert.transports.link import CallError
from statecert.transports.scheduler.messages import SCHEDULE


class Overlap(Op):
    """One call among neighbouring steps that have a client. It is only gathered, until `send_burst`."""

    needs, disturbs, is_timed = ("concurrent",), True, True

    def lacks(self, context: RunContext) -> str | None:
        return super().lacks(context) or (None if self.step.stops is None else context.lacks([SCHEDULE]))

    def take(self, store: OpenStore) -> None:
        store.burst.append(self.step)

    def shrink(self, search: Search, place: int) -> None:
        search.accepts_step(place, client=0, stops=None, as_hold=False)
        search.accepts_step(place, process=0)
        shrink_stops(search, place)


class OverlapAsHold(Overlap):
    """One of two scheduled calls whose race is that of a hold: the first one's stop stands for its pause point."""

    needs, also_calls = ("hold",), (RELEASE,)


def send_burst(store: OpenStore) -> None:
    """Sends those of the gathered steps that may overlap, and has their replies judged together."""
    steps, store.burst = store.burst, []
    if store.held or not (rule := _rule_of(store, steps)):
        return
    kind = Overlap if rule == LINEARIZABLE else OverlapAsHold
    is_scheduled = any(step.stops is not None and not kind(step).lacks(store.context) for step in steps)
    clients: dict[int, list[tuple[Event, Call]]] = {}
    chosen: list[Call] = []
    for step in steps:
        if is_scheduled or is_local(store, step):
            step = replace(step, process=0)
        if call := _admitted(store, kind(step), chosen):
            chosen.append(call)
            clients.setdefault(step.client, []).append((store.begin(step, call.params), call))
            if step.process:
                store.prepare_second_process()
    if not clients:
        return
    store.disturbance, store.pending = rule, "overlap"
    events = [[event for event, _ in own] for own in clients.values()]
    try:
        if is_scheduled:
            send_scheduled(store, "switch", events)
        else:
            _send_at_once(store, events)
    except CallError:
        # One call may have made another into one that no caller would make, of which nothing is demanded.
        if not store.checker.is_sendable_in_any_order(chosen):
            raise Inconclusive from None
        raise
    _judge(store, [pair for own in clients.values() for pair in own], rule)


def _rule_of(store: OpenStore, steps: Sequence[Step]) -> str | None:
    """Returns the rule that these steps test, or None if they may not be sent.

    A backend that declares only `hold` has promised that a call with a pause point can be stopped once while a write
    runs. So a race that stands for a hold has no other shape.
    """
    if not any(step.as_hold for step in steps):
        return LINEARIZABLE
    match steps:
        case [Step(as_hold=True, stops=() | (_,)) as held, Step(as_hold=True, stops=()) as other]:
            if other.call in store.model.writes and "hold" in store.context.suite.interface.params(held.call):
                return store.model.hold_rule(held.call, other.call)
    return None


def _admitted(store: OpenStore, op: Op, others: list[Call]) -> Call | None:
    step, context = op.step, store.context
    is_plain = not (step.times or step.is_cut_short or step.call in ENGINE_STEPS)
    if not (is_plain and context.suite.interface.staging_params.isdisjoint(step.args)):
        return None
    if belongs_to_first(store, step) or op.lacks(context) or ("overlap", False) in context.avoided:
        return None
    call = store.resolve(step.call, step.args)
    return call if call and all(store.model.may_overlap(call, other) for other in others) else None


def _send_at_once(store: OpenStore, clients: Sequence[Sequence[Event]]) -> None:
    base = store.clock - 2 * sum(map(len, clients)) + 2

    def note(events: Sequence[Event], results: Sequence[tuple[int, int, Any]]) -> None:
        for event, (start, end, reply) in zip(events, results, strict=True):
            event.start, event.end, event.reply = base + start, base + end, reply

    requests = [[(event.step.process, event.step.call, event.params) for event in own] for own in clients]
    try:
        replies = store.ask("overlap", requests)
    except CallError as error:
        for own, sent in zip(clients, error.so_far, strict=False):
            note(own[: len(sent)], sent)
            for event in own[len(sent) :]:
                event.start, event.end, event.is_sent = store.clock, store.clock + 1, False
        raise
    for own, results in zip(clients, replies, strict=True):
        note(own, results)


def _judge(store: OpenStore, sent: list[tuple[Event, Call]], rule: str) -> None:
    answered: list[Answered] = []
    for event, call in sent:
        store.blame(event)
        answered.append((event, call, store.checker.validate(call, event.reply)))
    decided = [one for one in store.judge_together(answered) if not one.indeterminate]
    if rule == LINEARIZABLE and any(overlapping_writes(store.model, decided)):
        store.history.hits.append(LINEARIZABLE)
        store.history.counts["overlaps"] += 1
        store.history.counts["two_process_overlaps"] += len({event.step.process for event, _ in sent}) > 1
