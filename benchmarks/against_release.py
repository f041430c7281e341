"""The CPU time of default runs, and the call rate of `fuzz`, as ratios to those of another installed release.

The two take turns, with the same seeds. CPU time is that of all of a command's processes. The other release's
environment needs the same frameworks. Options after `--` go to this release's commands alone.

Usage: python benchmarks/against_release.py OTHER_PYTHON [ROUNDS] [CASE...] [-- OPTION...]
"""

import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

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


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measured(python, arguments):
    with tempfile.TemporaryDirectory() as folder:
        cpu, wall = cpu_of_children(), time.perf_counter()
        done = subprocess.run([python, "-m", "statecert", *arguments], cwd=folder, capture_output=True, text=True)
        cpu, wall = cpu_of_children() - cpu, time.perf_counter() - wall
    summary = re.search(r"^In .*: ([\d,]+) calls", done.stdout, re.MULTILINE)
    if summary is None or done.returncode == 2:
        sys.exit(f"{python} gave no verdict:\n{done.stdout}{done.stderr}")
    return Cost(cpu, wall, int(summary[1].replace(",", "")))


def main():
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    words, options = sys.argv[1:end], sys.argv[end + 1 :]
    if not words or not CASES.keys() >= set(words[2:]):
        sys.exit(f"{__doc__}\nThe cases are {', '.join(CASES)}.")
    other, rounds = words[0], int(words[1]) if words[1:] else 3
    print("case           CPU time  wall time  calls  calls per CPU second   (CPU seconds and calls: this, other)")
    for name in words[2:] or CASES:
        pairs = []
        for seed in range(1, rounds + 1):
            arguments = [*CASES[name], "--seed", str(seed)]
            pairs.append((measured(sys.executable, [*arguments, *options]), measured(other, arguments)))
        ratios = [Cost(*(ours / theirs for ours, theirs in zip(*pair, strict=True))) for pair in pairs]
        median = Cost(*map(statistics.median, zip(*ratios, strict=True)))
        rate = statistics.median(ratio.calls / ratio.cpu for ratio in ratios)
        each = "; ".join(", ".join(f"{one.cpu:.1f} s {one.calls:,}" for one in pair) for pair in pairs)
        print(f"{name:<14} {median.cpu:>8.2f} {median.wall:>10.2f} {median.calls:>6.2f} {rate:>21.2f}   ({each})")


if __name__ == "__main__":
    main()
