"""The suite's state machine as a part of a job: under the job's own settings, and yielding histories like any other.

Hypothesis takes nearly any exception for a failing example, which it saves and runs again. Here it is told only of
judged failures. Anything else is carried past it, and raised once the histories gathered so far are safe.
"""

import itertools
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import hypothesis
from hypothesis.control import current_build_context
from hypothesis.database import DirectoryBasedExampleDatabase
from hypothesis.errors import (
    Flaky,
    FlakyStrategyDefinition,
    StopTest,
    Unsatisfiable,
    UnsatisfiedAssumption,
)
from hypothesis.stateful import run_state_machine_as_test

from statecert.drive.accidents import retried
from statecert.drive.context import RunContext
from statecert.drive.executor import Executor, run_trace
from statecert.generate.state_machine import RuleBroken, SuiteMachine, machine_class
from statecert.judge.history import History
from statecert.strategies.generator import Generator
from statecert.suite.sampling import scratch_home
from statecert.suite.suite import Suite

_EXAMPLES_IN_A_CHUNK = 30
"""Hypothesis keeps every example of a run in memory, and cannot be stopped by a clock."""
_EPISODES_IN_AN_EXAMPLE = 6
_EXAMPLES = "examples"
"""Among a history's counts: 1, unless Hypothesis gave it up before its first step."""

_PART_OF_THE_SEARCH = (RuleBroken, StopTest, UnsatisfiedAssumption, FlakyStrategyDefinition)
"""The last is raised when a backend answers the same calls in two ways, which its contract may well allow."""


class _Leave(KeyboardInterrupt):
    """Ends Hypothesis's run at once. It neither saves nor replays an example that raised a KeyboardInterrupt."""


class _FailuresOnly(DirectoryBasedExampleDatabase):
    """A signal's handler can also raise between two examples, where the machine does not see it."""

    has_failure = False

    def save(self, key: bytes, value: bytes) -> None:
        if self.has_failure:
            super().save(key, value)


class _Chunk:
    """One run of Hypothesis."""

    def __init__(
        self, context: RunContext, examples: int, database: _FailuresOnly | None, known_rules: set[str]
    ) -> None:
        self.context, self.left, self.database, self.known_rules = context, examples, database, known_rules
        self.histories: list[History] = []
        self.is_over = False
        self.error: BaseException | None = None


class _JobMachine(SuiteMachine):
    def __init__(self, chunk: _Chunk) -> None:
        super().__init__()
        self._chunk = chunk
        self._handled_by_caller = sys.exception()

    @property
    def _context(self) -> RunContext:
        return self._chunk.context

    def teardown(self) -> None:
        try:
            error = sys.exception()
            if error and error is not self._handled_by_caller and not isinstance(error, _PART_OF_THE_SEARCH):
                raise error
            super().teardown()
        except _PART_OF_THE_SEARCH:
            raise
        except BaseException as error:
            self._chunk.error = error
            raise _Leave from None

    def _finish(self, executor: Executor) -> None:
        chunk = self._chunk
        chunk.histories.append(executor.history)
        first = executor.finish(reads_back=True)
        history = chunk.histories[-1] = retried(lambda: run_trace(chunk.context, first.trace), first)
        history.counts[_EXAMPLES] = int(self._taken is not None or first.failure is not None)
        chunk.left -= history.counts[_EXAMPLES]
        if first.failure is None:
            return
        chunk.is_over = _ends_a_chunk(history, chunk.known_rules)
        if chunk.is_over and history.failure and not history.failure.call_error:
            if chunk.database:
                chunk.database.has_failure = True
            raise RuleBroken
        # An example that ran out of choices is over already, and rejecting it would be an error.
        if not isinstance(sys.exception(), StopTest):
            hypothesis.reject()


def _ends_a_chunk(history: History, known_rules: set[str]) -> bool:
    """Tells whether the failure must be examined before more is sent: it is under a new rule, or is a call error."""
    failure = history.failure
    return failure is not None and (failure.call_error is not None or failure.rule not in known_rules)


@cache
def _machine_of(suite: Suite) -> type[_JobMachine]:
    return machine_class(suite, _JobMachine)


class MachineRunner:
    def __init__(self, context: RunContext, database: Path | None, gathered: deque[History]) -> None:
        """Histories wait in `gathered` until they are yielded, so that a job which ends before then still has them."""
        self._context, self._gathered = context, gathered
        self._folder = database / context.suite.name if database else None
        self._machine = _machine_of(context.suite)
        self._known_rules: set[str] = set()
        """Hypothesis stops at a failure, so it hears of each rule once."""

    def histories(self, examples: int, seed: str, saved_examples: bool) -> Iterator[History]:
        for number in itertools.count():
            size = min(examples, _EXAMPLES_IN_A_CHUNK)
            database = _FailuresOnly(self._folder) if self._folder else None
            chunk = _Chunk(self._context, size, database, self._known_rules)
            try:
                self._run(chunk, f"{seed}:{number}", saved_examples and not number)
            finally:
                self._gathered.extend(chunk.histories)
            failures = (history.failure for history in chunk.histories if history.failure)
            self._known_rules.update(failure.rule for failure in failures if not failure.call_error)
            examples -= max(size - chunk.left, 1) if chunk.is_over else size
            while self._gathered:
                yield self._gathered.popleft()
            if examples <= 0:
                return

    def _run(self, chunk: _Chunk, seed: str, saved_examples: bool) -> None:
        @hypothesis.seed(zlib.crc32(seed.encode()))
        def new_machine() -> _JobMachine:
            if chunk.is_over or chunk.left <= 0:
                raise _Leave
            if current_build_context().is_final:
                # The exception came between two examples. With nothing to replay, Hypothesis hands it back.
                raise StopTest(0)
            return self._machine(chunk)

        settings, handled_by_caller = self._settings(chunk, saved_examples), sys.exception()
        try:
            with scratch_home():
                run_state_machine_as_test(new_machine, settings=settings)  # type: ignore[arg-type]
        except (_Leave, Flaky, Unsatisfiable, *_PART_OF_THE_SEARCH) as ending:
            chunk.error = chunk.error or _error_behind(ending, handled_by_caller)
        if chunk.error:
            raise chunk.error

    def _settings(self, chunk: _Chunk, saved_examples: bool) -> hypothesis.settings:
        """Returns settings with every field set. With CI in the environment, Hypothesis would otherwise change some."""
        return hypothesis.settings(
            max_examples=chunk.left,
            stateful_step_count=_EPISODES_IN_AN_EXAMPLE if self._context.suite.generator.episodes else Generator.length,
            # Our own shrinker needs far fewer runs than Hypothesis's.
            phases=[hypothesis.Phase.reuse] * saved_examples + [hypothesis.Phase.generate],
            database=chunk.database,
            derandomize=False,
            deadline=None,
            print_blob=False,
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
            backend="hypothesis",
        )


def _error_behind(ending: BaseException | None, handled_by_caller: BaseException | None) -> BaseException | None:
    """Finds an exception that came between two examples. It does not recur, so Hypothesis reports flakiness."""
    if ending is None or ending is handled_by_caller:
        return None
    if not isinstance(ending, _Leave | RuleBroken) and type(ending).__module__ != Flaky.__module__:
        return ending
    behind = [*getattr(ending, "exceptions", ()), ending.__context__]
    return next(filter(None, (_error_behind(error, handled_by_caller) for error in behind)), None)
