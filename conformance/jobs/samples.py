"""A job's running totals over time, in bounded space."""

from collections.abc import Callable

from statecert.deadlines import Deadline
from statecert.reports.result import MAX_SAMPLES, Sample

_FIRST_GAP_SECONDS = 0.005


class Sampler:
    def __init__(self, take: Callable[[], Sample]) -> None:
        self._take = take
        self._kept: list[Sample] = []
        self._gap, self._due = _FIRST_GAP_SECONDS, Deadline(0)

    def tick(self) -> None:
        if not self._due.has_passed:
            return
        self._kept.append(self._take())
        if len(self._kept) >= 4 * MAX_SAMPLES:
            self._kept, self._gap = self._kept[::2], 2 * self._gap
        self._due = Deadline(self._gap)

    def samples(self) -> list[Sample]:
        """Returns samples that are evenly spread, and end with the present."""
        every = [*self._kept, self._take()]
        count = min(len(every), MAX_SAMPLES)
        return [every[len(every) * number // count - 1] for number in range(1, count + 1)]
