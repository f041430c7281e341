"""Takes the needless luck out of a failure that hangs on timing, since the minimiser gives a trace only a few tries."""

from msgspec.structs import replace

from statecert.engine.case import Bench, run_trace
from statecert.engine.outcome import Failure, Outcome
from statecert.models.rules import DURABLE, LINEARIZABLE
from statecert.models.trace import ENGINE_STEPS, KILL, Step, Trace

_RACE_TRIES = 40


def steadied(bench: Bench, outcome: Outcome, failure: Failure) -> Outcome:
    """A plainer run that breaks the same rule, or else this one."""
    if failure.is_silence or failure.rule not in (DURABLE, LINEARIZABLE):
        return outcome
    if failure.rule == DURABLE:
        plainer, tries = _with_kills_between_calls(outcome.trace), 1
    else:
        plainer, tries = _with_only_the_last_overlap(bench, outcome), _RACE_TRIES
    for _ in range(tries if plainer != outcome.trace else 0):
        again = run_trace(bench, plainer)
        if again.failure and again.failure.rule == failure.rule and not again.failure.is_silence:
            return again
    return outcome


def _with_kills_between_calls(trace: Trace) -> Trace:
    steps: list[Step] = []
    for step in trace.steps:
        steps += [step] if step.kill_after_us is None else [replace(step, kill_after_us=None), Step(KILL)]
    return Trace(trace.config, tuple(steps))


def _with_only_the_last_overlap(bench: Bench, outcome: Outcome) -> Trace:
    """Before it come the writes alone, one by one, in the order in which they ended."""
    events = outcome.events
    starts = (at for at, event in enumerate(events) if event.step.client and not (at and events[at - 1].step.client))
    start = max(starts, default=0)
    earlier = sorted(events[:start], key=lambda event: event.end if event.step.client else event.start)
    kept = bench.suite.model.writes | ENGINE_STEPS
    lead_up = (replace(event.step, client=0) for event in earlier if event.step.call in kept)
    return Trace(outcome.config, (*lead_up, *(event.step for event in events[start:])))
