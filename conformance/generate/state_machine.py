"""A suite as a `RuleBasedStateMachine`: a rule for each call, whose arguments come from the suite's generator."""

import copy
import json
import keyword
import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from typing import Any, ClassVar, TypeVar

from hypothesis import strategies
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule
from hypothesis.vendor.pretty import pretty

from statecert.drive.context import RunContext
from statecert.drive.executor import Executor
from statecert.errors import SetupError
from statecert.models.step import Json
from statecert.models.trace import RELEASE, Step
from statecert.reports.text import clipped
from statecert.strategies.awkward import SIZES
from statecert.strategies.choices import DrawnChoices
from statecert.strategies.generator import Generator, Limits
from statecert.suite.suite import Suite
from statecert.suite.tagged import is_plain

Calls = list[tuple[str, Json]]
"""Methods with their args."""

_SIZES = SIZES[:3]
"""Longer lists are left to the explorer. A machine runs as many steps as its settings say, however heavy they are."""
_ADVICE = "Correct the step or remove it: a step that is not sent tests nothing."


class RuleBroken(AssertionError):
    """The backend gave a reply that the model does not allow."""


_THEME_DRAW = strategies.binary(min_size=96, max_size=96)
_MOVE_DRAW = strategies.binary(min_size=32, max_size=32)
"""A step's choices are one draw of a fixed size, so that the draws do not depend on the backend's replies."""
_MACHINE = strategies.runner()


@strategies.composite
def _config(draw: strategies.DrawFn) -> Json:
    machine: SuiteMachine = draw(_MACHINE)
    limits = Limits(machine._context.strict, machine._context.capabilities, _SIZES)
    machine._generator = machine._suite.generator(DrawnChoices(draw(_THEME_DRAW)), limits)
    return machine._generator.config


@strategies.composite
def _calls(draw: strategies.DrawFn, name: str) -> Calls:
    machine: SuiteMachine = draw(_MACHINE)
    steps = machine._generator.episode(name, machine._opened.state, DrawnChoices(draw(_MOVE_DRAW)))
    return [(step.call, step.args) for step in steps]


class _Offered:
    """A rule's precondition. Hypothesis's statistics print it, and it is shorter there than a function."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, machine: "SuiteMachine") -> bool:
        return machine._generator.offers(self._name, machine._opened.state)

    def __repr__(self) -> str:
        return "offered"


class SuiteMachine(RuleBasedStateMachine):
    """One example is one store. Every write is read back at once, so that a fault shows at the step that caused it."""

    _suite: ClassVar[Suite]
    _method_names: ClassVar[dict[str, str]]
    """The name of each call on the machine."""

    _generator: Generator[Any]
    _opened_with: Json | None = None
    _executor: Executor | None = None
    _taken: Calls | None = None
    """What the latest rule sent."""
    _hold_was_answered = False
    """The last call with `hold` ended before its pause point, as it may. Its `release` then has nothing left to do."""

    def __init__(self) -> None:
        super().__init__()
        # Hypothesis runs the initializers in any order. It hears of the user's own only once the store is open.
        waiting = self._initialize_rules_to_run
        self._later_initializers = [one for one in waiting if one.function.__name__ != "open"]
        waiting[:] = [one for one in waiting if one.function.__name__ == "open"]

    @property
    @abstractmethod
    def _context(self) -> RunContext: ...

    @abstractmethod
    def _finish(self, executor: Executor) -> None:
        """Ends the example with `executor.finish`. It must raise if the history has a failure."""

    @property
    def held(self) -> bool:
        """Whether a call is waiting at its pause point."""
        return self._opened.held is not None

    @property
    def _opened(self) -> Executor:
        if self._executor is None:
            raise RuntimeError("The machine has no open store: `open` comes first, and nothing follows a failure.")
        return self._executor

    @initialize(config=_config())
    def open(self, config: Json) -> None:
        if fault := "a store is open already" if self._executor else _misfit(self._suite, "config", config):
            raise SetupError(f"The step open cannot be sent: {fault}.", _ADVICE)
        self._initialize_rules_to_run += self._later_initializers
        self._open(config)

    def _open(self, config: Json) -> None:
        self._opened_with = config
        executor = Executor(self._context, config)
        executor.read_back()
        self._resume(executor)

    @precondition(lambda machine: machine.held and not machine._opened.is_over)
    @rule()
    def release(self) -> None:
        if self._hold_was_answered:
            self._hold_was_answered = False
        else:
            self._take_written(RELEASE, {})

    def teardown(self) -> None:
        if self._executor:
            self._finish(self._borrow())

    def _take_drawn(self, calls: Calls) -> None:
        """Sends those of the calls that may be sent. The others are not printed, so that the steps can be pasted."""
        self._taken = taken = []
        for method, args in calls:
            taken.append((method, args))
            if self._take(method, args):
                taken.pop()
            elif self._hold_was_answered:
                # The backend on which the steps are pasted may get as far as its pause point.
                taken.append((RELEASE, {}))
                self._hold_was_answered = False

    def _take_written(self, method: str, args: Json) -> Any:
        """Sends a step that a person wrote, or raises. Returns the reply."""
        __tracebackhide__ = True
        events = self._opened.history.events
        place, held = len(events), args
        if method in self._suite.interface.calls:
            held = self._suite.model.written_args(self._opened.state, method, args)
        if reason := _fault_in(self._suite, method, held) or self._take(method, held):
            raise SetupError(f"The step {method}({clipped(_written(args), 200)}) cannot be sent: {reason}.", _ADVICE)
        # Equal replies share one object, which nobody may edit.
        return self._suite.model.reply_for_a_user(copy.deepcopy(events[place].reply))

    def _take(self, method: str, args: Json) -> str | None:
        """Sends a call, and reads the store back after a write. Returns the reason if the call is not sent."""
        executor = self._borrow()
        reason = executor.perform(Step(method, args))
        if not reason and args.get("hold"):
            self._hold_was_answered = not executor.held
        if not reason and (method == RELEASE or method in self._suite.model.writes):
            executor.read_back()
        self._resume(executor)
        return reason

    def _borrow(self) -> Executor:
        """Takes the executor until `_resume`, so that `teardown` leaves alone a store that was interrupted."""
        executor, self._executor = self._opened, None
        return executor

    def _resume(self, executor: Executor) -> None:
        if executor.history.failure:
            self._finish(executor)
        self._executor = executor

    def _repr_step(self, rule: Any, data: Any, result: Any) -> str:
        # Hypothesis would print `state.end(_drawn=[("end", {"session": "s1"})])`. That runs too, but reads badly.
        if rule.function.__name__ == "open":
            return "\n".join([f"state.open(config={self._opened_with!r})", *self._taken_as_code()])
        if "_drawn" not in data or self._taken is None:
            return super()._repr_step(rule, data, result)
        heading = [f"# {rule.function.__name__}"] if self._suite.generator.episodes or not self._taken else []
        return "\n".join([*heading, *self._taken_as_code()])

    def _taken_as_code(self) -> Iterator[str]:
        for name, args in self._taken or ():
            yield f"state.{self._method_names.get(name, name)}({_written(self._suite.decoded(name, args))})"


M = TypeVar("M", bound=SuiteMachine)


class _Sample(RuleBasedStateMachine):
    """Shows which attributes Hypothesis gives to an instance."""

    @rule()
    def release(self) -> None: ...


def machine_class(suite: Suite, base: type[M], **attributes: Any) -> type[M]:
    """Returns a subclass of `base` with a method for each call of the suite."""
    calls, episodes = suite.interface.direct_calls, suite.generator.episodes
    names = _free_names([*calls, *episodes], {*dir(base), *dir(_Sample()), "settings"})
    members = {"_suite": suite, "_method_names": names, "__module__": __name__, **attributes}
    for name, attribute in names.items():
        method = _method(name, attribute)
        is_rule = name in (episodes or calls)
        members[attribute] = precondition(_Offered(name))(rule(_drawn=_calls(name))(method)) if is_rule else method
    title = "".join(word.title() for word in re.findall("[A-Za-z0-9]+", suite.name))
    return type(f"{title}Machine", (base,), members)


def _method(name: str, attribute: str) -> Callable[..., Any]:
    def method(machine: SuiteMachine, /, *, _drawn: Calls | None = None, **args: Any) -> Any:
        __tracebackhide__ = True
        if _drawn is None:
            return machine._take_written(name, args)
        machine._take_drawn(_drawn)
        return None

    method.__name__ = method.__qualname__ = attribute
    return method


def _free_names(wanted: list[str], reserved: Collection[str]) -> dict[str, str]:
    """Returns a method name for each call. One that is taken gets an underscore, as in `import_` and `open_`."""
    names: dict[str, str] = {}
    for name in wanted:
        free = name
        taken = {*reserved, *keyword.kwlist, *names.values(), *(other for other in wanted if other != name)}
        while free in taken:
            free += "_"
        names[name] = free
    return names


def _fault_in(suite: Suite, method: str, args: Json) -> str | None:
    """Returns what keeps a step that was written by hand from being a call of the suite, if anything."""
    if method not in suite.interface.calls:
        return None if method == RELEASE else "it is no call, but a rule that draws several"
    names = suite.interface.params(method)
    if unknown := sorted(args.keys() - names):
        return f"it has no argument {unknown[0]}, and takes {', '.join(names) or 'none'}"
    return _misfit(suite, f"{method}.params", suite.sample(Step(method, args)))


def _misfit(suite: Suite, schema: str, value: Any) -> str | None:
    try:
        if json.loads(json.dumps(value, allow_nan=False)) == value:
            fits = suite.interface.validator(schema)(value)
            return None if fits else f"it is wrong {suite.interface.explain(schema, value)}"
    except (TypeError, ValueError):
        pass
    return "its values must be JSON: strings, numbers, booleans, None, lists and dicts with strings as keys"


def _written(args: Json) -> str:
    return ", ".join(f"{key}={repr(value) if is_plain(value) else pretty(value)}" for key, value in args.items())
