"""Binds the calls that run programs to a framework's module of programs, which is imported at the first of them."""

import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from statecert.deadlines import Deadline, renew_deadlines
from statecert.frameworks.playing import Player, stopped_in
from statecert.protocol.backend import refused
from statecert.suite.programs import PORTABLE, PROGRAM_CALLS
from statecert.transports.injection import is_faulty
from statecert.transports.threads import awaitable, in_background

_RENEWAL_SECONDS, _MOST_UNTIMED_SECONDS = 0.05, 120


def programs_module(calls: ModuleType, is_portable: bool = False) -> ModuleType:
    """Returns the module `x_programs`, or `x_portable`, beside `x_calls`. Raises ImportError without the runtime."""
    return _imported(calls.__name__.removesuffix("_calls") + ("_portable" if is_portable else "_programs"))


def program_calls(calls: ModuleType, notes_of: Callable[[Any], Path]) -> dict[str, Callable[..., Any]]:
    """Returns a function for each call. `notes_of` gives the notes folder of what `calls.connect` gave."""

    def function_for(method: str) -> Callable[..., Any]:
        async def answer(subject: Any, **args: Any) -> Any:
            is_portable = PORTABLE in (args or stopped_in(notes_of(subject)))["program"]
            try:
                module = await awaitable(lambda: programs_module(calls, is_portable))
            except ImportError as error:
                return refused(str(error))
            player = Player(module.play, module.reference, module.WRITES, notes_of(subject), untimed, is_faulty())
            return await getattr(player, method)(subject, **args)

        return answer

    return {method: function_for(method) for method in PROGRAM_CALLS}


@cache
def _imported(name: str) -> ModuleType:
    with untimed():
        return importlib.import_module(name)


@contextmanager
def untimed() -> Iterator[None]:
    """Keeps a call's deadline from running, so that a slow runtime or a large table is not taken for a hung store."""
    has_ended, limit = threading.Event(), Deadline(_MOST_UNTIMED_SECONDS)

    def keep_renewing() -> None:
        while not has_ended.wait(_RENEWAL_SECONDS) and not limit.has_passed:
            renew_deadlines()

    in_background(keep_renewing)
    try:
        yield
    finally:
        has_ended.set()
        renew_deadlines()
