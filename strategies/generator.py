"""What a suite supplies to say what to try."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import ClassVar, Generic

from statecert.models.step import Json, State
from statecert.models.trace import Step, Trace
from statecert.strategies.choices import Choices
from statecert.strategies.templates import Templates
from statecert.structs import Struct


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
        """Returns a step of any call. The explorer asks for this."""

    def move(self, method: str, state: State, choices: Choices) -> Step:
        """Returns a step of this call, made as `step` makes it. The machine takes only its call and its args."""
        raise NotImplementedError

    def episode(self, name: str, state: State, choices: Choices) -> list[Step]:
        """Returns the steps of one rule of the machine. A generator with `episodes` overrides this, others `move`."""
        return [self.move(name, state, choices)]

    def offers(self, method: str, state: State) -> bool:
        """Tells whether there is a move of this call, or an episode of this name, in this state."""
        return True

    def contended(self, state: State, choices: Choices) -> Step:
        """Returns a step that is worth overlapping with others like it, or cutting short with a kill."""
        return self.step(state, choices)

    @staticmethod
    @abstractmethod
    def scenarios(limits: Limits) -> Iterator[Trace]:
        """Yields short directed traces that exercise every rule, whatever the seed. Each write is read back.

        The first one sends every method once, with plain arguments: it is the adapter's first check.
        """

    @staticmethod
    def sweeps(limits: Limits) -> Iterator[Trace]:
        """Yields directed traces that take every awkward id, text and size through every field.

        Unlike the scenarios, these are not run again with restarts and a second process. Each ends in one reopen.
        """
        return iter(())

    @staticmethod
    def templates(limits: Limits) -> Templates:
        """Returns what makes the template of each kind of write."""
        return ()

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        """Yields variants of a failing trace that only the suite can think of. Each must really be plainer.

        The shrinker itself drops steps, list items and optional params, and makes each value plain.
        """
        return iter(())

    @staticmethod
    def shrink_values(latest: Callable[[], Trace], accepts: Callable[[Trace], bool]) -> None:
        """Offers plainer variants of the latest failing trace, where each depends on which ones were accepted."""
        return


def kind_among(kinds: Sequence[str], mix: Sequence[str], choices: Choices) -> str:
    """Picks one of a call's kinds of step, weighted as in the trace's mix. If that left them all out, picks any."""
    return choices.pick([kind for kind in mix if kind in kinds] or kinds)
