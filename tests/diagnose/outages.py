"""Correct stores whose surroundings fail, and faulty ones that could be taken for them."""

import itertools
import os
import sqlite3
import time

from statecert.backends.memory.permissions import MemoryPermissions
from tests.backends.contrary import backend_of

CALLS = ("apply", "restore", "read", "end")


def refused(store):
    raise ConnectionRefusedError("the database is down")


def hanging(store):
    time.sleep(60)


def emptied(store):
    """The store swallows its error, and answers as if nothing were there."""
    store.grants.clear()


def troubled(symptom, when, methods=CALLS):
    """A backend in which `symptom(store)` comes before each of these methods, if `when(its number)` is true."""
    numbers = itertools.count()

    def wrapped(name):
        def method(self, *arguments, **options):
            if when(next(numbers)):
                symptom(self)
            return getattr(MemoryPermissions, name)(self, *arguments, **options)

        return method

    return backend_of("permissions", type("Troubled", (MemoryPermissions,), {m: wrapped(m) for m in methods}), ["hold"])


class _Leaking(MemoryPermissions):
    leaked = []

    def read(self, session):
        self.leaked.append(self.connect())
        return super().read(session)


class _LeaksFiles(_Leaking):
    def connect(self):
        return os.open(os.devnull, os.O_RDONLY)


class _LeaksSqlite(_Leaking):
    def connect(self):
        return sqlite3.connect("leaked.db")


leaks_files = backend_of("permissions", _LeaksFiles, ["hold"])
leaks_sqlite = backend_of("permissions", _LeaksSqlite, ["hold"])
down = troubled(refused, lambda number: True)
down_at_first = troubled(refused, lambda number: number < 3)
