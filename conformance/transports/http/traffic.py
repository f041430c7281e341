"""What all connections to one server share: when the next call may go, and whether a connection may be used again."""

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

SLOWEST_RATE = 5
"""Calls a second. No job would end at a slower pace."""
_RECOVERY_CALLS = 4000
"""The pace doubles again over this many."""
_NEAR_CALLS, _NEAR_SECONDS = 200, 1.0
"""A refusal this soon after the last one tells of a limit. A lone one is only waited out."""
_CALLS_ON_NEW_CONNECTIONS = 5000
"""More than any trace has, so that a stale connection cannot fail the same trace twice."""
_LEAST_QUIET_SECONDS = 1.0
_QUIET_TRIALS = 10
_NAP_SECONDS = 0.1


class Traffic:
    def __init__(self) -> None:
        self.refused_anyway: set[str] = set()
        """The methods that the server refuses at any pace."""
        self._lock = threading.RLock()
        self._sent = 0
        self._recent: deque[float] = deque(maxlen=50)
        self._gap = self._next_turn = self._pause_end = 0.0
        self._outage: int | None = None
        """How many calls had been sent when the latest one began."""
        self._has_recovered = self._has_slowed = True
        self._near_until = (0, 0.0)
        self._refused: set[str] = set()
        """The methods that have slowed the pace down."""
        self._suspect: str | None = None
        """The only one, even at the slowest pace. If it is refused after a silence too, the pace is not the cause."""
        self._quiet, self._trials_left = _LEAST_QUIET_SECONDS, _QUIET_TRIALS
        self._reuse_from, self._reuse_ban = 0, _CALLS_ON_NEW_CONNECTIONS

    @property
    def keeps_alive(self) -> bool:
        return self._sent >= self._reuse_from

    def wait_for_turn(self, methods: Sequence[str], is_stopped: Callable[[], bool]) -> int:
        """Gives a number for these calls, which may now be sent together."""
        calls = len(methods)
        while True:
            with self._lock:
                turn = max(time.monotonic(), self._next_turn, self._pause_end)
                if self._suspect in methods and self._trials_left:
                    turn += self._quiet
                    self._trials_left -= 1
                elif self._suspect in methods:
                    self._suspect = None
                self._next_turn = turn + calls * self._gap
            while (left := turn - time.monotonic()) > 0 and not is_stopped():
                time.sleep(min(left, _NAP_SECONDS))
            with self._lock:
                if (now := time.monotonic()) >= self._pause_end or is_stopped():
                    self._sent += calls
                    self._gap *= 0.5 ** (calls / _RECOVERY_CALLS)
                    self._recent.append(now)
                    return self._sent

    def note_reply(self, number: int) -> None:
        with self._lock:
            self._has_recovered |= self._outage is None or number > self._outage

    def note_accident(self, number: int, pause: float) -> bool:
        """Whether it begins an outage. One lasts until a call that was sent after its start is answered."""
        with self._lock:
            if pause:
                self._pause_end = max(self._pause_end, time.monotonic() + pause)
                self._quiet = max(pause, _LEAST_QUIET_SECONDS)
            is_new = self._has_recovered and (self._outage is None or number > self._outage)
            if is_new:
                self._outage, self._has_recovered, self._has_slowed = self._sent, False, False
            return is_new

    def note_refusal(self) -> bool:
        """Whether it came soon after the last one."""
        with self._lock:
            now, (calls, moment) = time.monotonic(), self._near_until
            self._near_until = self._sent + _NEAR_CALLS, max(now, self._pause_end) + _NEAR_SECONDS
            return self._sent < calls or now < moment

    def slow_down(self, method: str) -> bool:
        """Halves the pace, once in an outage. False if the server allows too few calls of any kind."""
        with self._lock:
            if self._has_slowed or method in self.refused_anyway:
                return True
            self._has_slowed = True
            self._refused.add(method)
            if self._suspect == method:
                self.refused_anyway.add(method)
                self._refused.clear()
                self._trials_left = _QUIET_TRIALS
                self._suspect, self._gap, self._next_turn = None, 0.0, 0.0
            elif self._gap < 0.9 / SLOWEST_RATE:
                self._suspect, self._gap = None, min(2 * max(self._gap, self._gap_so_far()), 1 / SLOWEST_RATE)
                self._recent.clear()
            elif self._refused == {method} and self._trials_left:
                self._suspect = method
            else:
                return False
            return True

    def note_closing(self) -> None:
        """The server closed a connection without notice. For a while, longer each time, each call gets a new one."""
        with self._lock:
            if self.keeps_alive and self._reuse_from:
                self._reuse_ban *= 2
            self._reuse_from = self._sent + self._reuse_ban

    def _gap_so_far(self) -> float:
        """The mean time between the latest calls, without the longest, which may be a pause."""
        gaps = sorted(later - earlier for earlier, later in pairwise(self._recent))[:-1]
        return sum(gaps) / len(gaps) if gaps else 0.001
