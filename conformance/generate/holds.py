"""The races that the scenarios stage with a hold, run again with the scheduler's stop for the pause point.

A backend places its own pause points. One that comes before the check which it is meant to test stages no race, so
here the call is stopped at each of its lines instead.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from statecert.drive.bench import Bench
from statecert.generate.nemesis import unheld
from statecert.generate.situations import Situation
from statecert.judge.history import Outcome
from statecert.models.trace import RELEASE, Trace
from statecert.transports.scheduler.messages import Point

_RACES_OF_A_KIND = 4


def held_races(bench: Bench, scenarios: Iterable[Trace], rules: Collection[str]) -> Iterator[Outcome]:
    """Yields the races that test these rules. The kinds of race take turns, each with its likeliest points first."""
    stops = defaultdict[tuple[str, ...], list[tuple[int, Point, Situation]]](list)
    surveyed, seen = Counter[tuple[str, ...]](), Counter[tuple[tuple[str, ...], Point]]()
    for race in itertools.chain.from_iterable(_races_in(bench, trace) for trace in scenarios):
        kind = tuple(step.call for step in race.calls)
        if bench.suite.model.hold_rule(*kind) not in rules or surveyed[kind] >= _RACES_OF_A_KIND:
            continue
        surveyed[kind] += 1
        outcome = race.race(bench, [(), ()], as_hold=True)
        yield outcome
        ran = [event.ran for event in outcome.events if event.ran]
        for point in ran[0].points if len(ran) == 2 and not outcome.failure else ():
            stops[kind].append((seen[kind, point], point, race))
            seen[kind, point] += 1
    ranked = (sorted(some, key=lambda one: (one[0] - one[1].promise, one[1].visit)) for some in stops.values())
    for _, point, race in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*ranked))):
        yield race.race(bench, [(point.stop,), ()], as_hold=True)


def _races_in(bench: Bench, trace: Trace) -> Iterator[Situation]:
    """Yields each held call of a scenario, paired with each write that is made before its release."""
    for place, held in enumerate(trace.steps):
        meanwhile = itertools.takewhile(lambda step: step.call != RELEASE, trace.steps[place + 1 :])
        for other in meanwhile if held.args.get("hold") else ():
            if other.call in bench.suite.model.writes:
                yield Situation(trace.config, trace.steps[:place], (unheld(held), other))
