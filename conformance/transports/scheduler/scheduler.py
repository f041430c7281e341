"""Runs a schedule, and takes the turn from a call that cannot go on.

To take a call for blocked when it is only slow lets two calls run at once, which any caller could do too. So a wrong
guess here may miss a race, and never makes one up.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from statecert.deadlines import CallDeadline, Deadline
from statecert.protocol.backend import Json
from statecert.transports.codec import decode, describe, encode_result
from statecert.transports.link import NotImplementedCall, no_reply
from statecert.transports.scheduler.kernel import SEES_THREADS, others_are_asleep
from statecert.transports.scheduler.messages import Run, Schedule
from statecert.transports.scheduler.places import quoted, source_of
from statecert.transports.scheduler.tracer import Tracer, following_executors
from statecert.transports.scheduler.turns import Turns
from statecert.transports.setup_errors import setup_error_behind
from statecert.transports.threads import in_background

_FIRST_LOOK_SECONDS, _LAST_LOOK_SECONDS = 0.00005, 0.002
_LONG_SETTLE_PATIENCE_SECONDS, _MOST_PATIENCE_SECONDS = 0.005, 0.03
_BUSY_SECONDS, _LONG_SETTLE_BUSY_SECONDS = 0.1, 0.5
"""How long a call may get no further while some thread is at work, which may be no thread of its own."""
_FORGETTING = 0.97

Handle = Callable[[str, Json], Any]


class Scheduler:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._longest_nap = 0.0
        """Of late, how long the store has slept with no call stopped, as it does while a server answers."""

    def run(self, schedule: Schedule) -> Run:
        self._longest_nap *= _FORGETTING
        clients = _Clients(schedule, self._handle)
        with following_executors():
            try:
                clients.start()
                if schedule.mode == "kill":
                    # There is nobody to wait for, and a look at the call would pass for a wait on a server.
                    clients.await_end(Deadline(schedule.seconds / 2))
                else:
                    self._watch(clients, schedule)
            finally:
                # However it ends, the scheduler itself holds nothing up from here on.
                clients.turns.free()
        answered = clients.answered
        while not clients.await_end(CallDeadline(schedule.seconds)):
            if answered == clients.answered:
                return clients.hung()
            answered = clients.answered
        if schedule.mode == "cancel" and clients.have_halted:
            self._await_rest(schedule)
        return clients.result()

    def _watch(self, clients: "_Clients", schedule: Schedule) -> None:
        turns, control = clients.turns, Deadline(schedule.seconds / 2)
        patience, busy = self._patience(schedule), _LONG_SETTLE_BUSY_SECONDS if schedule.long_settle else _BUSY_SECONDS
        pause, still_since, seen, turn = _FIRST_LOOK_SECONDS, time.monotonic(), -1, 0
        while not clients.ended.wait(pause) and not control.has_passed:
            pause = min(1.5 * pause, _LAST_LOOK_SECONDS) if turn == turns.current else _FIRST_LOOK_SECONDS
            moves, turn, now = turns.moves, turns.current, time.monotonic()
            if moves != seen:
                seen, still_since = moves, now
            still = now - still_since
            if turns.is_contested:
                if (still > busy or (still >= patience and _is_at_rest())) and turns.moves == moves:
                    clients.note_waiting(turn)
                    turns.pass_on(turn)
            elif still > self._longest_nap and not clients.have_halted and _is_at_rest() and turns.moves == moves:
                self._longest_nap = min(still, _MOST_PATIENCE_SECONDS)

    def _patience(self, schedule: Schedule) -> float:
        least = _LONG_SETTLE_PATIENCE_SECONDS if schedule.long_settle or not SEES_THREADS else 0
        usual = 3 * self._longest_nap if self._longest_nap > _FIRST_LOOK_SECONDS else 0
        return max(min(usual, _MOST_PATIENCE_SECONDS), least)

    def _await_rest(self, schedule: Schedule) -> None:
        """Waits for work that a cancelled call has left running. The judge allows for that, but `repro` cannot."""
        time.sleep(self._patience(schedule))
        deadline = Deadline(_BUSY_SECONDS)
        while not _is_at_rest() and not deadline.has_passed:
            time.sleep(_FIRST_LOOK_SECONDS)


def _is_at_rest() -> bool:
    # Twice, since a thread that was looked at may have been woken by one that then went to sleep.
    return others_are_asleep() and others_are_asleep()


class _Clients:
    """The threads that make the calls of one schedule."""

    def __init__(self, schedule: Schedule, handle: Handle) -> None:
        self.turns = Turns(len(schedule.lanes))
        self._schedule, self._handle = schedule, handle
        self.ended = threading.Event()
        self._lanes = [
            [Tracer(schedule, planned, client, self.turns, self.ended.set) for planned in lane]
            for client, lane in enumerate(schedule.lanes)
        ]
        self._calls = [call for lane in self._lanes for call in lane]
        self._errors: list[BaseException] = []

    @property
    def have_halted(self) -> bool:
        return any(call.ran.halts for call in self._calls)

    @property
    def answered(self) -> int:
        return sum(call.is_over for call in self._calls)

    def start(self) -> None:
        for client in range(len(self._lanes)):
            self.turns.when_due(client, partial(in_background, partial(self._send, client)))

    def await_end(self, deadline: Deadline) -> bool:
        while not self.ended.wait(min(max(deadline.left, 0), 1)) and not deadline.has_passed:
            pass
        return self.ended.is_set()

    def note_waiting(self, client: int) -> None:
        for call in self._lanes[client]:
            call.ran.waited |= bool(call.ran.start) and not call.is_over

    def result(self) -> Run:
        run = Run([[call.ran for call in lane] for lane in self._lanes])
        for error in self._errors:
            if setup_error_behind(error) or isinstance(error, NotImplementedCall):
                raise error
        if self._errors:
            run.call_error = "error", *describe(self._errors[0], "the backend raised ")
        return run

    def hung(self) -> Run:
        detail = no_reply(self._schedule.seconds).detail
        for call in self._calls:
            if (frame := call.last_frame) and not call.is_over and (source := source_of(frame)):
                method = call.planned.method.partition("/")[2]
                detail += f"\n  {method} waits at {source.file}:{frame.f_lineno}   {quoted(frame)}"
        return Run([[call.ran for call in lane] for lane in self._lanes], ("hang", detail, ""))

    def _send(self, client: int) -> None:
        for call in self._lanes[client]:
            self.turns.wait(client)
            call.ran.start = self.turns.tick()
            try:
                result = call.traced(self._handle, call.planned.method, call.planned.params)
                call.ran.reply = decode(encode_result(result))
            except BaseException as error:
                # A store may turn a cancellation into any error of its own.
                if not (self._schedule.mode == "cancel" and call.ran.halts):
                    self._errors.append(error)
            call.ran.end = self.turns.tick()
            call.is_over, call.last_frame = True, None
        self.turns.pass_on(client, is_done=True)
        if self.answered == len(self._calls):
            self.ended.set()
