"""The order in which one suite is tested. Each part runs its traces one at a time, and yields their outcomes."""

import itertools
import random
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

from statecert.drive.bench import Bench
from statecert.drive.case import run_trace
from statecert.drive.first_check import first_check
from statecert.generate import nemesis
from statecert.generate.cuts import cancellations, line_kills
from statecert.generate.examples import Examples
from statecert.generate.explorer import Mode, explore
from statecert.generate.kills import aimed_kills
from statecert.generate.masking import Masking
from statecert.generate.plan import Plan
from statecert.generate.races import races
from statecert.generate.situations import Situations
from statecert.generate.switches import Switches
from statecert.judge.history import Outcome
from statecert.models.rules import CANCEL_SAFE, DURABLE, LINEARIZABLE
from statecert.models.trace import KILL, REOPEN, Step, Trace
from statecert.reports.plan_done import RANDOM
from statecert.reports.result import PlanPart
from statecert.strategies.generator import Reach

_MIN_CALLS_IN_A_TRACE = 25
"""What a trace counts for at least, so that a backend which fails at once does not get ten times as many."""
_RACES_PER_OVERLAP = 5
"""A race is so short that this many cost about as much as one random trace with overlaps."""
_SURVEY_SHARE = 0.25
"""What a trace of the scheduler counts for if it stopped nothing."""
_SPARE_ROUNDS = 10
"""How many times its planned traces the scheduler may add in its spare time."""

_SCENARIOS, _SWEEPS, _DISTURBED = "scenarios", "sweeps", "scenarios with a restart or a second process"

Part = Iterator[Outcome]


class Campaign:
    def __init__(self, bench: Bench, rules: Collection[str], plan: Plan, seed: str, database: Path | None) -> None:
        """`rules` are the names of the selected ones. `database` is the folder of Hypothesis's examples."""
        self.progress = 0.0
        self.gathered: deque[Outcome] = deque()
        """Outcomes that are still to be yielded. Hypothesis runs many traces before it returns."""
        self._bench, self._rules, self._plan, self._seed, self._database = bench, rules, plan, seed, database
        self._reach = Reach(bench.strict, bench.capabilities, plan.sizes, bench.absent)
        self._examples = Examples(bench.suite)
        self._done: Counter[str] = Counter()
        self._masking = Masking()
        self._scheduled: list[tuple[Part, int]] = []
        """The scheduler's parts, which go on from round to round, each with its traces in one round."""
        self._scheduled_seconds = defaultdict[Part, float](float)

    def parts(self) -> list[PlanPart]:
        return [PlanPart(name, min(self._done[name], size), size) for name, size in self._planned.items() if size]

    def outcomes(self, regressions: Part, endless: bool) -> Part:
        """`regressions` come right after the first check. With `endless`, the random part repeats."""
        seconds = defaultdict[Part, float](float)
        yield from _timed(self._first_round(regressions, endless), seconds)
        yield from self._in_spare_time(sum(seconds.values()) - sum(self._scheduled_seconds.values()))
        for number in itertools.count(1) if endless else ():
            yield from _in_turn(*self._random(number))

    def _first_round(self, regressions: Part, endless: bool) -> Part:
        scenarios = list(self._bench.suite.generator.scenarios(self._reach))
        yield from self._counted(_SCENARIOS, map(partial(first_check, self._bench), scenarios[:1]))
        yield from regressions
        yield from self._unmasked(_SCENARIOS, self._scenario, self._offered(_SCENARIOS, scenarios[1:]))
        self._scheduled = list(self._scheduler_parts(endless))
        yield from _in_turn(
            self._unmasked(_SWEEPS, self._directed, self._sweeps()),
            self._unmasked(_DISTURBED, self._directed, self._offered(_DISTURBED, self._disturbed(scenarios))),
            aimed_kills(self._bench, self._examples, self._plan.aimed_kills * self._can(DURABLE, Step(KILL))),
            *self._random(0),
        )

    def _scheduler_parts(self, endless: bool) -> Iterator[tuple[Part, int]]:
        bench, plan = self._bench, self._plan
        situations = Situations(bench, self._reach, self._examples, f"{self._seed}:{bench.suite.name}")
        if self._can(LINEARIZABLE, Step("", client=1, stops=())):
            yield Switches(bench, situations, self._seed).outcomes(), plan.schedules
        if self._can(DURABLE, Step("", kill_after_us=0, stops=())):
            yield line_kills(bench, situations, at_every_line=endless), plan.line_kills
        if self._can(CANCEL_SAFE, Step("", cancel=True, stops=())):
            yield cancellations(bench, situations), max(plan.schedules // 4, 4 * plan.minimum_hits)

    def _in_spare_time(self, other_seconds: float) -> Part:
        """What a schedule costs beside a plain trace differs a hundredfold between stores, so no count suits all."""
        seconds = self._scheduled_seconds
        left = {part: _limited(part, _SPARE_ROUNDS * count) for part, count in self._scheduled}
        while left and sum(seconds.values()) < self._plan.spare_time * other_seconds:
            part, began = min(left, key=seconds.__getitem__), time.monotonic()
            outcome = next(left[part], None)
            seconds[part] += time.monotonic() - began
            if outcome:
                yield outcome
            else:
                del left[part]

    @cached_property
    def _planned(self) -> dict[str, int]:
        scenarios = list(self._bench.suite.generator.scenarios(self._reach))
        return {
            _SCENARIOS: len(scenarios),
            _SWEEPS: sum(1 for _ in self._sweeps()),
            _DISTURBED: sum(1 for _ in self._disturbed(scenarios)),
            RANDOM: int(self._plan.calls / self._bench.suite.cost),
        }

    def _offered(self, name: str, scenarios: Iterable[Trace]) -> Iterator[Trace]:
        """One that needs an optional call which the target lacks has nothing to show, and opening a store is costly."""
        for trace in scenarios:
            if (self._bench.absent & self._bench.suite.optional).isdisjoint(step.call for step in trace.steps):
                yield trace
            else:
                self._done[name] += 1

    def _counted(self, name: str, part: Part) -> Part:
        for outcome in part:
            self._done[name] += 1
            yield outcome

    def _unmasked(self, name: str, run: Callable[[Trace], Outcome], traces: Iterable[Trace]) -> Part:
        """A trace that a common fault cuts short is run again, with that fault's rule left unjudged."""
        for outcome in self._counted(name, map(run, traces)):
            self._masking.observe(outcome)
            yield outcome
            config = self._bench.suite.model.ignoring(outcome.config, self._masking.rules)
            if outcome.failure and outcome.failure.rule in self._masking.rules and config != outcome.config:
                again = run(Trace(config, (*outcome.trace.steps, *outcome.unsent)))
                self._masking.observe(again)
                yield again

    def _explore(self, seed: str, index: int, mode: Mode = "plain") -> Outcome:
        ignored = self._masking.rules if index % 4 else ()
        return explore(self._bench, self._reach, f"{seed}:{index}", mode, ignored)

    def _directed(self, trace: Trace) -> Outcome:
        self._bench.port.careful = True
        outcome = run_trace(self._bench, trace, audited=True)
        self._bench.port.careful = False
        return outcome

    def _scenario(self, trace: Trace) -> Outcome:
        outcome = self._directed(trace)
        self._examples.consider(outcome)
        return outcome

    def _sweeps(self) -> Iterator[Trace]:
        """What was awkward to store may be just as awkward to load."""
        sweeps = self._some(self._bench.suite.generator.sweeps(self._reach))
        return map(nemesis.with_a_last_reopen, sweeps) if self._can(DURABLE, Step(REOPEN)) else sweeps

    def _disturbed(self, scenarios: list[Trace]) -> Iterator[Trace]:
        if self._can(LINEARIZABLE, Step("", client=1, process=1)):
            yield from self._some(itertools.chain.from_iterable(map(nemesis.with_a_second_process, scenarios)))
        if self._can(DURABLE, Step(REOPEN)):
            yield from self._some(map(nemesis.with_reopens, scenarios))
        if self._can(DURABLE, Step(KILL)):
            count = self._plan.directed_kills
            killed = nemesis.with_a_kill_in_a_hold(scenarios)[: (count + 3) // 4]
            killed += [one for trace in scenarios for one in nemesis.with_a_kill(self._bench.suite, trace)]
            yield from killed[:count]

    def _some(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        draw = random.Random(self._seed).random
        return (trace for trace in traces if draw() < self._plan.share)

    def _can(self, rule: str, step: Step) -> bool:
        return rule in self._rules and not self._bench.lacks(step)

    def _random(self, number: int) -> Iterator[Part]:
        """The parts of one round."""
        plan, seed = self._plan, f"{self._seed}:{self._bench.suite.name}:{number}"
        yield self._plain(seed)
        for part, count in self._scheduled:
            yield _limited(_timed(part, self._scheduled_seconds), count)
        if self._can(LINEARIZABLE, Step("", client=1)):
            traces = races(self._examples, 1 if self._bench.lacks(Step("", process=1)) else 2, seed)
            yield map(partial(run_trace, self._bench), itertools.islice(traces, plan.overlaps * _RACES_PER_OVERLAP))
            yield self._explored(seed, "overlap", plan.overlaps)
        if self._can(DURABLE, Step(REOPEN)):
            yield self._explored(seed, "reopen", plan.reopens)
        if self._can(DURABLE, Step(KILL)):
            yield self._explored(seed, "kill", plan.kills)
        if plan.examples or (self._database and number == 0):
            yield self._machine(seed, saved_examples=number == 0)

    def _plain(self, seed: str) -> Part:
        spent, calls = 0, self._plan.calls / self._bench.suite.cost
        for index in itertools.count():
            if spent >= calls:
                return
            outcome = self._explore(seed, index)
            cost = max(len(outcome.tape), _MIN_CALLS_IN_A_TRACE)
            spent += cost
            self._done[RANDOM] += cost
            self.progress = 0.9 * min(spent / calls, 1)
            yield outcome

    def _explored(self, seed: str, mode: Mode, traces: int) -> Part:
        return (self._explore(f"{seed}:{mode}", index, mode) for index in range(traces))

    def _machine(self, seed: str, saved_examples: bool) -> Part:
        from statecert.generate.machine import MachineRunner

        runner = MachineRunner(self._bench, self._database, self.gathered)
        yield from runner.outcomes(max(self._plan.examples, 1), seed, saved_examples)


def _limited(part: Part, schedules: float) -> Part:
    while schedules > 0 and (outcome := next(part, None)):
        schedules -= 1 if outcome.counts["schedules"] else _SURVEY_SHARE
        yield outcome


def _timed(part: Part, seconds: defaultdict[Part, float]) -> Part:
    """Adds up the time that its traces take, without that of examining their failures."""
    while True:
        began, outcome = time.monotonic(), next(part, None)
        seconds[part] += time.monotonic() - began
        if outcome is None:
            return
        yield outcome


def _in_turn(*parts: Part) -> Part:
    """A trace from each part in turn, so that a job cut short has done some of every kind."""
    left = deque(parts)
    while left:
        part = left.popleft()
        for outcome in itertools.islice(part, 1):
            left.append(part)
            yield outcome
