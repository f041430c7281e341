"""The generator of a declared suite."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.dice import Dice
from statecert.strategies.generator import Generator, Reach
from statecert.strategies.lives import Life
from statecert.strategies.words import Word
from statecert.suite import moves, simulation
from statecert.suite.arguments import Theme
from statecert.suite.lives import lives
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.sweeps import sweeps
from statecert.suite.worded import worded

_LEAST_HITS = 5


def generator_of(model: DeclaredModel) -> type[Generator[Declared]]:
    writes = [method for method in model.operations if method in model.writes]

    class DeclaredGenerator(Generator[Declared]):
        def __init__(self, dice: Dice, reach: Reach) -> None:
            self.config = {}
            self._theme = Theme(reach.strict, awkward.family(dice), False, awkward.size(dice, reach.sizes))
            offered = [name for name in model.operations if name not in reach.absent] or list(model.operations)
            self._writes = [name for name in writes if name in offered] or writes
            # The first write is never left out, since the others are likely to need what it makes.
            self._methods = dice.swarm({name: 1 + (name in writes) for name in offered}) + self._writes[:1]
            self.length = 8 if self._theme.size > 30 else 30

        def step(self, state: Declared, dice: Dice) -> Step:
            return self.move(dice.pick(self._methods), state, dice)

        def move(self, method: str, state: Declared, dice: Dice) -> Step:
            return moves.move(model, method, state, self._theme, dice)

        def contended(self, state: Declared, dice: Dice) -> Step:
            return self.move(dice.pick(self._writes if dice.chance(60) else self._methods), state, dice)

        @staticmethod
        def scenarios(reach: Reach) -> Iterator[Trace]:
            ways = simulation.situations(model, reach.strict)
            distinct = list({repr(steps): steps for steps in ways.values()}.values())
            # A rule that few ways lead to gets its hits from running them again.
            rules = Counter(rule for *_, rule in ways)
            again = [steps for (*_, rule), steps in ways.items() for _ in range(_LEAST_HITS // rules[rule] - 1)]
            return (Trace({}, steps) for steps in (simulation.tour(model, reach.strict), *distinct, *again))

        @staticmethod
        def sweeps(reach: Reach) -> Iterator[Trace]:
            return sweeps(model, reach)

        @staticmethod
        def worded(reach: Reach, words: Sequence[Word]) -> Iterator[Trace]:
            return worded(model, reach.strict, reach.absent, words)

        @staticmethod
        def lives(reach: Reach) -> Sequence[Callable[[], Life]]:
            return lives(model, reach.strict, reach.absent)

        @staticmethod
        def simpler(trace: Trace) -> Iterator[Trace]:
            return moves.simpler(model, trace)

    return DeclaredGenerator
