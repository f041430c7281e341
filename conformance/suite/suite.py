"""A suite: what a user declares, and what the engine makes of it."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from statecert.models.rules import (
    CANCEL_RULE,
    DURABLE_RULE,
    FAULT_RULES,
    HARMS,
    LINEARIZABLE_RULE,
    OWN_COPIES_RULE,
    RESPONSIVE_RULE,
    WELL_FORMED_RULE,
    Harms,
    Rule,
)
from statecert.models.step import Json, Model
from statecert.models.trace import ENGINE_STEPS, Step, Trace, rounds
from statecert.protocol.calls import Interface, Traits, bundled
from statecert.reports.steps import describe_any
from statecert.strategies.generator import Generator
from statecert.structs import Struct, replace
from statecert.suite.callbacks import Callback
from statecert.suite.draw import Drawable, records
from statecert.suite.generator import generator_of
from statecert.suite.handles import Handle, names_in
from statecert.suite.mistakes import Place, caller
from statecert.suite.model import IGNORING, DeclaredModel
from statecert.suite.operations import Operation
from statecert.suite.programs import PROGRAM_CALLS, Programs
from statecert.suite.simulation import first_unsendable, needed_calls

F = TypeVar("F", bound=Callable[..., Any])

_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")
_ENGINE_RULES = (
    replace(
        WELL_FORMED_RULE, statement="A call that a caller may make must give a result or a refusal, and no other error."
    ),
    replace(RESPONSIVE_RULE, statement="Every call must be answered in time."),
    LINEARIZABLE_RULE,
    DURABLE_RULE,
    CANCEL_RULE,
    *FAULT_RULES,
    OWN_COPIES_RULE,
)


class _Compiled(Struct, frozen=True):
    """All that the engine knows of a suite, however it was declared."""

    model: Model[Any]
    generator: type[Generator[Any]]
    interface: Interface
    describe: Callable[[str, Json], str]
    """Gives the params of a call in a few words."""
    trace_cost: float
    """The numbers of overlaps, reopens and machine examples are divided by it."""


class Suite:
    """A contract: rules, and calls that are each modelled by a pure function of a state and its arguments."""

    def __init__(
        self,
        name: str,
        *,
        initial: Any,
        rules: Mapping[str, str],
        strict_rules: Mapping[str, str] = {},
        harms: Harms | None = None,
        overlaps: Callable[[tuple[str, Json], tuple[str, Json]], bool] | None = None,
        when_overlapped: Callable[[Any, tuple[str, Json], list[tuple[str, Json]]], Any] | None = None,
        reopened: Callable[[Any], Any] | None = None,
        cost: float | None = None,
        shares_objects: bool = False,
        scenarios: Iterable[Iterable[tuple[str, Json]]] = (),
        programs: Programs | None = None,
    ) -> None:
        """`rules` and `strict_rules` give each rule's sentence by its name.

        `harms` gives, for any rule, the kind of harm that breaking it does and what an application would see.
        `overlaps` says whether a caller could make two calls, each a name and its arguments, at once.
        `when_overlapped(state, call, writes)` stands in for the call's function at the core level if those writes
        overlapped the call, unless it returns None.
        `reopened` gives the state after a reopen or a kill.
        A higher `cost` means fewer random traces. Without one, each job measures it.
        With `shares_objects`, a store may keep and hand out the caller's objects, as a dict does.
        `scenarios` are traces, each a list of names and arguments, that every job runs beside those that it finds.
        `programs` are for the runtime of a framework, and bring rules of their own.
        """
        self.name, self.cost, self.programs = name, cost or 1.0, programs
        self.has_a_cost = cost is not None
        if cost is not None and not (isinstance(cost, int | float) and 0 < cost < math.inf):
            raise caller().mistake(f"cost={cost!r} is no number above 0.", "Correct it, or leave it out.")
        self.reference: str | None = None
        """How another process can load it."""
        self.flavours: dict[str, str] = {}
        """For each flavour that a store's methods may come in, the call that only a store with all of them has."""
        self.features = dict.fromkeys(PROGRAM_CALLS if programs else (), "programs on the runtime")
        """For each optional call, the feature that it is part of."""
        self.policy_rules: tuple[str, ...] = ()
        """Those that hold a store to a choice that it has made. Another release may choose otherwise."""
        self.rests_on = dict(programs.rests_on) if programs else {}
        """For a rule, the others whose faults would break it too, the likeliest first."""
        self._initial, self._place = initial, caller()
        self._overlaps = Callback(overlaps, 2) if overlaps else None
        self._when_overlapped = Callback(when_overlapped, 3) if when_overlapped else None
        self._reopened = Callback(reopened, 1) if reopened else None
        self._operations: dict[str, Operation] = {}
        self._scenarios = [list(calls) for calls in scenarios]
        self._shares_objects = shares_objects
        self._handles: dict[str, tuple[Handle, Place]] = {}
        self._compiled: _Compiled | None = None
        if programs:
            rules, strict_rules = {**rules, **programs.rules}, {**strict_rules, **programs.strict_rules}
        self._rules = _declared_rules(name, rules, strict_rules, harms or {})

    @classmethod
    def from_model(
        cls, model: Model[Any], generator: type[Generator[Any]], describe: Callable[[str, Json], str], cost: float = 1.0
    ) -> "Suite":
        """A bundled suite, whose model and generator are written by hand and whose schemas are in a file."""
        suite = cls(model.suite, initial=None, rules={}, cost=cost)
        suite._compiled = _Compiled(model, generator, bundled(suite.name), describe, trace_cost=1.0)
        return suite

    def read(
        self,
        rule: str,
        /,
        *,
        audit: Callable[[Any], Iterable[Json]] | None = None,
        read_back: int = 8,
        optional: bool | str = False,
        local: bool = False,
        scans: bool = False,
        **arguments: Drawable,
    ) -> Callable[[F], F]:
        """Declare a call that changes nothing. Its function takes the state and the arguments, and gives the reply.

        It is made after each write that has its arguments, and for earlier writes or for what `audit(state)` lists:
        `read_back` times at most. One that `scans` the whole database is made only in the scenarios.
        """
        traits: dict[str, Any] = {"optional": optional, "local": local, "scans": scans, "audit": audit}
        return self._declaring(rule, arguments, writes=False, read_back=0 if scans else read_back, **traits)

    def write(
        self,
        rule: str,
        /,
        *,
        optional: bool | str = False,
        local: bool = False,
        atomic: bool = True,
        **arguments: Drawable,
    ) -> Callable[[F], F]:
        """Declare a call whose function gives the next state and the reply, or yields each pair that is allowed.

        A backend may lack an `optional` call, and a string there names the feature that it is part of.
        A `local` one works on what only the first process has in memory.
        One that is not `atomic` may be left half done by a kill or a cancellation.
        """
        return self._declaring(rule, arguments, writes=True, optional=optional, local=local, atomic=atomic)

    def handle(self, name: str, per: str | Sequence[str] | None = None, *, rising: bool = False) -> Handle:
        """Declares a kind of value that the backend chooses.

        With `per`, it is unique only for one value of that argument or field, or of those several.
        If it is `rising`, a symbol with greater parts must stand for a greater value, as with versions.
        """
        if name in self._handles or name == "n":
            raise caller().mistake(f"The handle name {name} is taken.", "Choose another.")
        handle = Handle(name, (per,) if isinstance(per, str) else tuple(per or ()), rising)
        self._handles[name] = handle, caller()
        return handle

    @cached_property
    def model(self) -> Model[Any]:
        return self._compile().model

    @cached_property
    def generator(self) -> type[Generator[Any]]:
        return self._compile().generator

    @cached_property
    def interface(self) -> Interface:
        return self._compile().interface

    @property
    def trace_cost(self) -> float:
        return self._compile().trace_cost

    def describe(self, method: str, params: Json) -> str:
        """Returns the params of a call in a few words."""
        if self.programs and method in PROGRAM_CALLS:
            return self.programs.in_words(params)
        return self._compile().describe(method, params)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """By public id."""
        return {f"{self.name}.{rule.name}": rule for rule in self.model.rules}

    def with_calls(self, rule: Rule) -> Rule:
        """With the calls that it cannot be tested without. In a declared suite, finding them may take a second."""
        model = self.model
        return replace(rule, calls=needed_calls(model, rule.name)) if isinstance(model, DeclaredModel) else rule

    @property
    def optional(self) -> frozenset[str]:
        """The calls that a whole backend may lack."""
        return frozenset(self.features)

    def _compile(self) -> _Compiled:
        """Returns what the declarations come to. No call can be declared afterwards."""
        if self._compiled is None:
            model = self._declared_model()
            scenarios = [tuple(self._written(*call) for call in calls) for calls in self._scenarios]
            for number, steps in enumerate(scenarios, 1):
                if step := first_unsendable(model, steps):
                    cause = f"Scenario {number} of {self.name} has a call {step.call} that is never sent there."
                    raise self._place.mistake(cause, "Check its name, its arguments and the calls before it.")
            generator = generator_of(model, scenarios)
            self._compiled = _Compiled(model, generator, _interface_of(model), describe_any, self.cost**0.5)
        return self._compiled

    def _written(self, method: str, args: Json) -> Step:
        operation = self._operations.get(method)
        return Step(method, operation.arguments.taken(args) if operation else args)

    def _declared_model(self) -> DeclaredModel:
        if not any(operation.writes for operation in self._operations.values()):
            raise self._place.mistake(f"The suite {self.name} has no write.", "Declare one with @suite.write(...).")
        names = {name for operation in self._operations.values() for name in names_in(operation.arguments)}
        for handle, place in self._handles.values():
            for name in set(handle.per) - names:
                cause = f"The handle {handle.name} is per {name}, and no call has an argument of that name."
                raise place.mistake(cause, f"Choose from {', '.join(sorted(names))}.")
        can_tell = any(not operation.writes and not operation.scans for operation in self._operations.values())
        left_out = None if can_tell and not self._shares_objects else OWN_COPIES_RULE.name
        return DeclaredModel(
            self.name,
            self._initial,
            [rule for rule in self._rules if rule.name != left_out],
            self._operations,
            overlaps=self._overlaps,
            when_overlapped=self._when_overlapped,
            reopened=self._reopened,
            programs=self.programs,
        )

    def _declaring(
        self, rule: str, arguments: dict[str, Drawable], optional: bool | str, **traits: Any
    ) -> Callable[[F], F]:
        if not any(rule == known.name for known in self._rules):
            raise caller().mistake(f"The suite {self.name} has no rule {rule!r}.", "Add it to the suite's rules.")
        fields = records(**arguments)

        def declare(function: F) -> F:
            if function.__name__ in self._operations:
                raise caller().mistake(f"The call {function.__name__} is declared twice.", "Give each its own name.")
            if self._compiled:
                raise caller().mistake(f"The suite {self.name} is in use already.", "Declare every call before `bind`.")
            self._operations[function.__name__] = Operation(function, rule, fields, optional=bool(optional), **traits)
            if optional:
                self.features[function.__name__] = function.__name__ if optional is True else optional
            return function

        return declare

    def meet_classes(self) -> None:
        """Learns the usual classes of the arguments. That may be too slow to do within a call's deadline."""
        for operation in self._operations.values():
            operation.meet_classes()

    def decoded(self, method: str, args: Json) -> Json:
        """Returns the params of a call with each tagged value as the Python value that it stands for."""
        operation = self._operations.get(method)
        return operation.decoded(args) if operation else args

    def wire_name(self, method: str) -> str:
        return f"{self.name}/{method}" if method in self.interface.calls else method

    def fault_in(self, trace: Trace, explain: bool = False) -> str | None:
        """What keeps a trace from fitting the schemas, if anything. Generated traces always fit."""
        parts = [("the config", "config", trace.config)]
        for number, step in enumerate(trace.steps, 1):
            if step.call in self.interface.calls:
                parts.append((f"step {number}", f"{step.call}.params", self.sample(step)))
            elif step.call not in ENGINE_STEPS:
                return f"step {number} has the unknown call {step.call!r}"
        for place, name, value in parts:
            if not self.interface.validator(name)(value):
                return f"{place} is wrong {self.interface.explain(name, value)}" if explain else place
        return None

    def sample(self, step: Step) -> Json:
        """The params that a step could be sent with, whatever its symbols come to stand for."""
        params = dict(next(rounds(step), step.args), store="s")
        for name, value in params.items():
            if isinstance(value, dict) and len(value) == 1:
                ((symbol, text),) = value.items()
                if isinstance(text, str) and symbol in self.model.symbols:
                    params[name] = self.model.symbols[symbol]
        return params


def _declared_rules(suite: str, core: Mapping[str, str], strict: Mapping[str, str], harms: Harms) -> tuple[Rule, ...]:
    """Returns a suite's own rules and then the engine's, which it may give another sentence, level or harm."""
    for text in (suite, *core, *strict):
        if not isinstance(text, str) or not _NAME.fullmatch(text) or len(text) > 60:
            raise caller().mistake(f"{text!r} cannot name a suite or a rule.", "Write it as in last-write.")
    for twice in core.keys() & strict.keys():
        raise caller().mistake(f"The rule {twice} is declared twice.", "Give it one level.")
    engines = {rule.name: rule for rule in _ENGINE_RULES}
    rules = {name: Rule(name, "") for name in (*core, *strict) if name not in engines} | engines
    for name, statement in {**core, **strict}.items():
        rules[name] = replace(rules[name], statement=statement, level="strict" if name in strict else "core")
    for name, given in harms.items():
        if name not in rules:
            raise caller().mistake(f"`harms` names {name!r}, which is no rule of {suite}.", "Check its spelling.")
        match given:
            case (harm, str(effect)) if harm in HARMS:
                rules[name] = replace(rules[name], harm=harm, effect=effect)
            case _:
                advice = f"Give a pair: one of {', '.join(map(repr, HARMS))}, and a sentence."
                raise caller().mistake(f"The harm of the rule {name} is {given!r}.", advice)
    return tuple(rules.values())


def _interface_of(model: DeclaredModel) -> Interface:
    operations = model.operations.values()
    definitions = {name: shape for one in operations for name, shape in one.definitions().items()}
    traits = {one.name: Traits(local=one.local) for one in operations}
    if model.programs:
        definitions |= model.programs.definitions()
        traits |= dict.fromkeys(PROGRAM_CALLS, Traits(local=True, runs_a_program=True))
    config = {"type": "object", "properties": {IGNORING: {"$ref": "#/$defs/Strings"}}}
    return Interface(model.suite, {"config": config, **definitions}, traits)
