"""A thin `RuleBasedStateMachine` for each suite.

It has one rule and one fixed-size draw: the suite's generator decodes the draw against the model's state. A rule for
each call and a draw for each field would spend most of its time, and most of its steps, on calls that do nothing.
"""

import sys
from collections.abc import Callable
from functools import cache
from hashlib import blake2b

from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from statecert.engine.outcome import Outcome
from statecert.engine.walk import Walk
from statecert.strategies.dice import WORD_BYTES

_WORDS = strategies.binary(min_size=WORD_BYTES, max_size=WORD_BYTES)


class SuiteMachine(RuleBasedStateMachine):
    def __init__(self, start: Callable[[bytes], Walk | None], conclude: Callable[[Outcome], None]) -> None:
        super().__init__()
        self._start, self._conclude = start, conclude
        self._walk: Walk | None = None
        self._word = b""

    @initialize(word=_WORDS)
    def open_store(self, word: bytes) -> None:
        self._walk, self._word = self._start(word), word

    @rule(word=_WORDS)
    def take_step(self, word: bytes) -> None:
        # Hypothesis makes most examples by copying draws within earlier ones. Chained, they still differ from there on.
        self._word = blake2b(self._word + word, digest_size=WORD_BYTES).digest()
        if self._walk and not self._walk.is_over:
            self._walk.advance(self._word)

    def teardown(self) -> None:
        # After Ctrl-C the port cleans up; the adapter may be in the middle of a call.
        if self._walk and not isinstance(sys.exception(), KeyboardInterrupt):
            self._conclude(self._walk.finish())


@cache
def machine_for(suite: str) -> type[SuiteMachine]:
    return type(f"{suite.title()}Machine", (SuiteMachine,), {})
