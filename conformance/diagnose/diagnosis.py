"""From a failing trace to a finding: the rule that is really broken, the shortest trace, and how often it fails.

The first wrong reply is often only a symptom. So the trace is run again with one thing changed at a time.
"""

from msgspec import Struct
from msgspec.structs import replace

from statecert.deadlines import Deadline
from statecert.diagnose.shrinker import Shrinker
from statecert.diagnose.timing import is_disturbing, is_down_to_luck, is_scheduled, sequential, sequential_orders
from statecert.drive.bench import Bench
from statecert.drive.case import run_trace
from statecert.drive.schedules import other_schedules
from statecert.judge.history import Failure, Outcome
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE
from statecert.models.trace import RELEASE, Trace

ATTEMPTS = 10
_CRASH_ATTEMPTS = 3
_RACE_TRIES = 6
_LONGER_RACES = 3
_OF_DISTURBANCES = (DURABLE, LINEARIZABLE, CANCEL_SAFE)
_PINNING_SECONDS = 5.0
_RECURRENCES = 2
"""Of the attempts. Where faults come at random, one of ten may strike the same call again by chance."""


class Diagnosis(Struct, frozen=True):
    rule: str
    outcome: Outcome
    failure: Failure
    reproduced: int = 0
    attempts: int = 0
    runs: int = 0
    instead: Outcome | None = None
    """A failure of another rule, on a slightly simpler trace."""
    is_minimal: bool = False

    @property
    def has_recurred(self) -> bool:
        needed = 1 if self.failure.is_silence else min(_RECURRENCES, self.attempts)
        return self.reproduced >= max(needed, 1)


def locate(bench: Bench, outcome: Outcome, failure: Failure) -> Diagnosis:
    """Find the plainest form of the failure: without restarts and overlap, and at the first write that went wrong."""
    if any(is_disturbing(event.step) for event in outcome.events):
        outcome, failure = _either(run_trace(bench, sequential(outcome)), outcome, failure)
    if not failure.is_silence:
        outcome, failure = _either(run_trace(bench, outcome.trace, audited=True), outcome, failure)
    return blame(bench, outcome, failure)


def blame(bench: Bench, outcome: Outcome, failure: Failure) -> Diagnosis:
    """If a trace fails only with its refused calls in it, then a refused call changed something."""
    model, events = bench.suite.model, outcome.events
    refusals: dict[int, str] = {}
    held = 0
    for place, event in enumerate(events[: failure.place]):
        answer = event.reply.get("outcome") if isinstance(event.reply, dict) else None
        if answer == "held":
            held = place
        elif answer == "refused" and (event.step.call in model.writes or event.step.call == RELEASE):
            refusals[held if event.step.call == RELEASE else place] = str(event.reply.get("reason"))
    # A refusal may leave a lock held, which shows as a hang. Any other breakdown says nothing about behaviour.
    if not refusals or failure.rule in _OF_DISTURBANCES or _kind(failure) not in (None, "hang"):
        return Diagnosis(failure.rule, outcome, failure)
    steps = tuple(event.step for place, event in enumerate(events) if place not in refusals)
    without = run_trace(bench, Trace(outcome.config, steps))
    if without.failure:
        outcome, failure = _either(without, outcome, failure)
    elif all(repeats(bench, outcome, failure) for _ in range(2)):
        return Diagnosis(model.refusal_rule(failure.rule, refusals[max(refusals)]), outcome, failure)
    return Diagnosis(failure.rule, outcome, failure)


def investigate(bench: Bench, located: Diagnosis, deadline: Deadline) -> Diagnosis:
    """Minimise, and count how often the result fails. One that does not recur keeps the trace that showed it."""
    if located.failure.is_silence:
        return _investigate_silence(bench, located, deadline)
    failure, racy = located.failure, _is_racy(located.outcome)
    # A race between two processes may need both, and then no schedule shows it. So that search comes last.
    has_second = any(event.step.process for event in located.outcome.events)
    if not has_second and (pinned := _pinned(bench, located, deadline)):
        return investigate(bench, pinned, deadline)
    steady = all(repeats(bench, located.outcome, failure) for _ in range(2))
    is_sure = steady and (not racy or is_scheduled(located.outcome.trace))
    if not steady and (failure.breakdown or not racy):
        located = counted(bench, located, ATTEMPTS, deadline)
        if not located.has_recurred:
            return located
    shortest, *longer = _minimised(bench, located, 1 if is_sure else _RACE_TRIES, deadline)
    if plain := _without_disturbance(bench, shortest.outcome, failure):
        return investigate(bench, plain, deadline)
    if has_second and (pinned := _pinned(bench, shortest, deadline)):
        return investigate(bench, pinned, deadline)
    for candidate in (shortest, *longer):
        tried = counted(bench, candidate, ATTEMPTS, deadline)
        if tried.has_recurred or (racy and tried.reproduced and not failure.breakdown):
            return tried
    # An overlap's history is proof by itself, however seldom it comes back.
    has_history = failure.rule == shortest.rule == LINEARIZABLE
    return replace(counted(bench, shortest if has_history else located, ATTEMPTS, deadline), runs=shortest.runs)


def _pinned(bench: Bench, located: Diagnosis, deadline: Deadline) -> Diagnosis | None:
    """A schedule that shows what luck showed, and so gives its place."""
    trace, failure = located.outcome.trace, located.failure
    if not is_down_to_luck(trace) or any(step.stops is not None for step in trace.steps):
        return None
    deadline = deadline.within(min(_PINNING_SECONDS, deadline.left / 4))
    schedules = other_schedules(bench, trace)
    while not deadline.has_passed and (outcome := next(schedules, None)):
        other = outcome.failure
        if other and other.is_silence:
            break
        if other and (other.rule, _kind(other)) == (failure.rule, _kind(failure)) and outcome.counts["schedules"]:
            return Diagnosis(located.rule, outcome, other)
    return None


def _without_disturbance(bench: Bench, outcome: Outcome, failure: Failure) -> Diagnosis | None:
    """An overlap may only have chosen the order in which a plain bug shows. A short trace can be tried in each."""
    if any(is_disturbing(event.step) for event in outcome.events):
        for trace in sequential_orders(outcome):
            calm = run_trace(bench, trace)
            if calm.failure and _kind(calm.failure) == _kind(failure):
                return locate(bench, calm, calm.failure)
    return None


def _investigate_silence(bench: Bench, located: Diagnosis, deadline: Deadline) -> Diagnosis:
    """A hang costs its whole deadline. So minimise under a short one, and then confirm under the real one."""
    port, failure = bench.port, located.failure
    was_hurried, port.hurried = port.hurried, True
    try:
        recurs = any(repeats(bench, located.outcome, failure) for _ in range(2))
        candidates = [*_minimised(bench, located, 1, deadline), located] if recurs else []
        port.hurried = False
        is_crash = failure.breakdown is not None and failure.breakdown.kind == "crash"
        for candidate in candidates:
            # A hang under the short deadline was no proof, so it has to be seen twice more.
            needed = 2 if was_hurried and not is_crash else 1
            tried = counted(bench, candidate, _CRASH_ATTEMPTS if is_crash else needed, Deadline())
            if tried.reproduced >= needed:
                return tried
        return located
    finally:
        port.hurried = was_hurried


def _minimised(bench: Bench, located: Diagnosis, tries: int, deadline: Deadline) -> list[Diagnosis]:
    """The shortest failure, and for a race a few that came before it."""
    shrinker = Shrinker(bench, located.outcome, tries, deadline)
    best = shrinker.shrink()
    longer = [outcome for _, outcome in sorted(shrinker.longer.items())[:_LONGER_RACES]]
    named = (blame(bench, outcome, outcome.failure or located.failure) for outcome in (best, *longer))
    return [
        replace(one, runs=shrinker.runs, instead=shrinker.simpler_failure, is_minimal=shrinker.is_minimal)
        for one in named
    ]


def counted(bench: Bench, diagnosis: Diagnosis, attempts: int, deadline: Deadline) -> Diagnosis:
    """Past the deadline, one attempt has to do."""
    made = reproduced = 0
    while made < attempts and (made == 0 or deadline.left > -2):
        made += 1
        again = run_trace(bench, diagnosis.outcome.trace)
        if again.failure and _is_alike(again, diagnosis.outcome, diagnosis.failure):
            reproduced += 1
            if again.failure.is_silence:
                diagnosis = replace(diagnosis, outcome=again, failure=again.failure)
    return replace(diagnosis, reproduced=reproduced, attempts=made)


def repeats(bench: Bench, outcome: Outcome, failure: Failure) -> bool:
    return _is_alike(run_trace(bench, outcome.trace), outcome, failure)


def _is_alike(again: Outcome, outcome: Outcome, failure: Failure) -> bool:
    """A fault that strikes at random breaks a long trace again, but at another call."""
    other = again.failure
    if other is None or (other.rule, _kind(other)) != (failure.rule, _kind(failure)):
        return False
    if _is_racy(outcome):
        return failure.is_silence or not failure.breakdown or other.place == failure.place
    return other.place == failure.place and (failure.is_silence or len(again.tape) == len(outcome.tape))


def _is_racy(outcome: Outcome) -> bool:
    waited = (event.end > event.start + 1 and not event.step.cancel for event in outcome.events)
    return is_down_to_luck(outcome.trace) or any(waited)


def _kind(failure: Failure) -> str | None:
    return failure.breakdown.kind if failure.breakdown else None


def _either(variant: Outcome, outcome: Outcome, failure: Failure) -> tuple[Outcome, Failure]:
    """The variant if it fails too. A breakdown that it brings is another matter, and proves nothing about this one."""
    if variant.failure and _kind(variant.failure) == _kind(failure):
        return variant, variant.failure
    return outcome, failure
