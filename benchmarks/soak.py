"""Runs a correct target many times in a row with every core kept busy. Any verdict but a pass is a false alarm.

Usage: python benchmarks/soak.py RUNS [ARGUMENTS OF statecert run]...
   as: python benchmarks/soak.py 50 sqlite --level strict

The seeds are 1 to RUNS. The reports of runs that did not pass are kept.
"""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter

from statecert.reports.result import EXIT_CODES

VERDICTS = {code: verdict for verdict, code in EXIT_CODES.items()}


def spin(parent: int) -> None:
    while os.getppid() == parent:
        sum(range(1_000_000))


def verdict_of_run(seed: int, arguments: list[str]) -> str:
    out = tempfile.mkdtemp(prefix="statecert-soak-")
    command = [sys.executable, "-m", "statecert", "run", "--seed", str(seed), "--out", out, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == EXIT_CODES["pass"]:
        shutil.rmtree(out)
        print(f"seed {seed}: {done.stdout.splitlines()[-1]}", flush=True)
    else:
        print(f"seed {seed}: exit {done.returncode}, reports in {out}\n{done.stdout}{done.stderr}", flush=True)
    return VERDICTS.get(done.returncode, "error")


def main() -> None:
    if len(sys.argv) < 2 or not sys.argv[1].isdecimal() or not int(sys.argv[1]):
        sys.exit(__doc__)
    runs, cores = int(sys.argv[1]), os.cpu_count() or 1
    for _ in range(cores):
        multiprocessing.get_context("spawn").Process(target=spin, args=(os.getpid(),), daemon=True).start()
    verdicts = Counter(verdict_of_run(seed, sys.argv[2:]) for seed in range(1, runs + 1))
    print(f"With {cores} cores kept busy:", ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    sys.exit(verdicts["pass"] != runs)


if __name__ == "__main__":
    main()
