"""A key-value store with compare-and-set, its suite, and copies of the store with one bug each."""

import copy
import itertools
import threading
from typing import NamedTuple

from statecert import Suite, bind, draw, expect, refused


class Conflict(Exception):
    pass


class Item(NamedTuple):
    value: object
    tag: str | None


class Shelf:
    def __init__(self):
        self.items, self.tags, self.lock = {}, itertools.count(), threading.RLock()

    def slot(self, key):
        return key

    def get(self, key):
        with self.lock:
            return copy.deepcopy(self.items.get(self.slot(key), (key, Item(None, None)))[1])

    def put(self, key, value, if_match):
        with self.lock:
            if self.get(key).tag != if_match:
                raise Conflict
            self.items[self.slot(key)] = key, Item(copy.deepcopy(value), self.new_tag(key))
            return self.get(key).tag

    def new_tag(self, key):
        return f"t{next(self.tags)}"

    def delete(self, key):
        with self.lock:
            self.items.pop(self.slot(key), None)

    def keys(self):
        with self.lock:
            return [key for key, _ in reversed(self.items.values())]


class FoldsCase(Shelf):
    def slot(self, key):
        return key.lower()


class IgnoresTags(Shelf):
    def put(self, key, value, if_match):
        return super().put(key, value, self.get(key).tag)


class ReusesTags(Shelf):
    """Its numbers start again after a delete."""

    def new_tag(self, key):
        return str(int(self.get(key).tag or 0) + 1)


class DeletesBelow(Shelf):
    def delete(self, key):
        for other in self.keys():
            if other == key or other.startswith(f"{key}/"):
                super().delete(other)


class ListsOnePage(Shelf):
    def keys(self):
        return super().keys()[:100]


class LosesFalse(Shelf):
    def put(self, key, value, if_match):
        return super().put(key, 0 if value is False else value, if_match)


kv = Suite(
    "kv",
    initial={},  # key -> (value, writes so far, whether it is there)
    rules={
        "last-write": "A read must show the last write.",
        "cas": "A write must land exactly when its tag is current, and give a new tag.",
        "lists-all": "A listing must have every key once.",
    },
    strict_rules={"exact-values": "A value that is no string must come back as it went in."},
)
KEY, TAG = draw.ids(), kv.handle("tag", per="key")
ABSENT = (None, 0, False)


@kv.read("last-write", key=KEY)
def get(state, key):
    value, writes, is_there = state.get(key, ABSENT)
    if not is_there:
        return {"value": None, "tag": None}
    return {"value": value if type(value) is str else expect.under("exact-values", value), "tag": TAG(key, writes)}


@kv.write("cas", key=KEY, value=draw.one_of(draw.values(), draw.integers()), tag=draw.maybe(TAG.seen()))
def put(state, key, value, tag):
    _, writes, is_there = state.get(key, ABSENT)
    if tag != (TAG(key, writes) if is_there else None):
        return state, refused("conflict")
    return state | {key: (value, writes + 1, True)}, TAG(key, writes + 1)


@kv.write("last-write", key=KEY)
def delete(state, key):
    return state | {key: (None, state.get(key, ABSENT)[1], False)}, None


@kv.read("lists-all")
def keys(state):
    return expect.any_order(key for key, (*_, is_there) in state.items() if is_there)


def bound(kind, **changes):
    calls = {
        "get": lambda shelf, key: shelf.get(key)._asdict(),
        "put": lambda shelf, key, value, tag: shelf.put(key, value, if_match=tag),
    }
    return bind(kv, open=kind, refusals={Conflict: "conflict"}, capabilities=["concurrent"], **calls | changes)


backend = bound(Shelf)
