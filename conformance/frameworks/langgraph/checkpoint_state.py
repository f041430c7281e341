"""What a LangGraph checkpointer holds, and how a checkpoint must look when it is read."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from statecert import expect

Args = dict[str, Any]
K = TypeVar("K")
V = TypeVar("V")

SPECIAL_SLOTS = {"__error__": -1, "__interrupt__": -3, "__resume__": -4}
SNAPSHOT = {"python": "snapshot"}
DELTA_COUNTERS = "counters_since_delta_snapshot"
TASKS_BY_PATH = (0, 2, 1, 3)
"""The binding's tasks in the order of their paths, which is not that of their ids."""


class Checkpoint(NamedTuple):
    parent: int | None = None
    values: Mapping[str, Any] = {}
    versions: Mapping[str, int] = {}
    versions_seen: Mapping[str, int] = {}
    updated: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = {"step": -2}
    has_early_writes: bool = False


class Write(NamedTuple):
    channel: str
    values: tuple[Any, ...]
    """Any one of them may be the one that is kept."""
    was_contested: bool = False


Writes = Mapping[tuple[int, int], Write]
"""By task and slot."""


class Namespace(NamedTuple):
    checkpoints: Mapping[int, Checkpoint] = {}
    writes: Mapping[int, Writes] = {}
    is_forked: bool = False
    cause: str | None = None
    """The rule of the last call that removed, copied or replaced something here. It answers for what is left."""

    @property
    def latest(self) -> int | None:
        return max(self.checkpoints, default=None)

    @property
    def awaited(self) -> list[int]:
        """The checkpoints whose writes have arrived before them."""
        return [number for number in self.writes if number not in self.checkpoints]

    @property
    def has_deltas(self) -> bool:
        """Whether it looks as if a delta channel needed its older checkpoints, which a saver may then keep."""
        held = self.checkpoints.values()
        return any(DELTA_COUNTERS in one.metadata or SNAPSHOT in one.values.values() for one in held)

    def keeping(self, numbers: set[int], cause: str) -> "Namespace":
        checkpoints = {number: one for number, one in self.checkpoints.items() if number in numbers}
        writes = {number: some for number, some in self.writes.items() if number in numbers}
        return Namespace(checkpoints, writes, self.is_forked and bool(checkpoints), cause)


class Saver(NamedTuple):
    namespaces: Mapping[tuple[str, str], Namespace] = {}
    """By thread and name, in the order of their last change."""
    homes: Mapping[int, tuple[str, str]] = {}
    """Where each checkpoint id was first used. Ids are unique, so only a copy takes one elsewhere."""
    cause: str | None = None
    """The rule of the last write, if it was one that could harm other threads."""
    was_reopened: bool = False

    def at(self, thread: str, ns: str) -> Namespace:
        return self.namespaces.get((thread, ns), Namespace())

    def of(self, thread: str) -> dict[str, Namespace]:
        return {ns: one for (owner, ns), one in self.namespaces.items() if owner == thread}

    def may_use(self, thread: str, ns: str, number: int) -> bool:
        return self.homes.get(number, (thread, ns)) == (thread, ns) or number in self.at(thread, ns).checkpoints

    def storing(self, thread: str, ns: str, number: int, changed: Namespace) -> "Saver":
        return Saver(with_last(self.namespaces, (thread, ns), changed), {number: (thread, ns), **self.homes})

    def changing(self, changed: Mapping[tuple[str, str], Namespace], cause: str) -> "Saver":
        others = {place: one for place, one in self.namespaces.items() if place not in changed}
        return Saver({**others, **changed}, self.homes, cause)


def with_last(mapping: Mapping[K, V], key: K, value: V) -> dict[K, V]:
    changed = dict(mapping)
    changed.pop(key, None)
    changed[key] = value
    return changed


def shown(thread: str, ns: str, namespace: Namespace, number: int, rule: str | None = None) -> dict[str, Any]:
    """A checkpoint tuple as the binding gives it. Each part is under the rule that answers for it, or `rule`."""
    checkpoint, writes = namespace.checkpoints[number], namespace.writes.get(number, {})
    cause = rule or namespace.cause
    parent: Any = None if checkpoint.parent is None else [thread, ns, checkpoint.parent]
    if parent and checkpoint.parent not in namespace.checkpoints:
        parent = expect.one_of(parent, None)
    ranks = sorted({*checkpoint.versions.values(), *checkpoint.versions_seen.values()})
    versions = {
        "current": {channel: ranks.index(version) for channel, version in checkpoint.versions.items()},
        "seen": {channel: ranks.index(version) for channel, version in checkpoint.versions_seen.items()},
    }
    ordinary = [_write(task, write) for (task, slot), write in sorted(writes.items()) if slot >= 0]
    special = [_write(task, write) for (task, slot), write in sorted(writes.items(), key=_by_channel) if slot < 0]
    writes_rule = cause or ("early-writes" if checkpoint.has_early_writes else None)
    is_contested = any(write.was_contested for write in writes.values())
    ordinary_rule = "first-write-wins" if is_contested else writes_rule or "pending-writes"
    has_batch = any(slot > 0 for _, slot in writes) and len(ordinary) > 1
    metadata = {key: _exactly(key, one) for key, one in checkpoint.metadata.items()}
    written = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(microseconds=1001 * number)
    return {
        "config": [thread, ns, number],
        "id": number,
        "values": _values(namespace, checkpoint, rule),
        "versions": expect.under("channel-versions", versions, tests=len(ranks) > 1),
        "parent": expect.under(cause or "parent", parent, tests=parent and not cause),
        "metadata": expect.under(
            cause or "metadata", metadata, tests=not cause and any(key.startswith("my") for key in metadata)
        ),
        "writes": expect.under(
            ordinary_rule, ordinary, tests=has_batch if ordinary_rule == "pending-writes" else ordinary
        ),
        # Two calls of their own test that such writes are replaced, and that others do not replace them.
        "special_writes": expect.under(writes_rule or "special-writes", special, tests=False) if special else [],
        "from_config": [
            expect.under("config-metadata", "metadata"),
            expect.under("configurable-metadata", "configurable"),
        ],
        "fields": expect.under("exact-fields", [4, written.isoformat(), checkpoint.updated]),
    }


def writes_in_order(writes: Writes, tasks: tuple[int, ...] = TASKS_BY_PATH) -> list[list[Any]]:
    ordered = sorted(writes, key=lambda key: (tasks.index(key[0]), key[1]))
    return [_write(task, writes[task, slot]) for task, slot in ordered]


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _values(namespace: Namespace, checkpoint: Checkpoint, rule: str | None) -> Any:
    values = checkpoint.values
    if namespace.is_forked and not rule:
        has_rival = any(
            other.versions.get(channel) == version and other.values.get(channel) != values.get(channel)
            for other in namespace.checkpoints.values()
            for channel, version in checkpoint.versions.items()
        )
        return expect.under("fork", values, tests=has_rival)
    carried_over = values.keys() - set(checkpoint.updated)
    return expect.under(rule or namespace.cause or "channel-values", values, tests=carried_over and not namespace.cause)


def _exactly(key: str, value: Any) -> Any:
    """The runtime reads its own nested metadata back. A user's is only for the strict level."""
    return value if is_scalar(value) or key in ("parents", DELTA_COUNTERS) else expect.under("exact-fields", value)


def _write(task: int, write: Write) -> list[Any]:
    return [task, write.channel, expect.one_of(*write.values) if write.values[1:] else write.values[0]]


def _by_channel(item: tuple[tuple[int, int], Write]) -> tuple[int, str]:
    (task, _), write = item
    return task, write.channel
