"""Stores in files that are wrong for the length of one line: to a kill, or to another thread."""

import os
import pickle
from contextlib import suppress
from typing import Any

from statecert.bugs.planting_in_parts import (
    FileStore,
    Parts,
    planted_in_parts,
    read_file,
    replace_file,
    write_file,
)


class _FileForEachPart(FileStore):
    capabilities = ("durable",)

    def load(self) -> Parts:
        return {name: read_file(f"{self.path}.{name}") or initial for name, initial in self.initial.items()}

    def save(self, parts: Parts) -> None:
        before = self.load()
        changed = [name for name in parts if pickle.loads(parts[name]) != pickle.loads(before[name])]
        for name in changed:
            write_file(f"{self.path}.{name}.new", parts[name])
        for name in changed:
            os.replace(f"{self.path}.{name}.new", f"{self.path}.{name}")


class _RemovesFirst(FileStore):
    def save(self, parts: Parts) -> None:
        write_file(f"{self.path}.new", pickle.dumps(parts))
        with suppress(FileNotFoundError):
            os.remove(self.path)
        os.rename(f"{self.path}.new", self.path)


@planted_in_parts("registry.durable")
class FileOverwrittenInPlace(FileStore):
    """The file is emptied and then written. A kill between the two leaves a registry that starts again."""

    capabilities = ("durable",)

    def save(self, parts: Parts) -> None:
        write_file(self.path, pickle.dumps(parts))


@planted_in_parts("permissions.durable")
class FileRemovedBeforeRename(_RemovesFirst):
    """The old file is removed before the new one takes its name, and a kill between the two loses both."""

    capabilities = ("durable",)


@planted_in_parts("fork.durable")
class ReceiptsInTheirOwnFile(_FileForEachPart):
    """The sessions' file is replaced, and then the receipts'. A kill between the two leaves a fork without one."""


@planted_in_parts("registry.durable")
class RenamedBeforeFlush(FileStore):
    """The new file takes its name while its bytes are still in a buffer, which only leaving the `with` writes out."""

    capabilities = ("durable",)

    def save(self, parts: Parts) -> None:
        with open(f"{self.path}.new", "wb") as file:
            file.write(pickle.dumps(parts))
            os.replace(f"{self.path}.new", self.path)


@planted_in_parts("fork.linearizable")
class ReaderFindsNoFile(_RemovesFirst):
    """The old file is removed before the new one takes its name, and a reader between the two sees an empty store."""

    capabilities = ("concurrent",)


@planted_in_parts("registry.linearizable")
class FirstReadCreatesTheFile(FileStore):
    """A reader that finds no file writes the initial one, over whatever a first write has just put there."""

    capabilities = ("concurrent",)

    def call(self, method: str, /, **args: Any) -> Any:
        if method == "snapshot" and not os.path.exists(self.path):
            with self.lock:
                replace_file(self.path, pickle.dumps(self.initial))
        return super().call(method, **args)
