"""Sends a dictionary's words through a suite's write templates, a few to a trace."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.generator import Limits
from statecert.strategies.templates import Carry, Template
from statecert.strategies.words import PLAIN_ID, Word
from statecert.suite.suite import Suite

_WORDS_IN_A_TRACE = 16


def worded(suite: Suite, limits: Limits, words: Iterable[Word], reopens: bool) -> Iterator[Trace]:
    """Yields traces that have their own reads, and need a read-back only at their end."""
    unsent, carriers = iter(words), [make for make in suite.generator.templates(limits) if make().carry]
    while carriers and (some := list(itertools.islice(unsent, _WORDS_IN_A_TRACE))):
        for make in carriers:
            left = deque(some)
            while left:
                template = make()
                yield Trace(template.config, tuple(_steps(suite, template, left, reopens)))


def nouns_of(suite: Suite) -> list[str]:
    """Returns the plurals of its params and calls, after which a store is likely to name the parts of a thing."""
    calls = suite.interface.direct_calls
    names = [*(param for call in calls for param in suite.interface.params(call)), *calls]
    stems = (name.removesuffix("_id").removesuffix("Id").rpartition("_")[2] for name in names)
    return list(dict.fromkeys(stem.removesuffix("s") + "s" for stem in stems if stem.islower()))


def within(traces: Iterator[Trace], calls: float) -> Iterator[Trace]:
    """Yields the next traces, until they come to that many calls."""
    while calls > 0 and (trace := next(traces, None)):
        calls -= len(trace.steps)
        yield trace


def _steps(suite: Suite, template: Template, words: deque[Word], reopens: bool) -> Iterator[Step]:
    """Stores the words, changes the plain id, and only then reads. A read comes sooner if its thing is overwritten."""
    yield from template.opening
    unread: dict[str, Step] = {}
    for write, *shown in _carried(template.carry, words) if template.carry else ():
        reads = {repr(read): read for read in shown}
        yield from (*(read for key, read in reads.items() if key in unread), write)
        unread |= reads
    # The first read is that of the plain id, which a word may have damaged.
    yield from (*itertools.islice(unread.values(), 1), *template.changes(), *unread.values())
    if reopens:
        yield from (Step(REOPEN), *unread.values())


def _carried(carry: Carry, words: deque[Word]) -> Iterator[Sequence[Step]]:
    """Yields the writes of the plain id, and then those of as many words as the store takes."""
    yield from carry(PLAIN_ID) or ()
    for taken in range(len(words)):
        writes = carry(words[0])
        if writes is None and taken:
            return
        words.popleft()
        yield from writes or ()
