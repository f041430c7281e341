"""The calls of langgraph-checkpoint, on a BaseCheckpointSaver. Small numbers stand for the runtime's UUIDs."""

import importlib
import inspect
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from langchain_core.callbacks import CallbackManager
from langgraph.checkpoint import base

from statecert.frameworks.langgraph.calling import LONG_NAME, Subject, absent, all_noted, call, note
from statecert.frameworks.langgraph.calling import REFUSALS as REFUSALS
from statecert.frameworks.langgraph.calling import connect as connect
from statecert.frameworks.langgraph.checkpoint_values import to_json, to_python

TASK_PATHS = ("", "~__pregel_pull, b", "~__pregel_pull, a", "~__pregel_push, 0000000000")
SORTED_PATHS = (
    "",
    *(f"~__pregel_pull, {node}" for node in ("B", "a", "a_c", "ab", "research_assistant")),
    *(f"~__pregel_push, {number:010d}, 0000000000" for number in (2, 10)),
    "~__pregel_push, ~__pregel_pull, research_assistant, 0000000000, 0000000001",
    "~~0000000001~__pregel_pull, a",
)
"""In the order of their code points, which a database's collation may not keep."""
FIRST_TICK = 0x1F0E6A4D0000
COUNTERS = "counters_since_delta_snapshot"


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
    note(subject, thread)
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


def in_a_run(config: dict[str, Any]) -> dict[str, Any]:
    """Returns the config as the runtime hands it over: with much that is not for the saver, and cannot be stored."""
    given = config["configurable"]
    private = {"__pregel_runtime": object(), "__pregel_send": print, "__pregel_durability": "async"}
    # A subgraph's config has the key checkpoint_id even when it names no checkpoint.
    nested = {"checkpoint_id": None, "checkpoint_map": {"": "1f0e6a4d-0000-6000-8000-000000000000"}}
    return {
        "configurable": {**private, **(nested if given["checkpoint_ns"] else {}), **given, "setting": "configurable"},
        "metadata": {"tag": "metadata", "langgraph_step": 1, "langgraph_path": ("__pregel_push", 0, False)},
        "callbacks": CallbackManager([]),
        "tags": [],
        "recursion_limit": 25,
        "max_concurrency": 4,
    }


def numbered(writes: Any) -> list[list[Any]]:
    return [[int(str(task_id)[:8], 16), channel, value] for task_id, channel, value in writes or ()]


def summary(subject: Subject, saved: Any) -> Any:
    """A CheckpointTuple as JSON. Each version is shown as its rank among those of the checkpoint."""
    if saved is None:
        return None
    checkpoint, writes = saved.checkpoint, numbered(saved.pending_writes)
    versions = {"current": checkpoint["channel_versions"], "seen": checkpoint["versions_seen"].get("node", {})}
    ranks = sorted({version for some in versions.values() for version in some.values()})
    metadata = {
        key: one for key, one in saved.metadata.items() if key.startswith("my") or key in ("source", "step", COUNTERS)
    }
    if parents := saved.metadata.get("parents"):
        metadata["parents"] = parents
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
        "fields": [checkpoint.get("v"), checkpoint.get("ts"), checkpoint.get("updated_channels") or []],
    }
    return to_json(shown)


def advanced(subject: Subject, saved: Any, id: int, values: dict[str, Any], emptied: list[str]) -> Any:
    """The next checkpoint, its step and its new versions. As the runtime does, it changes the loaded one in place."""
    before = saved.checkpoint if saved else {"channel_values": {}, "channel_versions": {}, "versions_seen": {}}
    versions = before["channel_versions"]
    before["versions_seen"].setdefault("node", {}).update(versions)
    version = subject.store.get_next_version(max(versions.values(), default=None), None)
    new_versions = dict.fromkeys([*values, *emptied], version)
    versions.update(new_versions)
    held = before["channel_values"] | {channel: to_python(value) for channel, value in values.items()}
    checkpoint = {
        "v": 4,
        "id": uuid_of(subject, id),
        "ts": (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=1001 * id)).isoformat(),
        "channel_values": {channel: value for channel, value in held.items() if channel not in emptied},
        "channel_versions": dict(versions),
        "versions_seen": {"__input__": {}, "node": dict(before["versions_seen"]["node"])},
        "updated_channels": sorted(new_versions) or None,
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
    saved = call(subject, flavour, "get_tuple", in_a_run(config))
    if saved and saved.checkpoint["id"] > uuid_of(subject, id):
        saved = None  # This is the slower of two runs, which began while the thread was empty.
    checkpoint, step, new_versions = advanced(subject, saved, id, values, emptied)
    metadata = {**step, "parents": {}, "run_id": uuid_of(subject, run), "owner": subject.prefix, **metadata}
    if counters := metadata.get(COUNTERS):
        metadata[COUNTERS] = {channel: tuple(counts) for channel, counts in counters.items()}
    if saved:
        config["configurable"]["checkpoint_id"] = saved.checkpoint["id"]
    return place_of(subject, call(subject, flavour, "put", in_a_run(config), checkpoint, metadata, new_versions))


def takes_task_path(subject: Subject) -> bool:
    methods = subject.store.put_writes, subject.store.aput_writes
    # From Python 3.14, an annotation may name what is imported only for the type checker. Format 4 leaves it as text.
    options: dict[str, Any] = {"annotation_format": 4} if sys.version_info >= (3, 14) else {}
    return all("task_path" in inspect.signature(method, **options).parameters for method in methods)


def put_writes(
    subject: Subject, thread: str, ns: str, id: int, task: int, writes: list[dict[str, Any]], flavour: str
) -> None:
    """Task 0 is the runtime's own, which writes a run's input."""
    task_id = f"{task:08x}{uuid_of(subject, id)[8:]}" if task else "00000000-0000-0000-0000-000000000000"
    # As in the runtime, some come in a deque, which cannot be sliced.
    pairs = (deque if task == 3 else list)((write["channel"], to_python(write["value"])) for write in writes)
    path = [TASK_PATHS[task]] if takes_task_path(subject) else []
    config = in_a_run(config_of(subject, noted(subject, thread), ns, id))
    call(subject, flavour, "put_writes", config, pairs, task_id, *path)


def get_tuple(subject: Subject, thread: str, ns: str, id: int, via: str) -> Any:
    return summary(subject, call(subject, via, "get_tuple", config_of(subject, thread, ns, id)))


def get_latest(subject: Subject, thread: str, ns: str, via: str) -> Any:
    config = config_of(subject, thread, ns)
    if ns:
        config = in_a_run(config)
    else:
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
    cursor = config_of(subject, thread, ns, before) if before else None
    if cursor and limit == 1:
        # As in the replay of a subgraph. An application pages with a whole config.
        cursor = {"configurable": {"checkpoint_id": cursor["configurable"]["checkpoint_id"]}}
    config = in_a_run(config_of(subject, thread, ns)) if before else config_of(subject, thread, ns)
    found = call(subject, via, "list", config, filter=wanted or None, before=cursor, limit=limit)
    return [number_of(subject, saved.checkpoint["id"]) for saved in found]


def need_sorted_writes(subject: Subject) -> None:
    if not hasattr(base, "writes_sort_key") or not takes_task_path(subject):
        raise NotImplementedError("writes_sort_key")


def write_order(subject: Subject, thread: str, ns: str, id: int, via: str) -> Any:
    need_sorted_writes(subject)
    saved = call(subject, via, "get_tuple", config_of(subject, thread, ns, id))
    return saved and [write[:2] for write in numbered(saved.pending_writes)]


def delete_thread(subject: Subject, thread: str, flavour: str) -> None:
    call(subject, flavour, "delete_thread", thread_id(subject, thread))


def put_aside(subject: Subject, thread: str, number: int, flavour: str, *emptied: str) -> None:
    """Puts a checkpoint that `list_everything` does not ask for."""
    put(subject, thread, "", number, None, {}, list(emptied), {"owner": "nobody"}, 1, flavour)


@contextmanager
def passing_thread(subject: Subject, flavour: str, name: str = "aside") -> Iterator[tuple[str, int]]:
    """Gives a thread and its one checkpoint, which no other call uses, and deletes it afterwards."""
    count = len(all_noted(subject))
    thread, number = f"{count}{name}", 2**33 + 2 * count
    put_aside(subject, thread, number, flavour)
    yield thread, number
    with suppress(Exception):  # A rule of its own judges delete_thread.
        delete_thread(subject, thread, flavour)


def writes_after_deletion(subject: Subject, via: str) -> Any:
    with passing_thread(subject, via) as (thread, number):
        put_writes(subject, thread, "", number, 1, [{"channel": "a", "value": "x"}], via)
        delete_thread(subject, thread, via)
        put_aside(subject, thread, number, via)
        saved = call(subject, via, "get_tuple", config_of(subject, thread, "", number))
    return saved and to_json(numbered(saved.pending_writes))


def left_by(subject: Subject, batches: list[dict[str, str]], via: str) -> Any:
    """Returns the writes that are left, by channel, after one task has sent these batches."""
    with passing_thread(subject, via) as (thread, number):
        for batch in batches:
            writes = [{"channel": channel, "value": value} for channel, value in batch.items()]
            put_writes(subject, thread, "", number, 1, writes, via)
        saved = call(subject, via, "get_tuple", config_of(subject, thread, "", number))
    return saved and to_json(sorted(numbered(saved.pending_writes), key=lambda write: write[:2]))


def special_writes_twice(subject: Subject, via: str) -> Any:
    batches = [dict.fromkeys(("__error__", "__interrupt__", "__resume__"), value) for value in ("first", "second")]
    return left_by(subject, batches, via)


def pause_and_finish(subject: Subject, via: str) -> Any:
    batches = [{"__interrupt__": "question"}, {"__resume__": "answer", "__error__": "error"}, {"a": "x", "b": "y"}]
    return left_by(subject, batches, via)


def parallel_writes(subject: Subject, via: str) -> Any:
    """Returns the places in SORTED_PATHS of one step's tasks, in the order in which each read gives their writes."""
    need_sorted_writes(subject)
    with passing_thread(subject, via) as (thread, number):
        config, child = (config_of(subject, thread, "", one) for one in (number, number + 1))
        for place in (*range(1, len(SORTED_PATHS), 2), *range(0, len(SORTED_PATHS), 2)):
            task_id = f"{len(SORTED_PATHS) - place:08x}{uuid_of(subject, number)[8:]}"
            call(subject, via, "put_writes", config, [("a", place)], task_id, SORTED_PATHS[place])
        saved = call(subject, via, "get_tuple", config)
        found = call(subject, via, "list", config_of(subject, thread, ""))
        put_aside(subject, thread, number + 1, via, "a")
        replayed = call(subject, via, "get_delta_channel_history", config=child, channels=["a"])
    reads = {
        "get_tuple": saved and saved.pending_writes,
        "list": found and found[0].pending_writes,
        "get_delta_channel_history": replayed.get("a", {}).get("writes"),
    }
    return {name: to_json([value for *_, value in writes or ()]) for name, writes in reads.items()}


def long_names(subject: Subject, via: str) -> Any:
    """Returns how many checkpoints one thread shows of another, whose long id differs only in its last character."""
    found = []
    with suppress(Exception), passing_thread(subject, via, LONG_NAME) as (thread, _):  # A saver may set a limit.
        found = history(subject, f"{thread[:-1]}m", "", via)
    return len(found)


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
    try:
        found = call(subject, via, "list", None, filter={"owner": subject.prefix}, limit=limit)
    except ValueError as refusal:
        raise NotImplementedError("list without a config") from refusal
    return [place_of(subject, saved.config) for saved in found]


def delta_history(subject: Subject, thread: str, ns: str, id: int | None, channels: list[str], via: str) -> Any:
    config = in_a_run(config_of(subject, thread, ns, id))
    found = call(subject, via, "get_delta_channel_history", config=config, channels=channels)
    return found and to_json({channel: {**one, "writes": numbered(one["writes"])} for channel, one in found.items()})


def use_delta_channels(subject: Subject) -> None:
    try:
        importlib.import_module("langgraph.channels.delta")
    except ImportError as error:
        raise NotImplementedError("DeltaChannel") from error


def lacking(subject: Subject, flavour: str) -> list[str]:
    """Takes a graph's first step in one flavour alone, and returns the methods that the saver lacks in it."""
    thread, number = noted(subject, f"only-{flavour}"), 2**32 + 2
    checkpoint, step, versions = advanced(subject, None, number, {"a": "x"}, [])
    config, saved = config_of(subject, thread, ""), config_of(subject, thread, "", number)
    metadata = {**step, "parents": {}, "run_id": uuid_of(subject, number)}
    calls: dict[str, tuple[Any, ...]] = {
        "get_tuple": (config,),
        "put": (config, checkpoint, metadata, versions),
        "put_writes": (saved, [("a", "y")], uuid_of(subject, 1)),
    }
    missing = absent(subject, flavour, calls)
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
    for thread in all_noted(subject):
        with suppress(Exception):  # A rule of its own judges delete_thread.
            delete_thread(subject, thread, "sync")
