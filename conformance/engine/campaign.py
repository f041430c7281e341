"""The order in which one suite is tested."""

import itertools
import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from statecert.engine import disturbances
from statecert.engine.aiming import aimed_kills
from statecert.engine.case import run_trace
from statecert.engine.explorer import explore
from statecert.engine.ledger import Ledger
from statecert.engine.live_port import adapter_mistake
from statecert.engine.outcome import Outcome
from statecert.engine.plan import Plan
from statecert.engine.races import races
from statecert.engine.specimens import Specimens
from statecert.engine.steadying import steadied
from statecert.engine.walk import Mode
from statecert.models.rules import DURABLE, LINEARIZABLE
from statecert.models.trace import KILL, REOPEN, Step, Trace
from statecert.strategies.generator import Reach

_EXAMPLES_IN_A_CHUNK = 30
"""Hypothesis keeps every example of a run in memory, and cannot be stopped by a clock."""
_MIN_CALLS_IN_A_TRACE = 25
"""What a trace counts for at least, so that a backend which fails at once does not get ten times as many."""
_RACES_IN_A_TURN = 5
"""A race is so short that this many cost about as much as one random trace with overlaps."""


class Campaign:
    def __init__(
        self,
        ledger: Ledger,
        plan: Plan,
        seed: str,
        database: Path | None = None,
        on_outcome: Callable[[Outcome], None] | None = None,
    ) -> None:
        self.ledger = ledger
        self.progress = 0.0
        self._bench, self._plan, self._seed, self._database = ledger.bench, plan, seed, database
        self._on_outcome = on_outcome
        self._reach = Reach(self._bench.strict, self._bench.capabilities, plan.sizes)
        self._specimens = Specimens(self._bench.suite.model)

    def work(self, saved: Sequence[Trace], endless: bool) -> Iterator[None]:
        """Yields after each trace, or each chunk of races or examples, so that the job can stop or switch suites."""
        scenarios = list(self._bench.suite.generator.scenarios(self._reach))
        self._first_check(scenarios[0])
        first_round = _in_turn(
            self._directed(self._sweeps()),
            self._directed(self._disturbed(scenarios)),
            self._aimed_kills(),
            *self._random(0),
        )
        stages = [self._saved(saved), self._directed(scenarios[1:], as_specimens=True), first_round]
        later = (_in_turn(*self._random(number)) for number in itertools.count(1)) if endless else ()
        for stage in itertools.chain(stages, later):
            for _ in stage:
                if self.ledger.is_hopeless:
                    return
                yield

    def _record(self, outcome: Outcome) -> None:
        if self._on_outcome:
            self._on_outcome(outcome)
        failure = outcome.failure
        if failure and failure.rule not in self.ledger.findings and self.ledger.is_selected(failure.rule):
            outcome = steadied(self._bench, outcome, failure)
        self.ledger.record(outcome)

    def _first_check(self, tour: Trace) -> None:
        """An adapter that cannot open a store or frame a reply is told so, and no backend is accused."""
        outcome = run_trace(self._bench, tour, audited=True)
        failure = outcome.failure
        if failure and failure.breakdown and (failure.breakdown.kind == "garbled" or failure.pending[0] == "open"):
            method = failure.pending[0]
            common = method in ("open", "close", "release")
            raise adapter_mistake(method if common else f"{self._bench.suite.name}/{method}", failure.breakdown)
        self._record(outcome)

    def _saved(self, traces: Sequence[Trace]) -> Iterator[None]:
        for trace in traces:
            self._record(run_trace(self._bench, trace))
            yield

    def _directed(self, traces: Iterable[Trace], as_specimens: bool = False) -> Iterator[None]:
        """No generator, whose locals would keep a large trace in memory while other suites take their turns."""

        def run(trace: Trace) -> None:
            self._bench.port.careful = True
            outcome = run_trace(self._bench, trace, audited=True)
            self._bench.port.careful = False
            if as_specimens:
                self._specimens.consider(outcome)
            self._record(outcome)

        return map(run, traces)

    def _sweeps(self) -> Iterator[Trace]:
        """What was awkward to store may be just as awkward to load."""
        sweeps = self._some(self._bench.suite.generator.sweeps(self._reach))
        return map(disturbances.with_a_last_reopen, sweeps) if self._can(DURABLE, Step(REOPEN)) else sweeps

    def _disturbed(self, scenarios: list[Trace]) -> Iterator[Trace]:
        if self._can(LINEARIZABLE, Step("", client=1, process=1)):
            yield from self._some(itertools.chain.from_iterable(map(disturbances.with_a_second_process, scenarios)))
        if self._can(DURABLE, Step(REOPEN)):
            yield from self._some(map(disturbances.with_reopens, scenarios))
        if self._can(DURABLE, Step(KILL)):
            count = self._plan.directed_kills
            killed = disturbances.with_a_kill_in_a_hold(scenarios)[: (count + 3) // 4]
            killed += [one for trace in scenarios for one in disturbances.with_a_kill(self._bench.suite, trace)]
            yield from killed[:count]

    def _some(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        draw = random.Random(self._seed).random
        return (trace for trace in traces if draw() < self._plan.share)

    def _aimed_kills(self) -> Iterator[None]:
        count = self._plan.aimed_kills if self._can(DURABLE, Step(KILL)) else 0
        for outcome in aimed_kills(self._bench, self._specimens, count):
            self._record(outcome)
            yield

    def _races(self, seed: str) -> Iterator[None]:
        traces = races(self._specimens, 1 if self._bench.lacks(Step("", process=1)) else 2, seed)
        for _ in range(self._plan.overlaps):
            for trace in itertools.islice(traces, _RACES_IN_A_TURN):
                self._record(run_trace(self._bench, trace))
            yield

    def _can(self, rule: str, step: Step) -> bool:
        return self.ledger.is_selected(rule) and not self._bench.lacks(step)

    def _random(self, number: int) -> Iterator[Iterator[None]]:
        """The parts of one round."""
        plan, seed = self._plan, f"{self._seed}:{self._bench.suite.name}:{number}"
        yield self._plain(seed)
        if self._can(LINEARIZABLE, Step("", client=1)):
            yield self._races(seed)
            yield self._explored(seed, "overlap", plan.overlaps)
        if self._can(DURABLE, Step(REOPEN)):
            yield self._explored(seed, "reopen", plan.reopens)
        if self._can(DURABLE, Step(KILL)):
            yield self._explored(seed, "kill", plan.kills)
        if plan.examples or (self._database and number == 0):
            yield self._machine(seed, saved_examples=number == 0)

    def _plain(self, seed: str) -> Iterator[None]:
        spent, calls = 0, self._plan.calls / self._bench.suite.cost
        for index in itertools.count():
            if spent >= calls:
                return
            outcome = explore(self._bench, self._reach, f"{seed}:{index}")
            self._record(outcome)
            spent += max(len(outcome.tape), _MIN_CALLS_IN_A_TRACE)
            self.progress = 0.9 * min(spent / calls, 1)
            yield

    def _explored(self, seed: str, mode: Mode, traces: int) -> Iterator[None]:
        for index in range(traces):
            self._record(explore(self._bench, self._reach, f"{seed}:{mode}:{index}", mode))
            yield

    def _machine(self, seed: str, saved_examples: bool) -> Iterator[None]:
        from statecert.machines.driver import Drive

        drive = Drive(self._bench, self._reach, self._record, self._database)
        left = max(self._plan.examples, 1)
        for chunk in itertools.count():
            if left <= 0:
                return
            left -= max(drive.run(min(left, _EXAMPLES_IN_A_CHUNK), f"{seed}:{chunk}", saved_examples and not chunk), 1)
            yield


def _in_turn(*parts: Iterator[None]) -> Iterator[None]:
    """A trace from each part in turn, so that a job cut short has done some of every kind."""
    left = deque(parts)
    while left:
        part = left.popleft()
        for _ in part:
            left.append(part)
            yield
            break
