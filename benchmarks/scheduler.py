"""What the scheduler costs and finds. Run it from the repository's root.

python -m benchmarks.scheduler cost TARGET...   its time beside the rest of a strict run; or TARGET,durable
python -m benchmarks.scheduler score [SEEDS]    the bugs with a narrow window, beside plain overlaps and timed kills
python -m benchmarks.scheduler calm [RUNS]      correct backends in many styles, which must all pass
"""

import math
import os
import sys
import time
from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from statecert.bugs import bank, windows_in_asyncio, windows_in_files, windows_in_threads
from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT, Plan
from statecert.jobs.job import Job, Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.judge.history import History
from statecert.reports.result import Report
from statecert.suite.catalogue import Catalogue
from statecert.transports.targets import Target, factory_target

QUICK = replace(DEFAULT, minimising_seconds=0)
NO_WORDS_OR_SOAKS = replace(QUICK, word_calls=0, soak=0)
NOTHING_RANDOM = replace(NO_WORDS_OR_SOAKS, calls=0, examples=0, refusals=0, reopens=0, share=0, sizes=(6,))
ONLY_LUCK = replace(NOTHING_RANDOM, overlaps=10**6, kills=10**6, schedules=0, line_kills=0, held_races=0)
ONLY_SCHEDULES = replace(NOTHING_RANDOM, overlaps=0, kills=0, directed_kills=0, aimed_kills=0)


def run(
    target: Target,
    suites: Catalogue,
    plan: Plan,
    seed: int,
    until: Callable[[Job], bool] | None = None,
    on_history: Callable[[History], None] | None = None,
    timeout: float = 30,
    skip: tuple[str, ...] = (),
) -> Report:
    selection = select(suites, "strict", [], [], skip)
    settings = Settings(label="", selection=selection, plan=plan, seed=seed, pace=target.pace)
    return run_job(LivePort(target, timeout), settings, until=until, on_history=on_history).report


def cost(name: str, *claims: str) -> None:
    suites, seconds, last = Catalogue(()), Counter[bool](), time.monotonic()
    target = resolve_target(name, suites=suites, claims=claims)

    def note(outcome: History) -> None:
        nonlocal last
        seconds[any(event.ran for event in outcome.events)] += time.monotonic() - last
        last = time.monotonic()

    last = time.monotonic()
    report = run(target, suites, QUICK, 1, on_history=note)
    print(f"{name}: +{seconds[True] / seconds[False]:.0%}", report.stats, [one.rule for one in report.findings])


def processor_seconds() -> float:
    """Of this process, and of the adapters that have ended."""
    return sum(os.times()[:4])


def hunt(name: str, plan: Plan, seed: int, seconds: float = math.inf) -> tuple[bool, float]:
    rule, suites, began = bank()[name].rule, Catalogue(()), processor_seconds()
    report = run(
        resolve_target(bank()[name].target),
        suites,
        plan,
        seed,
        until=lambda job: rule in job.broken_rules or processor_seconds() - began > seconds,
        timeout=0.5 if rule.endswith("responsive") else 30,
        skip=("cancel-safe",) if plan is ONLY_LUCK else (),
    )
    return any(finding.rule == rule for finding in report.findings), processor_seconds() - began


def score(seeds: range, names: list[str]) -> None:
    """Luck gets the processor time that the run took, all of it for overlaps and kills."""
    modules = windows_in_threads, windows_in_asyncio, windows_in_files
    narrow = [name for name in bank() if any(hasattr(module, name) for module in modules)]
    print(f"{'bug':34} default  luck  seconds")
    for name in names or [*narrow, "TwinSlipsBetweenCommits"]:
        hunts = [hunt(name, NO_WORDS_OR_SOAKS, seed) for seed in seeds]
        lucky = [hunt(name, ONLY_LUCK, seed, seconds) for seed, (_, seconds) in zip(seeds, hunts, strict=True)]
        row = (sum(found for found, _ in hunts), sum(found for found, _ in lucky), sum(spent for _, spent in hunts))
        print("{:34} {:7} {:5} {:8.1f}".format(name, *row), flush=True)


def calm(runs: int) -> None:
    from tests.scheduler.styles import STYLES

    for name, factory in STYLES.items():
        reports = [run(factory_target(factory, name), Catalogue(()), ONLY_SCHEDULES, seed) for seed in range(runs)]
        clean = sum(not (report.findings or report.incidents or report.error) for report in reports)
        print(f"{name:20} {clean} of {runs}, {sum(one.stats.schedules for one in reports):,} schedules", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["cost", *names] if names:
            for name in names:
                cost(*name.split(","))
        case ["score", *rest]:
            score(range(1, 1 + int(rest[0] if rest else 10)), rest[1:])
        case ["calm", *rest]:
            calm(int(rest[0]) if rest else 50)
        case _:
            sys.exit(__doc__)
