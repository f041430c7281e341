"""What a suite supplies to say what to try."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import ClassVar, Generic

from msgspec import Struct

from statecert.models.step import Json, State
from statecert.models.trace import Step, Trace
from statecert.strategies.choices import Choices
from statecert.strategies.soak_tests import SoakTest
from statecert.strategies.words import Word


class Limits(Struct, frozen=True):
    """What may be tried on this target, in this run."""

    strict: bool
    capabilities: frozenset[str]
    sizes: tuple[int, ...]
    """List lengths just past the usual caps, ascending."""
    absent: Collection[str] = ()
    """The calls that the target has turned out to lack so far."""


class Generator(ABC, Generic[State]):
    """Proposes the steps of one trace. It reads only the model's state, never a reply.

    The constructor draws the trace's theme: its small pools of ids and its mix of operations.
    The engine skips a step that the model does not allow, adds read-backs, and releases a hold left at the end.
    """

    config: Json
    length = 40
    """How many steps the explorer asks for. A theme with large inputs makes it small."""
    episodes: ClassVar[tuple[str, ...]] = ()
    """Where a call means little alone: the runs of calls that the machine has a rule for, in place of one a call."""

    @abstractmethod
    def __init__(self, choices: Choices, limits: Limits) -> None: ...

    @abstractmethod
    def step(self, state: State, choices: Choices) -> Step:
        """A step of any call. The explorer asks for this."""

    def move(self, method: str, state: State, choices: Choices) -> Step:
        """A step of this call, made by the same code as `step`. The machine takes only its call and its args."""
        raise NotImplementedError

    def episode(self, name: str, state: State, choices: Choices) -> list[Step]:
        """The steps of one rule of the machine. A generator with `episodes` overrides this, and any other `move`."""
        return [self.move(name, state, choices)]

    def offers(self, method: str, state: State) -> bool:
        """Whether there is a move of this call, or an episode of this name, in this state."""
        return True

    def contended(self, state: State, choices: Choices) -> Step:
        """A step that is worth overlapping with others like it, or cutting short with a kill."""
        return self.step(state, choices)

    @staticmethod
    @abstractmethod
    def scenarios(limits: Limits) -> Iterator[Trace]:
        """Short directed traces that exercise every rule, whatever the seed. The engine audits after each write.

        The first one sends every method once, with plain arguments: it is the adapter's first check.
        """

    @staticmethod
    def sweeps(limits: Limits) -> Iterator[Trace]:
        """Directed traces that take every awkward id, text and size through every field.

        Unlike the scenarios, these are not run again with restarts and a second process. Each ends in one reopen.
        """
        return iter(())

    @staticmethod
    def worded(limits: Limits, words: Sequence[Word]) -> Iterator[Trace]:
        """Traces that send these words as ids, keys and texts, with their own reads.

        At a reopen, the engine repeats the reads just before it. It leaves the reopen out where there can be none.
        """
        return iter(())

    @staticmethod
    def soak_tests(limits: Limits) -> Sequence[Callable[[], SoakTest]]:
        """What makes a long life, for each kind of write."""
        return ()

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        """Variants of a failing trace with plainer arguments, the boldest first. Each must really be plainer.

        The minimiser itself drops steps, list items and optional params.
        """
        return iter(())


def kind_among(kinds: Sequence[str], mix: Sequence[str], choices: Choices) -> str:
    """One of a call's kinds of step, weighted as in the trace's mix. If that left them all out, any."""
    return choices.pick([kind for kind in mix if kind in kinds] or kinds)
