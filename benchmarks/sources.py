"""What one source of traces finds by itself, and how soon. The budgets in `generate/plan.py` rest on this.

python -m benchmarks.sources SOURCE SEEDS BUG...   as in: python -m benchmarks.sources schedules 5 SnapshotReadsTwice

For each seed from 1, it prints the traces and the calls up to the first failure, or `-` if the default budget ran out.
"""

import sys
from collections.abc import Iterator

from statecert.bugs import bank
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.material import Material
from statecert.generate.plan import DEFAULT
from statecert.generate.sources import SCENARIOS, SOURCES, Parallel, Sequential
from statecert.jobs.resolving import resolve_target
from statecert.judge.history import History
from statecert.suite.catalogue import SUITES


def histories(source: Parallel | Sequential, material: Material) -> Iterator[History]:
    first = source.round(material, 0)
    if isinstance(source, Sequential):
        return source.histories(material, first)
    return filter(None, (task(material.context) for task in source.tasks(material, first)))


def first_failure(source: Parallel | Sequential, material: Material) -> str:
    for scenario in () if source is SCENARIOS else histories(SCENARIOS, material):
        material.learn_from(scenario)
    calls, is_endless = 0, isinstance(source, Parallel) and source.counts_calls
    for traces, history in enumerate(histories(source, material) if source.has_work(material) else (), 1):
        calls += len(history.tape)
        if history.failure:
            return f"{traces}/{calls}"
        if is_endless and calls >= source.round(material, 0).budget:
            break
    return "-"


def measure(source: Parallel | Sequential, seeds: range, name: str) -> list[str]:
    suite = SUITES[bank()[name].suite]
    rules = [rule.name for rule in suite.rules.values()]
    with LivePort(resolve_target(bank()[name].target)) as port:
        context = RunContext(suite, port, True, frozenset(port.hello.suites[suite.name]))
        return [first_failure(source, Material(context, rules, DEFAULT, str(seed), None, (), False)) for seed in seeds]


if __name__ == "__main__":
    named = {source.name: source for source in (SCENARIOS, *SOURCES) if source.name}
    match sys.argv[1:]:
        case [source, seeds, *names] if source in named and seeds.isdigit() and names and bank().keys() >= set(names):
            for name in names:
                print(f"{name:34}", *measure(named[source], range(1, 1 + int(seeds)), name), flush=True)
        case _:
            sys.exit(f"{__doc__}\nThe sources are: {', '.join(named)}. `statecert selftest --list` names the bugs.")
