"""Bounds what a job that fails anyway spends on further failures, and what any job spends on going past one.

Effort is counted in calls, so a seed repeats on a slower machine.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from statecert.drive.port import Port

_FREE_CALLS = 3_000


class Effort:
    def __init__(self, port: Port) -> None:
        self._port = port
        self._spent = 0

    def is_within(self, share: float, planned_calls: int) -> bool:
        """Tells whether it has cost less than this share of the calls that the plan has made, and of some free ones."""
        return self._spent < share * (_FREE_CALLS + planned_calls)

    @contextmanager
    def counted(self) -> Iterator[None]:
        before = self._port.operations
        yield
        self._spent += self._port.operations - before
