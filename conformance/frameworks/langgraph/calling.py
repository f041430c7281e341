"""Calling a LangGraph checkpointer or store in either flavour, sync or async, and noting what was written to it."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid"}

LISTINGS = ("list", "get_state_history")
WHOLE_METHODS = ("get_tuple", "put", "put_writes", "list", "get", "delete", "search", "list_namespaces")
"""One of these that has answered in a flavour must go on doing so. Others may, for some arguments only."""
LONG_NAME = "n" * 600
"""Longer than the usual columns and file names."""


@dataclass
class Subject:
    store: Any
    prefix: str
    loop: asyncio.AbstractEventLoop
    journal: Path
    """Lists what was written to, so that another process can delete it too."""
    noted: set[str] = field(default_factory=set)
    answered: set[tuple[str, str]] = field(default_factory=set)
    abilities: set[str] = field(default_factory=set)
    """The flavours and optional methods that a program may use. It is empty until the first program."""


async def connect(make: Callable[[], Awaitable[Any]], prefix: str, folder: Path) -> Subject:
    return Subject(await make(), prefix, asyncio.get_running_loop(), folder / "written.jsonl")


def call(subject: Subject, flavour: str, name: str, *args: Any, **options: Any) -> Any:
    """Calls the store's method in this flavour, or in the other if it lacks this one."""
    try:
        return call_only(subject, flavour, name, *args, **options)
    except NotImplementedError:
        if name in WHOLE_METHODS and (flavour, name) in subject.answered:
            raise
    return call_only(subject, "async" if flavour == "sync" else "sync", name, *args, **options)


def call_only(subject: Subject, flavour: str, name: str, *args: Any, **options: Any) -> Any:
    """Calls the store's method in this flavour. An async one runs on the store's loop."""
    method = getattr(subject.store, name if flavour == "sync" else f"a{name}", None)
    if method is None:
        raise NotImplementedError(name)

    async def awaited() -> Any:
        result = method(*args, **options)
        return [one async for one in result] if name in LISTINGS else await result

    if flavour == "async":
        result = asyncio.run_coroutine_threadsafe(awaited(), subject.loop).result()
    else:
        result = list(method(*args, **options)) if name in LISTINGS else method(*args, **options)
    subject.answered.add((flavour, name))
    return result


def absent(subject: Subject, flavour: str, calls: dict[str, tuple[Any, ...]]) -> list[str]:
    """Makes the calls in one flavour alone, and returns the methods that the store lacks in it."""
    missing = []
    for name, args in calls.items():
        try:
            call_only(subject, flavour, name, *args)
        except NotImplementedError:
            missing.append(name if flavour == "sync" else f"a{name}")
    return missing


def note(subject: Subject, place: Any) -> None:
    """Notes a thread or an item that is about to be written to, for `discard`."""
    if (line := json.dumps(place)) not in subject.noted:
        with subject.journal.open("a") as journal:
            journal.write(line + "\n")
        subject.noted.add(line)


def all_noted(subject: Subject) -> list[Any]:
    """Returns what any process has noted."""
    lines = subject.journal.read_text().splitlines() if subject.journal.exists() else []
    return [json.loads(line) for line in dict.fromkeys(lines)]
