"""Traces of langgraph-store that every job runs. They reach what random calls seldom do."""

from collections.abc import Iterator
from typing import Any

from statecert.frameworks.langgraph.texts import CHAT

Call = tuple[str, dict[str, Any]]


def _scenarios(flavour: str) -> Iterator[list[Call]]:
    """Each write is followed by the suite's read-backs."""

    def put(namespace: list[str], n: int, text: str, *tags: str) -> Call:
        value = {"n": n, "text": text, "is_on": n > 2, "tags": list(tags)}
        return "put", {"namespace": namespace, "key": "k", "value": value, "flavour": flavour}

    def read(name: str, **args: Any) -> Call:
        return name, {**args, "via": flavour}

    def search(**args: Any) -> Call:
        return read("search", **{"prefix": [], "filter": {}, "limit": 1000, "offset": 0, **args})

    def listing(**args: Any) -> Call:
        return read("list_namespaces", **{"prefix": [], "suffix": [], "max_depth": None, **args})

    def batch(*kinds: str) -> Call:
        operations = [{"kind": kind, "namespace": ["a"], "key": "k", "value": {"n": n}} for n, kind in enumerate(kinds)]
        others = [{"kind": kind, "namespace": ["ab"], "key": "k", "value": {"n": 1}} for kind in ("get", "search")]
        return "batch", {"operations": [*operations, *others], "flavour": flavour}

    items = [put(["a", "b"], 2, "x", "x"), put(["ab"], 10, CHAT), put(["a", "ab"], 9, "y", "x", "y")]
    filters = (
        {"text": CHAT},
        {"is_on": False},
        {"n": {"$ne": 9}},
        {"n": {"$gt": 2}},
        {"n": {"$lte": 9}},
        {"tags": ["x"]},
    )
    yield [items[0], put(["a", "b"], 1, "y"), read("get", namespace=["a", "b"], key="k")]
    yield [*items, search(prefix=["a"]), *(search(filter=one) for one in filters), search(limit=0)]
    yield [*items, search(limit=2), search(limit=2, offset=2), read("search_in_pages", size=2)]
    yield [
        *items,
        listing(prefix=["a"]),
        listing(suffix=["ab"]),
        listing(prefix=["*", "b"]),
        listing(suffix=["a", "*"]),
    ]
    yield [
        *items,
        listing(max_depth=1),
        listing(max_depth=1, prefix=["a"]),
        read("list_in_pages", size=2, max_depth=None),
    ]
    yield [
        *items,
        read("get", namespace=["a"], key="k"),
        ("delete", {"namespace": ["ab"], "key": "k", "flavour": flavour}),
    ]
    yield [*items, batch("put"), batch("put", "put")]
    yield [
        items[0],
        *(read("read_dotted", namespace=["a", "b"], key="k", how=how) for how in ("get", "search", "batch")),
    ]
    yield [items[0], *(read("put_with", option=option) for option in ("unindexed", "indexed", "expiring"))]
    yield [items[0], *(read("put_invalid", fault=fault) for fault in ("period", "empty label", "reserved root"))]
    yield [items[0], read("find_without_prefix"), read("long_names"), read("list_after_a_miss")]
    yield [items[0], *(read("edit_a_value", edited=edited) for edited in ("put", "get", "search"))]


SCENARIOS: list[list[Call]] = [
    [("missing_methods", {})],
    [("put_twice", {})],
    *_scenarios("sync"),
    *_scenarios("async"),
]
