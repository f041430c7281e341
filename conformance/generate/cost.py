"""Measures the cost of a suite that states none, so that a slow store gets fewer random calls."""

import math
import time
from functools import partial

from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.generate.explorer import explore
from statecert.generate.material import Histories, Material

MEASURED_COST = "measured_cost"
"""Among a history's counts, if the cost came out above 1."""

_TRIAL_SEEDS = (0, 0, 1, 1)
"""Each runs twice, since the first time may have to draw the values of a strategy."""
_HIGHEST_COST = 64


def measure_cost(material: Material) -> Histories:
    """Yields a few random traces, and cuts the plan down to what fits its time at the best speed that they show."""
    plan, context = material.plan, material.context
    if material.suite.has_a_cost or not plan.random_seconds or not plan.calls:
        return
    histories, seconds_per_call = [], math.inf
    for number in _TRIAL_SEEDS:
        seed, started = f"{material.seed}:cost:{number}", time.monotonic()
        histories.append(retried(partial(explore, context, material.limits, seed, skipped=material.skipped)))
        if histories[-1].failure:
            # It may have ended at once, or have waited for a call that hangs.
            continue
        seconds_per_call = min(seconds_per_call, (time.monotonic() - started) / len(histories[-1].tape))
    excess = plan.calls * seconds_per_call / plan.random_seconds
    if 1 < excess < math.inf:
        # A power of two, so that most runs on one machine agree.
        cost = min(2 ** math.ceil(math.log2(excess)), _HIGHEST_COST)
        fewer = {name: math.ceil(getattr(plan, name) / cost**0.5) for name in ("refusals", "word_calls", "soak_calls")}
        material.plan = replace(plan.at_cost(cost**0.5), calls=math.ceil(plan.calls / cost), **fewer)
        histories[0].counts[MEASURED_COST] = cost
    yield from histories
