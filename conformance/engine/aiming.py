"""Kills aimed at the moment of a commit.

A write made of two commits can be torn only between them, which a kill at a random time seldom hits. That gap lies
where kills stop leaving nothing and start leaving something. So each kill comes earlier than the last if the write
showed, and later if it did not, by a step that shrinks whenever the direction turns.
"""

import itertools
from collections.abc import Iterable, Iterator

from msgspec.json import encode
from msgspec.structs import replace

from statecert.engine.case import Bench, run_trace
from statecert.engine.outcome import Event, Outcome
from statecert.models.trace import ENGINE_STEPS, Trace

_FIRST_DELAY_US = 700
_DELAYS_US = (30, 1_000_000)
_FIRST_FACTOR, _LEAST_FACTOR = 2.5, 1.2


class Aiming:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._best: dict[str, tuple[int, Trace]] = {}
        """For each method, the trace that ends in the call with the most to tear."""

    def consider(self, audited: Outcome) -> None:
        """Look for writes to aim at in a trace that was read back after every step."""
        if audited.failure:
            return
        events = audited.events
        for place, event in enumerate(events):
            if event.step.call in ENGINE_STEPS or event.step.times or event.params.keys() & {"hold", "fault"}:
                return
            # A write without an outcome only arranges the state for those that have one.
            if event.step.call in self._bench.suite.model.writes and "outcome" in event.reply:
                change = self._change_at(events, place)
                if change > self._best.get(event.step.call, (0,))[0]:
                    writes = (one.step for one in events[: place + 1] if not self._is_read(one))
                    self._best[event.step.call] = change, Trace(audited.config, tuple(writes))

    def kills(self, count: int) -> Iterator[Outcome]:
        for _, trace in self._best.values():
            yield from self._close_in(trace, count // len(self._best))

    def _close_in(self, trace: Trace, count: int) -> Iterator[Outcome]:
        *lead_up, write = trace.steps
        delay, factor, was_late = float(_FIRST_DELAY_US), _FIRST_FACTOR, None
        for _ in range(count):
            # A process that has just started is slow, and unevenly so. This warms it up.
            yield run_trace(self._bench, trace)
            cut_short = replace(write, kill_after_us=round(delay))
            outcome = run_trace(self._bench, Trace(trace.config, (*lead_up, cut_short, write)), audited=True)
            yield outcome
            place = next((at for at, event in enumerate(outcome.events) if event.step == cut_short), None)
            if place is None or outcome.failure:
                return
            is_late = self._change_at(outcome.events, place) > 0
            if was_late is not None and is_late != was_late:
                factor = max(factor**0.5, _LEAST_FACTOR)
            delay = min(max(delay / factor if is_late else delay * factor, _DELAYS_US[0]), _DELAYS_US[1])
            was_late = is_late

    def _change_at(self, events: list[Event], place: int) -> int:
        """How much the reads on either side of a write differ: the size of the lesser of each pair that does."""
        before, after = self._reads(reversed(events[:place])), self._reads(events[place + 1 :])
        pairs = ((before[call], after[call]) for call in before.keys() & after.keys())
        # Sorted, since the order of a list may change at any time.
        return sum(min(len(old), len(new)) for old, new in pairs if sorted(old) != sorted(new))

    def _reads(self, events: Iterable[Event]) -> dict[bytes, bytes]:
        reads = itertools.takewhile(self._is_read, events)
        return {encode((event.step.call, event.params)): encode(event.reply) for event in reads}

    def _is_read(self, event: Event) -> bool:
        return event.step.call not in self._bench.suite.model.writes
