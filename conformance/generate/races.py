"""Short traces that end in one overlap.

A race with a narrow window shows in a few tries out of a hundred at best. A random overlap is seldom the right one,
so the three likeliest kinds are tried again and again. What they find is nearly minimal already.
"""

import itertools
import random
from collections.abc import Iterator

from msgspec.structs import replace

from statecert.generate.examples import Example, Examples
from statecert.models.trace import Step, Trace

Lanes = list[list[Step]]
"""What each client sends."""


def races(examples: Examples, processes: int, seed: str) -> Iterator[Trace]:
    """Without end, unless the scenarios gave nothing to race."""
    rng = random.Random(seed)
    writes, rivals = list(examples.first.values()), list(examples.rivals.values())
    if not writes:
        return
    for turn in itertools.count():
        one = writes[turn % len(writes)]
        write = one.write.step
        # A retry that overlaps its original, and a write with readers looking on.
        yield _race(one, [[write]] * rng.choice((2, 2, 3)), processes, rng)
        yield _race(one, [[write] * rng.choice((1, 2))] + [[one.read] * 2] * rng.choice((1, 3)), processes, rng)
        # Two writes of which the later must be refused.
        if rivals:
            winner, loser = rivals[turn % len(rivals)]
            yield _race(winner, rng.sample([[winner.write.step], [loser]], 2), processes, rng)


def _race(example: Example, lanes: Lanes, processes: int, rng: random.Random) -> Trace:
    apart = rng.randrange(processes)
    steps = (
        replace(step, client=number + 1, process=apart if number else 0)
        for number, lane in enumerate(lanes)
        for step in lane
    )
    return example.trace(*steps, example.read)
