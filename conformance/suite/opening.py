"""Entering and closing the object that a user's function gives, and the error for one that was not ours to close."""

import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from typing import Any

from statecert.errors import SetupError
from statecert.transports.threads import settled

Run = Callable[[Callable[[], Any]], Any]
"""Calls a sync function on the thread where the store lives, and returns its result."""

_SAYS_CLOSED = re.compile(r"(?i)\b(closed|shut ?down|disposed)\b|no active connection")


def entered(made: Any, stack: ExitStack, closes: bool, run: Run) -> Any:
    """Enters a context manager of either kind until the stack closes, and returns what it gives.

    Anything else is returned as it is. With `closes`, its own `aclose` or `close` is called when the stack closes.
    """
    inside = None
    if isinstance(made, AbstractAsyncContextManager):
        inside = settled(made.__aenter__())
        stack.callback(lambda: settled(made.__aexit__(None, None, None)))
    elif isinstance(made, AbstractContextManager):
        inside = run(made.__enter__)
        stack.callback(run, lambda: made.__exit__(None, None, None))
    elif closes and (closer := closer_of(made)):
        stack.callback(lambda: settled(run(getattr(made, closer))))
    return made if inside is None else inside


def closer_of(made: Any) -> str | None:
    return next((name for name in ("aclose", "close") if hasattr(made, name)), None)


def closed_by_us(error: Exception) -> SetupError | None:
    """Explains an error of a new store, if it says that something is closed. An earlier store was closed by then."""
    if isinstance(error, SetupError) or not _SAYS_CLOSED.search(str(error)):
        return None
    return SetupError(
        f"A new store raised {type(error).__name__}: {error}\n"
        "statecert makes a store for each trace and then closes it, which also closes any client that stores share.",
        "Give each store a client of its own, or keep it from being closed: `return contextlib.nullcontext(store)`.",
    )
