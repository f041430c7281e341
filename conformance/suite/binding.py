"""A library's own object as a backend of a declared suite."""

import inspect
import shutil
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from statecert.models.rules import OBJECTS
from statecert.protocol.backend import Json, refused
from statecert.suite.callbacks import Callback
from statecert.suite.matching import is_refusal
from statecert.suite.mistakes import Place, caller
from statecert.suite.opening import Run, closed_by_us, entered
from statecert.suite.scribbling import Reply
from statecert.suite.suite import Suite
from statecert.suite.tagged import to_json
from statecert.transports.proxy import proxy
from statecert.transports.threads import on_the_loops_thread, on_this_thread, settled

_CAPABILITIES = ("concurrent", "durable", "shared", "cancellable")
_OFFERED_TO_OPEN = ("folder", "store", "resume", "proxy")
_SLIPS = (AttributeError, ImportError, NameError, TypeError)
"""Raised by the binding's own line, these say that it misuses the library."""
_UNFIT = "Check the method's parameters, and the type of its result, against the framework's interface."

checks_after_closing: list[Callable[[], None]] = []
"""Each may raise SetupError, for something that a store has done and that its calls did not show."""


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
    """Returns a backend that answers the suite's calls from the object which `open` gives. Any function may be async.

    `open` gets whichever of `folder`, `store`, `resume` and `proxy` it asks for, and may give a context manager.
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
    suite.meet_classes()
    implied = {"proxy": "proxy" in opener.names, OBJECTS: suite.model.aliasing_rule}
    suites = {suite.name: [*capabilities, *filter(implied.get, implied)]}
    return Binding(suite, name or suite.name, version, suites, functions, refusals, opener, closer, place)


@dataclass(eq=False, repr=False)
class Binding:
    """A backend that is its own factory, so `package.module:NAME` of one is a target."""

    suite: Suite
    name: str
    version: str
    suites: dict[str, list[str]]
    functions: Mapping[str, Callback]
    refusals: Mapping[type[Exception], str]
    opener: Callback
    closer: Callback | None
    _place: Place
    run: Run | None = None
    """Where `open` and `close` are called. It is None until a sample store has shown whether it is async."""
    discards_sample: bool = True
    has_closed_a_store: bool = False
    _survives_closing: bool = False
    """Whether a call has been answered since then, so that the stores do not share what was closed."""

    def __call__(self) -> "Binding":
        return self

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Any:
        self._survives_closing |= resume
        if self.run is None:
            sample = self._opened(f"{store}x", folder, False, on_this_thread)
            self.run = on_the_loops_thread if self._is_async(sample.__wrapped__) else on_this_thread
            with suppress(Exception):  # The rules judge how the other stores close.
                sample.close(self.discards_sample)
        return self._opened(store, folder, resume, self.run)

    def answer(self, subject: Any, method: str, /, **args: Any) -> Any:
        function = self.functions.get(method)
        place = function.place if function else self._place
        if function is None and not hasattr(subject, method):
            raise NotImplementedError(method)
        args = self.suite.decoded(method, args)
        try:
            result = function(subject, args=args) if function else getattr(subject, method)(**args)
        except Exception as error:
            return self._refusal(error, method, place)
        if inspect.isawaitable(result):
            return self._awaited(result, method, args, place)
        self._survives_closing |= self.has_closed_a_store
        return _reply(result, method, args, place)

    async def _awaited(self, pending: Awaitable[Any], method: str, args: Json, place: Place) -> Json:
        try:
            result = await pending
        except Exception as error:
            return self._refusal(error, method, place)
        self._survives_closing |= self.has_closed_a_store
        return _reply(result, method, args, place)

    def _opened(self, store: str, folder: Path, resume: bool, run: Run) -> "_BoundStore":
        own = folder / store
        if "folder" in self.opener.names:
            own.mkdir(exist_ok=True)
        with ExitStack() as stack:
            try:
                made = settled(run(partial(self.opener, folder=own, store=store, resume=resume, proxy=proxy)))
                subject = entered(made, stack, self.closer is None, run)
            except Exception as error:
                self._blame_closing_for(error)
                raise
            return _BoundStore(self, subject, partial(self._close, subject, stack.pop_all(), own, run))

    def _is_async(self, subject: Any) -> bool:
        """Tells whether a call is an async function or method, or a function that names such a method."""
        functions = [callback.function for callback in self.functions.values()]
        names = {name for one in functions if inspect.isfunction(one) for name in one.__code__.co_names}
        names |= self.suite.interface.calls.keys() - self.functions.keys()
        methods = (inspect.getattr_static(subject, name, None) for name in names)
        return any(map(inspect.iscoroutinefunction, (*functions, *methods)))

    def _blame_closing_for(self, error: Exception) -> None:
        if self.has_closed_a_store and not self._survives_closing and (explanation := closed_by_us(error)):
            raise explanation from None

    def _refusal(self, error: Exception, method: str, place: Place) -> Json:
        self._blame_closing_for(error)
        for kind in type(error).__mro__:
            if kind in self.refusals:
                return refused(self.refusals[kind])
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_ours = frame.f_globals.get("__package__") == __package__
        is_theirs = (frame.f_code.co_filename, frame.f_code.co_firstlineno) == (place.file, place.line)
        if is_theirs and place.is_ours and isinstance(error, AttributeError | TypeError):
            # A bundled binding is tested against its framework, so it is the store that departs from the interface.
            error.add_note(_UNFIT)
        elif isinstance(error, _SLIPS) and (is_ours or is_theirs):
            raise place.raised(error, f"The binding of {method}") from None
        if not self._place.is_ours and not hasattr(error, "__notes__"):
            error.add_note(f'If this is a refusal, tell `bind`: refusals={{{type(error).__name__}: "a reason"}}')
        raise error

    def _close(self, subject: Any, stack: ExitStack, folder: Path, run: Run, discard: bool) -> None:
        try:
            with stack:
                if self.closer:
                    settled(run(partial(self.closer, subject, discard=discard)))
        finally:
            self.has_closed_a_store = True
            if discard:
                shutil.rmtree(folder, ignore_errors=True)
            for check in checks_after_closing:
                check()


class _BoundStore:
    def __init__(self, binding: Binding, subject: Any, close: Callable[[bool], None]) -> None:
        self.close, self.__wrapped__ = close, subject
        for method in binding.suite.interface.calls:
            setattr(self, method, partial(binding.answer, subject, method))


def _reply(result: Any, method: str, args: Json, place: Place) -> Json:
    if is_refusal(result):
        return dict(result)
    try:
        reply = Reply(outcome="ok", value=to_json(result))
    except TypeError as error:
        if place.is_ours:
            error.add_note(_UNFIT)
            raise
        cause = f"The binding of {method} gave a reply, and {error}."
        raise place.mistake(cause, "Turn it there into JSON, bytes, dates, dataclasses or pydantic models.") from None
    reply.objects = [result, *args.values()]
    return reply
