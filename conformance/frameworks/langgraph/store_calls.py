"""The calls of langgraph-store, on a BaseStore. The subject's root is the first label of every namespace."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langgraph.store.base import GetOp, PutOp, SearchOp

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid"}


@dataclass
class Subject:
    store: Any
    root: str
    loop: asyncio.AbstractEventLoop
    journal: Path
    """Lists the items that were put, so that another process can delete them too."""
    items: set[str] = field(default_factory=set)
    answered: set[tuple[str, str]] = field(default_factory=set)


async def connect(make: Callable[[], Awaitable[Any]], prefix: str, folder: Path) -> Subject:
    return Subject(await make(), prefix, asyncio.get_running_loop(), folder / "items.jsonl")


def call(subject: Subject, flavour: str, name: str, *args: Any, **options: Any) -> Any:
    """Calls the store's method in this flavour, or in the other if it lacks this one."""
    try:
        return call_only(subject, flavour, name, *args, **options)
    except NotImplementedError:
        if name != "batch" and (flavour, name) in subject.answered:
            raise
    return call_only(subject, "async" if flavour == "sync" else "sync", name, *args, **options)


def call_only(subject: Subject, flavour: str, name: str, *args: Any, **options: Any) -> Any:
    """Calls the store's method in this flavour. An async one runs on the store's loop."""
    result = getattr(subject.store, name if flavour == "sync" else f"a{name}")(*args, **options)
    if flavour == "async":
        result = asyncio.run_coroutine_threadsafe(result, subject.loop).result()
    subject.answered.add((flavour, name))
    return result


def noted(subject: Subject, namespace: tuple[str, ...], key: str) -> tuple[tuple[str, ...], str]:
    """Notes an item that is about to be put, for `discard`."""
    if (line := json.dumps([namespace, key])) not in subject.items:
        with subject.journal.open("a") as journal:
            journal.write(line + "\n")
        subject.items.add(line)
    return namespace, key


def labels_of(subject: Subject, namespace: Any) -> list[str]:
    """Without the root. Any other root is left in, to be seen."""
    return list(namespace[1:] if tuple(namespace[:1]) == (subject.root,) else namespace)


def shown(subject: Subject, found: Any) -> Any:
    """An item, a list of them or None, as JSON."""
    if found is None or isinstance(found, list | tuple):
        return None if found is None else [shown(subject, item) for item in found]
    return json.loads(json.dumps([labels_of(subject, found.namespace), found.key, found.value], default=repr))


def put(subject: Subject, namespace: list[str], key: str, value: dict[str, Any], flavour: str) -> None:
    call(subject, flavour, "put", *noted(subject, (subject.root, *namespace), key), value)


def delete(subject: Subject, namespace: list[str], key: str, flavour: str) -> None:
    call(subject, flavour, "delete", (subject.root, *namespace), key)


def get(subject: Subject, namespace: list[str], key: str, via: str) -> Any:
    return shown(subject, call(subject, via, "get", (subject.root, *namespace), key))


def search(subject: Subject, prefix: list[str], filter: dict[str, Any], limit: int, offset: int, via: str) -> Any:
    found = call(subject, via, "search", (subject.root, *prefix), filter=filter or None, limit=limit, offset=offset)
    return shown(subject, found)


def pages(subject: Subject, via: str, name: str, size: int, *args: Any, **options: Any) -> Iterator[Any]:
    """Up to the first that is not full."""
    for number in range(300):
        page = call(subject, via, name, *args, **options, limit=size, offset=number * size)
        yield page
        if len(page) != size:
            return


def search_in_pages(subject: Subject, size: int, via: str) -> Any:
    found = list(pages(subject, via, "search", size, (subject.root,)))
    items = [[labels_of(subject, item.namespace), item.key] for page in found for item in page]
    return {"sizes": [len(page) for page in found], "items": items}


def in_use(subject: Subject, namespaces: Any, depth: int | None, via: str) -> list[list[str]]:
    """Those that hold an item. A store is free to list the others too."""
    used = {tuple(item.namespace[:depth]) for item in call(subject, via, "search", (subject.root,), limit=2000)}
    return [labels_of(subject, one) for one in namespaces if tuple(one) in used or len(one) > (depth or len(one))]


def list_namespaces(subject: Subject, prefix: list[str], suffix: list[str], max_depth: int | None, via: str) -> Any:
    depth = max_depth and max_depth + 1
    options = {"prefix": (subject.root, *prefix), "suffix": tuple(suffix) or None, "max_depth": depth, "limit": 2000}
    return in_use(subject, call(subject, via, "list_namespaces", **options), depth, via)


def list_in_pages(subject: Subject, size: int, max_depth: int | None, via: str) -> Any:
    depth = max_depth and max_depth + 1
    found = list(pages(subject, via, "list_namespaces", size, prefix=(subject.root,), max_depth=depth))
    namespaces = in_use(subject, [namespace for page in found for namespace in page], depth, via)
    return {"overfull_pages": sum(len(page) > size for page in found), "namespaces": namespaces}


def batch(subject: Subject, operations: list[dict[str, Any]], flavour: str) -> Any:
    def operation(kind: str, namespace: list[str], key: str, value: dict[str, Any]) -> Any:
        labels = (subject.root, *namespace)
        if kind in ("put", "delete"):
            return PutOp(*noted(subject, labels, key), value if kind == "put" else None)
        return GetOp(labels, key) if kind == "get" else SearchOp(labels, limit=1000)

    return shown(subject, call(subject, flavour, "batch", [operation(**one) for one in operations]))


@contextmanager
def passing_item(subject: Subject, flavour: str, value: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """The namespace of an item with the key "k", which is apart from the others and is deleted afterwards."""
    namespace = (f"aside_{subject.root}", f"end_{subject.root}")
    call(subject, flavour, "put", *noted(subject, namespace, "k"), value)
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


def put_invalid(subject: Subject, fault: str, via: str) -> None:
    aside = f"aside_{subject.root}"
    namespace = {"period": (aside, "a.b"), "empty label": (aside, ""), "reserved root": ("langgraph", aside)}[fault]
    call(subject, via, "put", namespace, "k", {"n": 1})
    with suppress(ValueError):
        call(subject, via, "delete", namespace, "k")


def read_dotted(subject: Subject, namespace: list[str], key: str, how: str, via: str) -> Any:
    labels = (subject.root, ".".join(namespace))
    if how == "get":
        found = [call(subject, via, "get", labels, key)]
    else:
        found = call(subject, via, how, labels if how == "search" else [GetOp(labels, key)])
    return [shown(subject, item) for item in found if item is not None]


def find_without_prefix(subject: Subject, via: str) -> Any:
    with passing_item(subject, via, {"owner": subject.root}) as namespace:
        searched = call(subject, via, "search", (), filter={"owner": subject.root})
        listed = call(subject, via, "list_namespaces", suffix=namespace[-1:])
    return {"searched": len(searched), "listed": len(listed)}


def list_after_a_miss(subject: Subject, via: str) -> Any:
    namespace = (f"unused_{subject.root}", "a")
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
    item, missing = noted(subject, (f"aside_{subject.root}", flavour), "k"), []
    for name, args in {"get": item, "put": (*item, {"n": 1}), "delete": item}.items():
        try:
            call_only(subject, flavour, name, *args)
        except NotImplementedError:
            missing.append(name if flavour == "sync" else f"a{name}")
    return missing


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
    lines = subject.journal.read_text().splitlines() if subject.journal.exists() else []
    deletions = [PutOp(tuple(namespace), key, None) for namespace, key in map(json.loads, dict.fromkeys(lines))]
    try:
        if deletions:
            call(subject, "sync", "batch", deletions)
    except Exception:
        # One name that the store refuses spoils a batch. Rules of their own judge delete and batch.
        for deletion in deletions:
            with suppress(Exception):
                call(subject, "sync", "delete", deletion.namespace, deletion.key)
