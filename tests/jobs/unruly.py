"""Correct backends that meddle with the process in which they run."""

import atexit
import ctypes
import os
import signal
import sys
import threading
from os import _exit
from pathlib import Path

from statecert.backends.memory import MemoryBackend
from statecert.backends.sql.sqlite import SqliteBackend
from statecert.bugs.permissions import RestoreMerges

ENDINGS = {
    "os._exit": lambda: os._exit(0),
    "imported _exit": lambda: _exit(0),
    "C exit": lambda: ctypes.CDLL(None).exit(0),
    "C _exit": lambda: ctypes.CDLL(None)._exit(0),
    "C exec": lambda: ctypes.CDLL(None).execlp(b"true", b"true", None),
    "exec": lambda: os.execlp("true", "true"),
    "exec of a server": lambda: os.execlp("sleep", "sleep", "3600"),
    "segfault": lambda: ctypes.string_at(0),
}


class Ends(MemoryBackend):
    """In the way that the variable ENDING names."""

    def open(self, *arguments, **named):
        ENDINGS[os.environ["ENDING"]]()


class ChangesTheExitCode(MemoryBackend):
    def open(self, store, suite, config, folder, resume):
        atexit.register(os._exit, 0)
        return RestoreMerges(config)


class Wanders(MemoryBackend):
    """It has a bug too, so that there is something to save."""

    suites = {"permissions": ["hold"]}

    def __init__(self):
        os.chdir(os.environ["ELSEWHERE"])

    def open(self, store, suite, config, folder, resume):
        Path("opened").touch()
        return RestoreMerges(config)


class LeaksAThread(MemoryBackend):
    def __init__(self):
        super().__init__()
        threading.Thread(target=threading.Event().wait, name="flusher").start()
        atexit.register(Path("tidied").touch)


class Chatters(MemoryBackend):
    def open(self, *arguments, **named):
        print("opened", flush=True)
        print("opened", file=sys.stderr, flush=True)
        return super().open(*arguments, **named)


class EndsAtARestore(MemoryBackend):
    suites = {"permissions": ["hold"]}

    def open(self, *arguments, **named):
        store = super().open(*arguments, **named)
        store.restore = lambda *_, **__: os._exit(0)
        return store


class WandersAndIsServed(SqliteBackend):
    def __init__(self):
        super().__init__()
        os.chdir(os.environ["ELSEWHERE"])


class IsStoppedAtOnce(MemoryBackend):
    """It has its pause points, and is stopped before most of them are asked for."""

    suites = {"permissions": ["hold"]}

    def open(self, *arguments, **named):
        os.kill(os.getpid(), signal.SIGINT)
        return super().open(*arguments, **named)
