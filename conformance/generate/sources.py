"""The sources of a suite's traces. `SOURCES`, at the end, is the plan's table of them.

A source hands its tasks to the pool as soon as a round is set up, unless they follow from the scenarios' histories.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, ClassVar

from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import SECOND_PROCESS, RunContext
from statecert.drive.lookahead import Lookahead, Task
from statecert.drive.ops.faults import Cancel, KillAtStop
from statecert.drive.ops.overlaps import Overlap, OverlapAsHold
from statecert.drive.ops.restarts import Kill, Reopen
from statecert.generate import nemesis
from statecert.generate.cuts import cancellations, line_kills
from statecert.generate.explorer import Mode, explore
from statecert.generate.holds import held_races
from statecert.generate.kills import aimed_kills
from statecert.generate.material import Histories, Material
from statecert.generate.races import races
from statecert.generate.soak_tests import soak_runs
from statecert.generate.switches import Switches
from statecert.generate.tasks import directed, followed, if_offered, is_long, read_at_the_end, running
from statecert.generate.wording import within, worded
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE
from statecert.models.trace import Trace
from statecert.reports.plan_done import RANDOM
from statecert.strategies.choices import Choices
from statecert.strategies.words import Dictionary, Word, demanded
from statecert.transports.scheduler.messages import SCHEDULE

_MIN_CALLS_IN_A_TRACE = 25
"""What a trace counts for at least, so that a backend which fails at once does not get ten times as many."""
_RACES_PER_OVERLAP = 5
"""A race is so short that this many cost about as much as one random trace with overlaps."""
_SURVEY_SHARE = 0.25
"""What a trace of the scheduler counts for if it stopped nothing."""
_LATER_ROUNDS = 4
"""How many of a timed job's later rounds send as many words as its first."""


class Source:
    name: ClassVar[str] = ""
    """As a report gives it. A timed job is incomplete until the first round of each named source is done."""
    repeats: ClassVar[bool] = True
    """Whether a timed job runs it again in each round."""

    def __init__(self, material: Material) -> None:
        self.material, self.context, self.plan = material, material.context, material.plan

    def budget(self) -> int:
        """Returns the size of a round, which for some is a guess. It is 0 if the target can take none of it."""
        raise NotImplementedError

    def has_work(self) -> bool:
        return self.budget() > 0

    def round(self, number: int) -> Histories:
        raise NotImplementedError

    def cost(self, history: History) -> int:
        """Returns how much of the budget a trace has used."""
        return 1


class Scenarios(Source):
    """The suite's own traces, but for the first, which the first check runs. Other sources learn from them."""

    name, repeats = "scenarios", False

    def budget(self) -> int:
        return len(self.material.scenarios)

    def round(self, number: int) -> Histories:
        material = self.material
        return map(self._learn, material.unmasked(material.ahead.started(map(if_offered, material.scenarios[1:]))))

    def _learn(self, history: History) -> History:
        self.material.examples.consider(history)
        if self.plan.learns:
            self.material.learner.listen(history)
        return history


class Sweeps(Source):
    """Each awkward value and size, in each argument."""

    name, repeats = "sweeps", False

    def budget(self) -> int:
        return sum(1 for _ in self._traces())

    def has_work(self) -> bool:
        # Making the traces only to count them would take a tenth of some runs.
        return self.plan.share > 0

    def round(self, number: int) -> Histories:
        long = ((place, directed(trace)) for place, trace in enumerate(self._traces()) if is_long(trace))
        return self.material.unmasked(self.material.ahead.started(map(directed, self._traces()), long=long))

    def _traces(self) -> Iterator[Trace]:
        """What was awkward to store may be just as awkward to load."""
        material = self.material
        sweeps = material.share_of(material.suite.generator.sweeps(material.limits))
        return map(nemesis.with_a_last_reopen, sweeps) if material.can(DURABLE, Reopen) else sweeps


class DisturbedScenarios(Source):
    name, repeats = "scenarios with a restart or a second process", False

    def budget(self) -> int:
        return sum(1 for _ in self._tasks())

    def round(self, number: int) -> Histories:
        return self.material.unmasked(self.material.ahead.started(self._tasks()))

    def _tasks(self) -> Iterator[Task[History | None]]:
        material, scenarios = self.material, self.material.scenarios
        if material.can(LINEARIZABLE, Overlap, *SECOND_PROCESS):
            shared = itertools.chain.from_iterable(map(nemesis.with_a_second_process, scenarios))
            yield from map(if_offered, material.share_of(shared))
        if material.can(DURABLE, Reopen):
            yield from map(if_offered, material.share_of(map(nemesis.with_reopens, scenarios)))
        if material.can(DURABLE, Kill):
            count = self.plan.directed_kills
            in_holds = nemesis.with_a_kill_in_a_hold(scenarios)[: (count + 3) // 4]
            yield from itertools.starmap(followed, in_holds)
            between_calls = [one for trace in scenarios for one in nemesis.with_a_kill(material.suite, trace)]
            yield from map(if_offered, between_calls[: count - len(in_holds)])


class AimedKills(Source):
    name, repeats = "aimed kills", False

    def budget(self) -> int:
        # Each follows a trace that warms the process up.
        return 2 * self.plan.aimed_kills * self.material.can(DURABLE, Kill)

    def round(self, number: int) -> Histories:
        return aimed_kills(self.material.pool, self.context, self.material.examples, self.plan.aimed_kills)


class HeldRaces(Source):
    """The likeliest of the scenarios' races with a moved pause point, or in a timed job all of them."""

    name, repeats = "races with a moved pause point", False

    def budget(self) -> int:
        of_holds = (rule.name for rule in self.material.suite.rules.values() if rule.needs == "hold")
        is_possible = self.plan.share and any(self.material.can(rule, OverlapAsHold, SCHEDULE) for rule in of_holds)
        return self.plan.held_races if is_possible else 0

    def round(self, number: int) -> Histories:
        material = self.material
        histories = material.alone(held_races(self.context, material.scenarios, material.tested))
        return itertools.islice(histories, None if material.is_timed else self.plan.held_races)


class _Walks(Source):
    mode: ClassVar[Mode]

    def round(self, number: int) -> Histories:
        seed = f"{self.material.seed_of(number)}:{self.mode}"
        return self.material.ahead.results(self._started(seed, range(self.budget())))

    def _started(self, seed: str, indices: Iterable[int], **options: Any) -> Lookahead[History]:
        material, masking = self.material, self.material.masking

        def run(index: int, context: RunContext) -> History:
            ignored = masking.rules if index % 4 else ()
            walk = partial(explore, context, material.limits, f"{seed}:{index}", self.mode, ignored, material.skipped)
            return retried(walk)

        tasks = (partial(run, index) for index in indices)
        return material.ahead.add(tasks, cache_key=lambda: len(masking.rules), **options)


class RandomCalls(_Walks):
    name, mode = RANDOM, "plain"

    def budget(self) -> int:
        return math.ceil(self.plan.calls / self.material.suite.cost)

    def round(self, number: int) -> Histories:
        return self._limited(self._started(self.material.seed_of(number), itertools.count(), calls=self.budget()))

    def cost(self, history: History) -> int:
        return max(len(history.tape), _MIN_CALLS_IN_A_TRACE)

    def _limited(self, lookahead: Lookahead[History]) -> Histories:
        left, histories = self.budget(), self.material.pool.results(lookahead)
        while left > 0:
            history = next(histories)
            left -= self.cost(history)
            yield history
        self.material.ahead.drop(lookahead)


class RandomOverlaps(_Walks):
    mode = "overlap"

    def budget(self) -> int:
        return self.plan.overlaps * self.material.can(LINEARIZABLE, Overlap)


class RandomReopens(_Walks):
    mode = "reopen"

    def budget(self) -> int:
        return self.plan.reopens * self.material.can(DURABLE, Reopen)


class RandomKills(_Walks):
    mode = "kill"

    def budget(self) -> int:
        return self.plan.kills * self.material.can(DURABLE, Kill)


class _Scheduled(Source):
    """Each trace follows from the one before, so a round goes on where the last one ended."""

    def round(self, number: int) -> Histories:
        left, histories = float(self.budget()), self.material.alone(self._histories)
        while left > 0 and (history := next(histories, None)):
            left -= 1 if history.counts["schedules"] else _SURVEY_SHARE
            yield history

    @cached_property
    def _histories(self) -> Histories:
        return self.all_histories()

    def all_histories(self) -> Histories:
        raise NotImplementedError


class Schedules(_Scheduled):
    name = "schedules"

    def budget(self) -> int:
        return self.plan.schedules * self.material.can(LINEARIZABLE, Overlap, SCHEDULE)

    def all_histories(self) -> Histories:
        return Switches(self.context, self.material.prefixes, self.material.seed).histories()


class LineKills(_Scheduled):
    name = "kills at a line"

    def budget(self) -> int:
        return self.plan.line_kills * self.material.can(DURABLE, KillAtStop)

    def all_histories(self) -> Histories:
        return line_kills(self.context, self.material.prefixes, at_every_line=self.material.is_timed)


class Cancellations(_Scheduled):
    name = "cancellations"

    def budget(self) -> int:
        return max(self.plan.schedules // 8, 8 * self.plan.minimum_hits) * self.material.can(CANCEL_SAFE, Cancel)

    def all_histories(self) -> Histories:
        return cancellations(self.context, self.material.prefixes)


class Races(Source):
    """The scenarios' writes, each sent at once with its retry or a rival."""

    name = "races"

    def budget(self) -> int:
        return self.plan.overlaps * _RACES_PER_OVERLAP * self.material.can(LINEARIZABLE, Overlap)

    def round(self, number: int) -> Histories:
        material = self.material
        traces = races(material.examples, 1 if self.context.lacks(SECOND_PROCESS) else 2, material.seed_of(number))
        yield from material.ahead.started(map(running, itertools.islice(traces, self.budget())))


class Words(Source):
    """The words of the backend's own code and replies, and the user's, as ids and values."""

    name = "traces with words"

    def budget(self) -> int:
        return math.ceil(self.plan.word_calls / _MIN_CALLS_IN_A_TRACE)

    def round(self, number: int) -> Histories:
        material = self.material
        if number or self.plan.share:
            calls = self.plan.word_calls / material.suite.cost**0.5 / (_LATER_ROUNDS if number else 1)
            traces = [*self._traces(() if number else demanded(material.words)), *within(self._learned, calls)]
            yield from material.unmasked(material.ahead.started(map(read_at_the_end, traces)))

    @cached_property
    def _learned(self) -> Iterator[Trace]:
        """It goes on from round to round."""
        material, dictionary = self.material, Dictionary()
        if self.plan.learns:
            with material.pool.at_rest():
                dictionary = material.learner.dictionary(material.scenarios[0])
        return self._traces(dictionary.forms(Choices(material.seed.encode())))

    def _traces(self, words: Iterable[Word]) -> Iterator[Trace]:
        return worded(self.material.suite, self.material.limits, words, self.material.can(DURABLE, Reopen))


class SoakTests(Source):
    name = "long lives"

    def budget(self) -> int:
        return min(self.plan.soak or self.plan.longest_soak, 1)

    def round(self, number: int) -> Histories:
        material = self.material
        restarts = material.can(DURABLE, Reopen), material.can(DURABLE, Kill) and self.plan.kills > 0
        runs = soak_runs(material.suite, material.limits, self.plan, material.seed, number, *restarts)
        tasks = [replace(run, ignored=material.masking.skipped) for run in runs]
        yield from material.ahead.started(tasks, long=enumerate(tasks))


class Machine(Source):
    """The Hypothesis machine, which in the first round also runs the examples that it has saved."""

    def budget(self) -> int:
        return self.plan.examples or bool(self.material.database)

    def round(self, number: int) -> Histories:
        if number and not self.plan.examples:
            return iter(())
        # Hypothesis is slow to import, so that waits until after the scenarios, unless the pool can start early.
        return self._started(number) if self.material.pool.width > 1 else self._in_its_turn(number)

    def _in_its_turn(self, number: int) -> Histories:
        yield from self._started(number)

    def _started(self, number: int) -> Histories:
        from statecert.generate.machine import MachineRunner

        material = self.material
        runner = MachineRunner(self.context, material.database, material.gathered)
        return runner.histories(self.budget(), material.seed_of(number), number == 0, self._run_early)

    def _run_early(self, task: Task[list[History]]) -> Iterator[list[History]]:
        return self.material.ahead.started([task], long=[(0, task)])


SOURCES: tuple[type[Source], ...] = (
    # Once, and first: the rest learn from them.
    Scenarios,
    # Once. From here on the sources take turns, a trace each.
    Sweeps,
    DisturbedScenarios,
    AimedKills,
    HeldRaces,
    # In each round. `run` has one round, and a timed job as many as fit.
    RandomCalls,
    Schedules,
    LineKills,
    Cancellations,
    Races,
    RandomOverlaps,
    RandomReopens,
    RandomKills,
    Words,
    SoakTests,
    Machine,
)
