"""Peak memory of `fuzz` at one length and at ten times that, and the time and memory of the default `run`.

Usage: python benchmarks/peak_memory.py [SECONDS]
"""

import os
import subprocess
import sys
import time

STATECERT = [sys.executable, "-m", "statecert"]


def measure(*arguments):
    """Seconds, and the peak resident megabytes of the largest process."""
    started = time.monotonic()
    process = subprocess.Popen([*STATECERT, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"statecert {' '.join(arguments)} did not pass.")
    return time.monotonic() - started, usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def main():
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    short, long = (measure("fuzz", "--seed", "1", "--time", f"{length}s")[1] for length in (seconds, 10 * seconds))
    print(f"fuzz: {short:.0f} MB in {seconds} s, {long:.0f} MB in {10 * seconds} s, ratio {long / short:.2f}")
    runs = {"all suites in process": (), "replay in process": ("--suite", "replay")}
    for suite in ("permissions", "registry", "fork", "replay"):
        runs[f"{suite} over stdio"] = ("--suite", suite, "--", *STATECERT, "serve", "memory", "--stdio")
    for name, arguments in runs.items():
        print("run, {}: {:.1f} s, {:.0f} MB".format(name, *measure("run", "--seed", "1", *arguments)))


if __name__ == "__main__":
    main()
