"""One declared call: its arguments, its rule, and the function that models it."""

import inspect
import keyword
import re
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, cast

from statecert.errors import SetupError
from statecert.models.step import Json
from statecert.models.trace import ENGINE_STEPS
from statecert.reports.text import clipped, word
from statecert.structs import Struct
from statecert.suite.arguments import UNFIT, Records, Swap
from statecert.suite.callbacks import Callback
from statecert.suite.expect import never_sent
from statecert.suite.handles import unscoped
from statecert.suite.matching import Under
from statecert.suite.mistakes import caller
from statecert.suite.strategy import Strategy
from statecert.suite.tagged import UnknownClass, from_json

_NAME = re.compile(r"[a-z][a-z0-9_]*")
_RESERVED_CALLS = ENGINE_STEPS | {"hello", "open", "close", "overlap", "post"}
_RESERVED_ARGUMENTS = ("store", "hold", "overlaps", "lost", "strict")

_RESULT = {
    "type": "object",
    "required": ["outcome"],
    "properties": {"outcome": {"enum": ["ok", "refused", "unknown"]}, "value": {}},
    "if": {"properties": {"outcome": {"const": "refused"}}},
    "then": {"required": ["reason"], "properties": {"reason": {"type": "string"}}},
}


class Alternative(Struct, frozen=True):
    """One thing that a call may do."""

    state: Any
    reply: Any
    rule: str
    """The one that answers for the reply as a whole."""
    is_hit: bool = True


class Operation:
    def __init__(
        self,
        function: Callable[..., Any],
        rule: str,
        arguments: Records,
        *,
        writes: bool,
        optional: bool,
        local: bool,
        audit: Callable[[Any], Any] | None = None,
        read_back: int = 0,
        atomic: bool = True,
        scans: bool = False,
    ) -> None:
        self.name, self.rule, self.arguments = function.__name__, rule, arguments
        self.writes, self.optional, self.local, self.read_back = writes, optional, local, read_back
        self.atomic, self.scans = atomic, scans
        self.model, self.audit = Callback(function, 1), audit and Callback(audit, 1)
        self.constants = frozenset(_strings_in(function.__code__))
        self.handles = [name for name, draw in arguments.fields.items() if draw.has_handles]
        """The arguments that are a handle, or have one inside."""
        self._check_names()
        for handle, name in unscoped(self.arguments):
            cause = f"The handle {handle.name} is per {name}, which {self.name} does not declare before the handle."
            raise caller().mistake(cause, f"Declare {name} first, or correct `per`.")

    def swapped(self, args: Json, swap: Swap) -> Json | None:
        """Returns the arguments with `swap` applied to each handle, unless one of them does not fit."""
        if not self.handles:
            return {name: args[name] for name in self.arguments.fields}
        result: Json = {}
        for name, draw in self.arguments.fields.items():
            result[name] = draw.swapped(args[name], swap, result) if draw.has_handles else args[name]
            if result[name] is UNFIT:
                return None
        return result

    def decoded(self, args: Json) -> Json:
        """Returns the arguments with each tagged value as the Python value that it stands for."""
        try:
            return cast(Json, from_json(args))
        except UnknownClass as error:
            if self.meet_classes():
                return self.decoded(args)
            cause = f"A call of {self.name} holds an object of the class {word(str(error), 100)}, which it never takes."
        except ValueError as error:
            cause = f"A call of {self.name} cannot be read: {clipped(str(error), 200)}."
        raise SetupError(cause, "Check that the trace was made with this version of the suite.")

    def meet_classes(self) -> bool:
        """Has each strategy show a few more of its classes. Tells whether any had values left to draw."""
        return sum(one.meet_classes() for one in self.arguments.inside if isinstance(one, Strategy)) > 0

    def definitions(self) -> Json:
        return {f"{self.name}.params": self.arguments.params_schema(), f"{self.name}.result": _RESULT}

    def alternatives(self, state: Any, args: Json, strict: bool) -> list[Alternative]:
        """None at all if the call is never sent here."""
        given = self.model.guarded(f"The model of {self.name}", state, args=self.decoded(args), strict=strict)
        return self.alternatives_in(state, given)

    def alternatives_in(self, state: Any, given: Any) -> list[Alternative]:
        """Returns the alternatives that a result of the call's function stands for."""
        if given is never_sent:
            return []
        if not self.writes:
            return [self._alternative(state, given)]
        pairs = given if isinstance(given, list) else [given]
        if not all(type(pair) is tuple and len(pair) == 2 for pair in pairs):
            cause = f"The model of {self.name} gave a {type(given).__name__}, which is not a state and a reply."
            raise self.model.place.mistake(cause, "Write `return state, reply`, or yield each pair that is allowed.")
        return [self._alternative(*pair) for pair in pairs]

    def _alternative(self, state: Any, reply: Any) -> Alternative:
        rule, is_hit = self.rule, True
        while isinstance(reply, Under):
            rule, is_hit, reply = reply.rule, reply.is_hit, reply.parts[0]
        return Alternative(state, reply, rule, is_hit)

    def _check_names(self) -> None:
        arguments = self.arguments.fields
        if self.name in _RESERVED_CALLS or not _NAME.fullmatch(self.name):
            advice = f"Use lower case, digits and _, and none of {', '.join(sorted(_RESERVED_CALLS))}."
            raise caller().mistake(f"A call cannot be named {self.name}.", advice)
        for name in arguments:
            if name in _RESERVED_ARGUMENTS or keyword.iskeyword(name) or not _NAME.fullmatch(name):
                advice = f"Use lower case, digits and _, and none of {', '.join(_RESERVED_ARGUMENTS)}."
                raise caller().mistake(f"An argument cannot be named {name}.", advice)
        if inspect.iscoroutinefunction(self.model.function) or inspect.isasyncgenfunction(self.model.function):
            advice = "Write it with a plain `def`. A model only computes, and `bind` makes the store's async calls."
            raise self.model.place.mistake(f"The model of {self.name} is an `async def`.", advice)
        for name in self.model.required:
            if name not in (*arguments, "strict"):
                cause = f"The model of {self.name} takes {name}, which is not declared."
                raise caller().mistake(cause, f"Declare it, as in {name}=draw.texts().")


def _strings_in(constant: Any) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, tuple | CodeType):
        for part in constant if isinstance(constant, tuple) else constant.co_consts:
            yield from _strings_in(part)
