"""A thin `RuleBasedStateMachine`, run under Hypothesis a chunk of examples at a time.

It has one rule and one fixed-size draw: the suite's generator decodes the draw against the model's state.
"""

import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.database import DirectoryBasedExampleDatabase
from hypothesis.errors import Flaky
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from statecert.drive.case import Bench
from statecert.generate.explorer import RandomWalk
from statecert.judge.history import Outcome
from statecert.strategies.dice import WORD_BYTES, Dice
from statecert.strategies.generator import Generator, Reach

_WORDS = strategies.binary(min_size=WORD_BYTES, max_size=WORD_BYTES)


class RuleBroken(Exception):
    """Tells Hypothesis that an example failed, so that it goes into the example database."""


class _Machine(RuleBasedStateMachine):
    def __init__(self, runner: "MachineRunner") -> None:
        super().__init__()
        self._runner = runner
        self._walk: RandomWalk | None = None
        self._word = b""

    @initialize(word=_WORDS)
    def open_store(self, word: bytes) -> None:
        self._walk, self._word = self._runner.start(word), word

    @rule(word=_WORDS)
    def take_step(self, word: bytes) -> None:
        # Hypothesis makes most examples by copying draws within earlier ones. Chained, they still differ from there on.
        self._word = blake2b(self._word + word, digest_size=WORD_BYTES).digest()
        if self._walk and not self._walk.is_over:
            self._walk.advance(Dice(self._word))

    def teardown(self) -> None:
        # After Ctrl-C the port cleans up; the adapter may be in the middle of a call.
        if self._walk and not isinstance(sys.exception(), KeyboardInterrupt):
            self._runner.conclude(self._walk.finish())


class MachineRunner:
    def __init__(self, bench: Bench, reach: Reach, database: Path | None) -> None:
        self._bench, self._reach = bench, reach
        self._database = DirectoryBasedExampleDatabase(database / bench.suite.name) if database else None
        self._told: set[str] = set()
        """Hypothesis stops at a failure, so it hears of each rule once."""
        self._failing: set[str] = set()
        self._outcomes: list[Outcome] = []
        self._is_cut_short = False

    def run(self, examples: int, seed: str, saved_examples: bool) -> Iterator[Outcome]:
        self._outcomes, self._is_cut_short = [], False

        @hypothesis.seed(zlib.crc32(seed.encode()))
        def new_machine() -> _Machine:
            return _Machine(self)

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
        # Our own shrinker needs far fewer runs than Hypothesis's.
        with _scratch_home(), suppress(RuleBroken, Flaky):
            run_state_machine_as_test(new_machine, settings=settings)  # type: ignore[arg-type]
        self._told |= self._failing
        while self._outcomes:
            yield self._outcomes.pop(0)

    def start(self, word: bytes) -> RandomWalk | None:
        return None if self._is_cut_short else RandomWalk(self._bench, self._reach, Dice(word))

    def conclude(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)
        failure = outcome.failure
        if failure and failure.breakdown:
            # Each hang costs a deadline, so it is examined before any more is sent.
            self._is_cut_short = True
        elif failure and failure.rule not in self._told:
            self._failing.add(failure.rule)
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
