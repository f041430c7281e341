"""The explorer's and the machines' rates as ratios, with every reply validated and judged.

Usage: python benchmarks/throughput.py [ROUNDS]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict, deque

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test
from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.explorer import explore
from statecert.generate.machine import MachineRunner
from statecert.generate.plan import FUZZ
from statecert.generate.state_machine import SuiteMachine
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import rare_collections
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from statecert.transports.codec import decode, encode
from statecert.transports.targets import served_target

SECONDS = 1.0
ECHO = """
import json, sys
for line in sys.stdin.buffer:
    request = json.loads(line)
    reply = {"jsonrpc": "2.0", "id": request["id"], "result": request["params"]}
    sys.stdout.buffer.write(json.dumps(reply).encode() + b"\\n")
    sys.stdout.buffer.flush()
"""


def rate(work, clock=time.process_time):
    """`work` does a small batch, and gives its size."""
    done, started = 0, clock()
    while clock() - started < SECONDS:
        done += work()
    return done / (clock() - started)


def empty_machine():
    steps = 0

    class Empty(RuleBasedStateMachine):
        @rule()
        def nothing(self):
            nonlocal steps
            steps += 1

    run_state_machine_as_test(Empty, settings=hypothesis.settings(database=None, deadline=None, derandomize=False))
    return steps


def context_and_limits(port, suite):
    capabilities = frozenset(port.hello.suites[suite])
    return RunContext(SUITES[suite], port, False, capabilities), Limits(False, capabilities, FUZZ.sizes)


def explorer(port, suite, seeds):
    def work():
        before = port.operations
        with rare_collections():
            explore(*context_and_limits(port, suite), str(next(seeds)))
        return port.operations - before

    return work


def machine(port, suite, seeds):
    """Counts the rules that were run. One of replay's is a whole episode."""
    steps = 0
    take = SuiteMachine._take_drawn

    def counted(machine, calls):
        nonlocal steps
        steps += 1
        take(machine, calls)

    def work():
        before, SuiteMachine._take_drawn = steps, counted
        try:
            with rare_collections():
                runner = MachineRunner(context_and_limits(port, suite)[0], None, deque())
                list(runner.histories(30, str(next(seeds)), False))
        finally:
            SuiteMachine._take_drawn = take
        return steps - before

    return work


def echo(process, requests):
    def work():
        for request in requests:
            process.stdin.write(encode(request) + b"\n")
            process.stdin.flush()
            decode(process.stdout.readline())
        return len(requests)

    return work


def typical_requests(port, suite):
    context, limits = context_and_limits(port, suite)
    tapes = [explore(context, replace(limits, sizes=(6,)), str(seed)).tape for seed in range(10)]
    calls = [entry.arguments for tape in tapes for entry in tape if entry.action == "call"]
    return [{"jsonrpc": "2.0", "id": 1, "method": method, "params": params} for _, method, params in calls]


def main():
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 7
    seeds = iter(range(10**9))
    ratios, rates = defaultdict(list), defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as home,
        LivePort(resolve_target("memory")) as near,
        LivePort(served_target("memory")) as far,
        subprocess.Popen([sys.executable, "-c", ECHO], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as echoing,
    ):
        set_hypothesis_home_dir(home)
        empty_machine()
        # Each ratio is of neighbouring measurements, since a machine's speed drifts.
        for _ in range(rounds):
            for suite in SUITES:
                explored = rate(explorer(near, suite, seeds))
                empty = rate(empty_machine)
                stepped = rate(machine(near, suite, seeds))
                piped = rate(explorer(far, suite, seeds), time.perf_counter)
                bare = rate(echo(echoing, typical_requests(near, suite)), time.perf_counter)
                ratios[suite].append((explored / empty, stepped / empty, piped / bare))
                rates[suite].append((explored, empty, piped, bare))
    print("suite        explorer/empty  machine/empty  stdio/echo   (explorer, empty, stdio, echo: per second)")
    for suite in SUITES:
        explored, stepped, piped = map(statistics.median, zip(*ratios[suite], strict=True))
        absolute = ", ".join(f"{statistics.median(column):,.0f}" for column in zip(*rates[suite], strict=True))
        print(f"{suite:<12} {explored:>14.2f} {stepped:>14.2f} {piped:>11.2f}   ({absolute})")


if __name__ == "__main__":
    main()
