"""Watches this process for any use of a database outside one folder, and blocks that where Python allows it.

Python's audit events announce the files, databases, sockets and programs that Python code is about to use. They miss
C libraries and connections that were made earlier, so the process's file descriptors are watched too.
"""

import fcntl
import inspect
import os
import select
import socket
import sqlite3
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from statecert.transports.threads import on_the_running_loop

_SCAN_SECONDS = 0.0002
"""Between two looks at the descriptors. No connection is opened, used and closed more quickly."""
_HARMLESS_CALLERS = ("importlib.", "_frozen_importlib.", "logging.", "platform.", "uuid.", "ctypes.util.")
"""These write caches and logs, or start programs, whoever uses them."""
_CALLERS_OF_A_STORE = (
    "statecert.frameworks.",
    "statecert.suite.",
    "statecert.transports.proxy",
    "statecert.transports.relay",
    "statecert.transports.scheduler.",
    "statecert.transports.threads",
)
_FILE_EVENTS = ("open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "shutil.rmtree")
_OTHER_EVENTS = ("os.system", "socket.connect", "sqlite3.connect", "statecert.proxy", "subprocess.Popen")
_WATCHED_EVENTS = frozenset({*_FILE_EVENTS, *_OTHER_EVENTS})
"""Those that `on_audit` looks at. Others are as frequent as every call of `id()`, and must cost next to nothing."""
_SQLITE = (sqlite3.Connection, sqlite3.Cursor)

_watches: list["Watch"] = []


class Blocked(Exception):
    """Raised inside the store. It is no OSError, which a client would try again."""


class Watch:
    def __init__(self, folder: Path) -> None:
        self.sighting = ""
        """The first thing that the store did outside the folder, in words."""
        self._folder = str(folder.resolve())
        """What the paths inside begin with."""
        self._spellings = (self._folder, str(folder))
        """A store is given the second. On macOS it differs, since the temporary folder is behind a link."""
        self._written = set[Path]()
        """Files outside that lost nothing by a write. Each is a log or a draft, until the store reads it."""
        self._databases = set[sqlite3.Connection]()
        self._earlier = dict(_descriptors())
        self._scan_due = 0.0
        # An edge-triggered poll reports a socket again only once something has arrived on it.
        self._traffic = select.epoll() if sys.platform == "linux" else None
        self._servers = {number: peer for number in self._earlier if (peer := _peer_of(number))}
        if self._traffic:
            for number in self._servers:
                with suppress(OSError):
                    self._traffic.register(number, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)
            self._traffic.poll(0)

    def close(self) -> None:
        if self._traffic:
            self._traffic.close()

    def scan(self) -> None:
        """Looks for a connection or a writable file that is new, or that has been used since the watch began."""
        for number in dict(self._traffic.poll(0)) if self._traffic else self._servers:
            self._note(self._harm_of_connecting(self._servers[number]))
        for number, now in _descriptors():
            before = self._earlier.get(number)
            if before and os.path.samestat(before, now) and before.st_mtime_ns == now.st_mtime_ns:
                continue
            if peer := _peer_of(number):
                self._note(self._harm_of_connecting(peer))
            elif stat.S_ISREG(now.st_mode) and now.st_nlink:
                with suppress(OSError):
                    self._note(self._harm_of_holding(number, now))

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event, arguments:
            case "open", (name, _, flags):
                self._block(self._harm_of_opening(name, flags))
            case ("os.remove" | "os.rmdir", (name, -1)) | ("shutil.rmtree" | "os.truncate", (name, *_)):
                self._block(self._harm_of_changing(name))
            case "os.rename", (source, target, -1, -1):
                self._block(self._harm_of_changing(source) or self._harm_of_changing(target))
                self._written.update(filter(None, [self._outside(target)]))
            case "os.mkdir", (name, _, -1) if not os.path.lexists(name):
                self._written.update(filter(None, [self._outside(name)]))
            case "sqlite3.connect", (database,):
                self._block(self._harm_of_sqlite(os.fsdecode(database)))
            case "socket.connect", (connecting, address) if connecting.type == socket.SOCK_STREAM:
                self._block(self._harm_of_connecting(address))
            case "statecert.proxy", address:
                self._block(self._harm_of_connecting(address))
            case "subprocess.Popen" | "os.system", (program, *_) if not self._is_named_in(repr(arguments[:3])):
                self._block(f"runs {os.fsdecode(program).split()[0]}, which may keep data anywhere")

    def on_profile(self, frame: FrameType, event: str, function: Any) -> None:
        if self not in _watches:
            sys.setprofile(None)
        elif event == "c_call" and isinstance(owner := getattr(function, "__self__", None), _SQLITE):
            self._check_database(owner.connection if isinstance(owner, sqlite3.Cursor) else owner)
        elif time.monotonic() > self._scan_due:
            with suppress(ValueError):  # The watch has just been closed.
                self.scan()
            self._scan_due = time.monotonic() + _SCAN_SECONDS

    def _is_named_in(self, command: str) -> bool:
        return any(spelling in command for spelling in self._spellings)

    def _check_database(self, connection: sqlite3.Connection) -> None:
        if connection not in self._databases:
            with suppress(sqlite3.Error):
                cursor = sqlite3.Cursor(connection)
                for *_, file in cursor.execute("PRAGMA database_list").fetchall():
                    self._block(self._harm_of_sqlite(os.fsdecode(file)))
                self._databases.add(connection)

    def _harm_of_opening(self, name: Any, flags: int) -> str:
        is_a_read = flags & os.O_ACCMODE == os.O_RDONLY
        # A read matters only after a write, and finding a file's real path is slow.
        path = None if is_a_read and not self._written else self._outside(name)
        if path is None or (path.exists() and not path.is_file()):
            return ""
        if is_a_read:
            return f"writes and reads {path}" * (path in self._written and path.exists())
        is_a_log = flags & os.O_ACCMODE == os.O_WRONLY and self._is_a_log(path, flags)
        if path.exists() and path.stat().st_size and path not in self._written and not is_a_log:
            return f"writes to {path}"
        self._written.add(path)
        return ""

    def _is_a_log(self, path: Path, flags: int) -> bool:
        return path.suffix == ".log"

    def _harm_of_holding(self, descriptor: int, seen: os.stat_result) -> str:
        """Describes a file outside that is open to be both read and written, as a database is and a log is not."""
        path = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_RDWR and self._outside(_path_of(descriptor))
        # Another thread may have closed the descriptor since it was seen, or have used its number again.
        if not path or path in self._written or not os.path.samestat(path.stat(), seen):
            return ""
        return f"has {path} open for writing"

    def _harm_of_changing(self, name: Any) -> str:
        path = self._outside(name)
        return f"deletes or replaces {path}" if path and path.exists() and path not in self._written else ""

    def _harm_of_sqlite(self, database: str) -> str:
        if database.startswith("file:"):
            uri = urlsplit(database)
            options = parse_qs(uri.query)
            is_harmless = options.get("mode") in (["memory"], ["ro"]) or options.get("vfs") == ["memdb"]
            database = "" if is_harmless else unquote(uri.path)
        path = None if database in ("", ":memory:") else self._outside(database)
        return f"uses the SQLite database {path}" if path else ""

    def _harm_of_connecting(self, address: Any) -> str:
        if isinstance(address, tuple):
            return f"connects to {address[0]}:{address[1]}"
        is_a_path = isinstance(address, str) and "\0" not in address
        return "" if is_a_path and not self._outside(address) else f"connects to the socket {address!r}"

    def _outside(self, name: Any) -> Path | None:
        """Returns the real path of a file, unless it is in the folder or is named by its descriptor."""
        path = None if isinstance(name, int) else os.path.realpath(os.fsdecode(name))
        return Path(path) if path and not path.startswith(self._folder) else None

    def _note(self, harm: str) -> bool:
        """Keeps the first harm that is the store's own doing, and tells whether this one is."""
        if not harm or _has_a_harmless_caller():
            return False
        self.sighting = self.sighting or harm
        return True

    def _block(self, harm: str) -> None:
        if self._note(harm):
            raise Blocked(f"statecert stopped this, since the store {harm}")


class _LastingWatch(Watch):
    """Lasts for a whole job, so it must tell the store's doings from the harness's. It has only the audit events."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._bystanders = {thread for thread in threading.enumerate() if not thread.name.startswith("asyncio")}
        """The threads that were there before the store. Those of the event loop's executor work for it."""

    def on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._is_the_stores_doing():
            super().on_audit(event, arguments)

    def _outside(self, name: Any) -> Path | None:
        path = super()._outside(name)
        return None if path is None or _has_a_harmless_caller() else path

    def _is_a_log(self, path: Path, flags: int) -> bool:
        """Takes any file that is appended to for a log, since the first watch may have let the store begin it."""
        return bool(flags & os.O_APPEND) or super()._is_a_log(path, flags)

    def _is_the_stores_doing(self) -> bool:
        """Goes by the innermost of our own frames, and without one by the thread."""
        for module in _calling_modules():
            if module.startswith("statecert.") and module != __name__:
                return module.startswith(_CALLERS_OF_A_STORE)
        return threading.current_thread() not in self._bystanders


def _calling_modules() -> Iterator[str]:
    """Yields the module of each frame of this thread, from the innermost outwards."""
    frame = inspect.currentframe()
    while frame:
        yield str(frame.f_globals.get("__name__"))
        frame = frame.f_back


def _has_a_harmless_caller() -> bool:
    return any(f"{module}.".startswith(_HARMLESS_CALLERS) for module in _calling_modules())


@contextmanager
def watching_the_job() -> Iterator[Watch]:
    """Blocks what a store does outside all of the harness's scratch folders."""
    _listen_to_audit_events()
    with closing(_LastingWatch(Path(tempfile.gettempdir(), "statecert-"))) as watch:
        _watches.append(watch)
        try:
            yield watch
        finally:
            _watches.remove(watch)


@contextmanager
def watching(folder: Path) -> Iterator[Watch]:
    _listen_to_audit_events()
    with ExitStack() as stack:
        watch = Watch(folder)
        stack.callback(watch.close)
        _watches.append(watch)
        stack.callback(_watches.remove, watch)
        stack.callback(threading.setprofile, threading.getprofile())
        threading.setprofile(watch.on_profile)
        on_the_running_loop(lambda: _profile_the_loop(watch))
        # A profiler that is at work is left alone, since one that is written in C cannot be put back.
        if sys.getprofile() is None:
            sys.setprofile(watch.on_profile)
        yield watch


def _profile_the_loop(watch: Watch) -> None:
    import asyncio

    # Only threads that start from now on get the hook.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(thread_name_prefix="asyncio"))
    sys.setprofile(watch.on_profile)


@cache
def _listen_to_audit_events() -> None:
    """Adds one audit hook that serves every watch, since Python cannot remove one."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _WATCHED_EVENTS:
            for watch in _watches:
                watch.on_audit(event, arguments)

    sys.addaudithook(hook)


def _descriptors() -> Iterator[tuple[int, os.stat_result]]:
    """Yields each open descriptor with its status, but for the standard streams."""
    for number in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if number > 2:
                yield number, os.fstat(number)


def _path_of(descriptor: int) -> str | bytes:
    if sys.platform == "darwin":
        return fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0")
    return os.readlink(f"/dev/fd/{descriptor}")


def _peer_of(descriptor: int) -> Any:
    """Returns the address that a stream socket is connected to. Anything else, and half of a pair, has none."""
    with suppress(OSError):
        was_blocking, borrowed = os.get_blocking(descriptor), socket.socket(fileno=descriptor)
        try:
            return borrowed.type == socket.SOCK_STREAM and borrowed.getpeername()
        finally:
            # Wrapping it has applied the default timeout, if there is one.
            os.set_blocking(borrowed.detach(), was_blocking)
    return None
