"""A user's suite, in a project of its own, with a store in SQLite and some faulty copies of it."""

import sqlite3

from statecert import Suite, bind, draw, refused

NOTES = Suite(
    "notes",
    initial={},
    rules={"first-wins": "A note must keep its first text.", "erases": "An erased note must be gone."},
)
KEY = draw.ids()


@NOTES.read("first-wins", key=KEY)
def get(state, key):
    return state.get(key)


@NOTES.write("first-wins", key=KEY, text=draw.texts())
def add(state, key, text):
    return (state, refused("exists")) if key in state else (state | {key: text}, None)


@NOTES.write("erases", optional=True, key=KEY)
def erase(state, key):
    return {other: text for other, text in state.items() if other != key}, None


class Notes:
    collation, path = "BINARY", ":memory:"

    def __init__(self, folder):
        self.db = sqlite3.connect(self.path.format(folder=folder), isolation_level=None, check_same_thread=False)
        self.db.execute("PRAGMA synchronous = OFF")
        self.db.execute(f"CREATE TABLE IF NOT EXISTS notes (key TEXT COLLATE {self.collation} PRIMARY KEY, text TEXT)")

    def get(self, key):
        return next((text for (text,) in self.db.execute("SELECT text FROM notes WHERE key = ?", [key])), None)

    def add(self, key, text):
        self.db.execute("INSERT INTO notes VALUES (?, ?)", [key, text])

    def close(self):
        self.db.close()


class Erasing(Notes):
    def erase(self, key):
        self.db.execute("DELETE FROM notes WHERE key = ?", [key])


class FoldsCase(Erasing):
    collation = "NOCASE"


class OnDisk(Erasing):
    path = "{folder}/notes.db"


def bound(store, *capabilities):
    return bind(NOTES, open=store, refusals={sqlite3.IntegrityError: "exists"}, capabilities=capabilities)


whole = bound(Erasing)
without_erase = bound(Notes)
folds_case = bound(FoldsCase)
durable = bound(OnDisk, "durable")


class ByHand:
    """A backend that declares the suite, and does not bring it."""

    name, version, suites = "by-hand", "1", {"notes": ["durable"]}

    def open(self, *arguments):
        return durable.open(*arguments)
