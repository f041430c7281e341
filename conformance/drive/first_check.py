"""The first thing that is run on a target: it finds out whether the adapter works, and which calls it offers."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from statecert.drive.accidents import Tries, retried
from statecert.drive.bench import Bench
from statecert.drive.case import run_trace
from statecert.drive.live_port import adapter_mistake
from statecert.judge.history import Outcome
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Reach
from statecert.transports.link import Absent, Breakdown


def first_check(bench: Bench, tour: Trace | None = None) -> Outcome:
    """Runs the suite's first scenario. An adapter that cannot open a store or frame a reply accuses no backend."""
    outcome = learn_calls(bench, tour)
    failure = outcome.failure
    if failure and failure.breakdown and (failure.breakdown.kind == "garbled" or failure.pending[0] == "open"):
        raise adapter_mistake(bench.suite.wire_name(failure.pending[0]), failure.breakdown)
    return outcome


def learn_calls(bench: Bench, tour: Trace | None = None) -> Outcome:
    """Fills `bench.absent`. Gives a run of the tour that met no absent call."""
    suite = bench.suite
    bench.absent.update(call for call in suite.interface.calls if suite.wire_name(call) in bench.port.hello.absent)
    tour, known = tour or first_scenario(bench), len(bench.absent)
    while True:
        count, outcome = len(bench.absent), retried(partial(run_trace, bench, tour, audited=True))
        if len(bench.absent) == count:
            break
    if len(bench.absent) > known:
        _probe_the_rest(bench)
    return outcome


def first_scenario(bench: Bench) -> Trace:
    """Returns the scenario that makes each of the suite's calls."""
    return next(iter(_scenarios(bench)))


def _scenarios(bench: Bench) -> Iterable[Trace]:
    return bench.suite.generator.scenarios(Reach(bench.strict, bench.capabilities, SIZES))


def _probe_the_rest(bench: Bench) -> None:
    """A call that needs what an absent one would have made is never sent, and may be absent too."""
    unknown = bench.suite.interface.calls.keys() - bench.absent - bench.answered
    for trace in _scenarios(bench):
        for step in trace.steps:
            if step.call in unknown and "hold" not in step.args and not bench.lacks(step):
                unknown.remove(step.call)
                _probe(bench, trace.config, step)


def _probe(bench: Bench, config: Json, step: Step) -> None:
    """On a store of its own. No other answer is judged, since the params name things that were never made."""
    params = {name: value for name, value in bench.suite.sample(step).items() if name != "store"}
    tries, is_due = Tries(), True
    while is_due:
        try:
            bench.port.perform("open", bench.suite.name, config)
            try:
                bench.port.perform("call", 0, step.call, params)
            finally:
                with suppress(Breakdown):
                    bench.port.perform("close")
            return
        except Absent:
            bench.absent.add(step.call)
            return
        except Breakdown as breakdown:
            is_due = tries.calls_for_another(breakdown, step.call)
