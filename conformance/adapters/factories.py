"""A user's factory of a framework's store: sync or async, and giving the store or a context manager of either kind."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from statecert.errors import SetupError
from statecert.suite.binding import closer_of, entered
from statecert.suite.callbacks import Callback
from statecert.transports.threads import settled

OFFERED = ("folder", "session_id")


class StoreFactory:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._callback = function, Callback(function)
        self.asks_for = [name for name in OFFERED if name in self._callback.names]
        self.needs_loop = False
        """It is sync, and still has to be called, or entered, on a running event loop."""
        self.is_awaited = self.is_entered = self.is_entered_async = False
        self.closer: str | None = None
        """What was seen of it, for a script to do the same."""
        if unknown := [name for name in self._callback.required if name not in OFFERED]:
            name = getattr(function, "__qualname__", "The factory")
            raise SetupError(
                f"{name} needs {' and '.join(unknown)}, and a factory is given only {' and '.join(OFFERED)}.",
                f"Name a function that makes the store, as in `def make_store(folder): return {name}(...)`.",
            )

    def called(self, **offered: Any) -> Any:
        """What it gives, awaited if need be. It must not be called on the event loop."""
        try:
            made = self._run(partial(self._callback, **offered))
        except RuntimeError as error:
            self._move_to_the_loop(error)
            return self.called(**offered)
        self.is_awaited = inspect.isawaitable(made)
        return settled(made)

    def store_in(self, made: Any, stack: ExitStack, **offered: Any) -> Any:
        """`made` is what it gave for these arguments."""
        self.is_entered_async = isinstance(made, AbstractAsyncContextManager)
        self.is_entered = isinstance(made, AbstractContextManager)
        self.closer = closer_of(made)
        enter = partial(entered, made, stack, closes=True)
        if self.is_entered_async:
            return enter()
        try:
            return self._run(enter)
        except RuntimeError as error:
            self._move_to_the_loop(error)
            return self.store_in(self.called(**offered), stack, **offered)

    def _run(self, job: Callable[[], Any]) -> Any:
        async def on_the_loop() -> list[Any]:
            return [job()]

        return settled(on_the_loop())[0] if self.needs_loop else job()

    def _move_to_the_loop(self, error: RuntimeError) -> None:
        """Raises the error again, unless a running event loop is what was missing."""
        if self.needs_loop or "event loop" not in str(error):
            raise error
        self.needs_loop = True
