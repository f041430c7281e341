"""The generators under a plain seeded PRNG: many times the rate of Hypothesis, and the same traces everywhere."""

import random

from statecert.engine.case import Bench
from statecert.engine.outcome import Outcome
from statecert.engine.walk import Mode, Walk
from statecert.strategies.dice import WORD_BYTES
from statecert.strategies.generator import Reach


def explore(bench: Bench, reach: Reach, seed: str, mode: Mode = "plain") -> Outcome:
    """Generate and run the one trace that this seed stands for."""
    draw = random.Random(seed).randbytes
    walk = Walk(bench, reach, draw(WORD_BYTES), mode)
    while not walk.is_over:
        walk.advance(draw(WORD_BYTES))
    return walk.finish()
