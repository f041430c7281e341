"""Several clients that call a target at once. Each sends its next call as soon as it has the reply to the last."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from statecert.deadlines import CallDeadline
from statecert.transports.link import Arrival, CallError, Link, Request, no_reply

Timed = tuple[int, int, Any]
"""The start and the end of a call, as ranks among those of all the calls, and its reply."""

_POLL_SECONDS = 0.0001


def send_at_once(clients: Sequence[Sequence[tuple[Link, Request]]], seconds: float) -> list[list[Timed]]:
    """Sends each client's requests over their links. A CallError tells, in `so_far`, of those that were sent."""
    arrived: list[list[Arrival]] = [[] for _ in clients]
    flying: dict[tuple[Link, int], int] = {}
    """The client that waits for each ticket of a link."""
    idle, sent_at = list(range(len(clients))), dict[int, int]()
    try:
        while idle or flying:
            sent_at |= dict.fromkeys(idle, time.monotonic_ns())
            due = {client: clients[client][len(arrived[client])] for client in idle}
            flying |= _submit(due, seconds)
            link, arrival = _next_arrival({link for link, _ in flying}, seconds)
            client = flying.pop((link, arrival.ticket))
            arrived[client].append(arrival)
            idle = [client] if len(arrived[client]) < len(clients[client]) else []
    except CallError as call_error:
        now = time.monotonic_ns()
        for client in {*idle, *flying.values()}:
            arrived[client].append(Arrival(0, None, sent_at[client], now))
        call_error.so_far = _ranked(arrived)
        raise
    return _ranked(arrived)


def _submit(due: Mapping[int, tuple[Link, Request]], seconds: float) -> dict[tuple[Link, int], int]:
    """Submits each link's requests together, and returns the client of each ticket."""
    flying: dict[tuple[Link, int], int] = {}
    for link in dict.fromkeys(link for link, _ in due.values()):
        own = {client: request for client, (its_link, request) in due.items() if its_link is link}
        tickets = link.submit(list(own.values()), seconds)
        flying.update(((link, ticket), client) for ticket, client in zip(tickets, own, strict=True))
    return flying


def _next_arrival(links: set[Link], seconds: float) -> tuple[Link, Arrival]:
    deadline = CallDeadline(seconds)
    while not deadline.has_passed:
        for link in links:
            if arrival := link.collect(max(deadline.left, 0) if len(links) == 1 else _POLL_SECONDS):
                return link, arrival
    raise no_reply(seconds)


def _ranked(arrived: list[list[Arrival]]) -> list[list[Timed]]:
    """Replaces each moment by its rank. On a tie a start comes first, which only adds overlap."""
    moments = sorted((t, is_end) for own in arrived for a in own for is_end, t in enumerate((a.started, a.ended)))
    rank = {moment: place for place, moment in enumerate(moments)}
    return [[(rank[a.started, 0], rank[a.ended, 1], a.result) for a in own] for own in arrived]
