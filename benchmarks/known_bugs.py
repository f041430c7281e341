"""Does an accepted bug stay known, and does a second bug under its rule fail the job?

    python benchmarks/known_bugs.py [--bugs 40] [--seeds 10] [--partners 2] [--verbose]

It takes a random sample of the bank's bugs that are planted in a memory store. Each is accepted from one default job,
as `statecert baseline` does, and must then be excused in short jobs on other seeds. Then other bugs are added to it,
one at a time.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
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

WHOLE = replace(DEFAULT, calls=2000, examples=0, overlaps=4, sizes=(6, 12, 34))
WITHOUT_SWEEPS = replace(WHOLE, share=0.0)
"""The sweeps are the same on every seed."""
TIMEOUT_SECONDS = 2.0
HANGING_RULES = ("responsive", "readers-not-blocked")


def job(factory, suite, seed, plan, baseline):
    settings = Settings(label="bank", selection=select(SUITES, "strict", [suite]), plan=plan, seed=seed)
    result = run_job(LivePort(factory_target(factory, "bank"), TIMEOUT_SECONDS), baseline.with_traces(settings))
    return baseline.applied_to(result, gone=result.report.fixed)


def accepted(result):
    with tempfile.TemporaryDirectory() as folder:
        accept(Path(folder, "baseline.toml"), result, SUITES, "Planted.", None, ())
        return read_baseline(Path(folder, "baseline.toml"), SUITES)


def store_of(bug):
    return vars(bug.factory).get("stores", {}).get(bug.suite)


def together(first, second):
    """None if one's store already derives from the other's."""
    one, other = store_of(first), store_of(second)
    if issubclass(one, other) or issubclass(other, one):
        return None
    return type("Both", (first.factory,), {"stores": {first.suite: type("Both", (one, other), {})}})


def fails(factory, saved):
    with LivePort(factory_target(factory, "bank"), TIMEOUT_SECONDS) as port:
        context = RunContext(SUITES[saved.suite], port, True, frozenset(port.hello.suites[saved.suite]))
        return run_trace(context, saved.trace).failure is not None


def traces_under_its_rule(bug, result):
    return [saved for saved in result.traces.values() if saved.rule == bug.rule]


def unexcused(result):
    return [finding for finding in result.report.findings if not finding.excuse]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help="Only these bugs.")
    parser.add_argument("--bugs", type=int, default=40)
    parser.add_argument("--skip", type=int, default=0, help="Leave out the first ones, to share out the work.")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--partners", type=int, default=2, help="How many other bugs of its rule each is paired with.")
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args()
    bugs = [bug for bug in bank().values() if store_of(bug) and not bug.rule.endswith(HANGING_RULES)]
    bugs.sort(key=lambda bug: (bug.rule, bug.name))
    alone, counts = {}, Counter()

    def short_job(bug):
        if bug.name not in alone:
            alone[bug.name] = job(bug.factory, bug.suite, 0, WHOLE, Baseline())
        return alone[bug.name]

    def show(label, result, findings):
        for finding in findings if options.verbose else ():
            print(f"      {label} {finding.rule} {result.traces[finding.trace].signature}")

    sample = random.Random(2).sample(bugs, len(bugs))[options.skip : options.bugs]
    for bug in [bank()[name] for name in options.names] or sample:
        first = job(bug.factory, bug.suite, 0, DEFAULT, Baseline())
        if not (own := traces_under_its_rule(bug, first)):
            counts["bugs that the default job does not find"] += 1
            continue
        baseline = accepted(first)
        later = [job(bug.factory, bug.suite, seed + 1, WITHOUT_SWEEPS, baseline) for seed in range(options.seeds)]
        lost = [result for result in later if result.report.verdict == "fail"]
        is_lost_in_its_rule = any(finding.rule == bug.rule for result in lost for finding in unexcused(result))
        counts.update(
            {"bugs": 1, "known on every seed": not lost, "known under their own rule": not is_lost_in_its_rule}
        )
        counts.update({"later jobs": len(later), "later jobs that pass": len(later) - len(lost)})
        counts["reported once under their rule"] += len(own) == 1
        print(f"{bug.name}: {len(own)} finding(s) under its rule, failed {len(lost)} of {len(later)} jobs", flush=True)
        if lost or len(own) > 1:
            show("accepted", first, first.report.findings)
        for result in lost:
            show("new", result, unexcused(result))
        same_rule = [other for other in bugs if other.rule == bug.rule]
        place = same_rule.index(bug)
        strangers = [other for other in bugs if other.suite == bug.suite and other.rule != bug.rule]
        partners = (same_rule[place + 1 :] + same_rule[:place])[: options.partners]
        for other in partners + random.Random(bug.name).sample(strangers, min(options.partners, 1)):
            pairs = "pairs under one rule" if other.rule == bug.rule else "pairs under two rules"
            both, shows = together(bug, other), traces_under_its_rule(other, short_job(other))
            # An override may undo the other, and one bug may be a special case of the other.
            if not (both and any(fails(both, saved) and not fails(bug.factory, saved) for saved in shows)):
                counts["pairs left out: the second bug adds no failure to the first"] += 1
                continue
            result = job(both, bug.suite, 1, WHOLE, baseline)
            is_caught = bool(unexcused(result))
            counts.update({pairs: 1, f"{pairs} that fail the job": is_caught})
            print(f"    with {other.name}: {'fails' if is_caught else 'HIDDEN'}", flush=True)
            if not is_caught:
                show("accepted", first, first.report.findings)
                show("hidden", short_job(other), short_job(other).report.findings)
    for name, count in counts.items():
        print(f"{count:5}  {name}")
    print(f"{time.process_time():5.0f}  CPU seconds")


if __name__ == "__main__":
    main()
