"""The traces that run programs on a framework's runtime. Each costs as much as hundreds of direct calls."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from statecert.drive.context import RunContext
from statecert.drive.ops.restarts import Kill, Reopen
from statecert.drive.pool import Task
from statecert.generate.material import Histories, Material
from statecert.generate.plan import DEFAULT
from statecert.generate.tasks import running
from statecert.judge.history import History
from statecert.models.rules import DURABLE
from statecert.models.step import Json
from statecert.models.trace import KILL, REOPEN, Fault, Step, Trace
from statecert.suite.matching import is_refusal
from statecert.suite.programs import PROGRAM_CALLS, RESUME, RUN, START, Programs
from statecert.transports.injection import Attempt

NO_RUNTIME, FRAMEWORK_FAULT = "no_runtime:", "framework_fault:"
"""How the keys of a history's counts begin, which the report makes notes of."""

_MOST_STOPS = 200
_PLANNED_KILLS_FOR_ONE = 2
"""A process that imports the runtime is slower to start than one that imports only the store."""


def program_count(material: Material) -> int:
    """Returns how many programs the first round has."""
    programs = material.suite.programs
    if not programs or RUN in material.context.absent or material.tested.isdisjoint(programs.rule_names):
        return 0
    return len(_admitted(material, programs.directed)) + _random_count(material, programs)


def program_tasks(material: Material, number: int) -> Iterator[Task[History | None]]:
    """Yields the directed programs if this is the first round, and then random ones."""
    if programs := material.suite.programs:
        seeds = (f"{material.seed_of(number)}:program {n}" for n in range(_random_count(material, programs)))
        drawn = (programs.drawn(seed, material.context.strict) for seed in seeds)
        for program in (*_admitted(material, () if number else programs.directed), *drawn):
            yield partial(_run, (Step(RUN, {"program": program}),))


def interruption_count(material: Material) -> int:
    programs = material.suite.programs
    if not programs or not programs.resumable or RUN in material.context.absent:
        return 0
    return len(programs.resumable) + len(_restarts(material))


def interruptions(material: Material) -> Histories:
    """Runs each resumable program to count its writes. Then, without end, stops one at a write and resumes it."""
    programs, context, stops = material.suite.programs, material.context, list[Json]()
    for program in _admitted(material, programs.resumable if programs else ()):
        if history := _run((Step(RUN, {"program": program}),), context):
            yield history
            writes = min(_comparison_in(history).get("writes", 0), _MOST_STOPS)
            stops += [{"program": program, "writes": count} for count in range(1, writes + 1)]
    random.Random(material.seed).shuffle(stops)
    for stop, restart in zip(itertools.cycle(stops), itertools.cycle(_restarts(material)), strict=False):
        if not (history := _run((Step(START, stop), Step(restart), Step(RESUME)), context)):
            return
        yield history


def faulty_runs(material: Material, survey: Fault, faults_of: Callable[[Attempt], list[Fault]]) -> Histories:
    """Runs each resumable program to see what it does beneath the store, and then with faults and a resume."""
    programs, context, faulty = material.suite.programs, material.context, list[Step]()
    for program in _admitted(material, programs.resumable if programs else ()):
        if history := _run((step := Step(RUN, {"program": program}, fault=survey),), context):
            yield history
            if _comparison_in(history) and (seen := history.events[0].attempt):
                faulty += [replace(step, fault=fault) for fault in faults_of(seen)]
    random.Random(material.seed).shuffle(faulty)
    resumption = (Step(REOPEN), Step(RESUME)) if Reopen.is_available(context) else ()
    for step in faulty:
        if history := _run((step, *resumption), context):
            yield history


def _admitted(material: Material, listed: Iterable[Json]) -> list[Json]:
    programs = material.suite.programs
    return [one for one in listed if programs and programs.program.admits(one, material.context.strict)]


def _random_count(material: Material, programs: Programs) -> int:
    return math.ceil(programs.random * material.plan.calls / DEFAULT.calls)


def _restarts(material: Material) -> list[str]:
    kills = math.ceil(material.plan.kills / _PLANNED_KILLS_FOR_ONE) * material.can(DURABLE, Kill)
    return [KILL] * kills + [REOPEN] * material.plan.reopens * material.can(DURABLE, Reopen)


def _run(steps: tuple[Step, ...], context: RunContext) -> History | None:
    """Returns None if the target runs no programs. A certificate is judged with that known, and has no such trace."""
    history = None if RUN in context.absent else running(Trace({}, steps))(context)
    if history is None or not context.absent.isdisjoint(PROGRAM_CALLS):
        context.absent.update(PROGRAM_CALLS)
        return None
    history.counts.update(FRAMEWORK_FAULT + fault for fault in _comparison_in(history).get("framework_faults", ()))
    history.counts.update(f"{NO_RUNTIME}{event.reply['reason']}" for event in history.events if is_refusal(event.reply))
    return history


def _comparison_in(history: History) -> Json:
    """Returns the reply to the program that the trace ends with, or an empty one if that failed or was refused."""
    last = history.events[-1] if history.events and not history.failure else None
    return last.reply["value"] if last and last.step.call in (RUN, RESUME) and not is_refusal(last.reply) else {}
