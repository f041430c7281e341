"""Tells the faults of a change of release from those that a release has alone, and counts what was carried across.

The experiment is to run the failing trace again on each release alone, with a reopen in place of each change.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.release_port import ReleasePort
from statecert.errors import SetupError
from statecert.judge.history import Event, Failure, History
from statecert.judge.worlds import is_indeterminate
from statecert.models.step import Call, Json, Violation
from statecert.models.trace import ENGINE_STEPS, RELEASE_CHANGES, Trace
from statecert.suite.programs import PROGRAM_CALLS, RESUME
from statecert.suite.releases import KEEPS, OPENS, RESUMES
from statecert.transports.releases import NEW, OLD

OWN_FAULT = "own_fault:"
"""How the keys of a history's counts begin that go on with a release, a colon and the call that it got wrong."""


def attributed(context: RunContext, history: History, run: Callable[[RunContext, Trace], History]) -> History:
    """Returns the history under the rules of an upgrade.

    If the failure is a release's own, the history has none. It ends before the step that went wrong on that release,
    which is then the first of its unsent steps.
    """
    port = context.port
    if isinstance(port, ReleasePort) and port.only:
        return history
    if failure := history.failure:
        calls = [event.step.call for event in history.events[: (failure.place or 0) + 1]]
        change = next((call for call in reversed(calls) if call in RELEASE_CHANGES), None)
        if change is None:
            _excuse(history, OLD, failure.place or 0)
        elif not (isinstance(port, ReleasePort) and _fails_alone(context, port, history, run)):
            history.failure = replace(failure, violation=_under_its_rule(change, history, failure))
    history.hits = list(_hits(context, history))
    history.counts["upgrades"] = int(bool(history.hits))
    return history


def shows_data(context: RunContext, config: Json, event: Event) -> bool:
    """Tells whether an empty store could not have given the event's reply."""
    model, step, reply = context.suite.model, event.step, event.reply
    if step.call in ENGINE_STEPS or step.call in PROGRAM_CALLS or step.times or is_indeterminate(reply):
        return False
    empty = model.initial(config, context.strict)
    if model.resolve(empty, step.call, step.args) is None:
        # The call is about something that only a write can have made.
        return step.call not in model.writes and reply.get("outcome") != "refused" and bool(reply.get("value", reply))
    try:
        return isinstance(model.step(empty, Call(step.call, event.params), reply, ()), Violation)
    except SetupError:  # The reply has not even the shape of an empty store's.
        return True


def _fails_alone(
    context: RunContext, port: ReleasePort, history: History, run: Callable[[RunContext, Trace], History]
) -> bool:
    """Runs the controls, and excuses the history if one of them fails."""
    steps = history.trace.steps
    for release in (OLD, NEW):
        with port.alone(release):
            control = run(context, history.trace)
        if control.failure:
            place = control.failure.place
            culprit = steps[0] if place is None else control.events[place].step
            _excuse(history, release, max((at for at, step in enumerate(steps) if step is culprit), default=0))
            return True
        if steps[-1].call in context.absent:
            _excuse(history, release, len(steps) - 1)
            return True
    return False


def _excuse(history: History, release: str, place: int) -> None:
    history.unsent[:0] = [event.step for event in history.events[place:]]
    history.counts[f"{OWN_FAULT}{release}:{history.unsent[0].call if history.events else 'open'}"] += 1
    del history.events[place:]
    history.failure = None


def _under_its_rule(change: str, history: History, failure: Failure) -> Violation:
    event = history.events[failure.place or 0]
    reply = event.reply if isinstance(event.reply, dict) else {}
    is_a_program = event.step.call == RESUME and isinstance(reply.get("value"), dict)
    is_loud = failure.call_error or reply.get("outcome") == "refused" or (is_a_program and reply["value"].get("error"))
    rule = OPENS[change] if is_loud else RESUMES if is_a_program else KEEPS[change]
    return replace(failure.violation, rule=rule)


def _hits(context: RunContext, history: History) -> Iterator[str]:
    """Yields the rules of each change after which earlier data was seen, before any new write could supply it."""
    events = history.events[: history.failure.place if history.failure else None]
    places = [place for place, event in enumerate(events) if event.step.call in RELEASE_CHANGES]
    for start, end in pairwise([*places, len(events)]):
        change = events[start].step.call
        for event in events[start + 1 : end]:
            if event.step.call == RESUME and event.reply.get("value", {}).get("expected"):
                yield RESUMES
            elif shows_data(context, history.config, event):
                yield from (OPENS[change], KEEPS[change])
                break
            if event.step.call in context.suite.model.writes:
                break
