"""What it costs to check overlapping histories: as a share of a run, and beside brute force.

Usage: python benchmarks/linearizability.py [TARGET]
"""

import statistics
import sys
import time
from typing import Any
from unittest.mock import patch

from histories import brute_force, history

from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.explorer import explore
from statecert.jobs.resolving import resolve_target
from statecert.judge import linearizability
from statecert.judge.linearizability import Linearized, linearize
from statecert.judge.worlds import World
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from statecert.suite.suite import Suite

TRACES = 150
HISTORIES, CLIENTS, CALLS = 15, 4, 5
BRUTE_FORCE_SECONDS = 1.0
"""Brute force is stopped here, so the ratio printed can only be too high."""


def share_of_checking(suite: Suite, port: LivePort) -> float:
    """Of the wall time of traces that all have overlaps."""
    checking = 0.0

    def timed(*arguments: Any) -> Any:
        nonlocal checking
        began = time.perf_counter()
        result = linearize(*arguments)
        checking += time.perf_counter() - began
        return result

    context = RunContext(suite, port, True, frozenset(port.hello.suites[suite.name]))
    began = time.perf_counter()
    with patch.object(linearizability, "linearize", timed):
        for seed in range(TRACES):
            if explore(context, Limits(True, context.capabilities, SIZES), str(seed), "overlap").failure:
                sys.exit("The target broke a rule. Name a correct one.")
    return checking / (time.perf_counter() - began)


def search_and_brute_force(suite: Suite, seed: int) -> tuple[float, float, bool]:
    """The CPU seconds of each, and whether brute force was stopped. It need find only one accepted order."""
    state, operations = history(suite, seed, CLIENTS, CALLS)
    began = time.process_time()
    if not isinstance(linearize(suite.model, [World(state)], operations), Linearized):
        sys.exit(f"The search did not accept the correct {suite.name} history {seed}.")
    searched = time.process_time()
    for worlds in brute_force(suite.model, state, operations):
        if worlds or time.process_time() - searched > BRUTE_FORCE_SECONDS:
            return searched - began, time.process_time() - searched, not worlds
    sys.exit(f"Brute force did not accept the correct {suite.name} history {seed}.")


def main(target: str = "sqlite") -> None:
    with LivePort(resolve_target(target)) as port:
        for name, capabilities in port.hello.suites.items():
            if "concurrent" not in capabilities:
                continue
            share = share_of_checking(SUITES[name], port)
            ours, brute, stopped = zip(
                *(search_and_brute_force(SUITES[name], n) for n in range(HISTORIES)), strict=True
            )
            search_ms, brute_ms = 1000 * statistics.median(ours), 1000 * statistics.median(brute)
            print(
                f"{name}: checking is {share:.1%} of an overlap run on {port.hello.name}. {CLIENTS} clients x {CALLS} "
                f"calls: median {search_ms:.1f} ms, {search_ms / brute_ms:.4f} of brute force's {brute_ms:.0f} ms "
                f"(stopped on {sum(stopped)} of {HISTORIES})",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:2])
