"""The calls of langgraph-store, on a BaseStore. The subject's prefix is the first label of every namespace."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from langgraph.store.base import GetOp, PutOp, SearchOp

from statecert.frameworks.langgraph.calling import LONG_NAME, Subject, absent, all_noted, call, note
from statecert.frameworks.langgraph.calling import REFUSALS as REFUSALS
from statecert.frameworks.langgraph.calling import connect as connect

PUT_OPTIONS: dict[str, dict[str, Any]] = {
    "unindexed": {"index": False},
    "indexed": {"index": ["text"]},
    "expiring": {"ttl": 60.0},
}


def noted(subject: Subject, namespace: tuple[str, ...], key: str) -> tuple[tuple[str, ...], str]:
    note(subject, [namespace, key])
    return namespace, key


def labels_of(subject: Subject, namespace: Any) -> list[str]:
    """Without the root. Any other root is left in, to be seen."""
    return list(namespace[1:] if tuple(namespace[:1]) == (subject.prefix,) else namespace)


def shown(subject: Subject, found: Any) -> Any:
    """An item, a list of them or None, as JSON."""
    if found is None or isinstance(found, list | tuple):
        return None if found is None else [shown(subject, item) for item in found]
    return json.loads(json.dumps([labels_of(subject, found.namespace), found.key, found.value], default=repr))


def put(subject: Subject, namespace: list[str], key: str, value: dict[str, Any], flavour: str) -> None:
    call(subject, flavour, "put", *noted(subject, (subject.prefix, *namespace), key), value)


def delete(subject: Subject, namespace: list[str], key: str, flavour: str) -> None:
    call(subject, flavour, "delete", (subject.prefix, *namespace), key)


def get(subject: Subject, namespace: list[str], key: str, via: str) -> Any:
    return shown(subject, call(subject, via, "get", (subject.prefix, *namespace), key))


def search(subject: Subject, prefix: list[str], filter: dict[str, Any], limit: int, offset: int, via: str) -> Any:
    found = call(subject, via, "search", (subject.prefix, *prefix), filter=filter or None, limit=limit, offset=offset)
    return shown(subject, found)


def pages(subject: Subject, via: str, name: str, size: int, *args: Any, **options: Any) -> Iterator[Any]:
    """Up to the first that is not full."""
    for number in range(300):
        page = call(subject, via, name, *args, **options, limit=size, offset=number * size)
        yield page
        if len(page) != size:
            return


def search_in_pages(subject: Subject, size: int, via: str) -> Any:
    found = list(pages(subject, via, "search", size, (subject.prefix,)))
    items = [[labels_of(subject, item.namespace), item.key] for page in found for item in page]
    return {"sizes": [len(page) for page in found], "items": items}


def in_use(subject: Subject, namespaces: Any, depth: int | None, via: str) -> list[list[str]]:
    """Those that hold an item. A store is free to list the others too."""
    used = {tuple(item.namespace[:depth]) for item in call(subject, via, "search", (subject.prefix,), limit=2000)}
    return [labels_of(subject, one) for one in namespaces if tuple(one) in used or len(one) > (depth or len(one))]


def list_namespaces(subject: Subject, prefix: list[str], suffix: list[str], max_depth: int | None, via: str) -> Any:
    depth = max_depth and max_depth + 1
    options = {"prefix": (subject.prefix, *prefix), "suffix": tuple(suffix) or None, "max_depth": depth, "limit": 2000}
    return in_use(subject, call(subject, via, "list_namespaces", **options), depth, via)


def list_in_pages(subject: Subject, size: int, max_depth: int | None, via: str) -> Any:
    depth = max_depth and max_depth + 1
    found = list(pages(subject, via, "list_namespaces", size, prefix=(subject.prefix,), max_depth=depth))
    namespaces = in_use(subject, [namespace for page in found for namespace in page], depth, via)
    return {"overfull_pages": sum(len(page) > size for page in found), "namespaces": namespaces}


def batch(subject: Subject, operations: list[dict[str, Any]], flavour: str) -> Any:
    def operation(kind: str, namespace: list[str], key: str, value: dict[str, Any]) -> Any:
        labels = (subject.prefix, *namespace)
        if kind in ("put", "delete"):
            return PutOp(*noted(subject, labels, key), value if kind == "put" else None)
        return GetOp(labels, key) if kind == "get" else SearchOp(labels, limit=1000)

    return shown(subject, call(subject, flavour, "batch", [operation(**one) for one in operations]))


@contextmanager
def passing_item(subject: Subject, flavour: str, value: dict[str, Any], **options: Any) -> Iterator[tuple[str, ...]]:
    """The namespace of an item with the key "k", which is apart from the others and is deleted afterwards."""
    namespace = (f"aside_{subject.prefix}", f"end_{subject.prefix}")
    call(subject, flavour, "put", *noted(subject, namespace, "k"), value, **options)
    try:
        yield namespace
    finally:
        call(subject, flavour, "delete", namespace, "k")


def put_twice(subject: Subject) -> Any:
    with passing_item(subject, "sync", {"n": 1}) as namespace:
        first = call(subject, "sync", "get", namespace, "k")
        if first is None:
            return None
        before = {"created_at": first.created_at, "updated_at": first.updated_at}
        # Some clocks count whole seconds.
        time.sleep(0.02 if first.updated_at.microsecond else 1.02 - time.time() % 1)
        call(subject, "sync", "put", namespace, "k", {"n": 2})
        second = call(subject, "sync", "get", namespace, "k") or first
    moves = {name: (getattr(second, name) - then).total_seconds() for name, then in before.items()}
    return {name: "later" if move > 0 else "earlier" if move < 0 else "same" for name, move in moves.items()}


def put_with(subject: Subject, option: str, via: str) -> Any:
    """A store that has no time to live is sent a plain put in place of one with it."""
    options = PUT_OPTIONS[option] if option != "expiring" or subject.store.supports_ttl else {}
    with passing_item(subject, via, {"text": "x", "n": 1}, **options) as namespace:
        got = [call(subject, via, "get", namespace, "k", refresh_ttl=refresh) for refresh in (True, False)]
        found = call(subject, via, "search", namespace, refresh_ttl=False)
    return [item and shown(subject, item)[-1] for item in (*got, *found)]


def long_names(subject: Subject, via: str) -> Any:
    """Returns what shows of an item under a long label or key that differs from its own in the last character."""
    aside, own, other = f"aside_{subject.prefix}", f"{LONG_NAME}1", f"{LONG_NAME}2"
    with suppress(Exception):  # A store may set a limit.
        call(subject, via, "put", *noted(subject, (aside, own), own), {"n": 1})
        found = [call(subject, via, "get", (aside, label), key) for label, key in ((own, other), (other, own))]
        call(subject, via, "delete", (aside, own), own)
        return [item.value for item in found if item]
    return []


def put_invalid(subject: Subject, fault: str, via: str) -> None:
    aside = f"aside_{subject.prefix}"
    namespace = {"period": (aside, "a.b"), "empty label": (aside, ""), "reserved root": ("langgraph", aside)}[fault]
    call(subject, via, "put", namespace, "k", {"n": 1})
    with suppress(ValueError):
        call(subject, via, "delete", namespace, "k")


def read_dotted(subject: Subject, namespace: list[str], key: str, how: str, via: str) -> Any:
    labels = (subject.prefix, ".".join(namespace))
    if how == "get":
        found = [call(subject, via, "get", labels, key)]
    else:
        found = call(subject, via, how, labels if how == "search" else [GetOp(labels, key)])
    return [shown(subject, item) for item in found if item is not None]


def find_without_prefix(subject: Subject, via: str) -> Any:
    with passing_item(subject, via, {"owner": subject.prefix}) as namespace:
        searched = call(subject, via, "search", (), filter={"owner": subject.prefix})
        listed = call(subject, via, "list_namespaces", suffix=namespace[-1:])
    return {"searched": len(searched), "listed": len(listed)}


def list_after_a_miss(subject: Subject, via: str) -> Any:
    namespace = (f"unused_{subject.prefix}", "a")
    call(subject, via, "get", namespace, "k")
    return [list(one[1:]) for one in call(subject, via, "list_namespaces", prefix=namespace)]


def edit_a_value(subject: Subject, edited: str, via: str) -> Any:
    value = {"tags": ["x"]}
    with passing_item(subject, via, value) as namespace:
        if edited == "get":
            value = call(subject, via, "get", namespace, "k").value
        elif edited == "search":
            value = call(subject, via, "search", namespace)[0].value
        value["tags"].append("y")
        return shown(subject, call(subject, via, "get", namespace, "k"))[-1]


def lacking(subject: Subject, flavour: str) -> list[str]:
    """Uses the store in one flavour alone, as a node does, and returns the methods that it lacks in that flavour."""
    item = noted(subject, (f"aside_{subject.prefix}", flavour), "k")
    return absent(subject, flavour, {"get": item, "put": (*item, {"n": 1}), "delete": item})


def use_sync_methods(subject: Subject) -> None:
    if missing := lacking(subject, "sync"):
        raise NotImplementedError(*missing)


def use_async_methods(subject: Subject) -> None:
    if missing := lacking(subject, "async"):
        raise NotImplementedError(*missing)


def missing_methods(subject: Subject) -> list[str]:
    """Returns what each flavour lacks, unless one of them lacks nothing."""
    of_sync, of_async = lacking(subject, "sync"), lacking(subject, "async")
    return of_sync + of_async if of_sync and of_async else []


def discard(subject: Subject) -> None:
    deletions = [PutOp(tuple(namespace), key, None) for namespace, key in all_noted(subject)]
    try:
        if deletions:
            call(subject, "sync", "batch", deletions)
    except Exception:
        # One name that the store refuses spoils a batch. Rules of their own judge delete and batch.
        for deletion in deletions:
            with suppress(Exception):
                call(subject, "sync", "delete", deletion.namespace, deletion.key)
