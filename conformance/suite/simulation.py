"""Running a declared model with no backend: to find its mistakes, and a short trace for each thing that it can do."""

import copy
import itertools
from collections.abc import Sequence
from functools import cache

from statecert.models.step import Call
from statecert.models.trace import Step, rounds
from statecert.strategies.choices import Choices
from statecert.structs import replace
from statecert.suite.arguments import Theme
from statecert.suite.handles import symbols_in
from statecert.suite.matching import Symbol, Under, is_refusal, parts_of
from statecert.suite.model import Declared, DeclaredModel
from statecert.suite.moves import move
from statecert.suite.programs import RUN

_WALKS, _LENGTH = 60, 20
_READS_BACK = 2

Situation = tuple[str, str, str, str]
"""A call, how it ends, the read that follows it if any, and a rule that they exercise."""


class Simulation:
    def __init__(self, model: DeclaredModel, strict: bool, choice: int = 0, is_checked: bool = False) -> None:
        """Where a call may do several things, `choice` says which. `is_checked` looks for the suite's mistakes."""
        self.state = model.initial({}, strict)
        self.steps: list[Step] = []
        self._model, self._choice, self._is_checked = model, choice, is_checked

    def take(self, step: Step, reads_back: bool = True, only: str | None = None) -> list[Situation]:
        """Takes the step, if it may be sent, and the read-back after a write. Returns the situations that arose.

        `only` keeps the read-back to the read of that name.
        """
        sent = [self._send(step.call, args) for args in (rounds(step) if step.times else [step.args])]
        if sent[-1] is None:
            return []
        self.steps.append(step)
        ending, rules = sent[-1]
        situations = [(step.call, ending, "", rule) for rule in rules]
        if symbols_in(self._model.operations[step.call].arguments, step.args):
            situations += [(step.call, f"{ending}, given a handle", "", rule) for rule in rules]
        for read in (
            self._model.audit(self.state, _READS_BACK, only) if reads_back and step.call in self._model.writes else ()
        ):
            _, rules = self._send(read.method, read.params) or ("", [])
            situations += [(step.call, ending, read.method, rule) for rule in rules]
        return situations

    def is_changed_by(self, step: Step) -> bool:
        params = self._model.resolve(self.state, step.call, step.args)
        alternatives = [] if params is None else self._model.alternatives(self.state, Call(step.call, params))
        return any(one.state != self.state.value for one in alternatives[:1])

    def _send(self, method: str, args: dict[str, object]) -> tuple[str, list[str]] | None:
        if not self._is_checked:
            params = self._model.resolve(self.state, method, args)
        else:
            before = copy.deepcopy((self.state.value, args))
            self._model.forget()
            params = self._model.resolve(self.state, method, args)
            # A NaN in a dataclass can make it differ from its own copy.
            if before != (self.state.value, args) and repr(before) != repr((self.state.value, args)):
                cause = f"The model of {method} changed the state or an argument that it was given."
                advice = "Return a new state, as in `state | {key: value}`, made of values that `==` can compare."
                raise self._model.operations[method].model.place.mistake(cause, advice)
        return None if params is None else self._apply(Call(method, params))

    def _apply(self, call: Call) -> tuple[str, list[str]]:
        model, before = self._model, self.state
        alternatives = model.alternatives(before, call)
        chosen = alternatives[self._choice % len(alternatives)]
        for alternative in alternatives if self._is_checked else ():
            model.check(model.operations[call.method], alternative)
        parts = parts_of(chosen.reply, with_atoms=False)
        shown = {part: repr(part) for part in parts if isinstance(part, Symbol)}
        self.state = model.after(replace(before, bound=before.bound | shown) if shown else before, call, chosen)
        is_idle = not self.state.written and chosen.rule == model.operations[call.method].rule
        rules = [chosen.rule] if chosen.is_hit and not is_idle else []
        rules += [part.rule for part in parts if isinstance(part, Under) and part.is_hit]
        ending = "changes" if self.state.value != before.value else "gives something" if chosen.reply else "is idle"
        ending = chosen.reply["reason"] if is_refusal(chosen.reply) else ending
        return ending, [rule for rule in dict.fromkeys(rules) if rule not in before.ignored]


@cache
def situations(model: DeclaredModel, strict: bool) -> dict[Situation, tuple[Step, ...]]:
    """Returns a short way to each situation that some plain walks reach. It is the same for every seed."""
    found: dict[Situation, tuple[Step, ...]] = {}
    for number in range(_WALKS):
        choices, theme, choice = Choices(b"scenario %d" % number), Theme(strict), number % 3
        simulation = Simulation(model, strict, choice, is_checked=number < _WALKS // 4)
        if number % 2 and found:
            # What lies deep is seldom reached from the start.
            lead_up = max((choices.pick(list(found.values())) for _ in range(3)), key=len)
            theme.serial = itertools.count(number * _LENGTH * 10)
            for step in lead_up:
                simulation.take(step)
        methods = choices.swarm({name: 1 + operation.writes for name, operation in model.operations.items()})
        shortcuts = _Shortcuts(model, strict, choice, simulation.steps)
        for _ in range(_LENGTH):
            for situation in simulation.take(move(model, choices.pick(methods), simulation.state, theme, choices)):
                if situation not in found or len(simulation.steps) < len(found[situation]):
                    steps, arisen = shortcuts.to(situation)
                    found = dict.fromkeys(arisen, steps) | found | {situation: steps}
    return dict(sorted(found.items(), key=lambda pair: (len(pair[1]), pair[0])))


def smoke_test(model: DeclaredModel, strict: bool) -> tuple[Step, ...]:
    """Returns steps that make every call once, after whatever it needs."""
    choices, theme, simulation = Choices(b"tour"), Theme(strict), Simulation(model, strict)
    ways = {method: way for (method, *_), way in reversed(situations(model, strict).items())}
    for method in model.operations:
        for step in (move(model, method, simulation.state, theme, choices), *ways.get(method, ())):
            if all(sent.call != method for sent in simulation.steps):
                simulation.take(step)
    return tuple(simulation.steps)


def first_unsendable(model: DeclaredModel, steps: Sequence[Step]) -> Step | None:
    """Returns the first of these steps that no job could send after the earlier ones."""
    simulation = Simulation(model, strict=True)
    for taken, step in enumerate(steps):
        if step.call in model.operations:
            simulation.take(step, reads_back=model.has_handles)
        if len(simulation.steps) == taken:
            return step
    return None


def needed_calls(model: DeclaredModel, rule: str) -> tuple[str, ...]:
    """Returns the rule's required calls, or else its first optional one, or else those that every way to it has."""
    own = [operation for operation in model.operations.values() if operation.rule == rule]
    if model.programs and rule in model.programs.rule_names:
        return (RUN, *(operation.name for operation in own))
    if own:
        return tuple(operation.name for operation in own if not operation.optional) or (own[0].name,)
    found = {key: way for key, way in situations(model, rule in model.strict_rules).items() if key[-1] == rule}
    if not found:
        # Only awkward input leads to it. The calls whose models name it are the ones that take such input.
        return tuple(name for name, operation in model.operations.items() if rule in operation.constants)[:1]
    in_every_way = set.intersection(*({read, *(step.call for step in way)} for (*_, read, _), way in found.items()))
    # The few ways that were found may all lead through an optional call by chance.
    exercising = {name for call, _, read, _ in found for name in (call, read)}
    needed = (name for name in model.operations if name in in_every_way)
    return tuple(name for name in needed if name in exercising or not model.operations[name].optional)


class _Shortcuts:
    """Leaves steps out of one walk. The tries share most of their beginnings, so each of those is run only once."""

    def __init__(self, model: DeclaredModel, strict: bool, choice: int, walk: Sequence[Step]) -> None:
        self._model, self._strict, self._choice, self._walk = model, strict, choice, walk
        self._ends: dict[tuple[tuple[int, ...], bool, str | None], tuple[Declared, list[Situation]]] = {}

    def to(self, situation: Situation) -> tuple[tuple[Step, ...], list[Situation]]:
        """Returns fewer steps that lead to the walk's last situation, and all that arises at the last of them."""
        places = tuple(range(len(self._walk)))
        for place in reversed(places[:-1]):
            fewer = places[:place] + places[place + 1 :]
            places = fewer if situation in self._arising(fewer, only=situation[2]) else places
        return tuple(self._walk[place] for place in places), self._arising(places)

    def _arising(self, places: tuple[int, ...], only: str | None = None) -> list[Situation]:
        # Before the last step, only a symbol can rest on a read-back.
        has_symbols = any(self._model.operations[self._walk[place].call].handles for place in places)
        return self._end(places, has_symbols, only)[1]

    def _end(self, places: tuple[int, ...], has_symbols: bool, only: str | None) -> tuple[Declared, list[Situation]]:
        """Takes these steps. The last is read back with `only` that read, with none for "", or else with all."""
        key = places, has_symbols, only
        if key not in self._ends:
            simulation = Simulation(self._model, self._strict, self._choice)
            if earlier := places[:-1]:
                simulation.state, _ = self._end(earlier, has_symbols, None if has_symbols else "")
            arisen = simulation.take(self._walk[places[-1]], only != "", only)
            self._ends[key] = simulation.state, arisen
        return self._ends[key]
