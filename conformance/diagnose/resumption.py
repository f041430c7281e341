"""Goes on with a directed trace past a failure, so that one bug does not hide what the rest of it would show."""

from collections.abc import Iterator
from functools import partial

from statecert.drive.accidents import retried
from statecert.drive.bench import Bench
from statecert.drive.case import run_trace
from statecert.judge.history import Outcome
from statecert.models.step import Call
from statecert.models.trace import ENGINE_STEPS, Step, Trace


def resumed(bench: Bench, failed: Outcome) -> Iterator[Outcome]:
    """The later failures of the trace, each after leaving out what brought on the one before."""
    outcome, is_stuck = failed, False
    while outcome.unsent and outcome.failure and outcome.failure.place is not None and not outcome.failure.is_silence:
        steps = _lead_up(bench, outcome, outcome.failure.place)
        if is_stuck:
            # Leaving out the call at fault was not enough, so the write before it did the harm.
            writes = [place for place, step in enumerate(steps) if step.call in bench.suite.model.writes]
            if not writes:
                return
            del steps[writes[-1]]
        left = len(outcome.unsent)
        outcome = retried(partial(run_trace, bench, Trace(outcome.config, (*steps, *outcome.unsent)), audited=True))
        if len(outcome.unsent) < left:
            is_stuck = False
            if outcome.failure:
                yield outcome
        elif is_stuck:
            return
        else:
            is_stuck = True


def _lead_up(bench: Bench, outcome: Outcome, place: int) -> list[Step]:
    """The steps before this place, without the reads that no later step depends on."""
    model = bench.suite.model
    return [
        event.step
        for event in outcome.events[:place]
        if event.step.call in model.writes | ENGINE_STEPS or model.is_remembered(Call(event.step.call, event.params))
    ]
