"""How often the faults beneath the store find each planted bug, and whether they accuse a correct store.

Usage: python -m benchmarks.faults [SEEDS] [NAME...]. A correct store gets twice as many seeds, each with fewer faults.
"""

import sys

from msgspec.structs import replace

from statecert.generate.plan import DEFAULT
from statecert.transports.targets import factory_target
from tests.faults import stores
from tests.faults.running import database, result_of

PLAN = replace(DEFAULT, minimising_seconds=0)


def main(seeds: int, names: list[str]) -> None:
    with database():
        for name in names or (*stores.PLANTED, *stores.CORRECT):
            backend = getattr(stores, f"bound_{name}")
            needs_a_process = "proxy" not in backend.suites["stacks"] or name in ("SharesOneConnection", "KeepsItsLock")
            target = None if needs_a_process else factory_target(backend, name)
            if name in stores.CORRECT:
                reports = [
                    result_of(name, replace(PLAN, faults=48), seed, target=target).report for seed in range(2 * seeds)
                ]
                passed = sum(one.verdict == "pass" for one in reports)
                faults = sum(one.stats.connection_faults + one.stats.disk_faults for one in reports)
                print(f"{name:32} passed {passed} of {len(reports)}, with {faults:,} faults", flush=True)
                continue
            rule = f"stacks.{stores.PLANTED[name][1]}"
            timeout = 0.5 if name == "KeepsItsLock" else 5
            jobs = (
                result_of(
                    name,
                    PLAN,
                    seed,
                    timeout=timeout,
                    target=target,
                    until=lambda job, rule=rule: rule in job.broken_rules,
                )
                for seed in range(seeds)
            )
            found = sum(rule in [finding.rule for finding in job.report.findings] for job in jobs)
            print(f"{name:32} found {found} of {seeds} under {rule}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10, sys.argv[2:])
