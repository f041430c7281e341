"""What all connections to one server share: when the next call may go, and whether a connection may be used again."""

import threading
import time
from collections.abc import Callable, Sequence

SLOWEST_RATE = 5
"""Calls a second. No job would end at a slower pace."""
_FIRST_GAP_SECONDS = 0.002
_RECOVERY_CALLS = 4000
"""The rate doubles again over this many."""
_CALLS_ON_NEW_CONNECTIONS = 5000
"""More than any trace has, so that a stale connection cannot fail the same trace twice."""
_SILENCE_SECONDS, _SILENCES = 1.0, 10
_NAP_SECONDS = 0.1


class Traffic:
    def __init__(self) -> None:
        self.refused_anyway: set[str] = set()
        """The methods that the server refuses at any rate."""
        self._lock = threading.Lock()
        self._sent = 0
        self._gap = self._next_turn = self._pause_end = 0.0
        self._outage = -1
        """How many calls had been sent when the latest one began."""
        self._has_recovered = True
        self._refused: set[str] = set()
        self._suspect: str | None = None
        """The only method that is refused, even at the slowest rate. Its next calls each follow a silence."""
        self._silences_left = _SILENCES
        self._reuse_from, self._reuse_ban = 0, _CALLS_ON_NEW_CONNECTIONS

    @property
    def keeps_alive(self) -> bool:
        return self._sent >= self._reuse_from

    @property
    def is_slowed(self) -> bool:
        return self._gap > _FIRST_GAP_SECONDS / 2

    def wait_for_turn(self, methods: Sequence[str], is_stopped: Callable[[], bool]) -> int:
        """Waits until these calls may be sent together, and returns their place among all calls."""
        while True:
            with self._lock:
                turn = max(time.monotonic(), self._next_turn, self._pause_end)
                if self._suspect in methods and self._silences_left:
                    turn += _SILENCE_SECONDS
                    self._silences_left -= 1
                self._next_turn = turn + len(methods) * self._gap
            while (left := turn - time.monotonic()) > 0 and not is_stopped():
                time.sleep(min(left, _NAP_SECONDS))
            with self._lock:
                if time.monotonic() >= self._pause_end or is_stopped():
                    self._sent += len(methods)
                    self._gap *= 0.5 ** (len(methods) / _RECOVERY_CALLS)
                    return self._sent

    def note_reply(self, number: int) -> None:
        with self._lock:
            self._has_recovered |= number > self._outage

    def note_accident(self, number: int, pause: float) -> bool:
        """Returns whether it begins an outage. One lasts until a call that was sent after its start is answered."""
        with self._lock:
            if pause:
                self._pause_end = max(self._pause_end, time.monotonic() + pause)
            is_new = self._has_recovered and number > self._outage
            if is_new:
                self._outage, self._has_recovered = self._sent, False
            return is_new

    def slow_down(self, method: str) -> bool:
        """Halves the rate after a refusal of this method. Returns False if the server allows too few calls."""
        with self._lock:
            if not self.is_slowed:
                self._refused.clear()
            self._refused.add(method)
            if self._gap < 0.9 / SLOWEST_RATE:
                self._suspect, self._gap = None, min(max(2 * self._gap, _FIRST_GAP_SECONDS), 1 / SLOWEST_RATE)
            elif self._refused != {method} or not self._silences_left:
                return False
            elif self._suspect != method:
                self._suspect = method
            else:
                self.refused_anyway.add(self._refused.pop())
                self._suspect, self._silences_left = None, _SILENCES
                self._gap = self._next_turn = 0.0
            return True

    def note_closing(self) -> None:
        """Gives each call a new connection for a while, longer each time, since the server closed one unannounced."""
        with self._lock:
            if self.keeps_alive and self._reuse_from:
                self._reuse_ban *= 2
            self._reuse_from = self._sent + self._reuse_ban
