"""Runs a suite's machine under Hypothesis, a chunk of examples at a time."""

import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import hypothesis
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.database import DirectoryBasedExampleDatabase
from hypothesis.errors import Flaky
from hypothesis.stateful import run_state_machine_as_test

from statecert.engine.case import Bench
from statecert.engine.outcome import Outcome
from statecert.engine.walk import Walk
from statecert.machines.machine import SuiteMachine, machine_for
from statecert.strategies.generator import Generator, Reach


class RuleBroken(Exception):
    """Tells Hypothesis that an example failed, so that it goes into the example database."""


class Drive:
    def __init__(self, bench: Bench, reach: Reach, record: Callable[[Outcome], None], database: Path | None) -> None:
        self._bench, self._reach, self._record = bench, reach, record
        self._database = DirectoryBasedExampleDatabase(database / bench.suite.name) if database else None
        self._told: set[str] = set()
        """Hypothesis stops at a failure, so it hears of each rule once. The ledger hears of every failure."""
        self._failing: str | None = None
        self._examples = 0
        self._error: Exception | None = None

    def run(self, examples: int, seed: str, saved_examples: bool) -> int:
        """Gives the number of examples that ran."""
        self._examples, self._failing = 0, None
        machine = machine_for(self._bench.suite.name)

        @hypothesis.seed(zlib.crc32(seed.encode()))
        def new_machine() -> SuiteMachine:
            return machine(self._start, self._conclude)

        # Every field is set: with CI in the environment, Hypothesis would otherwise change some.
        settings = hypothesis.settings(
            max_examples=examples,
            stateful_step_count=Generator.length,
            phases=[hypothesis.Phase.reuse] * saved_examples + [hypothesis.Phase.generate],
            database=self._database,
            derandomize=False,
            deadline=None,
            print_blob=False,
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
            verbosity=hypothesis.Verbosity.quiet,
            backend="hypothesis",
        )
        # The ledger already has the trace, and minimises it in far fewer runs than Hypothesis would shrink it.
        with _scratch_home(), suppress(RuleBroken, Flaky):
            run_state_machine_as_test(new_machine, settings=settings)  # type: ignore[arg-type]
        if self._error:
            raise self._error
        self._told.add(self._failing or "")
        return self._examples

    def _start(self, word: bytes) -> Walk | None:
        try:
            return None if self._error else Walk(self._bench, self._reach, word)
        except Exception as error:
            self._error = error
            return None

    def _conclude(self, outcome: Outcome) -> None:
        self._examples += 1
        try:
            self._record(outcome)
        except Exception as error:
            # This is no property of the example, so Hypothesis must not replay it or save it.
            self._error = error
            return
        failure = outcome.failure
        if failure and not failure.breakdown and failure.rule not in self._told:
            self._failing = failure.rule
            raise RuleBroken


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
