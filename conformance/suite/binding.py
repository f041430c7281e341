"""A library's own object as a backend of a declared suite."""

import inspect
import shutil
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from statecert.protocol.backend import Json, refused
from statecert.suite.callbacks import Callback
from statecert.suite.matching import is_refusal
from statecert.suite.mistakes import Place, caller
from statecert.suite.suite import Suite
from statecert.transports.codec import encode
from statecert.transports.threads import settled

_CAPABILITIES = ("concurrent", "durable", "shared", "cancellable")
_OFFERED_TO_OPEN = ("folder", "store", "resume")
_SLIPS = (AttributeError, ImportError, NameError, TypeError)
"""Raised by the binding's own line, these say that it misuses the library."""


def bind(
    suite: Suite,
    calls: Mapping[str, Callable[..., Any]] = {},
    /,
    *,
    open: Callable[..., Any],
    close: Callable[..., Any] | None = None,
    refusals: Mapping[type[Exception], str] = {},
    capabilities: Sequence[str] = (),
    name: str | None = None,
    version: str = "",
    **more_calls: Callable[..., Any],
) -> "Binding":
    """A backend that answers the suite's calls from the object which `open` gives. Any function may be async.

    `open` gets whichever of `folder`, `store` and `resume` it asks for, and may give a context manager.
    A call's function gets the object and the call's arguments. Without one, the object's method of that name is used.
    `close` gets the object, and `discard` if it asks. An exception in `refusals` is a refusal, for the reason given.
    """
    place, given = caller(), {**calls, **more_calls}
    for method in given.keys() - suite.interface.calls.keys():
        advice = f"Its calls are {', '.join(suite.interface.calls)}."
        raise place.mistake(f"The suite {suite.name} has no call {method}.", advice)
    for capability in set(capabilities).difference(_CAPABILITIES):
        raise place.mistake(f"A binding cannot have {capability!r}.", f"Choose from {', '.join(_CAPABILITIES)}.")
    opener = Callback(open)
    for argument in set(opener.required).difference(_OFFERED_TO_OPEN):
        raise place.mistake(f"`open` asks for {argument}.", f"It can have {', '.join(_OFFERED_TO_OPEN)}.")
    functions = {method: Callback(function, 1) for method, function in given.items()}
    closer = Callback(close, 1) if close else None
    return Binding(suite, name or suite.name, version, capabilities, opener, closer, functions, refusals, place)


class Binding:
    """It is its own factory, so `package.module:NAME` of one is a target."""

    def __init__(
        self,
        suite: Suite,
        name: str,
        version: str,
        capabilities: Sequence[str],
        opener: Callback,
        closer: Callback | None,
        functions: Mapping[str, Callback],
        refusals: Mapping[type[Exception], str],
        place: Place,
    ) -> None:
        self.suite, self.name, self.version, self.suites = suite, name, version, {suite.name: list(capabilities)}
        self.functions, self.refusals = functions, refusals
        self._opener, self._closer, self._place = opener, closer, place

    def __call__(self) -> "Binding":
        return self

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Any:
        own = folder / store
        if "folder" in self._opener.names:
            own.mkdir(exist_ok=True)
        with ExitStack() as stack:
            made = settled(self._opener(folder=own, store=store, resume=resume))
            subject = entered(made, stack, closes=self._closer is None)
            return _BoundStore(self, subject, partial(self._close, subject, stack.pop_all(), own))

    def answer(self, subject: Any, method: str, /, **args: Any) -> Any:
        function = self.functions.get(method)
        place = function.place if function else self._place
        if function is None and not hasattr(subject, method):
            raise NotImplementedError(method)
        try:
            result = function(subject, args=args) if function else getattr(subject, method)(**args)
        except Exception as error:
            return self._refusal(error, method, place)
        return self._awaited(result, method, place) if inspect.isawaitable(result) else _reply(result, method, place)

    async def _awaited(self, pending: Awaitable[Any], method: str, place: Place) -> Json:
        try:
            result = await pending
        except Exception as error:
            return self._refusal(error, method, place)
        return _reply(result, method, place)

    def _refusal(self, error: Exception, method: str, place: Place) -> Json:
        for kind in type(error).__mro__:
            if kind in self.refusals:
                return refused(self.refusals[kind])
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_ours = frame.f_globals.get("__package__") == __package__
        is_theirs = (frame.f_code.co_filename, frame.f_code.co_firstlineno) == (place.file, place.line)
        if isinstance(error, _SLIPS) and (is_ours or is_theirs):
            raise place.raised(error, f"The binding of {method}") from None
        raise error

    def _close(self, subject: Any, stack: ExitStack, folder: Path, discard: bool) -> None:
        try:
            with stack:
                if self._closer:
                    settled(self._closer(subject, discard=discard))
        finally:
            if discard:
                shutil.rmtree(folder, ignore_errors=True)


class _BoundStore:
    def __init__(self, binding: Binding, subject: Any, close: Callable[[bool], None]) -> None:
        self.close, self.__wrapped__ = close, subject
        for method in binding.suite.interface.calls:
            setattr(self, method, partial(binding.answer, subject, method))


def entered(made: Any, stack: ExitStack, closes: bool) -> Any:
    """What a context manager of either kind gives, to be left when the stack closes. Anything else is given as it is.

    With `closes`, its own `aclose` or `close` is called then.
    """
    inside = None
    if isinstance(made, AbstractAsyncContextManager):
        inside = settled(made.__aenter__())
        stack.callback(lambda: settled(made.__aexit__(None, None, None)))
    elif isinstance(made, AbstractContextManager):
        inside = stack.enter_context(made)
    elif closes and (closer := closer_of(made)):
        stack.callback(lambda: settled(getattr(made, closer)()))
    return made if inside is None else inside


def closer_of(made: Any) -> str | None:
    return next((name for name in ("aclose", "close") if hasattr(made, name)), None)


def _reply(result: Any, method: str, place: Place) -> Json:
    if is_refusal(result):
        return dict(result)
    try:
        # Half a surrogate pair is the store's doing, and is reported when the reply is sent.
        with suppress(UnicodeEncodeError):
            encode(result)
    except TypeError as error:
        cause = f"The binding of {method} gave a reply that is not JSON: {error}."
        raise place.mistake(cause, "Turn it into lists, dicts, strings and numbers there.") from None
    return {"outcome": "ok", "value": result}
