"""Sends the calls of several clients together, and notes on each event its reply and when it began and ended."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import convert

from statecert.judge.history import Event
from statecert.models.rules import LINEARIZABLE
from statecert.models.trace import Step
from statecert.suite.suite import Suite
from statecert.transports.link import CallError
from statecert.transports.scheduler.messages import SCHEDULE, Mode, Run

Ask = Callable[..., Any]
"""Performs an action on the port, and tapes it."""
Lanes = Sequence[Sequence[Event]]
"""Each client's events, which have just been begun."""


def rule_of_overlap(suite: Suite, steps: Sequence[Step]) -> str | None:
    """Returns the rule that these overlapping steps test, or None if they may not be sent.

    A backend that declares only `hold` has promised that a call with a pause point can be stopped once while a write
    runs. So a race that stands for a hold has no other shape.
    """
    if not any(step.as_hold for step in steps):
        return LINEARIZABLE
    match steps:
        case [Step(as_hold=True, stops=() | (_,)) as held, Step(as_hold=True, stops=()) as other]:
            if other.call in suite.model.writes and "hold" in suite.interface.params(held.call):
                return suite.model.hold_rule(held.call, other.call)
    return None


def send_at_once(ask: Ask, lanes: Lanes, clock: int) -> None:
    """`clock` is the start of the event that was begun last."""
    base = clock - 2 * sum(map(len, lanes)) + 2
    requests = [[(event.step.process, event.step.call, event.params) for event in lane] for lane in lanes]
    try:
        replies = ask("overlap", requests)
    except CallError as call_error:
        for lane, sent in zip(lanes, call_error.so_far, strict=False):
            _note(lane[: len(sent)], sent, base)
            for event in lane[len(sent) :]:
                event.start, event.end, event.is_sent = clock, clock + 1, False
        raise
    for lane, results in zip(lanes, replies, strict=True):
        _note(lane, results, base)


def send_scheduled(ask: Ask, mode: Mode, lanes: Lanes) -> tuple[int, CallError | None]:
    """Gives the last moment that it used, and how the schedule broke down, if it did."""
    requests = [[(event.step.call, event.params, event.step.stops or ()) for event in lane] for lane in lanes]
    run, base = convert(ask(SCHEDULE, mode, requests), Run), lanes[0][0].start - 1
    timed = [pair for lane in zip(lanes, run.lanes, strict=True) for pair in zip(*lane, strict=True)]
    halts = [halt for _, ran in timed for halt in ran.halts]
    last = base + 2 * (len(timed) + len(halts)) + 1
    for halt in halts:
        halt.start, halt.end = base + halt.start, base + halt.end if halt.end else last
    for event, ran in timed:
        event.start, event.end = (base + moment if moment else last for moment in (ran.start, ran.end))
        event.reply, event.ran, event.is_sent = ran.reply, ran, bool(ran.start)
    return max(last, *(event.end for event, _ in timed)), CallError(*run.call_error) if run.call_error else None


def _note(events: Sequence[Event], results: Sequence[tuple[int, int, Any]], base: int) -> None:
    for event, (start, end, reply) in zip(events, results, strict=True):
        event.start, event.end, event.reply = base + start, base + end, reply
