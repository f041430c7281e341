"""The races that the scenarios stage with a hold, run again with the scheduler's stop for the pause point.

A backend places its own pause points. One that comes before the check which it is meant to test stages no race, so
here the call is stopped at each of its lines instead.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from statecert.drive.context import RunContext
from statecert.drive.ops.holds import unheld
from statecert.generate.prefixes import Prefix
from statecert.judge.history import History
from statecert.models.trace import RELEASE, Trace
from statecert.transports.scheduler.messages import Point

_RACES_OF_A_KIND = 4


def held_races(context: RunContext, scenarios: Iterable[Trace], rules: Collection[str]) -> Iterator[History]:
    """Yields the races that test these rules. The kinds of race take turns, each with its likeliest points first."""
    stops = defaultdict[tuple[str, ...], list[tuple[int, Point, Prefix]]](list)
    surveyed, seen = Counter[tuple[str, ...]](), Counter[tuple[tuple[str, ...], Point]]()
    for race in itertools.chain.from_iterable(_races_in(context, trace) for trace in scenarios):
        kind = tuple(step.call for step in race.calls)
        if context.suite.model.hold_rule(*kind) not in rules or surveyed[kind] >= _RACES_OF_A_KIND:
            continue
        surveyed[kind] += 1
        history = race.race(context, [(), ()], as_hold=True)
        yield history
        ran = [event.ran for event in history.events if event.ran]
        for point in ran[0].points if len(ran) == 2 and not history.failure else ():
            stops[kind].append((seen[kind, point], point, race))
            seen[kind, point] += 1
    ranked = (sorted(some, key=lambda one: (one[0] - one[1].priority, one[1].visit)) for some in stops.values())
    for _, point, race in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*ranked))):
        yield race.race(context, [(point.stop,), ()], as_hold=True)


def _races_in(context: RunContext, trace: Trace) -> Iterator[Prefix]:
    """Yields each held call of a scenario, paired with each write that is made before its release."""
    for place, held in enumerate(trace.steps):
        meanwhile = itertools.takewhile(lambda step: step.call != RELEASE, trace.steps[place + 1 :])
        for other in meanwhile if held.args.get("hold") else ():
            if other.call in context.suite.model.writes:
                yield Prefix(trace.config, trace.steps[:place], (unheld(held), other))
