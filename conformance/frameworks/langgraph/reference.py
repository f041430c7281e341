"""A checkpointer and a store that are as plain as can be. A program must see on any other what it sees on these."""

import copy
import threading
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointTuple, get_checkpoint_metadata
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, SearchItem, SearchOp

Place = tuple[str, str, str]
"""A thread, a namespace and a checkpoint's id."""


def config_at(place: Place) -> Any:
    return {"configurable": dict(zip(("thread_id", "checkpoint_ns", "checkpoint_id"), place, strict=True))}


def place_in(config: Any) -> Place:
    given = config["configurable"]
    return given["thread_id"], given.get("checkpoint_ns", ""), given.get("checkpoint_id") or ""


class PlainSaver(BaseCheckpointSaver[int]):  # type: ignore[misc]
    """Keeps each checkpoint whole. Its `prune` keeps everything, which is always safe."""

    def __init__(self) -> None:
        super().__init__()
        self.checkpoints: dict[Place, tuple[Any, Any, str]] = {}
        self.writes: dict[Place, dict[tuple[str, int], tuple[str, str, Any]]] = {}
        self.lock = threading.RLock()

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        thread, ns, parent = place_in(config)
        stored = self.serde.dumps_typed(checkpoint), self.serde.dumps_typed(get_checkpoint_metadata(config, metadata))
        with self.lock:
            self.checkpoints[thread, ns, checkpoint["id"]] = *stored, parent
        return config_at((thread, ns, checkpoint["id"]))

    def put_writes(self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = "") -> None:
        with self.lock:
            held = self.writes.setdefault(place_in(config), {})
            for position, (channel, value) in enumerate(writes):
                slot = WRITES_IDX_MAP.get(channel, position)
                if slot < 0 or (task_id, slot) not in held:
                    held[task_id, slot] = task_path, channel, self.serde.dumps_typed(value)

    def get_tuple(self, config: Any) -> CheckpointTuple | None:
        return next(PlainSaver.list(self, config), None)

    def list(
        self, config: Any, *, filter: Any = None, before: Any = None, limit: int | None = None
    ) -> Iterator[CheckpointTuple]:
        named = place_in(config)
        with self.lock:
            places = [place for place in self.checkpoints if place == named or (*place[:2], "") == named]
        if before:
            places = [place for place in places if place[2] < before["configurable"]["checkpoint_id"]]
        loaded = map(self.loaded, sorted(places, reverse=True))
        matching = (one for one in loaded if (filter or {}).items() <= one.metadata.items())
        return islice(matching, limit)

    def loaded(self, place: Place) -> CheckpointTuple:
        load = self.serde.loads_typed
        with self.lock:
            checkpoint, metadata, parent = self.checkpoints[place]
            writes = sorted((path, *key, *write) for key, (path, *write) in self.writes.get(place, {}).items())
        pending = [(task, channel, load(value)) for _, task, _, channel, value in writes]
        parent_config = config_at((*place[:2], parent)) if parent else None
        return CheckpointTuple(config_at(place), load(checkpoint), load(metadata), parent_config, pending)

    def delete_thread(self, thread_id: str) -> None:
        with self.lock:
            self.checkpoints = {place: one for place, one in self.checkpoints.items() if place[0] != thread_id}
            self.writes = {place: some for place, some in self.writes.items() if place[0] != thread_id}

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        with self.lock:
            for place in [place for place in self.checkpoints if place[0] == source_thread_id]:
                target = target_thread_id, *place[1:]
                self.checkpoints[target], self.writes[target] = self.checkpoints[place], {**self.writes.get(place, {})}

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        pass

    async def aput(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: Any, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self.copy_thread(source_thread_id, target_thread_id)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        pass

    async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(self, config: Any, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for one in self.list(config, **options):
            yield one


class PlainStore(BaseStore):  # type: ignore[misc]
    """Knows only gets, puts, deletes, and searches by equality and listings by prefix that fit on one page."""

    def __init__(self) -> None:
        self.items: dict[tuple[tuple[str, ...], str], SearchItem] = {}
        self.lock = threading.Lock()

    def batch(self, ops: Iterable[Any]) -> list[Any]:
        with self.lock:
            return [copy.deepcopy(self.carry_out(op)) for op in ops]

    async def abatch(self, ops: Iterable[Any]) -> list[Any]:
        return self.batch(ops)

    def carry_out(self, op: Any) -> Any:
        if isinstance(op, GetOp):
            return self.items.get((op.namespace, op.key))
        if isinstance(op, SearchOp):
            prefix = op.namespace_prefix
            found = [item for item in self.items.values() if item.namespace[: len(prefix)] == prefix]
            return [item for item in found if (op.filter or {}).items() <= item.value.items()]
        if isinstance(op, ListNamespacesOp):
            paths = [one.path for one in op.match_conditions or () if one.match_type == "prefix"]
            return sorted({names for names, _ in self.items if all(names[: len(one)] == one for one in paths)})
        if op.value is None:
            self.items.pop((op.namespace, op.key), None)
        else:
            value, now = copy.deepcopy(dict(op.value)), datetime.now(UTC)
            created_at = getattr(self.items.get((op.namespace, op.key)), "created_at", now)
            self.items[op.namespace, op.key] = SearchItem(op.namespace, op.key, value, created_at, now)
        return None
