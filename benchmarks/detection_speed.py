"""CPU time to the first failing trace of each planted permissions bug: statecert beside a textbook machine.

Usage: python benchmarks/detection_speed.py [SECONDS_FOR_EACH_BUG]
"""

import itertools
import statistics
import sys
import tempfile
import time
from contextlib import nullcontext, suppress

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import FlakyStrategyDefinition
from hypothesis.stateful import run_state_machine_as_test
from textbook import textbook_machine

from statecert.bugs import bank
from statecert.deadlines import Budget
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.explorer import explore
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target

SUITE = SUITES["permissions"]
BUDGET = float(sys.argv[1]) if len(sys.argv) > 1 else 5.0
LEFT_OUT = ("durable", "linearizable", "responsive")
"""A sequential machine cannot reach the first two, and a hang costs no CPU time."""


class Stop(BaseException):
    """Leaves Hypothesis at once, before any shrinking."""


def default_run(context, watch):
    settings = Settings(label="bug", selection=select(SUITES, "strict", [SUITE.name]), plan=DEFAULT, seed=1)
    run_job(nullcontext(context.port), settings, Budget(3600), on_history=watch)


def explorer_alone(context, watch):
    for seed in itertools.count():
        watch(explore(context, Limits(True, context.capabilities, DEFAULT.sizes), str(seed)))


def textbook(context, watch):
    machine = hypothesis.seed(1)(textbook_machine(context, lambda case: watch(case.history)))
    settings = hypothesis.settings(
        max_examples=10**9, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    try:
        run_state_machine_as_test(machine, settings=settings)
    except FlakyStrategyDefinition as error:
        # Stopped part of the way through an example that it has seen before, Hypothesis calls the machine flaky.
        if not isinstance(error.__context__, Stop):
            raise


def seconds_to_find(search, factory):
    """None if the budget runs out first."""
    found = None

    def watch(outcome):
        nonlocal found
        spent = time.process_time() - started
        found = found or (spent if outcome.failure and spent < BUDGET else None)
        if found or spent > BUDGET:
            raise Stop

    with LivePort(factory_target(factory, "bug")) as port, suppress(Stop):
        context = RunContext(SUITE, port, True, frozenset(port.hello.suites[SUITE.name]))
        started = time.process_time()
        search(context, watch)
    return found


def main():
    bugs = [bug for bug in bank().values() if bug.suite == SUITE.name and not bug.rule.endswith(LEFT_OUT)]
    searches = (default_run, explorer_alone, textbook)
    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        for search in searches:
            seconds_to_find(search, bugs[0].factory)
        times = [[seconds_to_find(search, bug.factory) for search in searches] for bug in bugs]
    print(f"{len(bugs)} bugs, {BUDGET:g} s of CPU for each. A miss counts as {BUDGET:g} s.")
    print("search          found  median ms  times sooner than the textbook (median)")
    for column, search in enumerate(searches):
        found = sum(row[column] is not None for row in times)
        median = statistics.median(row[column] or BUDGET for row in times)
        sooner = statistics.median((row[-1] or BUDGET) / (row[column] or BUDGET) for row in times)
        print(f"{search.__name__:<15} {found:>5} {median * 1000:>10.1f}  {sooner:.0f}")


if __name__ == "__main__":
    main()
