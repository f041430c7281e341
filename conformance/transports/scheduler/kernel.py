"""What the kernel knows of this process: whether any thread can run, and whether it has touched anything outside.

Without `/proc`, as on macOS, the scheduler waits a fixed time instead, and aims its kills less well.
"""

import fcntl
import os
import resource
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

from statecert.transports.scheduler.messages import LIKELY, POSSIBLE, UNLIKELY

_THREADS = "/proc/self/task"
SEES_THREADS = os.path.isdir(_THREADS)

_CHANGE_FILES = frozenset(
    "rename replace remove unlink mkdir rmdir link symlink truncate ftruncate sendfile".split()  # noqa: SIM905
)


def _read(path: str) -> bytes:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 512)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def others_are_asleep() -> bool:
    """Tells whether every other thread waits for something other than a processor or the disk.

    Reading lets go of the interpreter's lock, which wakes a thread that was waiting for no more than that.
    """
    own = str(threading.get_native_id())
    # The newest threads are the likeliest to be at work.
    threads = reversed(os.listdir(_THREADS)) if SEES_THREADS else ()
    states = (_read(f"{_THREADS}/{one}/stat").rpartition(b")")[2][1:2] for one in threads if one != own)
    return all(state not in (b"R", b"D") for state in states)


class Effects:
    """Two kills leave the same behind unless the process wrote a file, or spoke to a server, between them."""

    def __init__(self) -> None:
        self._changed_files, self._writable = False, 0
        self._counts: tuple[bytes, int] | None = None

    def on_profile(self, frame: FrameType, event: str, function: Any) -> None:
        if event in ("c_call", "c_return") and getattr(function, "__module__", None) in ("posix", "io", "_io"):
            if function.__name__ == "open":
                # It empties or creates a file only if it opens one for writing, and its arguments cannot be seen.
                before, self._writable = self._writable, _open_for_writing()
                self._changed_files |= event == "c_return" and self._writable > before
            else:
                self._changed_files |= event == "c_return" and function.__name__ in _CHANGE_FILES

    def has_changed_files(self) -> bool:
        """Tells whether Python has opened a file for writing, renamed or removed one since this was last asked."""
        has_changed, self._changed_files = self._changed_files, False
        return has_changed

    def since_last_asked(self) -> int:
        """Returns the priority of a kill here: high after a write, and middling after a wait, as for a server."""
        now = _writes(), _switches()
        before, self._counts = self._counts or now, now
        has_written, has_waited = self.has_changed_files() or now[0] != before[0], now[1] != before[1]
        return LIKELY if has_written else POSSIBLE if has_waited else UNLIKELY


def _open_for_writing() -> int:
    count = 0
    for name in os.listdir("/dev/fd"):
        with suppress(OSError):
            count += fcntl.fcntl(int(name), fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    return count


def _writes() -> bytes:
    return _read("/proc/self/io").partition(b"syscw:")[2].partition(b"\n")[0]


def _switches() -> int:
    return resource.getrusage(getattr(resource, "RUSAGE_THREAD", resource.RUSAGE_SELF)).ru_nvcsw
