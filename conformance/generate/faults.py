"""Injects restarts, kills and cancellations: between the steps of a trace, or into the write at a site."""

import itertools
import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack
from statecert.generate.aftermath import after_a_cut
from statecert.generate.sites import Site, Sites
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE
from statecert.models.trace import KILL, REOPEN, Step, Trace
from statecert.strategies.choices import Choices
from statecert.transports.scheduler.messages import LIKELY, UNLIKELY, Point

_WRITES_TO_KILL, _WRITES_TO_CANCEL = 12, 24
_WALKS = 2
_LEAST_CANCELLATIONS = 8
_RANDOM_DELAYS_US = (0, 50, 100, 200, 400, 700, 1_000, 2_000, 4_000, 8_000, 100_000, 100_000)
_LEAST_DELAY_US, _FIRST_DELAY_US, _MOST_DELAY_US = 30, 700, 1_000_000
_FIRST_FACTOR, _LEAST_FACTOR = 2.5, 1.2

Histories = Iterator[History]


def with_reopens(trace: Trace) -> Trace:
    return Trace(trace.config, tuple(one for step in trace.steps for one in (step, Step(REOPEN))))


def with_a_last_reopen(trace: Trace) -> Trace:
    return Trace(trace.config, (*trace.steps, Step(REOPEN)))


def with_a_second_process(trace: Trace) -> Iterator[Trace]:
    """Yields the trace with every other step sent through that process, and then with the rest."""
    for parity in (0, 1):
        steps = (replace(step, process=(place + parity) % 2) for place, step in enumerate(trace.steps))
        yield Trace(trace.config, tuple(steps))


class _Stop(NamedTuple):
    site: Site
    point: Point
    place: int
    """Among the points of its write."""
    repeats: int
    """How many earlier writes of this method have the point too."""
    effects_left: int
    """Those of the write that are still to come."""


class Injector:
    """Each method chooses sites and moments in its own way. The fault is always followed by the same aftermath."""

    def __init__(self, context: RunContext, sites: Sites, seed: str, ignored: Sequence[str]) -> None:
        """The `ignored` rules are not judged in its random traces."""
        self._context, self._sites, self._ignored = context, sites, ignored
        self._choices = Choices(f"{seed}:faults".encode())

    def kills_between_calls(self) -> Histories:
        """Kills while each method is held, and then before the last write of each scenario."""
        for site in {site.calls[0].call: site for site in reversed(self._sites.holds)}.values():
            held = site.calls[0]
            yield self._inject(site, replace(held, args=held.args | {"hold": True}), Step(KILL))
        for site in self._sites.endings:
            yield self._inject(site, Step(KILL), ReadBack(), *site.calls)

    def kills_at_random(self) -> Histories:
        """Kills at a random time into a write of a random trace, without end. One in four comes before the write."""
        while self._sites.boldest:
            history, writes, _ = self._sites.walk(self._ignored)
            yield history
            # The later sites have more behind them to lose.
            site = self._choices.pick(writes[len(writes) // 2 :] or self._sites.directed_writes())
            cut = replace(site.calls[0], kill_after_us=self._choices.pick(_RANDOM_DELAYS_US))
            is_cut = self._context.may_cut_short(cut.call) and self._choices.chance(75)
            yield self._inject(site, cut if is_cut else Step(KILL), turn=self._choices.byte())

    def kills_at_a_commit(self, count: int) -> Histories:
        """Closes in on the commit of each method's largest write.

        A write made of two commits can be torn only between them, which is where kills stop leaving nothing and start
        leaving something. So each kill comes earlier than the last if the write showed, and later if it did not.
        """
        for site in (self._sites.boldest[method] for method in self._sites.first):
            delay, factor, was_late = float(_FIRST_DELAY_US), _FIRST_FACTOR, None
            for turn in range(count // len(self._sites.first)):
                # A process that has just started is slow, and unevenly so. This warms it up.
                yield retried(partial(site.run, self._context, *site.calls))
                cut = replace(site.calls[0], kill_after_us=round(delay))
                history = self._inject(replace(site, reads=()), ReadBack(), cut, turn=turn)
                yield history
                place = next((at for at, event in enumerate(history.events) if event.step == cut), None)
                if place is None or history.failure:
                    break
                is_late = self._sites.change_at(history.events, place) > 0
                if was_late is not None and is_late != was_late:
                    factor = max(factor**0.5, _LEAST_FACTOR)
                delay = min(max(delay / factor if is_late else delay * factor, _LEAST_DELAY_US), _MOST_DELAY_US)
                was_late = is_late

    def kills_at_a_line(self, at_every_line: bool) -> Histories:
        """Kills first at the lines that follow an effect, and at the others only on request. Each costs a process."""
        killing = Step("", kill_after_us=0)
        stops = yield from self._surveyed(killing, _WRITES_TO_KILL)
        # Where no effect can be seen, any line may have had one.
        at_every_line |= all(stop.point.priority < LIKELY for stop in stops)
        # A write is likeliest to be torn just short of its last effect. Its first ones tend to be preparations.
        for stop in sorted(stops, key=lambda stop: (-stop.point.priority, stop.effects_left or math.inf)):
            if not stop.repeats and (at_every_line or stop.point.priority > UNLIKELY):
                yield self._inject(stop.site, _cut(stop.site, killing, stop.point))

    def cancellations(self) -> Histories:
        """Cancels writes at each of their awaits. The methods take turns, so that a short plan reaches them all."""
        cancelling = Step("", cancel=True)
        stops = yield from self._surveyed(cancelling, _WRITES_TO_CANCEL)
        stops.sort(key=lambda stop: (stop.repeats, stop.point.visit, stop.place))
        atomic = [stop for stop in stops if stop.site.calls[0].call not in self._context.suite.model.not_atomic]
        # Only a write that must be atomic can earn a hit, so some of those come first, if need be more than once.
        first = list(itertools.islice(itertools.cycle(atomic), _LEAST_CANCELLATIONS))
        for site in itertools.islice(itertools.cycle(self._sites.directed_writes()), _LEAST_CANCELLATIONS - len(first)):
            # None of them suspends, so none can be cancelled half-way. That keeps the rule too.
            history = site.run(self._context, *site.calls, ReadBack())
            history.hits += [] if history.failure else [CANCEL_SAFE]
            yield history
        for turn, stop in enumerate([*first, *(stop for stop in stops if stop not in first)]):
            yield self._inject(stop.site, _cut(stop.site, cancelling, stop.point), turn=turn)

    def _inject(self, site: Site, *fault: Step | ReadBack, turn: int = 0) -> History:
        aftermath = partial(after_a_cut, cut=site.calls[0], others=site.sequel, turn=turn)
        return retried(partial(site.run, self._context, *fault, *site.reads, then=aftermath))

    def _surveyed(self, how: Step, count: int) -> Generator[History, None, list[_Stop]]:
        """Runs so many writes under the scheduler, and returns the points at which they could be cut short."""
        context, writes, drawn = self._context, self._sites.directed_writes(), list[Site]()
        for _ in range(_WALKS):
            history, some, _ = self._sites.walk(self._ignored)
            drawn += some[::-1]
            yield history
        # A local call also changes what its caller has in memory, of which the model cannot say how much is left.
        calls = context.suite.interface.calls
        spared = {method for method, traits in calls.items() if traits.local or not context.may_cut_short(method)}
        writes, drawn = ([site for site in some if site.calls[0].call not in spared] for some in (writes, drawn))
        methods = Counter(site.calls[0].call for site in writes)
        while drawn and len(writes) < count:
            writes.append(drawn.pop(min(range(len(drawn)), key=lambda at: methods[drawn[at].calls[0].call])))
            methods[writes[-1].calls[0].call] += 1
        stops, seen = list[_Stop](), Counter[tuple[str, Point]]()
        for site in writes:
            history = site.run(context, _cut(site, how), ReadBack())
            yield history
            ran = [event.ran for event in history.events if event.ran and not history.failure]
            points = [point for one in ran for point in one.points]
            effects_left = sum(point.priority == LIKELY for point in points)
            for place, point in enumerate(points):
                effects_left -= point.priority == LIKELY
                stops.append(_Stop(site, point, place, seen[site.calls[0].call, point], effects_left))
                seen[site.calls[0].call, point] += 1
        return stops


def _cut(site: Site, how: Step, *points: Point) -> Step:
    """Returns the site's write, cut short in that way at these points."""
    return replace(how, call=site.calls[0].call, args=site.calls[0].args, stops=tuple(point.stop for point in points))
