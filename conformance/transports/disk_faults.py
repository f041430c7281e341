"""Makes the disk fail for a while, for C libraries too. It imports only the standard library.

The limits hold for the whole process, so only a process that serves one store at a time may use them.
"""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path, PosixPath
from typing import Any

LOCK_SECONDS = 6.0
"""A little longer than Python's sqlite3 waits by default."""

# Another process holds the locks. This one would lose its own by so much as closing a database that it had opened.
_LOCKER = """
import contextlib, pathlib, select, sqlite3, sys

held = []
for path in pathlib.Path(sys.argv[1]).rglob("*"):
    with contextlib.suppress(OSError, sqlite3.Error):
        with path.open("rb") as file:
            is_sqlite = file.read(16) == b"SQLite format 3\\0"
        if is_sqlite:
            connection = sqlite3.connect(path, timeout=0.2, isolation_level=None)
            held.append(connection.execute("BEGIN EXCLUSIVE"))
print(len(held), flush=True)
select.select([sys.stdin], [], [], float(sys.argv[2]))
"""

_limits: dict[int, tuple[int, int]] = {}
"""Each resource that is limited now, with its usual soft limit and the lowered one."""
_names_of_notes: set[str] = set()


@contextlib.contextmanager
def disk_fault(kind: str, at: int, folder: Path) -> Iterator[dict[str, Any]]:
    """Brings on a fault until the block ends. What it yields then tells what happened."""
    seen: dict[str, Any] = {}
    if kind == "disk-full":
        before = _files_in(folder)
        with _noting_refused_writes(seen), _limited(resource.RLIMIT_FSIZE, at):
            yield seen
        changed = ((path, now) for path, now in _files_in(folder).items() if now != before.get(path))
        seen["files"] = sorted([before.get(path, (0, 0))[0], size] for path, (size, _) in changed)
    elif kind == "no-descriptors":
        with _limited(resource.RLIMIT_NOFILE, _free_descriptor(at)):
            yield seen
    else:
        command = [sys.executable, "-I", "-S", "-c", _LOCKER, str(folder), str(LOCK_SECONDS)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as locker:
            seen["is_met"] = bool(locker.stdout and int(locker.stdout.readline() or 0))
            yield seen


class Notes(PosixPath):
    """A path for the harness's own notes, which no fault reaches as long as they are opened in a `with` statement."""

    def open(self, *args: Any, **options: Any) -> Any:
        _names_of_notes.add(self.name)
        return _opened_without_limits(Path(self), *args, **options) if _limits else super().open(*args, **options)


@contextlib.contextmanager
def _opened_without_limits(path: Path, *args: Any, **options: Any) -> Iterator[Any]:
    for limit, (usual, _) in list(_limits.items()):
        _set(limit, usual)
    try:
        with path.open(*args, **options) as file:
            yield file
    finally:
        for limit, (_, lowered) in list(_limits.items()):
            _set(limit, lowered)


@contextlib.contextmanager
def _limited(limit: int, value: int) -> Iterator[None]:
    usual = resource.getrlimit(limit)[0]
    lowered = value if usual == resource.RLIM_INFINITY else min(value, usual)
    # Some versions of Python would keep a half-written .pyc file, and fail to import that module ever after.
    writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    _limits[limit] = usual, lowered
    _set(limit, lowered)
    try:
        yield
    finally:
        del _limits[limit]
        _set(limit, usual)
        sys.dont_write_bytecode = writes_no_bytecode


def _set(limit: int, soft: int) -> None:
    resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))


@contextlib.contextmanager
def _noting_refused_writes(seen: dict[str, Any]) -> Iterator[None]:
    """Listens for the signal that comes with a write past the limit, which tells of an error that a store hides."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(signal.SIGXFSZ, lambda *_: seen.update(is_met=True))
            stack.callback(signal.signal, signal.SIGXFSZ, earlier)
        yield


def _free_descriptor(spare: int) -> int:
    """Returns the number of the descriptor that would be given out after `spare` others."""
    taken = [os.open(os.devnull, os.O_RDONLY) for _ in range(spare + 1)]
    for descriptor in taken:
        os.close(descriptor)
    return taken[-1]


def _files_in(folder: Path) -> dict[str, tuple[int, int]]:
    """Returns the size of each of the store's files, and when it last changed."""
    found = {}
    for parent, _, names in os.walk(folder):
        for name in set(names) - _names_of_notes:
            with contextlib.suppress(OSError):
                status = os.stat(path := os.path.join(parent, name))
                found[path] = status.st_size, status.st_mtime_ns
    return found
