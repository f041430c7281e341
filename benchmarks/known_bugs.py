"""Does an accepted bug stay known, and does a second bug fail the job?

    python benchmarks/known_bugs.py [--draw 1] [--bugs 40] [--seeds 3] [--verbose]

It draws bugs of the bank that are planted in a memory store. Each is accepted from one job, as `statecert baseline`
does, and must then be excused on other seeds. Then a bug of the same rule is added to it, and then one of another rule.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from statecert.bugs import bank
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT
from statecert.jobs.accepting import accept
from statecert.jobs.baseline import Baseline, read_baseline
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target

SEQUENTIAL = replace(DEFAULT, examples=0, overlaps=0, schedules=0, held_races=0, word_calls=0, soak=0)
WHOLE = replace(SEQUENTIAL, calls=2000, refusals=10, sizes=(6, 12), minimising_seconds=200)
WITHOUT_SWEEPS = replace(WHOLE, share=0.0)
"""The sweeps are the same on every seed."""
TIMEOUT_SECONDS = 20.0
LEFT_OUT = ("responsive", "readers-not-blocked", "linearizable")
"""Each hang costs a timeout, and these jobs overlap no calls."""


def job(factory, suite, seed, plan, baseline):
    settings = Settings(label="bank", selection=select(SUITES, "strict", [suite]), plan=plan, seed=seed)
    result = run_job(LivePort(factory_target(factory, "bank"), TIMEOUT_SECONDS), baseline.with_traces(settings))
    return baseline.applied_to(result, gone=result.report.fixed)


@cache
def alone(name):
    return job(bank()[name].factory, bank()[name].suite, 0, WHOLE, Baseline())


def accepted(result):
    with tempfile.TemporaryDirectory() as folder:
        accept(Path(folder, "baseline.toml"), result, SUITES, "Planted.", None, ())
        return read_baseline(Path(folder, "baseline.toml"), SUITES)


def store_of(bug):
    return vars(bug.factory).get("stores", {}).get(bug.suite)


def together(first, second):
    """Returns a backend with both bugs, or None if the second adds no failure, as when one override undoes another."""
    one, other = store_of(first), store_of(second)
    if issubclass(one, other) or issubclass(other, one):
        return None
    both = type("Both", (first.factory,), {"stores": {first.suite: type("Both", (one, other), {})}})
    traces = [variant.trace for saved in alone(second.name).traces.values() for variant in saved.all_variants]
    pairs = zip(replies(both, first.suite, traces), replies(first.factory, first.suite, traces), strict=True)
    return both if any(with_it and not without for with_it, without in pairs) else None


def replies(factory, suite, traces):
    """Returns the failure of each trace."""
    with LivePort(factory_target(factory, "bank"), TIMEOUT_SECONDS) as port:
        context = RunContext(SUITES[suite], port, True, frozenset(port.hello.suites[suite]))
        return [run_trace(context, trace).failure for trace in traces]


def unexcused(result):
    return [finding for finding in result.report.findings if not finding.excuse]


def show(label, result, findings):
    for finding in findings:
        for variant in result.traces[finding.trace].all_variants[:6]:
            signature, calls = variant.signature, " ".join(step.call for step in variant.steps[:8])
            print(f"      {label} {finding.fingerprint} {variant.rule}: {calls} {signature.symptom} {signature.needs}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="Only these bugs.")
    parser.add_argument("--draw", type=int, default=1, help="The seed that draws the bugs and their partners.")
    parser.add_argument("--suite", action="append", help="Only the bugs of this suite.")
    parser.add_argument("--bugs", type=int, default=40)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    bugs = [bug for bug in bank().values() if store_of(bug) and not bug.rule.endswith(LEFT_OUT)]
    bugs = sorted((bug for bug in bugs if bug.suite in (options.suite or SUITES)), key=lambda bug: bug.name)
    draw, counts = random.Random(options.draw), Counter()
    for bug in [bank()[name] for name in options.names] or draw.sample(bugs, min(options.bugs, len(bugs))):
        first = alone(bug.name)
        if not first.report.findings:
            counts["bugs that the job does not find"] += 1
            continue
        baseline, found = accepted(first), len(first.report.findings)
        later = [job(bug.factory, bug.suite, seed + 1, WITHOUT_SWEEPS, baseline) for seed in range(options.seeds)]
        lost = [result for result in later if result.report.verdict == "fail"]
        counts.update({"bugs": 1, "bugs with one finding": found == 1, "findings": found})
        counts.update({"later jobs": len(later), "later jobs in which it stays known": len(later) - len(lost)})
        print(
            f"{bug.name}: {found} finding(s), failed {len(lost)} of {len(later)} jobs, at {time.process_time():.0f} s",
            flush=True,
        )
        if options.verbose and (lost or found > 1):
            show("accepted", first, first.report.findings)
            for result in lost:
                show("new", result, unexcused(result))
        others = [other for other in bugs if other.suite == bug.suite and other is not bug]
        for pairs, is_one_rule in (("pairs under one rule", True), ("pairs under two rules", False)):
            for other in draw.sample(
                some := [one for one in others if (one.rule == bug.rule) == is_one_rule], min(len(some), 1)
            ):
                if not (both := together(bug, other)):
                    counts["pairs left out, since the second bug adds no failure"] += 1
                    continue
                is_caught = bool(unexcused(job(both, bug.suite, 1, WHOLE, baseline)))
                counts.update({pairs: 1, f"{pairs} that fail the job": is_caught})
                print(f"    with {other.name}: {'fails' if is_caught else 'HIDDEN'}", flush=True)
                if options.verbose and not is_caught:
                    show("accepted", first, first.report.findings)
                    show("hidden", alone(other.name), alone(other.name).report.findings)
    for name, count in counts.items():
        print(f"{count:5}  {name}")
    print(f"{time.process_time():5.0f}  CPU seconds")


if __name__ == "__main__":
    main()
