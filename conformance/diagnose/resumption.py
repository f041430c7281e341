"""Goes on with a trace past a failure, so that one bug does not hide what the rest of it would show."""

from collections.abc import Iterator
from functools import partial

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import History
from statecert.models.step import Call
from statecert.models.trace import ENGINE_STEPS, Step, Trace


def resumed(context: RunContext, failed: History) -> Iterator[History]:
    """Yields the later runs of the trace, each without the step that brought on the failure of the one before."""
    history, is_stuck = failed, False
    while history.unsent and history.failure and history.failure.place is not None and not history.failure.is_silence:
        steps = _lead_up(context, history, history.failure.place)
        if is_stuck:
            # Leaving out the call at fault was not enough, so the write before it did the harm.
            writes = [place for place, step in enumerate(steps) if step.call in context.suite.model.writes]
            if not writes:
                return
            del steps[writes[-1]]
        left = len(history.unsent)
        history = retried(partial(run_trace, context, Trace(history.config, (*steps, *history.unsent)), audited=True))
        if len(history.unsent) < left:
            is_stuck = False
            yield history
        elif is_stuck:
            return
        else:
            is_stuck = True


def _lead_up(context: RunContext, history: History, place: int) -> list[Step]:
    """Returns the steps before this place, without the reads that no later step depends on."""
    model = context.suite.model
    return [
        event.step
        for event in history.events[:place]
        if event.step.call in model.writes | ENGINE_STEPS or model.is_remembered(Call(event.step.call, event.params))
    ]
