"""How long `state_machine` takes to find and shrink a bug, over the time of a machine that is written by hand.

Both have Hypothesis's default settings and no database. A search is stopped after LIMIT seconds of CPU time, and the
ratio is then at most what is shown. `kv` is a bug in a declared suite, and the others are from the bank.

Usage: python benchmarks/machine_speed.py [--seeds N] [--limit SECONDS] [--every N] [NAME_OR_RULE_PREFIX...]
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from typing import NamedTuple

import by_hand
import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky
from hypothesis.stateful import run_state_machine_as_test
from machine_score import OUT_OF_REACH, TIMEOUT

from statecert import state_machine
from statecert.bugs import bank
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target


class Outcome(NamedTuple):
    seconds: float
    ending: str
    """"shrunk", "missed", or "stopped" at the limit."""
    writes: int = 0


def search(machine, writes, seed, limit):
    started, last = time.process_time(), []

    class Limited(machine):
        def __init__(self):
            if time.process_time() - started > limit:
                raise KeyboardInterrupt
            super().__init__()
            last[:] = [self]

    settings = hypothesis.settings(machine.TestCase.settings, database=None, report_multiple_bugs=False)
    try:
        run_state_machine_as_test(hypothesis.seed(seed)(Limited), settings=settings)
    except KeyboardInterrupt:
        return Outcome(time.process_time() - started, "stopped")
    except (AssertionError, Flaky) as error:
        if executor := getattr(last[0], "executor", None):
            calls = [step.call for step in executor.history.trace.steps]
        else:
            lines = "\n".join(getattr(error, "__notes__", ())).splitlines()
            calls = [line.partition("state.")[2].partition("(")[0] for line in lines]
        return Outcome(time.process_time() - started, "shrunk", sum(call in writes for call in calls))
    return Outcome(time.process_time() - started, "missed")


def on_kv(seed, limit):
    machines = state_machine(by_hand.kv, by_hand.kv_backend), by_hand.KvMachine
    return [search(machine, {"put"}, seed, limit) for machine in machines]


def on_a_bug(bug, seed, limit):
    suite = SUITES[bug.suite]
    ours = search(state_machine(suite, bug.factory, "strict", timeout=TIMEOUT), suite.model.writes, seed, limit)
    with LivePort(factory_target(bug.factory, bug.name), TIMEOUT) as port:
        context = RunContext(suite, port, True, frozenset(port.hello.suites[bug.suite]))
        return ours, search(by_hand.MACHINES[bug.suite](context), suite.model.writes, seed, limit)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--limit", type=float, default=60)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("chosen", nargs="*", default=["", "kv"])
    options = parser.parse_args()
    bugs = [bug for bug in bank().values() if bug.name in options.chosen or bug.rule.startswith(tuple(options.chosen))]
    bugs = [bug for bug in bugs if not bug.rule.endswith(OUT_OF_REACH)][:: options.every]
    pairs = defaultdict(list)
    for bug in [None] * ("kv" in options.chosen) + bugs:
        for seed in range(1, options.seeds + 1):
            pair = on_a_bug(bug, seed, options.limit) if bug else on_kv(seed, options.limit)
            pairs[bug.suite if bug else "kv"].append(pair)
            shown = (f"{one.seconds:5.1f} s {one.ending:<7} {one.writes or '':>3}" for one in pair)
            print(f"{bug.name if bug else 'kv':<40}", *shown, flush=True)
    print("\nsuite        runs  ours shrinks  by hand shrinks  median ratio  worst ratio  ours has more writes")
    for suite, runs in pairs.items():
        ratios = [
            ours.seconds / hand.seconds for ours, hand in runs if ours.ending == "shrunk" and hand.ending != "missed"
        ]
        shrunk = [sum(pair[side].ending == "shrunk" for pair in runs) for side in (0, 1)]
        longer = sum(ours.writes > hand.writes > 0 for ours, hand in runs)
        median, worst = (statistics.median(ratios), max(ratios)) if ratios else (float("nan"),) * 2
        print(f"{suite:<12}{len(runs):>5}{shrunk[0]:>14}{shrunk[1]:>17}{median:>14.2f}{worst:>13.2f}{longer:>22}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        main()
