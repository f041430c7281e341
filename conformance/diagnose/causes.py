"""Experiments that trace a minimal failure back to a plainer one with the same cause.

A model names a rule by the situation, as in "this call had a limit". That is a guess, since the situation may have
nothing to do with the fault.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice, pairwise

from msgspec.structs import replace

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.signatures import FIELD, OF_ITEMS, SEVERAL, refusal_due, reply_kind, signature_of
from statecert.diagnose.timing import is_down_to_luck
from statecert.diagnose.values import vocabulary_of
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import Failure, History
from statecert.models.trace import ENGINE_STEPS, Step, Trace
from statecert.reports.signature import MANY, Signature, Variant
from statecert.suite.model import IGNORING

_LEAST_LEAD_UP, _MOST_TRIED = 2, 3


def plainer_failure(context: RunContext, diagnosis: Diagnosis, may_guess: bool) -> History | None:
    """Returns a run that shows the same fault without the ingredient of this rule, or at an earlier step."""
    if diagnosis.failure.call_error or is_down_to_luck(diagnosis.history.trace):
        return None
    return (
        _with_one_wrong_item(context, diagnosis)
        or same_reply_without_an_ingredient(context, diagnosis)
        or _behind_a_lost_reply(context, diagnosis.history.trace)
        or _earlier_fault(context, diagnosis, may_guess)
    )


def same_reply_without_an_ingredient(context: RunContext, diagnosis: Diagnosis) -> History | None:
    """Returns a run in which the call is as wrong, though one thing is left out, and so breaks another rule."""
    trace = diagnosis.history.trace
    edited = (one for one in _with_other_nulls(context, trace) if not context.suite.fault_in(one))
    for other in chain(diagnosis.neighbours, map(partial(run_trace, context), edited), _reordered(context, diagnosis)):
        if other.failure and _is_as_wrong(context, diagnosis, other, other.failure):
            return other
    return None


def same_lead_up(context: RunContext, diagnosis: Diagnosis, variants: Iterable[Variant]) -> History | None:
    """Returns a run in which the trace's lead-up, ended with the last call of another variant, shows that variant.

    It takes several steps, or a refused one, to count. A first write that lands leads up to all kinds of bugs.
    """
    trace, failure, earlier = diagnosis.history.trace, diagnosis.failure, diagnosis.history.events[:-1]
    has_a_refusal = any(isinstance(one.reply, dict) and one.reply.get("outcome") == "refused" for one in earlier)
    if failure.call_error or is_down_to_luck(trace) or not (has_a_refusal or len(earlier) >= _LEAST_LEAD_UP):
        return None
    *lead_up, last = trace.steps
    alike = (one for one in variants if len(one.steps) == len(trace.steps) and one.steps[-1].call != last.call)
    for variant in islice(alike, _MOST_TRIED):
        args = {name: last.args.get(name, value) for name, value in variant.steps[-1].args.items()}
        other = Trace(trace.config, (*lead_up, replace(variant.steps[-1], args=args)))
        run = None if context.suite.fault_in(other) else run_trace(context, other)
        if run and run.failure and variant.signature.covers(signature_of(context, run, run.failure)):
            return run
    return None


def _is_as_wrong(context: RunContext, diagnosis: Diagnosis, other: History, theirs: Failure) -> bool:
    history, ours = diagnosis.history, diagnosis.failure
    # A rule that had to be left unjudged is that of another bug, which lay in the way.
    if theirs.call_error or theirs.rule in history.config.get(IGNORING, ()):
        return False
    is_same_reply = reply_kind(history, ours) == reply_kind(other, theirs)
    if theirs.rule == ours.rule:
        return not is_same_reply and refusal_due(ours) is not None and refusal_due(ours) == refusal_due(theirs)
    first, second = signature_of(context, history, ours), signature_of(context, other, theirs)
    # Without its hold, a call has its reply at once, and no longer at the release.
    if first.paused and not second.paused:
        return is_same_reply and first.is_wrong_like(second)
    # Without its limit, say, a reply has an item too many where it had another item.
    if history.trace.steps[:-1] == other.trace.steps[:-1]:
        # Where the model allows several replies, it names no field.
        return first.outline <= second.outline or second.outline <= first.outline
    return first.outline == second.outline and first.is_wrong_like(second)


def _with_other_nulls(context: RunContext, trace: Trace) -> Iterator[Trace]:
    """Yields the trace with null for one argument of its last calls, and then with text for a null in its data.

    The shrinker tries neither. A declared suite leaves an option out by a null, and a null in data may be the cause.
    """
    steps = trace.steps
    for place in reversed(range(len(steps))[-_MOST_TRIED:]):
        for name in (name for name, value in steps[place].args.items() if value is not None):
            step = replace(steps[place], args=steps[place].args | {name: None})
            yield Trace(trace.config, (*steps[:place], step, *steps[place + 1 :]))
    vocabulary, options = (
        vocabulary_of(context.suite, context.capabilities),
        {name for one in steps for name in one.args},
    )
    for null in (value for value in vocabulary.values_in(trace) if value.value is None and value.field not in options):
        yield from vocabulary.swapped(trace, null, null.become("x"))


def _reordered(context: RunContext, diagnosis: Diagnosis) -> Iterator[History]:
    """Yields the runs with two writes exchanged that break a more basic rule, which is one that is declared earlier."""
    trace, writes = diagnosis.history.trace, context.suite.model.writes
    names = [rule.name for rule in context.suite.rules.values()]
    for place, (first, second) in enumerate(pairwise(trace.steps[:-1])):
        if first.call != second.call and {first.call, second.call} <= writes:
            steps = (*trace.steps[:place], second, first, *trace.steps[place + 2 :])
            other = run_trace(context, Trace(trace.config, steps))
            if other.failure and other.failure.rule in names[: names.index(diagnosis.failure.rule)]:
                yield other


def _with_one_wrong_item(context: RunContext, diagnosis: Diagnosis) -> History | None:
    """Returns a shorter run, if a trace was kept longer only so that several items are wrong.

    An odd value in it may serve only to tell those items apart. A trace with many items may have met a cap.
    """
    history, ours = diagnosis.history, diagnosis.failure
    signature = signature_of(context, history, ours)
    if SEVERAL not in signature.wrong or MANY in signature.needs:
        return None
    shorter = (run for run in diagnosis.neighbours if len(run.events) < len(history.events))
    return next((run for run in shorter if run.failure and run.failure.rule == ours.rule), None)


def _behind_a_lost_reply(context: RunContext, trace: Trace) -> History | None:
    """Returns the run without an injected fault, if the reply that the fault had hidden is wrong."""
    faults = context.suite.interface.fault_params
    for place, step in enumerate(trace.steps[:-1]):
        if not faults.isdisjoint(step.args):
            plain = replace(step, args={name: value for name, value in step.args.items() if name not in faults})
            run = run_trace(context, Trace(trace.config, (*trace.steps[:place], plain)))
            if run.failure and not run.failure.call_error:
                return run
    return None


def _earlier_fault(context: RunContext, diagnosis: Diagnosis, may_guess: bool) -> History | None:
    """Reads the store back after each step, and returns that run if what it shows accounts for the failure.

    A bug that every write brings on shows there by the way, so a wrong read is not enough.
    """
    history, ours = diagnosis.history, diagnosis.failure
    audited = run_trace(context, history.trace, audited=True)
    theirs = audited.failure
    if not theirs or theirs.call_error or _is_itself(context, audited, history):
        return None
    plainer = (one for one in _without_its_ingredient(context, history.trace) if one != history.trace)
    if any(not context.suite.fault_in(one) and not run_trace(context, one, audited=True).failure for one in plainer):
        return audited  # Both faults need the same thing.
    late, early = signature_of(context, history, ours), signature_of(context, audited, theirs)
    last, writes = history.trace.steps[-1], _writes(context, audited)
    is_earlier = writes != _writes(context, history)
    if is_earlier and not _is_a_change(context, last):
        # The very read that is at fault may be wrong by then already.
        sooner = run_trace(context, Trace(history.config, (*audited.trace.steps[:-1], last)))
        if sooner.failure and late.shows_like(signature_of(context, sooner, sooner.failure)):
            return sooner
    if theirs.pending == ours.pending or (late.traits and not _is_a_change(context, last)):
        return None
    if late.wrong and early.wrong:
        is_same_data = not late.wrong.isdisjoint(early.wrong) and _fields(late) == _fields(early)
        return audited if is_same_data and not is_earlier else None
    # One reply does not say what is wrong. Data that a write has lost or left behind may make any later reply wrong.
    is_first_read = len(audited.events) > 1 and _is_a_change(context, audited.events[-2].step)
    is_likely = is_first_read and (not early.wrong or not OF_ITEMS.isdisjoint(early.wrong))
    return audited if is_likely and (may_guess or len(writes) > 1) else None


def _is_itself(context: RunContext, audited: History, history: History) -> bool:
    return audited.trace.steps[-1:] == history.trace.steps[-1:] and _writes(context, audited) == _writes(
        context, history
    )


def _without_its_ingredient(context: RunContext, trace: Trace) -> Iterator[Trace]:
    """Yields the trace with no odd value, hold or injected fault, and then with the usual text in one field."""
    staging, vocabulary = context.suite.interface.staging_params, vocabulary_of(context.suite, context.capabilities)
    steps = (replace(step, args={k: v for k, v in step.args.items() if k not in staging}) for step in trace.steps)
    yield vocabulary.tamed(Trace(trace.config, tuple(steps)), lambda _: False)
    # Where a field has several values, they may only have to differ.
    values = vocabulary.values_in(trace)
    counts = Counter(value.field for value in values)
    alone = (value for value in values if value.kind is str and counts[value.field] == 1)
    for value in islice((value for value in alone if not vocabulary.is_plain(value)), _MOST_TRIED):
        if usual := vocabulary.commonest_for(value):
            *_, in_its_field = vocabulary.swapped(trace, value, usual)
            yield in_its_field


def _fields(signature: Signature) -> list[str]:
    return [part for part in signature.symptom if part.startswith(FIELD)]


def _writes(context: RunContext, history: History) -> list[Step]:
    return [step for step in history.trace.steps if step.call in context.suite.model.writes]


def _is_a_change(context: RunContext, step: Step) -> bool:
    return step.call in context.suite.model.writes | ENGINE_STEPS
