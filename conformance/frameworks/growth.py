"""Measures how a framework's store grows, by holding a long conversation on it."""

import asyncio
import gc
import logging
import pkgutil
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from statecert.errors import SetupError
from statecert.frameworks.disposable import DataOutsideError, guarded
from statecert.frameworks.factories import StoreFactory
from statecert.frameworks.interfaces import StoreInterface, interface_for
from statecert.frameworks.stores import release_of
from statecert.reports.growth_data import Growth, Point, StoreGrowth
from statecert.reports.text import printable
from statecert.transports.factories import Factory, calling_the_factory, find_factory
from statecert.transports.found import Found
from statecert.transports.threads import on_the_loops_thread, settled, started

Turn = Callable[[str, bool], Awaitable[Any]]
"""Sends one message, and is told whether it is being timed."""

_MESSAGE_LENGTH = 200
_TIMED_TURNS = 5
_TURN_SECONDS = 60
_CALL_SECONDS = 5.0
_SHARED = (type, ModuleType, FunctionType, logging.Logger, asyncio.AbstractEventLoop)
"""What a store may refer to and does not hold."""


def growth_of_target(target: str, found: Found | None, lengths: Sequence[int]) -> Growth:
    """Measures what a target was found to be, if that is a framework's store that keeps to its folder."""
    interface = interface_for(next(iter(found.backend.suites))) if found and found.is_a_frameworks_store else None
    if not (found and found.bound and interface):
        raise SetupError(f"{target} is not a framework's store.", "Name a factory of one, as package.module:factory.")
    try:
        found.bound.check(_CALL_SECONDS)
        return growth_of(find_factory(target), interface, lengths, _say)
    except DataOutsideError as error:
        advice = "Only the folder is measured. Have the factory take `folder`, and keep its files there."
        raise SetupError(error.cause.partition("\n")[0], advice) from None


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def growth_of(
    function: Factory, interface: StoreInterface, lengths: Sequence[int], say: Callable[[str], None]
) -> Growth:
    """Measures the factory's store, and the framework's own, at each length of conversation."""
    if interface.workload is None:
        raise SetupError(f"There is no conversation to measure a {interface.name} with.", "Test it with `run`.")
    try:
        chat, own_store = map(pkgutil.resolve_name, interface.workload)
    except ModuleNotFoundError as error:
        raise SetupError(f"The runtime is not installed: {error}.", _advice(interface)) from None
    with guarded() as refuse_if_outside:
        try:
            stores, notes = [_measured(function, chat, lengths, say)], []
        finally:
            refuse_if_outside()
    try:
        stores.append(_measured(own_store, chat, lengths, say, ", the framework's own"))
    except SetupError as error:
        notes.append(f"The framework's own store was not measured. {error.cause} {_advice(interface)}")
    if stores[0].kept_in != "files":
        notes.append("The store wrote no file. What a C library, a class or a module holds for it is not counted.")
    return Growth(suite=interface.suite, stores=stores, notes=notes)


def _advice(interface: StoreInterface) -> str:
    return f"Install statecert with the extra [{interface.suite}]."


def _measured(
    function: Factory, chat: Callable[[Any], Any], lengths: Sequence[int], say: Callable[[str], None], whose: str = ""
) -> StoreGrowth:
    """Gives each length a new store, since a log such as SQLite's counts until the store is closed."""
    factory, points = StoreFactory(function, on_the_loops_thread), []
    for turns in lengths:
        with tempfile.TemporaryDirectory(prefix="statecert-") as folder:
            with ExitStack() as stack:
                offered = {"folder": Path(folder), "session_id": "statecert_chat"}
                with calling_the_factory():
                    store = factory.store_in(factory.called(**offered), stack, lambda job: factory.run(job), **offered)
                name = f"{type(store).__name__} {release_of(type(store))}".strip() + whose
                say(f"{name}: {turns:,} turns")
                seconds, in_memory = _converse(chat, store, turns), _object_bytes(store)
            in_files = sum(path.lstat().st_size for path in Path(folder).rglob("*") if path.is_file())
        points.append(Point(turns, in_files or in_memory, seconds))
    return StoreGrowth(name, "files" if in_files else "Python objects", points)


def _converse(chat: Callable[[Any], Awaitable[Turn]], store: Any, turns: int) -> float:
    """Returns the median time of the last turns."""
    turn, texts = _outcome("before its first turn", chat, store), random.Random(0)

    async def timed(message: str, is_timed: bool) -> float:
        began = time.perf_counter()
        await turn(message, is_timed)
        return time.perf_counter() - began

    times = []
    for number in range(1, turns + 1):
        # Each message differs, so that no store can share or squeeze them more than real ones.
        message = texts.randbytes(_MESSAGE_LENGTH // 2).hex()
        times.append(_outcome(f"in turn {number:,}", timed, message, number > turns - _TIMED_TURNS))
    return float(statistics.median(times[-_TIMED_TURNS:]))


def _outcome(when: str, function: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
    pending, advice = started(lambda: settled(function(*arguments))), "Test the store with `statecert run`."
    try:
        return pending.result(_TURN_SECONDS)
    except Exception as error:
        what = f"raised {type(error).__name__}: {error}" if pending.done() else f"took over {_TURN_SECONDS} s"
        raise SetupError(f"The conversation failed {when}: it {what}", advice) from None


def _object_bytes(root: object) -> int:
    reached, waiting = {id(root): root}, [root]
    while waiting:
        for part in gc.get_referents(waiting.pop()):
            if id(part) not in reached and not issubclass(type(part), _SHARED):
                reached[id(part)] = part
                waiting.append(part)
    return sum(map(sys.getsizeof, reached.values()))
