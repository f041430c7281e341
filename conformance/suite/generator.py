"""The generator of a declared suite."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Generator, Limits
from statecert.suite import moves, simulation
from statecert.suite.arguments import Theme
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.sweeps import scribbled, sweeps
from statecert.suite.templates import templates

_LEAST_HITS = 5


def generator_of(model: DeclaredModel, written: Sequence[tuple[Step, ...]] = ()) -> type[Generator[Declared]]:
    writes = [method for method in model.operations if method in model.writes]

    class DeclaredGenerator(Generator[Declared]):
        def __init__(self, choices: Choices, limits: Limits) -> None:
            self.config = {}
            self._theme = Theme(limits.strict, awkward.family(choices), False, awkward.size(choices, limits.sizes))
            offered = model.drawn_calls(limits.absent) or list(model.operations)
            self._writes = [name for name in writes if name in offered] or writes
            # The first write is never left out, since the others are likely to need what it makes.
            self._methods = choices.swarm({name: 1 + (name in writes) for name in offered}) + self._writes[:1]
            self.length = 8 if self._theme.size > 30 else 30

        def step(self, state: Declared, choices: Choices) -> Step:
            return self.move(choices.pick(self._methods), state, choices)

        def move(self, method: str, state: Declared, choices: Choices) -> Step:
            return moves.move(model, method, state, self._theme, choices)

        def contended(self, state: Declared, choices: Choices) -> Step:
            return self.move(choices.pick(self._writes if choices.chance(60) else self._methods), state, choices)

        @staticmethod
        def scenarios(limits: Limits) -> Iterator[Trace]:
            ways = simulation.situations(model, limits.strict)
            distinct = list({repr(steps): steps for steps in ways.values()}.values())
            # A rule that few ways lead to gets its hits from running them again.
            rules = Counter(rule for *_, rule in ways)
            again = [steps for (*_, rule), steps in ways.items() for _ in range(_LEAST_HITS // rules[rule] - 1)]
            first = simulation.smoke_test(model, limits.strict)
            edited = scribbled(model, limits.strict) if model.minds_aliasing(limits.strict) else ()
            return (Trace({}, steps) for steps in (first, *distinct, *again, *edited, *written))

        sweeps = staticmethod(partial(sweeps, model))
        templates = staticmethod(partial(templates, model))
        shrink_values = staticmethod(partial(moves.shrink_values, model))
        simpler = staticmethod(partial(moves.simpler, model))

    return DeclaredGenerator
