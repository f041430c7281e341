"""The suite's state machine as a part of a job: under the job's own settings, and yielding outcomes like any other.

Hypothesis takes nearly any exception for a failing example, which it saves and runs again. Here it is told only of
judged failures. Anything else is carried past it, and raised once the outcomes gathered so far are safe.
"""

import itertools
import sys
import tempfile
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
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

from statecert.drive.bench import Bench
from statecert.drive.case import Case
from statecert.generate.state_machine import RuleBroken, SuiteMachine, machine_class
from statecert.judge.history import Outcome
from statecert.strategies.generator import Generator
from statecert.suite.suite import Suite

_EXAMPLES_IN_A_CHUNK = 30
"""Hypothesis keeps every example of a run in memory, and cannot be stopped by a clock."""
_EPISODES_IN_AN_EXAMPLE = 6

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

    def __init__(self, runner: "MachineRunner", examples: int) -> None:
        self.runner, self.left = runner, examples
        self.is_over = False
        self.error: BaseException | None = None


class _JobMachine(SuiteMachine):
    def __init__(self, chunk: _Chunk) -> None:
        super().__init__()
        self._chunk = chunk
        self._handled_by_caller = sys.exception()

    @property
    def _bench(self) -> Bench:
        return self._chunk.runner.bench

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

    def _finish(self, case: Case) -> None:
        chunk, runner = self._chunk, self._chunk.runner
        runner.gathered.append(case.outcome)
        failure = case.finish(audit=True).failure
        chunk.left -= bool(self._taken or failure)
        if failure is None:
            return
        if failure.breakdown:
            # Each hang costs a deadline, so it is examined before any more is sent.
            chunk.is_over = True
        elif failure.rule not in runner.saved_rules:
            runner.saved_rules.add(failure.rule)
            chunk.is_over = True
            if runner.database:
                runner.database.has_failure = True
            raise RuleBroken
        hypothesis.reject()


@cache
def _machine_of(suite: Suite) -> type[_JobMachine]:
    return machine_class(suite, _JobMachine)


class MachineRunner:
    def __init__(self, bench: Bench, database: Path | None, gathered: deque[Outcome]) -> None:
        """Outcomes wait in `gathered` until they are yielded, so that a job which ends before then still has them."""
        self.bench, self.gathered = bench, gathered
        self.database = _FailuresOnly(database / bench.suite.name) if database else None
        self.saved_rules: set[str] = set()
        """Hypothesis stops at a failure, so it hears of each rule once."""

    def outcomes(self, examples: int, seed: str, saved_examples: bool) -> Iterator[Outcome]:
        for number in itertools.count():
            if examples <= 0:
                return
            size = min(examples, _EXAMPLES_IN_A_CHUNK)
            chunk = _Chunk(self, size)
            self._run(chunk, f"{seed}:{number}", saved_examples and not number)
            examples -= max(size - chunk.left, 1) if chunk.is_over else size
            while self.gathered:
                yield self.gathered.popleft()

    def _run(self, chunk: _Chunk, seed: str, saved_examples: bool) -> None:
        machine = _machine_of(self.bench.suite)

        @hypothesis.seed(zlib.crc32(seed.encode()))
        def new_machine() -> _JobMachine:
            if chunk.is_over or chunk.left <= 0:
                raise _Leave
            if current_build_context().is_final:
                # The exception came between two examples. With nothing to replay, Hypothesis hands it back.
                raise StopTest(0)
            return machine(chunk)

        settings, handled_by_caller = self._settings(chunk.left, saved_examples), sys.exception()
        if self.database:
            self.database.has_failure = False
        try:
            with _scratch_home():
                run_state_machine_as_test(new_machine, settings=settings)  # type: ignore[arg-type]
        except (_Leave, Flaky, Unsatisfiable, *_PART_OF_THE_SEARCH) as ending:
            chunk.error = chunk.error or _error_behind(ending, handled_by_caller)
        if chunk.error:
            raise chunk.error

    def _settings(self, examples: int, saved_examples: bool) -> hypothesis.settings:
        """Every field is set: with CI in the environment, Hypothesis would otherwise change some."""
        return hypothesis.settings(
            max_examples=examples,
            stateful_step_count=_EPISODES_IN_AN_EXAMPLE if self.bench.suite.generator.episodes else Generator.length,
            # Our own shrinker needs far fewer runs than Hypothesis's.
            phases=[hypothesis.Phase.reuse] * saved_examples + [hypothesis.Phase.generate],
            database=self.database,
            derandomize=False,
            deadline=None,
            print_blob=False,
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
            backend="hypothesis",
        )


def _error_behind(ending: BaseException | None, handled_by_caller: BaseException | None) -> BaseException | None:
    """An exception that came between two examples does not come again, so Hypothesis reports it as flakiness."""
    if ending is None or ending is handled_by_caller:
        return None
    if not isinstance(ending, _Leave | RuleBroken) and type(ending).__module__ != Flaky.__module__:
        return ending
    behind = [*getattr(ending, "exceptions", ()), ending.__context__]
    return next(filter(None, (_error_behind(error, handled_by_caller) for error in behind)), None)


@contextmanager
def _scratch_home() -> Iterator[None]:
    """Hypothesis writes caches into the working folder even when it has no database."""
    earlier = storage_directory(intent_to_write=False).path
    with tempfile.TemporaryDirectory(prefix="statecert-") as scratch:
        set_hypothesis_home_dir(scratch)
        try:
            yield
        finally:
            set_hypothesis_home_dir(earlier)
