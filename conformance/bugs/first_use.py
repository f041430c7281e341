"""Races that need a store's very first two writes, and a switch in each."""

import threading
from typing import Any

from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json


@planted("registry.linearizable")
class WriterLockMadeOnFirstUse(MemoryRegistry):
    """The first write makes the writers' lock. Two first writes each make one, and neither waits for the other."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        del self.writer

    def __getattr__(self, name: str) -> Any:
        if name != "writer":
            raise AttributeError(name)
        self.writer = threading.Lock()
        return self.writer


@planted("permissions.linearizable")
class LockTableFilledOnFirstUse(MemoryPermissions):
    """The store's lock is looked up in a table, and put there if it is missing. Two first calls get different ones."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        del self.lock
        self.locks: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        if name != "lock":
            raise AttributeError(name)
        if name not in self.locks:
            self.locks[name] = threading.RLock()
        return self.locks[name]
