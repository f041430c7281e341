"""An in-memory backend that passes every suite at the strict level. It is also the example to read first.

Each store guards its state with a lock, copies what comes in and what goes out, and pauses outside that lock.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from statecert.backends.memory.fork import MemoryForks
from statecert.backends.memory.permissions import MemoryPermissions
from statecert.backends.memory.registry import MemoryRegistry
from statecert.backends.memory.replay import MemoryReplay
from statecert.protocol.backend import Json, Store


class MemoryBackend:
    name = "memory"
    version = "1"
    suites: Mapping[str, Sequence[str]] = {
        "permissions": ["hold", "concurrent"],
        "registry": ["hold", "concurrent"],
        "fork": ["hold", "concurrent", "faults"],
        "replay": ["faults"],
    }
    stores: Mapping[str, Callable[[Json], Store]] = {
        "permissions": MemoryPermissions,
        "registry": MemoryRegistry,
        "fork": MemoryForks,
        "replay": MemoryReplay,
    }

    def open(self, store: str, suite: str, config: Json, folder: Path, resume: bool) -> Store:
        return self.stores[suite](config)
