"""The calls that `statecert fuzz` makes with two workers, over those that it makes with one. It needs two idle cores.

Usage: python benchmarks/workers.py [SECONDS_FOR_EACH_JOB]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

SECONDS = sys.argv[1] if len(sys.argv) > 1 else "30"
ROUNDS = 3
GOAL = 1.7


def calls(workers, seed):
    with tempfile.TemporaryDirectory() as out:
        options = ["--time", SECONDS, "--workers", str(workers), "--seed", str(seed), "--out", out]
        subprocess.run([sys.executable, "-m", "statecert", "fuzz", *options], capture_output=True, check=True)
        return json.loads(Path(out, "report.json").read_text())["stats"]["operations"]


ratios = []
for seed in range(ROUNDS):
    one, two = calls(1, seed), calls(2, seed)
    ratios.append(two / one)
    print(f"seed {seed}: {one:,} calls with one worker, {two:,} with two: {ratios[-1]:.2f}x", flush=True)
print(f"Median: {statistics.median(ratios):.2f}x; the goal is {GOAL}x.")
sys.exit(statistics.median(ratios) < GOAL)
