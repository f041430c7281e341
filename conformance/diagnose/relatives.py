"""Tells whether a minimal trace is one more way in which a known bug shows.

The shrinker keeps a failure's rule and reply, so one bug has many minimal traces. The experiments here keep only the
situation: they look at the store in other ways, and take away what does not change whether a refusal is due.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from msgspec.structs import replace

from statecert.diagnose.bugs import KnownBug
from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.signatures import refusal_due, signature_of
from statecert.diagnose.values import vocabulary_of
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.judge.history import History
from statecert.models.trace import ENGINE_STEPS, Step, Trace
from statecert.transports.codec import encode

_MAX_VARIANTS = 300


def follows_from(context: RunContext, diagnosis: Diagnosis, known: Sequence[KnownBug]) -> bool:
    trace = diagnosis.history.trace
    if (unstaged := _unstaged(context, trace)) != trace and _shows(context, run_trace(context, unstaged), known):
        return True
    # A bug that plain calls bring on is in most traces by the way, so it explains nothing under another rule.
    suspects = [bug for bug in known if bug.rule == diagnosis.rule or _is_narrow(context, bug)]
    reads = [step for bug in suspects for step in bug.trace.steps[-1:] if _is_read(context, step)]
    return bool(suspects) and any(_shows(context, one, suspects) for one in _experiments(context, diagnosis, reads))


def _shows(context: RunContext, history: History, known: Sequence[KnownBug]) -> bool:
    if not (failure := history.failure):
        return False
    signature = signature_of(context, history, failure)
    return any(bug.failure.rule == failure.rule and bug.signature.covers(signature) for bug in known)


def _is_narrow(context: RunContext, bug: KnownBug) -> bool:
    return bool(bug.signature.awkward) or _unstaged(context, bug.trace) != bug.trace


def _experiments(context: RunContext, diagnosis: Diagnosis, reads: Sequence[Step]) -> Iterator[History]:
    waiting = [diagnosis.history.trace]
    seen = set(map(encode, waiting))

    def tried(traces: Iterable[Trace]) -> Iterator[History]:
        for trace in traces:
            if len(seen) < _MAX_VARIANTS and (key := encode(trace)) not in seen and not context.suite.fault_in(trace):
                seen.add(key)
                yield run_trace(context, trace)

    while waiting:
        trace = waiting.pop()
        yield from tried(_ending_in(read, trace) for read in reads if trace.steps)
        for history in tried(_simpler(context, trace)):
            # A step that is left out can make a new situation, such as a fork of a session that was never created.
            if history.failure and refusal_due(history.failure) == refusal_due(diagnosis.failure):
                yield history
                waiting.append(history.trace)


def _unstaged(context: RunContext, trace: Trace) -> Trace:
    staging = context.suite.interface.staging_params
    return Trace(trace.config, tuple(_without(step, staging) for step in trace.steps))


def _ending_in(read: Step, trace: Trace) -> Trace:
    """Returns the trace with the read in place of its last step, and with the arguments that the two share."""
    *earlier, last = trace.steps
    args = {name: last.args.get(name, value) for name, value in read.args.items()}
    return Trace(trace.config, (*earlier, replace(read, args=args)))


def _simpler(context: RunContext, trace: Trace) -> Iterator[Trace]:
    vocabulary, steps = vocabulary_of(context.suite, context.capabilities), trace.steps
    for place, step in enumerate(steps):
        yield Trace(trace.config, steps[:place] + steps[place + 1 :])
        for option in sorted(vocabulary.options_of(step)):
            yield Trace(trace.config, (*steps[:place], _without(step, {option}), *steps[place + 1 :]))
    yield from context.suite.generator.simpler(trace)
    for value in vocabulary.values_in(trace):
        for plainer in () if vocabulary.is_plain(value) else vocabulary.replacements(value, trace):
            yield from vocabulary.swapped(trace, value, plainer)


def _is_read(context: RunContext, step: Step) -> bool:
    return step.call not in context.suite.model.writes | ENGINE_STEPS


def _without(step: Step, names: Collection[str]) -> Step:
    return replace(step, args={name: value for name, value in step.args.items() if name not in names})
