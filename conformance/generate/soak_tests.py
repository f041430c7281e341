"""Soak tests. Stores compact, rotate, snapshot and evict every so many writes, and lose things then.

Each repeats a filler up to each round count. One kind of write falls on that count and on either side of it, since
stores differ by one in how they count.
"""

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import ReadBack, Steps, execute
from statecert.drive.open_store import OpenStore
from statecert.generate.plan import Plan
from statecert.judge.history import History
from statecert.models.trace import KILL, REOPEN, Step, rounds
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.templates import Template, Templates
from statecert.suite.suite import Suite

_ROUND_COUNTS = (32, 50, 64, 100, 128, 200, 256, 500, 512, 1000, 1024, 2000, 2048, 4000, 4096)
_SIDES = (-1, 0, 1)
_SHORTEST, _LONG, _LEAST_SOAK_TESTS = 128, 200, 4
_STREAK = 100
_ROUNDS_FOR_A_SOAK_TEST = 4


class SoakRun(Struct, frozen=True):
    """One soak test, as a task."""

    template: Callable[[], Template]
    counts: Sequence[int]
    """Those on which its kind of write falls, ascending."""
    restarts: bool = False
    """Whether the store is restarted right after each of those, before a later write can repair anything."""
    kills: Collection[int] = ()
    """The counts after which the restart is a kill."""
    streak: int = 1
    """How many writes of its kind in a row lead up to the first count."""
    ignored: Sequence[str] = ()
    """The rules that are not judged."""

    def __call__(self, context: RunContext) -> History:
        """Runs it. Dropping any step would move the counts, so a failure is tried again with each count alone."""
        history = retried(partial(self._run, context))
        if (failure := history.failure) and not failure.is_silence:
            for soak_run in self._narrowed(len(history.tape)):
                plainer = retried(partial(soak_run._run, context))
                if plainer.failure and bool(plainer.failure.call_error) == bool(failure.call_error):
                    return plainer
        return history

    def _narrowed(self, calls: int) -> Iterator["SoakRun"]:
        # A store that counts from its opening shows the same after the writes since the last restart.
        gaps = [later - earlier for earlier, later in itertools.pairwise(self.counts) if self.restarts]
        counts = sorted({count for count in (*self.counts, *set(gaps).intersection(_ROUND_COUNTS)) if count < calls})
        yield from (replace(self, counts=[count], kills=(), streak=1) for count in counts)
        yield from (replace(self, counts=[count], streak=1) for count in counts if count in self.kills)

    def _run(self, context: RunContext) -> History:
        template = self.template()
        config = context.suite.model.ignoring(template.config, self.ignored)
        history = execute(context, config, partial(self._steps, template), reads_back=True)
        # What is left would be tried again and again, at the whole test's cost each time.
        history.unsent.clear()
        return history

    def _steps(self, template: Template, store: OpenStore) -> Steps:
        yield from template.opening
        made: list[tuple[int, str]] = []
        written, prefix, used = sum(step.call in store.model.writes for step in template.opening), "", 0
        for count in self.counts:
            if store.is_over:
                return
            streak = 1 if made else self.streak
            if template.filler and (times := count - streak - written) > 0:
                prefix, used = f"n{count}-", 0
                yield replace(template.filler({"$n": written + 1}, {"$n": prefix}, times), times=times)
            *earlier, last = ((count - streak + 1 + n, f"{prefix}{used + n}") for n in range(streak))
            yield from _as_a_repeat([template.write(*write) for write in earlier])
            yield from (template.write(*last), *template.checks(*last))
            made.append(last)
            written, used = count, used + streak
            if self.restarts:
                yield from (Step(KILL if count in self.kills else REOPEN), *template.checks(*last))
            if self.restarts or count + 1 not in self.counts:
                yield ReadBack()
        closing = (step for write in made for step in (*template.checks(*write), *template.sequel(*write)))
        yield from {repr(step): step for step in closing}.values()


def soak_runs(
    suite: Suite, limits: Limits, plan: Plan, seed: str, number: int, reopens: bool, kills: bool
) -> Iterator[SoakRun]:
    """Yields those of one round. The first has one for each kind of write. Some later ones have a far longer one."""
    choices, (turn, rest) = Choices(f"{seed}:lives:{number}".encode()), divmod(number, _ROUNDS_FOR_A_SOAK_TEST)
    is_due = plan.soak if number == 0 else plan.longest_soak and rest == 1
    templates = [make for make in (suite.generator.templates(limits) if is_due else ()) if make().filler]
    if number and templates:
        chosen = templates[(Choices(seed.encode()).byte() + turn) % len(templates)]
        lengths = {chosen: plan.longest_soak >> (2, 1, 2, 0)[turn % 4]}
    else:
        lengths = _shared_out(templates, int(plan.soak_calls / suite.cost**0.5), plan.soak, choices)
    for place, (template, writes) in enumerate(lengths.items()):
        # A write that cannot be repeated gets the counts on either side only in later rounds.
        sample = template()
        sides = _SIDES if sample.repeats else [choices.pick(_SIDES) if number else 0]
        counts = [count + side for count in _ROUND_COUNTS if count <= writes for side in sides]
        # Each kill costs a process. The last two round counts are multiples of most others.
        killed = counts[len(sides) // 2 :: len(sides)][-2:] if kills and place == 0 else ()
        yield SoakRun(template, counts, reopens, killed)
        if reopens and number == 0 and plan.soak >= _LONG:
            # Those restarts reset a count that begins when the store is opened, or that is of one kind of write.
            # Each write of the streak needs a filler's thing, for which an opening leaves too little room.
            first = _LONG + _STREAK * bool(sample.opening and sample.repeats)
            yield SoakRun(template, (first, first + _SHORTEST), True, [first] * kills, _STREAK if sample.repeats else 1)


def _shared_out(templates: Templates, calls: int, longest: int, choices: Choices) -> dict[Callable[[], Template], int]:
    """Returns each test's length. If the calls are too few for all, the first kinds get one. One is always long."""
    count = max(calls // _SHORTEST, _LEAST_SOAK_TESTS)
    chosen = templates if len(templates) <= count else [*templates[: count - 1], choices.pick(templates[count - 1 :])]
    share = max(calls // max(len(chosen), _LEAST_SOAK_TESTS), _SHORTEST)
    shuffled = enumerate(choices.shuffled(chosen))
    return {template: min(share if place else max(share, _LONG), longest) for place, template in shuffled}


def _as_a_repeat(steps: list[Step]) -> list[Step]:
    """Returns the steps as one repeated step if they differ only in their numbers, so that a finding stays short."""
    if len(steps) < 2:
        return steps
    repeat = Step(steps[0].call, _with_number_forms(steps[0].args, steps[1].args), len(steps))
    return [repeat] if list(rounds(repeat)) == [step.args for step in steps] else steps


def _with_number_forms(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _with_number_forms(item, second.get(key)) for key, item in first.items()}
    if isinstance(first, list) and isinstance(second, list):
        return list(map(_with_number_forms, first, second))
    return first if first == second else {"$n": first.removesuffix("0") if isinstance(first, str) else first}
