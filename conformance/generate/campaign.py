"""The order in which one suite is tested. Each part yields its traces' outcomes, which a pool may have run early."""

import itertools
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.first_check import first_check
from statecert.drive.lookahead import Lookahead, Task
from statecert.drive.pool import Pool
from statecert.generate import nemesis
from statecert.generate.ahead import Ahead
from statecert.generate.cuts import cancellations, line_kills
from statecert.generate.dictionary import Learner
from statecert.generate.examples import Examples
from statecert.generate.explorer import Mode, explore
from statecert.generate.holds import held_races
from statecert.generate.kills import aimed_kills
from statecert.generate.masking import Masking
from statecert.generate.plan import Plan
from statecert.generate.prefixes import Prefixes
from statecert.generate.races import races
from statecert.generate.soak_tests import soak_runs
from statecert.generate.switches import Switches
from statecert.generate.tasks import directed, followed, is_long, read_at_the_end, running
from statecert.generate.wording import within, worded
from statecert.judge.history import History
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE, RESPONSIVE, WELL_FORMED
from statecert.models.trace import KILL, REOPEN, Step, Trace
from statecert.reports.plan_done import RANDOM
from statecert.reports.result import PlanPart
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.words import Dictionary, Word, demanded

_MIN_CALLS_IN_A_TRACE = 25
"""What a trace counts for at least, so that a backend which fails at once does not get ten times as many."""
_RACES_PER_OVERLAP = 5
"""A race is so short that this many cost about as much as one random trace with overlaps."""
_SURVEY_SHARE = 0.25
"""What a trace of the scheduler counts for if it stopped nothing."""
_LATER_ROUNDS = 4
"""How many of a timed job's later rounds send as many words as its first."""
_SPARE_ROUNDS = 10
"""How many times its planned traces the scheduler may add in its spare time."""

_SCENARIOS, _SWEEPS, _DISTURBED = "scenarios", "sweeps", "scenarios with a restart or a second process"
_HELD = "races with a moved pause point"

Part = Iterator[History]


class _Foreseen(Struct, frozen=True):
    """What follows the first check in the first round."""

    scenarios: Part
    directed: list[Part]
    random: list[Part]
    absent: int
    """How many calls were known to be absent when these parts were chosen."""


class Campaign:
    def __init__(
        self,
        context: RunContext,
        pool: Pool,
        rules: Collection[str],
        plan: Plan,
        seed: str,
        database: Path | None,
        words: Sequence[str] = (),
    ) -> None:
        """`rules` are the names of the selected ones. `database` is the folder of Hypothesis's examples."""
        self.progress = 0.0
        self._gathered: deque[History] = deque()
        """Outcomes that are still to be yielded. Hypothesis runs many traces before it returns."""
        self._context, self._plan, self._seed, self._database = context, plan, seed, database
        at_level = {rule.name for rule in context.suite.rules.values() if context.strict or rule.level == "core"}
        self._tested = set(rules) if {WELL_FORMED, RESPONSIVE}.isdisjoint(rules) else at_level
        """The rules whose traces are run. Any trace can raise or hang, so the two rules for that need them all."""
        self._skipped = at_level - {*rules, LINEARIZABLE, DURABLE, CANCEL_SAFE} - {WELL_FORMED, RESPONSIVE}
        """The model's own rules that are left out, and must not hide the faults behind them."""
        self._limits = Limits(context.strict, context.capabilities, plan.sizes, context.absent)
        self._examples = Examples(context.suite)
        self._learner, self._given = Learner(context), words
        self._done: Counter[str] = Counter()
        self._sizes: dict[str, int] = {}
        """Of the directed parts that have ended, and of those whose size is only guessed until they do."""
        self._masking = Masking(self._skipped)
        self._scheduled: list[tuple[str, Part, int]] = []
        """The scheduler's parts, which go on from round to round, each with its name and its traces in one round."""
        self._scheduled_seconds = defaultdict[Part, float](float)
        self._pool, self._ahead = pool, Ahead(pool, context)
        self._foreseen: _Foreseen | None = None

    def parts(self) -> list[PlanPart]:
        sizes = self._planned | self._sizes
        return [PlanPart(name, min(self._done[name], size), size) for name, size in sizes.items() if size]

    def look_ahead(self) -> None:
        """Lets the pool start on the plan, before its outcomes are asked for."""
        if self._pool.width > 1 and not self._foreseen:
            _ = self._first_check
            self._foresee()

    def histories(self, regressions: Part, endless: bool) -> Part:
        """`regressions` come right after the first check. With `endless`, the random part repeats."""
        seconds, earlier = defaultdict[Part, float](float), self._pool.worker_seconds
        yield from _timed(self._first_round(regressions, endless), seconds)
        # What the traces would have taken in a row, so that a wider pool does not leave the scheduler less.
        in_a_row = self._pool.worker_seconds - earlier
        yield from self._in_spare_time(max(sum(seconds.values()) - sum(self._scheduled_seconds.values()), in_a_row))
        # The lanes go on with the next round while the last traces of one end.
        for parts, _ in itertools.pairwise(map(self._random, itertools.count(1))) if endless else ():
            yield from _in_turn(*self._with_the_scheduler(parts))

    def give_up(self) -> None:
        self._ahead.drop_all()

    def gathered(self) -> Part:
        """The traces that have been run, and were still to be yielded."""
        while self._gathered:
            yield self._gathered.popleft()
        for name, history in self._ahead.leftovers():
            self._done[name] += _cost(history) if name == RANDOM else 1
            yield history

    def _first_round(self, regressions: Part, endless: bool) -> Part:
        for history in self._first_check:
            self._done[_SCENARIOS] += 1
            yield history
        foreseen = self._foreseen or self._foresee()
        for history in regressions:
            yield retried(partial(run_trace, self._context, _whole(history)), first=history)
        yield from foreseen.scenarios
        if len(self._context.absent) != foreseen.absent:
            self.give_up()
            foreseen = self._foresee(has_scenarios=False)
        self._scheduled = list(self._scheduler_parts(endless))
        others = self._with_the_scheduler(foreseen.random, is_first=True)
        yield from _in_turn(*foreseen.directed, self._held_races(endless), *others)

    def _held_races(self, endless: bool) -> Part:
        """Yields the likeliest of the scenarios' races with a moved pause point, or in a timed job all of them."""
        if count := self._planned[_HELD]:
            histories = self._alone(held_races(self._context, self._scenarios, self._tested))
            for history in itertools.islice(histories, None if endless else count):
                self._done[_HELD] += 1
                yield history
            self._done[_HELD] = count

    @cached_property
    def _scenarios(self) -> list[Trace]:
        return list(self._context.suite.generator.scenarios(self._limits))

    @cached_property
    def _first_check(self) -> Part:
        return self._ahead.started(
            _SCENARIOS, [partial(first_check, smoke_test=smoke_test) for smoke_test in self._scenarios[:1]]
        )

    def _foresee(self, has_scenarios: bool = True) -> _Foreseen:
        def part(name: str, tasks: Iterable[Task[History | None]], **options: Any) -> Part:
            return self._unmasked(name, self._ahead.started(name, tasks, **options))

        scenarios = part(_SCENARIOS, map(_offered, self._scenarios[1:] if has_scenarios else ()))
        long = ((place, directed(trace)) for place, trace in enumerate(self._sweeps()) if is_long(trace))
        kills = self._plan.aimed_kills * self._can(DURABLE, Step(KILL))
        others = [
            part(_SWEEPS, map(directed, self._sweeps()), long=long),
            part(_DISTURBED, self._disturbed(self._scenarios)),
            self._counted("aimed kills", aimed_kills(self._pool, self._context, self._examples, kills), 2 * kills),
        ]
        self._foreseen = _Foreseen(scenarios, others, self._random(0), len(self._context.absent))
        return self._foreseen

    def _with_the_scheduler(self, parts: list[Part], is_first: bool = False) -> list[Part]:
        scheduled = []
        for name, part, count in self._scheduled:
            limited = self._alone(_limited(_timed(part, self._scheduled_seconds), count))
            scheduled.append(self._counted(name, limited, count) if is_first else limited)
        return [parts[0], *scheduled, *parts[1:]]

    def _counted(self, name: str, part: Part, guess: int) -> Part:
        """Counts a directed part whose size is known only at its end. Until then, one trace at least is left."""

        def counting() -> Part:
            for history in part:
                self._done[name] += 1
                self._sizes[name] = max(guess, self._done[name] + 1)
                yield history
            self._sizes[name] = self._done[name]

        self._sizes[name] = guess
        return counting()

    def _alone(self, part: Part) -> Part:
        """The scheduler tells a blocked call by the clock, and each of its traces follows from the one before."""
        while True:
            with self._pool.at_rest():
                history = next(part, None)
            if history is None:
                return
            yield history

    def _scheduler_parts(self, endless: bool) -> Iterator[tuple[str, Part, int]]:
        context, plan = self._context, self._plan
        seed = f"{self._seed}:{context.suite.name}"
        prefixes = Prefixes(context, self._limits, self._examples, seed, self._masking.skipped)
        if self._can(LINEARIZABLE, Step("", client=1, stops=())):
            yield "schedules", Switches(context, prefixes, self._seed).histories(), plan.schedules
        if self._can(DURABLE, Step("", kill_after_us=0, stops=())):
            yield "kills at a line", line_kills(context, prefixes, at_every_line=endless), plan.line_kills
        if self._can(CANCEL_SAFE, Step("", cancel=True, stops=())):
            yield "cancellations", cancellations(context, prefixes), max(plan.schedules // 4, 8 * plan.minimum_hits)

    def _in_spare_time(self, other_seconds: float) -> Part:
        """What a schedule costs beside a plain trace differs a hundredfold between stores, so no count suits all."""
        seconds = self._scheduled_seconds
        left = {part: self._alone(_limited(part, _SPARE_ROUNDS * count)) for _, part, count in self._scheduled}
        while left and sum(seconds.values()) < self._plan.spare_time * other_seconds:
            part, began = min(left, key=seconds.__getitem__), time.monotonic()
            history = next(left[part], None)
            seconds[part] += time.monotonic() - began
            if history:
                yield history
            else:
                del left[part]

    @cached_property
    def _planned(self) -> dict[str, int]:
        scenarios = list(self._context.suite.generator.scenarios(self._limits))
        moved, plan = Step("", client=1, stops=(), as_hold=True), self._plan
        of_holds = (rule.name for rule in self._context.suite.rules.values() if rule.needs == "hold")
        moves_pauses = plan.share and any(self._can(rule, moved) for rule in of_holds)
        return {
            _SCENARIOS: len(scenarios),
            _SWEEPS: sum(1 for _ in self._sweeps()),
            _DISTURBED: sum(1 for _ in self._disturbed(scenarios)),
            _HELD: plan.held_races if moves_pauses else 0,
            RANDOM: int(plan.calls / self._context.suite.cost),
        }

    def _unmasked(self, name: str, histories: Iterable[History | None]) -> Part:
        """A trace that a common fault cuts short is run again, with that fault's rule left unjudged."""
        for history in histories:
            self._done[name] += 1
            if history is None:
                continue
            yield self._observed(name, history)
            config = self._context.suite.model.ignoring(history.config, self._masking.rules)
            if history.failure and history.failure.rule in self._masking.rules and config != history.config:
                again = directed(Trace(config, _whole(history).steps))
                yield self._observed(name, self._pool.run(self._context, again))
        if name:
            # It may be shorter than was planned, if a call has since turned out to be absent.
            self._sizes[name] = self._done[name]

    def _observed(self, name: str, history: History) -> History:
        if name == _SCENARIOS:
            self._examples.consider(history)
            if self._plan.learns:
                self._learner.listen(history)
        self._masking.observe(history)
        return history

    def _explorations(
        self, name: str, seed: str, mode: Mode, indices: Iterable[int], **options: Any
    ) -> Lookahead[History]:
        def run(index: int, context: RunContext) -> History:
            ignored = self._masking.rules if index % 4 else ()
            return retried(partial(explore, context, self._limits, f"{seed}:{index}", mode, ignored, self._skipped))

        tasks = (partial(run, index) for index in indices)
        return self._ahead.add(name, tasks, cache_key=lambda: len(self._masking.rules), **options)

    def _sweeps(self) -> Iterator[Trace]:
        """What was awkward to store may be just as awkward to load."""
        sweeps = self._some(self._context.suite.generator.sweeps(self._limits))
        return map(nemesis.with_a_last_reopen, sweeps) if self._can(DURABLE, Step(REOPEN)) else sweeps

    def _disturbed(self, scenarios: list[Trace]) -> Iterator[Task[History | None]]:
        if self._can(LINEARIZABLE, Step("", client=1, process=1)):
            shared = itertools.chain.from_iterable(map(nemesis.with_a_second_process, scenarios))
            yield from map(_offered, self._some(shared))
        if self._can(DURABLE, Step(REOPEN)):
            yield from map(_offered, self._some(map(nemesis.with_reopens, scenarios)))
        if self._can(DURABLE, Step(KILL)):
            count = self._plan.directed_kills
            in_holds = nemesis.with_a_kill_in_a_hold(scenarios)[: (count + 3) // 4]
            yield from itertools.starmap(followed, in_holds)
            between_calls = [one for trace in scenarios for one in nemesis.with_a_kill(self._context.suite, trace)]
            yield from map(_offered, between_calls[: count - len(in_holds)])

    def _some(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        draw = random.Random(self._seed).random
        return (trace for trace in traces if draw() < self._plan.share)

    def _can(self, rule: str, step: Step) -> bool:
        return rule in self._tested and not self._context.lacks(step)

    def _random(self, number: int) -> list[Part]:
        """The parts of one round, without the scheduler's."""
        return list(self._random_parts(number))

    def _random_parts(self, number: int) -> Iterator[Part]:
        plan, seed = self._plan, f"{self._seed}:{self._context.suite.name}:{number}"
        calls = plan.calls / self._context.suite.cost

        def directed_at_first(name: str, part: Part, guess: int) -> Part:
            return part if number else self._counted(name, part, guess)

        yield self._plain(self._explorations(RANDOM, seed, "plain", itertools.count(), calls=calls), calls)
        if self._can(LINEARIZABLE, Step("", client=1)):
            yield directed_at_first("races", self._races(seed), plan.overlaps * _RACES_PER_OVERLAP)
            yield self._explored(seed, "overlap", plan.overlaps)
        if self._can(DURABLE, Step(REOPEN)):
            yield self._explored(seed, "reopen", plan.reopens)
        if self._can(DURABLE, Step(KILL)):
            yield self._explored(seed, "kill", plan.kills)
        yield directed_at_first("traces with words", self._words(number), plan.word_calls // _MIN_CALLS_IN_A_TRACE)
        yield directed_at_first("long lives", self._soak_tests(number), min(plan.soak, 1))
        if plan.examples or (self._database and number == 0):
            yield self._machine(seed, saved_examples=number == 0)

    def _plain(self, lookahead: Lookahead[History], calls: float) -> Part:
        spent, histories = 0, self._pool.results(lookahead)
        while spent < calls:
            history = next(histories)
            spent += _cost(history)
            self._done[RANDOM] += _cost(history)
            self.progress = 0.9 * min(spent / calls, 1)
            yield history
        self._ahead.drop(lookahead)

    def _races(self, seed: str) -> Part:
        """They come from the scenarios, so the pool hears of them only once those are over."""
        traces = races(self._examples, 1 if self._context.lacks(Step("", process=1)) else 2, seed)
        yield from self._ahead.started(
            "", map(running, itertools.islice(traces, self._plan.overlaps * _RACES_PER_OVERLAP))
        )

    @cached_property
    def _worded(self) -> Iterator[Trace]:
        """It goes on from round to round."""
        dictionary = Dictionary()
        if self._plan.learns:
            with self._pool.at_rest():
                dictionary = self._learner.dictionary(self._scenarios[0])
        return self._with_words(dictionary.forms(Choices(self._seed.encode())))

    def _with_words(self, words: Iterable[Word]) -> Iterator[Trace]:
        return worded(self._context.suite, self._limits, words, self._can(DURABLE, Step(REOPEN)))

    def _words(self, number: int) -> Part:
        """Some come from the scenarios' replies, so the pool hears of them only once those are over."""
        if self._plan.word_calls and (number or self._plan.share):
            calls = self._plan.word_calls / self._context.suite.cost**0.5 / (_LATER_ROUNDS if number else 1)
            traces = [*self._with_words(() if number else demanded(self._given)), *within(self._worded, calls)]
            yield from self._unmasked("", self._ahead.started("", map(read_at_the_end, traces)))

    def _soak_tests(self, number: int) -> Part:
        can = self._can(DURABLE, Step(REOPEN)), self._can(DURABLE, Step(KILL)) and self._plan.kills > 0
        soak_tests = soak_runs(self._context.suite, self._limits, self._plan, self._seed, number, *can)
        tasks = [replace(soak, ignored=self._masking.skipped) for soak in soak_tests]
        yield from self._ahead.started("", tasks, long=enumerate(tasks))

    def _explored(self, seed: str, mode: Mode, traces: int) -> Part:
        return self._ahead.results(self._explorations("", f"{seed}:{mode}", mode, range(traces)))

    def _machine(self, seed: str, saved_examples: bool) -> Part:
        """Hypothesis is slow to import, so that waits until after the scenarios, unless the pool can start early."""

        def start() -> Part:
            from statecert.generate.machine import MachineRunner

            runner = MachineRunner(self._context, self._database, self._gathered)
            return runner.histories(max(self._plan.examples, 1), seed, saved_examples, self._run_early)

        def in_its_turn() -> Part:
            yield from start()

        return start() if self._pool.width > 1 else in_its_turn()

    def _run_early(self, task: Task[list[History]]) -> Iterator[list[History]]:
        return self._ahead.started("", [task], long=[(0, task)])


def _offered(scenario: Trace) -> Task[History | None]:
    """One that needs an optional call which the target lacks has nothing to show, and opening a store is costly."""

    def run(context: RunContext) -> History | None:
        is_offered = (context.absent & context.suite.optional).isdisjoint(step.call for step in scenario.steps)
        return directed(scenario)(context) if is_offered else None

    return run


def _whole(history: History) -> Trace:
    return Trace(history.config, (*history.trace.steps, *history.unsent))


def _cost(history: History) -> int:
    return max(len(history.tape), _MIN_CALLS_IN_A_TRACE)


def _limited(part: Part, schedules: float) -> Part:
    while schedules > 0 and (history := next(part, None)):
        schedules -= 1 if history.counts["schedules"] else _SURVEY_SHARE
        yield history


def _timed(part: Part, seconds: defaultdict[Part, float]) -> Part:
    """Adds up the time that its traces take, without that of examining their failures."""
    while True:
        began, history = time.monotonic(), next(part, None)
        seconds[part] += time.monotonic() - began
        if history is None:
            return
        yield history


def _in_turn(*parts: Part) -> Part:
    """A trace from each part in turn, so that a job cut short has done some of every kind."""
    left = deque(parts)
    while left:
        part = left.popleft()
        for history in itertools.islice(part, 1):
            left.append(part)
            yield history
