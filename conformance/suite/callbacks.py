"""A user's function gets, by name, whichever of the values on offer it asks for."""

import inspect
import sys
from collections.abc import Callable, Mapping
from types import GeneratorType
from typing import Any

from statecert.suite.mistakes import place_of

_UNEVALUATED: dict[str, Any] = {}
"""From Python 3.14, an annotation may name what is imported only for the type checker."""
if sys.version_info >= (3, 14):
    from annotationlib import Format

    _UNEVALUATED = {"annotation_format": Format.FORWARDREF}


class Callback:
    def __init__(self, function: Callable[..., Any], positional: int = 0) -> None:
        """The first `positional` arguments are always passed, whatever they are called."""
        self.function, self.place = function, place_of(function)
        try:
            parameters = list(inspect.signature(function, **_UNEVALUATED).parameters.values())[positional:]
        except ValueError:
            # Some built-in classes have no signature.
            parameters = []
        named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
        self.names = [one.name for one in named]
        self.required = [one.name for one in named if one.default is one.empty]
        self._name_set = frozenset(self.names)
        self._takes_the_rest = any(one.kind is one.VAR_KEYWORD for one in parameters)

    def __call__(self, *positional: Any, args: Mapping[str, Any] = {}, **extras: Any) -> Any:
        """Calls the function with what it asks for. A `**kwargs` gathers the `args`, but never the `extras`."""
        return self.function(*positional, **self._chosen(args, extras))

    def takes(self, argument: str) -> bool:
        return self._takes_the_rest or argument in self.names

    def guarded(self, subject: str, *positional: Any, args: Mapping[str, Any] = {}, **extras: Any) -> Any:
        """Calls a function that touches no backend, so that whatever it raises is the suite's mistake."""
        try:
            result = self.function(*positional, **self._chosen(args, extras))
            return list(result) if type(result) is GeneratorType else result
        except Exception as error:
            raise self.place.raised(error, subject) from None

    def _chosen(self, args: Mapping[str, Any], extras: Mapping[str, Any]) -> Mapping[str, Any]:
        names = self._name_set
        if not (self._takes_the_rest or names.issuperset(args)):
            args = {name: value for name, value in args.items() if name in names}
        if names.isdisjoint(extras):
            return args
        return {**args, **{name: value for name, value in extras.items() if name in names}}
