"""The CPU time of default runs, and the call rate of `fuzz`, as ratios to those of another installed release.

The two take turns, with the same seeds. CPU time is that of all of a command's processes. The other release's
environment needs the same frameworks. Release 0.2.0 runs no programs on a framework's runtime, so for like work use
--no-programs, which leaves them out of this release's runs.

Usage: python -m benchmarks.against_release OTHER_PYTHON [CASE...] [--rounds N] [--no-programs]
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from benchmarks.harness_share import rules_that_need_programs
from statecert.suite.catalogue import Catalogue

SUITE_OF_CASE = {"SQLiteSession": "openai-session", "InMemorySaver": "langgraph-checkpoint"}
CASES = {
    "SQLiteSession": ["run", "agents:SQLiteSession"],
    "InMemorySaver": ["run", "langgraph.checkpoint.memory:InMemorySaver"],
    "permissions": ["run", "--suite", "permissions"],
    "fuzz": ["fuzz", "--suite", "permissions", "--time", "30s"],
}


class Cost(NamedTuple):
    cpu: float
    wall: float
    calls: int
    megabytes: float
    """The resident peak of the largest process."""

    def __str__(self):
        return f"{self.cpu:.1f} s of CPU in {self.wall:.0f} s, {self.calls:,} calls, {self.megabytes:.0f} MB"


def measured(python, arguments):
    with tempfile.TemporaryDirectory() as folder:
        began, command = time.perf_counter(), [python, "-m", "statecert", *arguments]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            output = run.stdout.read()
            _, status, usage = os.wait4(run.pid, 0)
            wall = time.perf_counter() - began
    summary = re.search(r"^In .*: ([\d,]+) calls", output, re.MULTILINE)
    if summary is None or os.waitstatus_to_exitcode(status) == 2:
        sys.exit(f"{python} gave no verdict:\n{output}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, int(summary[1].replace(",", "")), usage.ru_maxrss / 1024)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("other_python")
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-programs", action="store_true")
    options = parser.parse_args()
    for name in options.cases or CASES:
        suite = Catalogue()[SUITE_OF_CASE.get(name, "permissions")]
        skips = [f"--skip={rule}" for rule in rules_that_need_programs(suite) if options.no_programs]
        pairs = []
        for seed in range(1, options.rounds + 1):
            arguments = [*CASES[name], "--seed", str(seed)]
            pairs.append((measured(sys.executable, [*arguments, *skips]), measured(options.other_python, arguments)))
        ratios = [Cost(*(ours / theirs for ours, theirs in zip(*pair, strict=True))) for pair in pairs]
        median = Cost(*map(statistics.median, zip(*ratios, strict=True)))
        rate = statistics.median(ratio.calls / ratio.cpu for ratio in ratios)
        shown = f"CPU time {median.cpu:.2f}, wall time {median.wall:.2f}, calls {median.calls:.2f}"
        print(f"{name}: {shown}, calls in a CPU second {rate:.2f}")
        for ours, theirs in pairs:
            print(f"  this release: {ours}; the other: {theirs}", flush=True)


if __name__ == "__main__":
    main()
