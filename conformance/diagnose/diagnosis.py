"""From a failing trace to a finding: the rule that is really broken, the shortest trace, and how often it fails.

The first wrong reply is often only a symptom. So the trace is run again with one thing changed at a time.
"""

from collections.abc import Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.shrinker import Shrinker
from statecert.diagnose.timing import is_disturbing, is_down_to_luck, is_scheduled, sequential, sequential_orders
from statecert.diagnose.values import Value
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.schedules import other_schedules
from statecert.judge.history import Failure, History
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE, OF_FAULTS
from statecert.models.trace import RELEASE, Trace
from statecert.suite.model import IGNORING

ATTEMPTS = 10
_CRASH_ATTEMPTS = 3
_RACE_TRIES = 6
_LONGER_RACES = 3
_OF_DISTURBANCES = (DURABLE, LINEARIZABLE, CANCEL_SAFE, *OF_FAULTS)
_PINNING_SECONDS = 5.0
_RECURRENCES = 2
"""Of the attempts. Where faults come at random, one of ten may strike the same call again by chance."""


class Diagnosis(Struct, frozen=True):
    rule: str
    history: History
    failure: Failure
    reproduced: int = 0
    attempts: int = 0
    runs: int = 0
    is_minimal: bool = False
    neighbours: Sequence[History] = ()
    incidental: Collection[Value] = ()
    """What the shrinker learned on the way."""
    keeping: Collection[str] = ()
    """The ways of being wrong of which the shrinker must keep one."""

    @property
    def has_recurred(self) -> bool:
        needed = 1 if self.failure.is_silence else min(_RECURRENCES, self.attempts)
        return self.reproduced >= max(needed, 1)


def undisturbed_failure(context: RunContext, history: History, in_any_order: bool = False) -> History | None:
    """Returns a run that fails without the trace's restarts, faults and overlap, unless they are needed.

    Another bug may break the plain run by the way. So where the model can leave that bug's rule unjudged, the
    disturbed trace is tried without the rule, and if it still fails, the search goes on behind that bug.
    """
    failure, model, ignored = history.failure, context.suite.model, list(history.config.get(IGNORING, ()))
    if not failure or not any(is_disturbing(event.step) for event in history.events):
        return None
    for trace in sequential_orders(history) if in_any_order else [sequential(history)]:
        calm = run_trace(context, trace)
        if calm.failure and _kind(calm.failure) == _kind(failure):
            config = model.ignoring(history.config, [*ignored, calm.failure.rule])
            if failure.call_error or config == history.config or calm.failure.rule in ignored:
                return calm
            behind = run_trace(context, Trace(config, history.trace.steps))
            is_still_broken = behind.failure and not behind.failure.call_error
            return calm if not is_still_broken or undisturbed_failure(context, behind, in_any_order) else None
    return None


def blame(context: RunContext, history: History, failure: Failure) -> Diagnosis:
    """Names the rule at fault. If the trace fails only with its refused calls, then one of them changed something."""
    model, events = context.suite.model, history.events
    refusals: dict[int, str] = {}
    held = 0
    for place, event in enumerate(events[: failure.place]):
        answer = event.reply.get("outcome") if isinstance(event.reply, dict) else None
        if answer == "held":
            held = place
        elif answer == "refused" and (event.step.call in model.writes or event.step.call == RELEASE):
            refusals[held if event.step.call == RELEASE else place] = str(event.reply.get("reason"))
    # A refusal may leave a lock held, which shows as a hang. Any other call error says nothing about behaviour.
    if not refusals or failure.rule in _OF_DISTURBANCES or _kind(failure) not in (None, "hang"):
        return Diagnosis(failure.rule, history, failure)
    steps = tuple(event.step for place, event in enumerate(events) if place not in refusals)
    without = run_trace(context, Trace(history.config, steps))
    if without.failure:
        history, failure = _either(without, history, failure)
    elif all(repeats(context, history, failure) for _ in range(2)):
        return Diagnosis(model.refusal_rule(failure.rule, refusals[max(refusals)]), history, failure)
    return Diagnosis(failure.rule, history, failure)


def investigate(context: RunContext, located: Diagnosis, deadline: Deadline) -> Diagnosis:
    """Minimises the trace, and counts how often it fails. A failure that does not recur keeps its original trace."""
    if located.failure.is_silence:
        return _investigate_silence(context, located, deadline)
    failure, racy = located.failure, _is_racy(located.history)
    # A race between two processes may need both, and then no schedule shows it. So that search comes last.
    has_second = any(event.step.process for event in located.history.events)
    if not has_second and (pinned := _pinned(context, located, deadline)):
        return investigate(context, pinned, deadline)
    steady = all(repeats(context, located.history, failure) for _ in range(2))
    is_sure = steady and (not racy or is_scheduled(located.history.trace))
    if not steady and (failure.call_error or not racy):
        located = counted(context, located, ATTEMPTS, deadline)
        if not located.has_recurred:
            return located
    shortest, *longer = _minimised(context, located, 1 if is_sure else _RACE_TRIES, deadline)
    if (plain := undisturbed_failure(context, shortest.history, in_any_order=True)) and plain.failure:
        return investigate(context, blame(context, plain, plain.failure), deadline)
    if has_second and (pinned := _pinned(context, shortest, deadline)):
        return investigate(context, pinned, deadline)
    for candidate in (shortest, *longer):
        tried = counted(context, candidate, ATTEMPTS, deadline)
        if tried.has_recurred or (racy and tried.reproduced and not failure.call_error):
            return tried
    # An overlap's history is proof by itself, however seldom it comes back.
    has_history = failure.rule == shortest.rule == LINEARIZABLE
    return replace(counted(context, shortest if has_history else located, ATTEMPTS, deadline), runs=shortest.runs)


def _pinned(context: RunContext, located: Diagnosis, deadline: Deadline) -> Diagnosis | None:
    """Searches for a schedule that brings on a failure which came by timing, so that the finding can name a line."""
    trace, failure = located.history.trace, located.failure
    if not is_down_to_luck(trace) or any(step.stops is not None for step in trace.steps):
        return None
    deadline = deadline.within(min(_PINNING_SECONDS, deadline.left / 4))
    schedules = other_schedules(context, trace)
    while not deadline.has_passed and (history := next(schedules, None)):
        other = history.failure
        if other and other.is_silence:
            break
        if other and (other.rule, _kind(other)) == (failure.rule, _kind(failure)) and history.counts["schedules"]:
            return Diagnosis(located.rule, history, other)
    return None


def _investigate_silence(context: RunContext, located: Diagnosis, deadline: Deadline) -> Diagnosis:
    """Minimises a hang or a crash under a short deadline, and then confirms it under the real one."""
    short, real = context.with_timing(short_timeout=True), context.with_timing(short_timeout=False)
    failure = located.failure
    recurs = any(repeats(short, located.history, failure) for _ in range(2))
    candidates = [*_minimised(short, located, 1, deadline), located] if recurs else []
    is_crash = failure.call_error is not None and failure.call_error.kind == "crash"
    for candidate in candidates:
        # A hang under the short deadline was no proof, so it has to be seen twice more.
        needed = 2 if context.timing.short_timeout and not is_crash else 1
        tried = counted(real, candidate, _CRASH_ATTEMPTS if is_crash else needed, Deadline())
        if tried.reproduced >= needed:
            return tried
    return located


def _minimised(context: RunContext, located: Diagnosis, tries: int, deadline: Deadline) -> list[Diagnosis]:
    """Returns the shortest failure, and for a race also a few longer ones, which may reproduce more often."""
    shrinker = Shrinker(context, located.history, tries, deadline, keeping=located.keeping)
    best = shrinker.shrink()
    longer = [history for _, history in sorted(shrinker.longer.items())[:_LONGER_RACES]]
    named = (blame(context, history, history.failure or located.failure) for history in (best, *longer))
    learned = {"runs": shrinker.runs, "neighbours": shrinker.neighbours, "incidental": shrinker.incidental}
    return [replace(one, **learned, is_minimal=shrinker.is_minimal) for one in named]


def counted(context: RunContext, diagnosis: Diagnosis, attempts: int, deadline: Deadline) -> Diagnosis:
    """Runs the trace again, and notes how often it fails alike. Past the deadline, it makes one attempt only."""
    made = reproduced = 0
    while made < attempts and (made == 0 or deadline.left > -2):
        made += 1
        again = run_trace(context, diagnosis.history.trace)
        if again.failure and _is_alike(again, diagnosis.history, diagnosis.failure):
            reproduced += 1
            if again.failure.is_silence:
                diagnosis = replace(diagnosis, history=again, failure=again.failure)
    return replace(diagnosis, reproduced=reproduced, attempts=made)


def repeats(context: RunContext, history: History, failure: Failure) -> bool:
    return _is_alike(run_trace(context, history.trace), history, failure)


def _is_alike(again: History, history: History, failure: Failure) -> bool:
    """Tells whether a rerun failed in the same way, and at the same call. A random fault would strike at another."""
    other = again.failure
    if other is None or (other.rule, _kind(other)) != (failure.rule, _kind(failure)):
        return False
    if _is_racy(history):
        return failure.is_silence or not failure.call_error or other.place == failure.place
    return other.place == failure.place and (failure.is_silence or len(again.tape) == len(history.tape))


def _is_racy(history: History) -> bool:
    waited = (event.end > event.start + 1 and not event.step.cancel for event in history.events)
    return is_down_to_luck(history.trace) or any(waited)


def _kind(failure: Failure) -> str | None:
    return failure.call_error.kind if failure.call_error else None


def _either(variant: History, history: History, failure: Failure) -> tuple[History, Failure]:
    """Returns the variant if it fails with the same kind of call error, or with none, and otherwise the original."""
    if variant.failure and _kind(variant.failure) == _kind(failure):
        return variant, variant.failure
    return history, failure
