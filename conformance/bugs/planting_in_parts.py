"""Correct stores that load a memory store, make one call on it and save it: one is async, and one keeps a file.

A bug is planted in how they load and save.
"""

import asyncio
import inspect
import os
import pickle
import shutil
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from statecert.backends.memory import MemoryBackend
from statecert.bugs.planting import Bug, register
from statecert.protocol.backend import Json
from statecert.protocol.calls import bundled

Parts = dict[str, bytes]
"""The attributes of a memory store, each pickled."""

READS = ("read", "snapshot", "version", "ids", "sessions", "receipt", "capture", "verify", "dump")
_LOCKS = ("lock", "writer")


class StoreInParts:
    capabilities: tuple[str, ...]
    call: Callable[..., Any]

    def __init__(self, suite: str, config: Json, folder: Path) -> None:
        self._new = partial(MemoryBackend.stores[suite], config)
        self.initial = _parts_of(self._new())
        for method in bundled(suite).calls:
            setattr(self, method, partial(self.call, method))

    def applied(self, parts: Parts, method: str, args: Json) -> tuple[Parts, Any]:
        """Returns the parts after a call, and its reply."""
        store = self._new()
        vars(store).update(zip(parts, map(pickle.loads, parts.values()), strict=True))
        reply = getattr(store, method)(**args | ({"pause": bool} if "pause" in args else {}))
        return parts if method in READS else _parts_of(store), reply

    def close(self, discard: bool) -> None:
        """Nothing outlives the object."""


def _parts_of(store: Any) -> Parts:
    names = [name for name in vars(store) if name not in _LOCKS]
    return dict(zip(names, map(pickle.dumps, map(vars(store).get, names)), strict=True))


async def round_trip() -> None:
    """Suspends, as a driver does while its server answers, and takes no time."""
    await asyncio.sleep(0)


class AsyncStore(StoreInParts):
    capabilities = ("concurrent", "cancellable")

    def __init__(self, suite: str, config: Json, folder: Path) -> None:
        super().__init__(suite, config, folder)
        self.lock = asyncio.Lock()
        self.saved = self.initial

    async def call(self, method: str, /, **args: Any) -> Any:
        if method in READS:
            return self.applied(await self.load(), method, args)[1]
        async with self.lock:
            return await self.write(method, args)

    async def write(self, method: str, args: Json) -> Any:
        parts, reply = self.applied(await self.load(), method, args)
        await self.save(parts)
        return reply

    async def load(self) -> Parts:
        await round_trip()
        return self.saved

    async def save(self, parts: Parts) -> None:
        self.saved = parts
        await round_trip()


class FileStore(StoreInParts):
    capabilities: tuple[str, ...] = ("concurrent", "durable")

    def __init__(self, suite: str, config: Json, folder: Path) -> None:
        super().__init__(suite, config, folder)
        folder.mkdir(exist_ok=True)
        self.lock = threading.Lock()
        self.folder, self.path = folder, f"{folder}/state"
        if saved := read_file(f"{folder}/initial"):
            self.initial = pickle.loads(saved)
        else:
            write_file(f"{folder}/initial", pickle.dumps(self.initial))

    def call(self, method: str, /, **args: Any) -> Any:
        if method in READS:
            return self.applied(self.load(), method, args)[1]
        with self.lock:
            parts, reply = self.applied(self.load(), method, args)
            self.save(parts)
            return reply

    def load(self) -> Parts:
        data = read_file(self.path)
        return pickle.loads(data) if data else self.initial

    def save(self, parts: Parts) -> None:
        replace_file(self.path, pickle.dumps(parts))

    def close(self, discard: bool) -> None:
        if discard:
            shutil.rmtree(self.folder)


def read_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        return b""


def write_file(path: str, data: bytes) -> None:
    with open(path, "wb") as file:
        file.write(data)


def replace_file(path: str, data: bytes) -> None:
    write_file(f"{path}.new", data)
    os.replace(f"{path}.new", path)


class PartsBackend:
    version = "1"

    def __init__(self, store: type[StoreInParts], suite: str) -> None:
        self.name, self._store = store.__name__, store
        self.suites = {suite: [can for can in store.capabilities if (suite, can) != ("replay", "concurrent")]}

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> StoreInParts:
        return self._store(suite, config, folder / store)


S = TypeVar("S", bound=type[StoreInParts])


def planted_in_parts(rule: str) -> Callable[[S], S]:
    def plant(store: S) -> S:
        factory = partial(PartsBackend, store, rule.partition(".")[0])
        register(Bug(store.__name__, rule, inspect.getdoc(store) or "", factory))
        return store

    return plant
