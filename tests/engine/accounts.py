"""Stores of accounts whose names are unique. Each keeps the taken names in an index that no read shows."""

import asyncio
from functools import partial

from statecert import Suite, bind, draw, refused


class NameTaken(Exception):
    pass


def declared(atomic=True):
    suite = Suite("accounts", initial=frozenset(), rules={"unique": "A name has one account at most."}, cost=20)
    names = draw.choice("ann", "bob")

    @suite.write("unique", atomic=atomic, name=names)
    def register(state, name):
        return (state, refused("taken")) if name in state else (state | {name}, None)

    @suite.write("unique", atomic=atomic, name=names)
    def remove(state, name):
        return state - {name}, None

    @suite.read("unique", name=names)
    def exists(state, name):
        return name in state

    return suite


suite = declared()


class InMemory:
    """The write named `torn` suspends between its two changes, of which the one to `first` comes first."""

    def __init__(self, torn=None, first="rows"):
        self.torn, self.tables = torn, {first: set(), "index" if first == "rows" else "rows": set()}

    async def register(self, name):
        if name in self.tables["index"]:
            raise NameTaken
        await self.change("register", set.add, name)

    async def remove(self, name):
        await self.change("remove", set.discard, name)

    async def exists(self, name):
        return name in self.tables["rows"]

    async def change(self, write, edit, name):
        for table in self.tables.values():
            edit(table, name)
            if write == self.torn:
                await asyncio.sleep(0)


class WaitsFirst(InMemory):
    async def change(self, write, edit, name):
        await asyncio.sleep(0)
        await super().change(write, edit, name)


def in_memory(kind=InMemory, *arguments, suite=suite):
    return bind(suite, open=lambda: kind(*arguments), refusals={NameTaken: "taken"}, capabilities=["cancellable"])


class InFiles:
    """Both tables are in one file. Only `remove` saves it twice."""

    def __init__(self, folder):
        self.file = folder / "accounts"

    def load(self):
        return set(self.file.read_text().split()) if self.file.exists() else set()

    def save(self, entries):
        draft = self.file.with_suffix(".new")
        draft.write_text(" ".join(entries))
        draft.replace(self.file)

    def register(self, name):
        if f"index:{name}" in self.load():
            raise NameTaken
        self.save(self.load() | {f"row:{name}", f"index:{name}"})

    def remove(self, name):
        self.save(self.load() - {f"row:{name}"})
        self.save(self.load() - {f"index:{name}"})

    def exists(self, name):
        return f"row:{name}" in self.load()


class InFilesAtOnce(InFiles):
    def remove(self, name):
        self.save(self.load() - {f"row:{name}", f"index:{name}"})


durable = partial(bind, suite, refusals={NameTaken: "taken"}, capabilities=["durable"])
torn_in_files, whole_in_files = durable(open=InFiles), durable(open=InFilesAtOnce)
