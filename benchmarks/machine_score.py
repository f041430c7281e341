"""How much of the bug bank the Hypothesis machines find alone, beside the explorer alone.

Each bug gets `state_machine(suite, bug, "strict")` under Hypothesis's default settings, with no database and no
shrinking, and then the explorer's plain traces, as many calls as a default run gives them. Any failure counts as found.
Neither search restarts a store or overlaps calls, so the bugs that need that are missed without being run.

Usage: python benchmarks/machine_score.py [SEED [NAME_OR_RULE_PREFIX...]]
"""

import sys
import tempfile
import time
from collections import Counter, defaultdict

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky
from hypothesis.stateful import run_state_machine_as_test

from statecert import state_machine
from statecert.bugs import bank
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.generate.explorer import explore
from statecert.generate.plan import DEFAULT
from statecert.generate.state_machine import RuleBroken
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target

OUT_OF_REACH = (".durable", ".linearizable")
TIMEOUT = 2.0


def machine(bug, seed):
    seeded = hypothesis.seed(seed)(state_machine(bug.suite, bug.factory, "strict", timeout=TIMEOUT))
    settings = hypothesis.settings(
        seeded.TestCase.settings, database=None, phases=[hypothesis.Phase.generate], report_multiple_bugs=False
    )
    try:
        run_state_machine_as_test(seeded, settings=settings)
    except RuleBroken:
        return True
    except Flaky as error:
        # A race may not come back when Hypothesis runs its example again.
        print(f"Hypothesis calls {bug.name} flaky", flush=True)
        return any(isinstance(one, RuleBroken) for one in (*getattr(error, "exceptions", ()), error.__context__))
    return False


def explorer(bug, seed):
    suite = SUITES[bug.suite]
    with LivePort(factory_target(bug.factory, bug.name), TIMEOUT) as port:
        capabilities = frozenset(port.hello.suites[bug.suite])
        context, limits = RunContext(suite, port, True, capabilities), Limits(True, capabilities, DEFAULT.sizes)
        traces = 0
        while port.operations < DEFAULT.calls / suite.cost:
            traces += 1
            if explore(context, limits, f"{seed}:{traces}").failure:
                return True
    return False


def main():
    seed, chosen = int(sys.argv[1]) if len(sys.argv) > 1 else 1, tuple(sys.argv[2:]) or ("",)
    bugs = [bug for bug in bank().values() if bug.name in chosen or bug.rule.startswith(chosen)]
    searches, counts, seconds = (machine, explorer), defaultdict(Counter), Counter()
    with tempfile.TemporaryDirectory() as home:
        set_hypothesis_home_dir(home)
        for bug in bugs:
            row = Counter(bugs=1)
            for search in () if bug.rule.endswith(OUT_OF_REACH) else searches:
                started = time.process_time()
                row["tried"], row[search.__name__] = 1, search(bug, seed)
                seconds[search.__name__] += time.process_time() - started
                if not row[search.__name__]:
                    print(f"The {search.__name__} misses {bug.name} ({bug.rule})", flush=True)
            counts[bug.suite].update(row)
    columns = ("bugs", "tried", "machine", "explorer")
    print(f"\n{'suite':<12}", *(f"{column:>9}" for column in columns))
    for suite, row in [*counts.items(), ("all", sum(counts.values(), Counter()))]:
        print(f"{suite:<12}", *(f"{row[column]:>9}" for column in columns))
    print("CPU seconds:", ", ".join(f"{name} {spent:.0f}" for name, spent in seconds.items()))


if __name__ == "__main__":
    main()
