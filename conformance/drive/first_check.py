"""The first thing that is run on a target: it finds out whether the adapter works, and which calls it offers."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from statecert.drive.accidents import Tries, retried
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.ops import op_of
from statecert.judge.history import History
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.transports.link import Absent, CallError, adapter_mistake


def first_check(context: RunContext, smoke_test: Trace | None = None) -> History:
    """Runs the suite's first scenario. An adapter that cannot open a store or frame a reply accuses no backend."""
    history = learn_calls(context, smoke_test)
    failure = history.failure
    if failure and failure.call_error and (failure.call_error.kind == "garbled" or failure.pending[0] == "open"):
        raise adapter_mistake(context.suite.wire_name(failure.pending[0]), failure.call_error)
    return history


def learn_calls(context: RunContext, smoke_test: Trace | None = None) -> History:
    """Fills `context.absent`, and returns a run of the smoke test that met no absent call."""
    suite = context.suite
    context.absent.update(call for call in suite.interface.calls if suite.wire_name(call) in context.port.hello.absent)
    smoke_test, known = smoke_test or first_scenario(context), len(context.absent)
    while True:
        count, history = len(context.absent), retried(partial(run_trace, context, smoke_test, audited=True))
        if len(context.absent) == count:
            break
    if len(context.absent) > known:
        _probe_the_rest(context)
    return history


def first_scenario(context: RunContext) -> Trace:
    """Returns the scenario that makes each of the suite's calls."""
    return next(iter(scenarios(context)))


def scenarios(context: RunContext) -> Iterable[Trace]:
    return context.suite.generator.scenarios(Limits(context.strict, context.capabilities, SIZES))


def _probe_the_rest(context: RunContext) -> None:
    """Tries each call that was never sent, as it needs what an absent one would have made. It may be absent too."""
    unknown = context.suite.interface.calls.keys() - context.absent - context.answered
    for trace in scenarios(context):
        for step in trace.steps:
            if step.call in unknown and "hold" not in step.args and not op_of(step).lacks(context):
                unknown.remove(step.call)
                _probe(context, trace.config, step)


def _probe(context: RunContext, config: Json, step: Step) -> None:
    """Sends a step on a store of its own, only to see whether its call is absent. No reply is judged."""
    params = {name: value for name, value in context.suite.sample(step).items() if name != "store"}
    tries, is_due = Tries(), True
    while is_due:
        try:
            context.port.perform("open", context.suite.name, config)
            try:
                context.port.perform("call", 0, step.call, params)
            finally:
                with suppress(CallError):
                    context.port.perform("close")
            return
        except Absent:
            context.absent.add(step.call)
            return
        except CallError as call_error:
            is_due = tries.calls_for_another(call_error, step.call)
