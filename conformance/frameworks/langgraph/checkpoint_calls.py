"""The calls of langgraph-checkpoint, on a BaseCheckpointSaver. Small numbers stand for the runtime's UUIDs."""

import asyncio
import inspect
import json
import sys
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from langchain_core.messages import HumanMessage
from langgraph.checkpoint import base

REFUSALS: dict[type[Exception], str] = {ValueError: "invalid"}

OBJECTS = {
    "bytes": b"\x00\xff\x80",
    "message": HumanMessage("hello", id="1"),
    "datetime": datetime(2026, 1, 1, tzinfo=UTC),
    "set": {1, 2},
}
TASK_PATHS = ("", "~__pregel_pull, b", "~__pregel_pull, a", "~__pregel_push, 0000000000")
FIRST_TICK = 0x1F0E6A4D0000
GRAPH_METHODS = ("get_tuple", "put", "put_writes")
"""A graph cannot run without these, and calls them all in one flavour: sync under invoke, async under ainvoke."""


@dataclass
class Subject:
    saver: Any
    prefix: str
    loop: asyncio.AbstractEventLoop
    journal: Path
    """Lists the threads that were written to, so that another process can delete them too."""
    threads: set[str] = field(default_factory=set)
    answered: set[tuple[str, str]] = field(default_factory=set)


async def connect(make: Callable[[], Awaitable[Any]], prefix: str, folder: Path) -> Subject:
    return Subject(await make(), prefix, asyncio.get_running_loop(), folder / "threads.jsonl")


def call(subject: Subject, flavour: str, name: str, *args: Any, **options: Any) -> Any:
    """Calls the saver's method in this flavour, or in the other if it lacks this one."""
    try:
        return call_only(subject, flavour, name, *args, **options)
    except NotImplementedError:
        if name in (*GRAPH_METHODS, "list") and (flavour, name) in subject.answered:
            raise
    return call_only(subject, "async" if flavour == "sync" else "sync", name, *args, **options)


def call_only(subject: Subject, flavour: str, name: str, *args: Any, **options: Any) -> Any:
    """Calls the saver's method in this flavour. An async one runs on the saver's loop."""
    method = getattr(subject.saver, name if flavour == "sync" else f"a{name}", None)
    if method is None:
        raise NotImplementedError(name)

    async def awaited() -> Any:
        result = method(*args, **options)
        return [one async for one in result] if name == "list" else await result

    if flavour == "async":
        result = asyncio.run_coroutine_threadsafe(awaited(), subject.loop).result()
    else:
        result = list(method(*args, **options)) if name == "list" else method(*args, **options)
    subject.answered.add((flavour, name))
    return result


def uuid_of(subject: Subject, number: int) -> str:
    """A version 6 UUID, as the runtime's ids are. They sort as their numbers do."""
    tick = f"{FIRST_TICK + number:012x}"
    return f"{tick[:8]}-{tick[8:]}-6000-8000-{zlib.crc32(subject.prefix.encode()):012x}"


def number_of(subject: Subject, uuid: Any) -> Any:
    with suppress(ValueError):
        number = int(str(uuid)[:13].replace("-", ""), 16) - FIRST_TICK
        if uuid == uuid_of(subject, number):
            return number
    return repr(uuid)


def thread_id(subject: Subject, thread: str) -> str:
    return f"{subject.prefix}-{thread}"


def noted(subject: Subject, thread: str) -> str:
    """Notes a thread that is about to be written to, for `discard`."""
    if thread not in subject.threads:
        with subject.journal.open("a") as journal:
            journal.write(json.dumps(thread) + "\n")
        subject.threads.add(thread)
    return thread


def config_of(subject: Subject, thread: str, ns: str, number: int | None = None) -> dict[str, Any]:
    checkpoint_id = {"checkpoint_id": uuid_of(subject, number)} if number else {}
    return {"configurable": {"thread_id": thread_id(subject, thread), "checkpoint_ns": ns, **checkpoint_id}}


def place_of(subject: Subject, config: Any) -> Any:
    if config is None:
        return None
    given = config["configurable"]
    thread = str(given["thread_id"]).removeprefix(f"{subject.prefix}-")
    return [thread, given.get("checkpoint_ns", ""), number_of(subject, given.get("checkpoint_id"))]


def to_python(value: Any) -> Any:
    return OBJECTS[value["python"]] if isinstance(value, dict) and "python" in value else value


def to_json(value: Any) -> Any:
    def name(one: Any) -> Any:
        return {"python": next((kind for kind, known in OBJECTS.items() if known == one), repr(one))}

    return json.loads(json.dumps(value, default=name))


def numbered(writes: Any) -> list[list[Any]]:
    return [[int(str(task_id)[:8], 16), channel, value] for task_id, channel, value in writes or ()]


def summary(subject: Subject, saved: Any) -> Any:
    """A CheckpointTuple as JSON. Each version is shown as its rank among those of the checkpoint."""
    if saved is None:
        return None
    checkpoint, writes = saved.checkpoint, numbered(saved.pending_writes)
    versions = {"current": checkpoint["channel_versions"], "seen": checkpoint["versions_seen"].get("node", {})}
    ranks = sorted({version for some in versions.values() for version in some.values()})
    metadata = {key: one for key, one in saved.metadata.items() if key.startswith("my") or key in ("source", "step")}
    shown = {
        "config": place_of(subject, saved.config),
        "id": number_of(subject, checkpoint["id"]),
        "values": checkpoint["channel_values"],
        "versions": {kind: {key: ranks.index(one) for key, one in some.items()} for kind, some in versions.items()},
        "parent": place_of(subject, saved.parent_config),
        "metadata": {**metadata, "run_id": number_of(subject, saved.metadata.get("run_id"))},
        "writes": sorted((one for one in writes if one[1] not in base.WRITES_IDX_MAP), key=lambda one: one[0]),
        "special_writes": sorted((one for one in writes if one[1] in base.WRITES_IDX_MAP), key=lambda one: one[:2]),
        "from_config": [saved.metadata.get("tag"), saved.metadata.get("setting")],
        "fields": [checkpoint.get("v"), checkpoint.get("ts"), checkpoint.get("updated_channels")],
    }
    return to_json(shown)


def advanced(subject: Subject, saved: Any, id: int, values: dict[str, Any], emptied: list[str]) -> Any:
    """The next checkpoint, its step and its new versions. As the runtime does, it changes the loaded one in place."""
    before = saved.checkpoint if saved else {"channel_values": {}, "channel_versions": {}, "versions_seen": {}}
    versions = before["channel_versions"]
    before["versions_seen"].setdefault("node", {}).update(versions)
    version = subject.saver.get_next_version(max(versions.values(), default=None), None)
    new_versions = dict.fromkeys([*values, *emptied], version)
    versions.update(new_versions)
    held = before["channel_values"] | {channel: to_python(value) for channel, value in values.items()}
    checkpoint = {
        "v": 4,
        "id": uuid_of(subject, id),
        "ts": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=1001 * id)).isoformat(),
        "channel_values": {channel: value for channel, value in held.items() if channel not in emptied},
        "channel_versions": dict(versions),
        "versions_seen": {"node": dict(before["versions_seen"]["node"])},
        "updated_channels": sorted(new_versions),
    }
    step = {"source": "loop", "step": saved.metadata["step"] + 1} if saved else {"source": "input", "step": -1}
    return checkpoint, step, new_versions


def put(
    subject: Subject,
    thread: str,
    ns: str,
    id: int,
    parent: int | None,
    values: dict[str, Any],
    emptied: list[str],
    metadata: dict[str, Any],
    run: int,
    flavour: str,
) -> Any:
    """One step of a run, as the runtime takes it: load a checkpoint, advance it, and save."""
    config = config_of(subject, noted(subject, thread), ns, parent)
    saved = call(subject, flavour, "get_tuple", config)
    if saved and saved.checkpoint["id"] > uuid_of(subject, id):
        saved = None  # This is the slower of two runs, which began while the thread was empty.
    checkpoint, step, new_versions = advanced(subject, saved, id, values, emptied)
    metadata = {**step, "parents": {}, "run_id": uuid_of(subject, run), "owner": subject.prefix, **metadata}
    parent_id = {"checkpoint_id": saved.checkpoint["id"]} if saved else {}
    configurable = {**config["configurable"], **parent_id, "setting": "configurable"}
    config = {"configurable": configurable, "metadata": {"tag": "metadata"}}
    return place_of(subject, call(subject, flavour, "put", config, checkpoint, metadata, new_versions))


def takes_task_path(subject: Subject) -> bool:
    methods = subject.saver.put_writes, subject.saver.aput_writes
    # From Python 3.14, an annotation may name what is imported only for the type checker. Format 4 leaves it as text.
    options: dict[str, Any] = {"annotation_format": 4} if sys.version_info >= (3, 14) else {}
    return all("task_path" in inspect.signature(method, **options).parameters for method in methods)


def put_writes(
    subject: Subject, thread: str, ns: str, id: int, task: int, writes: list[dict[str, Any]], flavour: str
) -> None:
    """Task 0 is the runtime's own, which writes a run's input."""
    task_id = f"{task:08x}{uuid_of(subject, id)[8:]}" if task else "00000000-0000-0000-0000-000000000000"
    pairs = [(write["channel"], to_python(write["value"])) for write in writes]
    path = [TASK_PATHS[task]] if takes_task_path(subject) else []
    call(subject, flavour, "put_writes", config_of(subject, noted(subject, thread), ns, id), pairs, task_id, *path)


def get_tuple(subject: Subject, thread: str, ns: str, id: int, via: str) -> Any:
    return summary(subject, call(subject, via, "get_tuple", config_of(subject, thread, ns, id)))


def get_latest(subject: Subject, thread: str, ns: str, via: str) -> Any:
    config = config_of(subject, thread, ns)
    if not ns:
        # As in graph.get_state({"configurable": {"thread_id": ...}}).
        del config["configurable"]["checkpoint_ns"]
    return summary(subject, call(subject, via, "get_tuple", config))


def history(subject: Subject, thread: str, ns: str, via: str) -> Any:
    found = call(subject, via, "list", config_of(subject, thread, ns))
    return [place_of(subject, saved.config) for saved in found]


def listed(subject: Subject, thread: str, ns: str, id: int, via: str) -> Any:
    found = call(subject, via, "list", config_of(subject, thread, ns))
    return summary(subject, next((saved for saved in found if saved.checkpoint["id"] == uuid_of(subject, id)), None))


def search(
    subject: Subject, thread: str, ns: str, filter: dict[str, Any], before: int | None, limit: int | None, via: str
) -> Any:
    wanted = {key: uuid_of(subject, value) if key == "run_id" else value for key, value in filter.items()}
    cursor = {"configurable": {"checkpoint_id": uuid_of(subject, before)}} if before else None
    config = config_of(subject, thread, ns)
    found = call(subject, via, "list", config, filter=wanted or None, before=cursor, limit=limit)
    return [number_of(subject, saved.checkpoint["id"]) for saved in found]


def write_order(subject: Subject, thread: str, ns: str, id: int, via: str) -> Any:
    if not hasattr(base, "writes_sort_key") or not takes_task_path(subject):
        raise NotImplementedError("writes_sort_key")
    saved = call(subject, via, "get_tuple", config_of(subject, thread, ns, id))
    return saved and [write[:2] for write in numbered(saved.pending_writes)]


def delete_thread(subject: Subject, thread: str, flavour: str) -> None:
    call(subject, flavour, "delete_thread", thread_id(subject, thread))


def writes_after_deletion(subject: Subject, via: str) -> Any:
    """On a thread and a checkpoint id that no other call uses."""
    thread, number = "aside", 2**32
    try:
        put(subject, thread, "", number, None, {}, [], {}, 1, via)
        put_writes(subject, thread, "", number, 1, [{"channel": "a", "value": "x"}], via)
        delete_thread(subject, thread, via)
        put(subject, thread, "", number, None, {}, [], {}, 1, via)
        saved = call(subject, via, "get_tuple", config_of(subject, thread, "", number))
        return saved and to_json(numbered(saved.pending_writes))
    finally:
        delete_thread(subject, thread, via)


def special_writes_twice(subject: Subject, via: str) -> Any:
    """On a thread and a checkpoint id that no other call uses."""
    thread, number = "again", 2**32 + 1
    try:
        put(subject, thread, "", number, None, {}, [], {}, 1, via)
        for value in ("first", "second"):
            writes = [{"channel": channel, "value": value} for channel in ("__error__", "__interrupt__", "__resume__")]
            put_writes(subject, thread, "", number, 1, writes, via)
        saved = call(subject, via, "get_tuple", config_of(subject, thread, "", number))
        return saved and to_json(sorted(numbered(saved.pending_writes), key=lambda write: write[:2]))
    finally:
        delete_thread(subject, thread, via)


def copy_thread(subject: Subject, source: str, target: str, flavour: str) -> None:
    call(subject, flavour, "copy_thread", thread_id(subject, source), thread_id(subject, noted(subject, target)))


def prune(subject: Subject, threads: list[str], strategy: str, flavour: str) -> None:
    call(subject, flavour, "prune", [thread_id(subject, thread) for thread in threads], strategy=strategy)


def delete_for_runs(subject: Subject, runs: list[int], flavour: str) -> None:
    call(subject, flavour, "delete_for_runs", [uuid_of(subject, run) for run in runs])


def put_again(subject: Subject, thread: str, ns: str, id: int, metadata: dict[str, Any], flavour: str) -> Any:
    saved = call(subject, flavour, "get_tuple", config_of(subject, thread, ns, id))
    if saved is None:
        return None
    config, versions = saved.parent_config or config_of(subject, thread, ns), saved.checkpoint["channel_versions"]
    stored = call(
        subject, flavour, "put", config, saved.checkpoint, dict(saved.metadata or {}, **metadata), dict(versions)
    )
    return place_of(subject, stored)


def list_by_id(subject: Subject, thread: str, ns: str, id: int, via: str) -> Any:
    found = call(subject, via, "list", config_of(subject, thread, ns, id))
    return [number_of(subject, saved.checkpoint["id"]) for saved in found]


def list_thread(subject: Subject, thread: str, limit: int | None, via: str) -> Any:
    config = {"configurable": {"thread_id": thread_id(subject, thread)}}
    return [place_of(subject, saved.config) for saved in call(subject, via, "list", config, limit=limit)]


def list_everything(subject: Subject, limit: int | None, via: str) -> Any:
    found = call(subject, via, "list", None, filter={"owner": subject.prefix}, limit=limit)
    return [place_of(subject, saved.config) for saved in found]


def delta_history(subject: Subject, thread: str, ns: str, id: int | None, channels: list[str], via: str) -> Any:
    config = config_of(subject, thread, ns, id)
    found = call(subject, via, "get_delta_channel_history", config=config, channels=channels)
    return found and to_json({channel: {**one, "writes": numbered(one["writes"])} for channel, one in found.items()})


def lacking(subject: Subject, flavour: str) -> list[str]:
    """Takes a graph's first step in one flavour alone, and returns the methods that the saver lacks in it."""
    thread, number, missing = noted(subject, f"only-{flavour}"), 2**32 + 2, []
    checkpoint, step, versions = advanced(subject, None, number, {"a": "x"}, [])
    config, saved = config_of(subject, thread, ""), config_of(subject, thread, "", number)
    metadata = {**step, "parents": {}, "run_id": uuid_of(subject, number)}
    arguments = (config,), (config, checkpoint, metadata, versions), (saved, [("a", "y")], uuid_of(subject, 1))
    for name, args in zip(GRAPH_METHODS, arguments, strict=True):
        try:
            call_only(subject, flavour, name, *args)
        except NotImplementedError:
            missing.append(name if flavour == "sync" else f"a{name}")
    with suppress(NotImplementedError):
        delete_thread(subject, thread, flavour)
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
    for line in dict.fromkeys(lines):
        with suppress(Exception):  # A rule of its own judges delete_thread.
            delete_thread(subject, json.loads(line), "sync")
