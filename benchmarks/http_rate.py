"""The explorer's calls a second over HTTP, as a ratio of a bare keep-alive client's against the same server.

The bare client is http.client. It posts the explorer's own requests, encoded beforehand, and parses no reply.

Usage: python benchmarks/http_rate.py [ROUNDS]
"""

import http.client
import statistics
import subprocess
import sys
import time

from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.explorer import explore
from statecert.generate.plan import DEFAULT
from statecert.jobs.resolving import resolve_target
from statecert.judge.history import History
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from statecert.transports.codec import encode

ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 5
CALLS = 1000


def requests_of(suite: str, outcome: History) -> list[tuple[str, bytes]]:
    calls = [("open", {"suite": suite, "config": outcome.config, "resume": False})]
    for exchange in outcome.tape[1:-1]:
        _, method, params = exchange.arguments
        calls.append((method if method == "scribble" else f"{suite}/{method}", params))
    calls.append(("close", {"discard": True}))
    return [(f"/v1/{method}", encode({"store": "bare", **params})) for method, params in calls]


def one_round(context: RunContext, bare: http.client.HTTPConnection, number: int) -> tuple[float, float]:
    """Both rates. The two take turns by the trace, so that a change of load affects both."""
    calls, exploring, posting = 0, 0.0, 0.0
    while calls < CALLS:
        started = time.perf_counter()
        outcome = explore(context, Limits(True, context.capabilities, DEFAULT.sizes), f"{number}:{calls}")
        exploring += time.perf_counter() - started
        requests = requests_of(context.suite.name, outcome)
        calls += len(requests)
        started = time.perf_counter()
        for path, body in requests:
            bare.request("POST", path, body, {"Content-Type": "application/json"})
            response = bare.getresponse()
            response.read()
            if outcome.failure or response.status != 200:
                sys.exit(f"{path} failed, so the rates would mean nothing.")
        posting += time.perf_counter() - started
    return calls / exploring, calls / posting


def measure(url: str) -> None:
    print(f"{'suite':<12} {'explorer/s':>10} {'bare/s':>8}  ratio (median of {ROUNDS}; the aim is 0.5 or more)")
    bare = http.client.HTTPConnection(url.removeprefix("http://"))
    with LivePort(resolve_target(url), timeout=60) as port:
        for name, suite in SUITES.items():
            # No holds: a bare client cannot make a write wait.
            rates = [one_round(RunContext(suite, port, True, frozenset()), bare, number) for number in range(ROUNDS)]
            ours, theirs = (statistics.median(column) for column in zip(*rates, strict=True))
            print(f"{name:<12} {ours:>10,.0f} {theirs:>8,.0f}  {statistics.median(a / b for a, b in rates):.2f}")


if __name__ == "__main__":
    command = [sys.executable, "-m", "statecert", "serve", "memory", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            measure(server.stdout.readline().split()[-1])
        finally:
            server.terminate()
