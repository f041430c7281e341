"""A user's factory of a framework's store: sync or async, and giving the store or a context manager of either kind."""

import inspect
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from functools import partial
from typing import Any

from statecert.errors import SetupError
from statecert.suite.callbacks import Callback
from statecert.suite.opening import Run, closer_of, entered
from statecert.transports.proxy import asks_for_a_proxy, proxy
from statecert.transports.threads import on_the_loops_thread, on_the_running_loop, on_this_thread, settled

OFFERED = ("folder", "session_id", "proxy")


class StoreFactory:
    def __init__(self, function: Callable[..., Any], run: Run) -> None:
        self.function, self._callback = function, Callback(function)
        self.asks_for = [name for name in OFFERED if name in self._callback.names and name != "proxy"]
        self.asks_for += ["proxy"] * asks_for_a_proxy(function)
        self.run = run
        """Where it is called, and where what it gives is entered and closed."""
        self.is_awaited = self.is_entered = self.is_entered_async = False
        self.closer: str | None = None
        """What was seen of it, for a script to do the same."""
        if unknown := [name for name in self._callback.required if name not in OFFERED]:
            name = getattr(function, "__qualname__", "The factory")
            raise SetupError(
                f"{name} needs {' and '.join(unknown)}, and a factory is given only these: {', '.join(OFFERED)}.",
                f"Name a function that makes the store, as in `def make_store(folder): return {name}(...)`.",
            )

    def called(self, **offered: Any) -> Any:
        """Calls it, and returns what it gives, awaited if need be. This must not run on the event loop."""
        offered |= {"proxy": proxy} if "proxy" in self.asks_for else {}
        try:
            made = self.run(partial(self._callback, **offered))
        except RuntimeError as error:
            self._move_to_the_loop(error)
            return self.called(**offered)
        self.is_awaited = inspect.isawaitable(made)
        if self.is_awaited:
            self.leave_this_thread()
        return settled(made)

    def store_in(self, made: Any, stack: ExitStack, run: Run, **offered: Any) -> Any:
        """Returns the store in `made`, which is what it gave for these arguments. `run` enters and closes that."""
        self.is_entered_async = isinstance(made, AbstractAsyncContextManager)
        self.is_entered = isinstance(made, AbstractContextManager)
        self.closer = closer_of(made)
        try:
            return entered(made, stack, True, run)
        except RuntimeError as error:
            self._move_to_the_loop(error)
            return self.store_in(self.called(**offered), stack, run, **offered)

    def leave_this_thread(self) -> None:
        """Moves to the thread on which a framework calls a store's async methods."""
        if self.run is on_this_thread:
            self.run = on_the_loops_thread

    def _move_to_the_loop(self, error: RuntimeError) -> None:
        """Raises the error again, unless a running event loop is what was missing."""
        if self.run is on_the_running_loop or "event loop" not in str(error):
            raise error
        self.run = on_the_running_loop
