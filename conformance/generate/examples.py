"""Writes picked from the scenarios as they run, to be cut short by a kill or raced against other calls."""

import itertools
from collections.abc import Iterable

from msgspec import Struct
from msgspec.json import encode

from statecert.judge.history import Event, History
from statecert.models.step import Call, Json
from statecert.models.trace import ENGINE_STEPS, Step, Trace
from statecert.suite.suite import Suite

_SEQUEL, _AHEAD = 3, 60


class Example(Struct, frozen=True):
    config: Json
    lead_up: tuple[Step, ...]
    write: Event
    read: Step
    """Shows what the write touched."""
    change: int
    reads: tuple[Step, ...] = ()
    """The first read of each method that followed it."""
    sequel: tuple[Step, ...] = ()
    """The next writes of its scenario, which are likely to ask what it has done."""

    def trace(self, *steps: Step) -> Trace:
        return Trace(self.config, (*self.lead_up, *steps))


class Examples:
    def __init__(self, suite: Suite) -> None:
        self._model, self._staging = suite.model, suite.interface.staging_params
        self.first: dict[str, Example] = {}
        self.largest: dict[str, Example] = {}
        """For each method: its first successful call, and the one with the most to tear."""
        self.boldest: dict[str, Example] = {}
        """As `largest`, but also for the writes that have no outcome."""
        self.rivals: dict[tuple[str, str, str], tuple[Example, Step]] = {}
        """For each two methods and a reason: a write, and a later one that was refused."""
        self.neighbours: dict[tuple[str, str], tuple[Example, Step]] = {}
        """For each two methods: a write, and the next one, which succeeded too."""

    def consider(self, audited: History) -> None:
        """Look through a trace that was read back after every step."""
        if audited.failure:
            return
        events, lead_up = audited.events, list[Step]()
        last: Example | None = None
        for place, (event, following) in enumerate(itertools.pairwise(events)):
            step = event.step
            if not self._is_plain(step):
                return
            if self._is_read(event):
                continue
            if event.reply.get("outcome") == "refused":
                if last:
                    self._keep_rivals(last, event)
            elif self._is_read(following) and ((change := self.change_at(events, place)) or last is None):
                if last and len(last.lead_up) + 1 == len(lead_up):
                    self.neighbours.setdefault((last.write.step.call, step.call), (last, step))
                last = Example(
                    audited.config, tuple(lead_up), event, following.step, change, *self._after(events, place)
                )
                self._keep(last)
            lead_up.append(step)

    def change_at(self, events: list[Event], place: int) -> int:
        """How much the reads on either side of a write differ: the size of the lesser of each pair that does."""
        before, after = self._reads(reversed(events[:place])), self._reads(events[place + 1 :])
        pairs = ((before[call], after[call]) for call in before.keys() & after.keys())
        # Sorted, since the order of a list may change at any time.
        return sum(min(len(old), len(new)) for old, new in pairs if sorted(old) != sorted(new))

    def _after(self, events: list[Event], place: int) -> tuple[tuple[Step, ...], tuple[Step, ...]]:
        later = list(itertools.takewhile(self._is_plain, (event.step for event in events[place + 1 : place + _AHEAD])))
        reads = {step.call: step for step in reversed(later) if step.call not in self._model.writes}
        return tuple(reads.values()), tuple(step for step in later if step.call in self._model.writes)[:_SEQUEL]

    def _keep(self, example: Example) -> None:
        method = example.write.step.call
        if example.change > self.boldest.setdefault(method, example).change:
            self.boldest[method] = example
        # A write without an outcome only arranges the state for those that have one.
        if "outcome" in example.write.reply:
            # One that changed nothing, such as a pop from an empty list, has nothing to race for.
            if not self.first.setdefault(method, example).change and example.change:
                self.first[method] = example
            if example.change > self.largest.setdefault(method, example).change:
                self.largest[method] = example

    def _keep_rivals(self, winner: Example, loser: Event) -> None:
        first, second = (Call(event.step.call, event.params) for event in (winner.write, loser))
        if self._model.may_overlap(first, second):
            self.rivals.setdefault((first.method, second.method, loser.reply["reason"]), (winner, loser.step))

    def _reads(self, events: Iterable[Event]) -> dict[bytes, bytes]:
        reads = itertools.takewhile(self._is_read, events)
        return {encode((event.step.call, event.params)): encode(event.reply) for event in reads}

    def _is_plain(self, step: Step) -> bool:
        return not (step.call in ENGINE_STEPS or step.times or step.args.keys() & self._staging)

    def _is_read(self, event: Event) -> bool:
        return event.step.call not in self._model.writes
