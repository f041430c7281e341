"""Running calls under the scheduler, and shrinking their stops. Overlaps, kills and cancellations share this."""

from collections.abc import Sequence

from msgspec import convert
from msgspec.structs import replace

from statecert.drive.open_store import OpenStore
from statecert.drive.ops.base import Search
from statecert.judge.history import Event
from statecert.models.trace import Stop
from statecert.transports.link import CallError
from statecert.transports.scheduler.messages import SCHEDULE, Mode, Run

_EARLY_VISITS = 5


def send_scheduled(store: OpenStore, mode: Mode, clients: Sequence[Sequence[Event]]) -> None:
    """Sends each client's events, which have just been begun, and notes their replies and moments on them."""
    requests = [[(event.step.call, event.params, event.step.stops or ()) for event in own] for own in clients]
    run, base = convert(store.ask(SCHEDULE, mode, requests), Run), clients[0][0].start - 1
    timed = [pair for own in zip(clients, run.lanes, strict=True) for pair in zip(*own, strict=True)]
    halts = [halt for _, ran in timed for halt in ran.halts]
    last = base + 2 * (len(timed) + len(halts)) + 1
    for halt in halts:
        halt.start, halt.end = base + halt.start, base + halt.end if halt.end else last
    for event, ran in timed:
        event.start, event.end = (base + moment if moment else last for moment in (ran.start, ran.end))
        event.reply, event.ran, event.is_sent = ran.reply, ran, bool(ran.start)
    store.clock = max(last, *(event.end for event, _ in timed))
    store.history.counts["schedules"] += bool(halts)
    if run.call_error:
        store.blame(next((event for event, _ in timed if event.reply is None), timed[0][0]))
        raise CallError(*run.call_error)


def shrink_stops(search: Search, place: int) -> None:
    """Drops each stop of a step. One in a loop is else moved to an early round, so that the items before it can go."""
    for stop in _stops_at(search, place):
        others = tuple(other for other in _stops_at(search, place) if other != stop)
        if not search.accepts_step(place, stops=others):
            for visit in range(1, min(stop.visit, _EARLY_VISITS)):
                if search.accepts_step(place, stops=(*others, replace(stop, visit=visit))):
                    break


def _stops_at(search: Search, place: int) -> tuple[Stop, ...]:
    return tuple(stop for step in search.steps[place : place + 1] for stop in step.stops or ())
