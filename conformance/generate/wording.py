"""Sending a dictionary's words, a few to a trace."""

import itertools
from collections.abc import Iterable, Iterator

from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.generator import Limits
from statecert.strategies.words import Word
from statecert.suite.suite import Suite

_WORDS_IN_A_TRACE = 16


def worded(suite: Suite, limits: Limits, words: Iterable[Word], reopens: bool) -> Iterator[Trace]:
    left = iter(words)
    while some := list(itertools.islice(left, _WORDS_IN_A_TRACE)):
        for trace in suite.generator.worded(limits, some):
            yield Trace(trace.config, tuple(_read_again(suite, trace.steps, reopens)))


def within(traces: Iterator[Trace], calls: float) -> Iterator[Trace]:
    """The next traces, until they come to that many calls."""
    while calls > 0 and (trace := next(traces, None)):
        calls -= len(trace.steps)
        yield trace


def _read_again(suite: Suite, steps: Iterable[Step], reopens: bool) -> Iterator[Step]:
    reads: list[Step] = []
    for step in steps:
        if step.call == REOPEN:
            yield from (step, *reads) * reopens
        else:
            reads = [] if step.call in suite.model.writes else [*reads, step]
            yield step
