"""What a suite supplies to say what to try."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic

from msgspec import Struct

from statecert.models.step import Json, State
from statecert.models.trace import Step, Trace
from statecert.strategies.dice import Dice


class Reach(Struct, frozen=True):
    """What may be tried on this target, in this run."""

    strict: bool
    capabilities: frozenset[str]
    sizes: tuple[int, ...]
    """List lengths just past the usual caps, ascending."""


class Generator(ABC, Generic[State]):
    """Proposes the steps of one trace. It reads only the model's state, never a reply.

    The constructor draws the trace's theme: its small pools of ids and its mix of operations.
    The engine skips a step that the model does not allow, adds read-backs, and releases a hold left at the end.
    """

    config: Json
    length = 40
    """How many steps to propose. A theme with large inputs makes it small."""

    @abstractmethod
    def __init__(self, dice: Dice, reach: Reach) -> None: ...

    @abstractmethod
    def step(self, state: State, dice: Dice) -> Step:
        """A step of any call. The explorer asks for this."""

    def move(self, method: str, state: State, dice: Dice) -> Step:
        """A step of this call, made by the same code as `step`. The Hypothesis machine asks for this."""
        raise NotImplementedError

    def offers(self, method: str, state: State) -> bool:
        """Whether `move` has a step of this call in this state."""
        return True

    def contended(self, state: State, dice: Dice) -> Step:
        """A step that is worth overlapping with others like it, or cutting short with a kill."""
        return self.step(state, dice)

    @staticmethod
    @abstractmethod
    def scenarios(reach: Reach) -> Iterator[Trace]:
        """Short directed traces that exercise every rule, whatever the seed. The engine audits after each write.

        The first one sends every method once, with plain arguments: it is the adapter's first check.
        """

    @staticmethod
    def sweeps(reach: Reach) -> Iterator[Trace]:
        """Directed traces that take every awkward id, text and size through every field.

        Unlike the scenarios, these are not run again with restarts and a second process. Each ends in one reopen.
        """
        return iter(())

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        """Variants of a failing trace with plainer arguments, the boldest first. Each must really be plainer.

        The minimiser itself drops steps, list items and optional params.
        """
        return iter(())
