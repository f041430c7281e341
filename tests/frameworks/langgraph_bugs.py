"""Correct LangGraph checkpointers and stores, and others with one planted bug each. `breaks` names the bug's rule."""

import asyncio
import copy
import json
import pickle
import threading
import time

from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, CheckpointMetadata
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id")
COUNTERS = "counters_since_delta_snapshot"
BUGS = {}
"""By suite and rule."""


def breaks(*rules):
    def plant(kind):
        suite = "langgraph-store" if issubclass(kind, BaseStore) else "langgraph-checkpoint"
        for rule in rules:
            BUGS.setdefault(f"{suite}.{rule}", []).append(kind)
        return kind

    return plant


def place_of(config):
    return tuple(config["configurable"].get(key) for key in PLACE)


def changed(config, **entries):
    return config | {"configurable": config["configurable"] | entries}


def without(mapping, key):
    return {name: one for name, one in mapping.items() if name != key}


class Saver(InMemorySaver):
    """Correct, with every optional method. `shown` sees each checkpoint that is read."""

    get_delta_channel_history = BaseCheckpointSaver.get_delta_channel_history

    def shown(self, saved):
        return saved

    def get_tuple(self, config):
        saved = super().get_tuple(config)
        return saved and self.shown(saved)

    def list(self, config, **options):
        return map(self.shown, super().list(config, **options))

    def copy_thread(self, source, target):
        self.storage[target] = copy.deepcopy(self.storage[source])
        for table in (self.blobs, self.writes):
            table.update({(target, *key[1:]): copy.copy(one) for key, one in table.items() if key[0] == source})

    def drop(self, saved):
        thread, ns, number = place_of(saved.config)
        del self.storage[thread][ns][number]
        self.writes.pop((thread, ns, number), None)

    def needed(self, latest):
        """Tells whether a delta channel needs the checkpoints before this one."""
        return COUNTERS in latest.metadata

    def prune(self, threads, *, strategy="keep_latest"):
        for thread in threads:
            if strategy == "delete":
                self.delete_thread(thread)
            for ns in [*self.storage[thread]]:
                held = [*self.list({"configurable": {"thread_id": thread, "checkpoint_ns": ns}})]
                for saved in held[1:] if held and not self.needed(held[0]) else ():
                    self.drop(saved)

    def delete_for_runs(self, runs):
        for saved in [*self.list(None)]:
            if saved.metadata.get("run_id") in runs:
                self.drop(saved)


class Pickles:
    def dumps_typed(self, value):
        return "pickle", pickle.dumps(value)

    def loads_typed(self, stored):
        return pickle.loads(stored[1])


class Contrary(Saver):
    """Correct at the core level, and takes the other side of each choice that it leaves."""

    def __init__(self):
        super().__init__(serde=Pickles())

    def put_writes(self, config, writes, task_id):
        held = self.writes[place_of(config)]
        is_mixed = any(channel not in WRITES_IDX_MAP for channel, _ in writes)
        kept = {key: one for key, one in held.copy().items() if key[0] == task_id and key[1] < 0 and is_mixed}
        for position, (channel, value) in enumerate(writes):
            held[task_id, WRITES_IDX_MAP.get(channel, position)] = task_id, channel, self.serde.dumps_typed(value), ""
        held.update(kept)

    async def aput_writes(self, config, writes, task_id):
        self.put_writes(config, writes, task_id)


@breaks("put")
class ReturnsTheGivenConfig(Saver):
    def put(self, config, *rest):
        super().put(config, *rest)
        return config


@breaks("get")
class GetsTheLatestForAnyId(Saver):
    def get_tuple(self, config):
        return super().get_tuple(changed(config, checkpoint_id=None))


@breaks("latest")
class GetsTheOldest(Saver):
    def get_tuple(self, config):
        return super().get_tuple(config) if place_of(config)[2] else [None, *self.list(config)][-1]


@breaks("isolation")
class FallsBackOnAnyThread(Saver):
    def get_tuple(self, config):
        return super().get_tuple(config) or (None if place_of(config)[2] else next(self.list(None), None))


@breaks("nested-namespaces")
class KeepsTheOuterNamespace(Saver):
    def put(self, config, *rest):
        return super().put(changed(config, checkpoint_ns=place_of(config)[1].partition("|")[0]), *rest)


@breaks("channel-values", "graph-state")
class ShowsOnlyUpdatedChannels(Saver):
    def shown(self, saved):
        values, updated = saved.checkpoint["channel_values"], saved.checkpoint.get("updated_channels") or ()
        saved.checkpoint["channel_values"] = {key: values[key] for key in values if key in updated}
        return saved


@breaks("channel-versions")
class ForgetsWhatNodesHaveSeen(Saver):
    def shown(self, saved):
        return saved._replace(checkpoint=saved.checkpoint | {"versions_seen": {}})


@breaks("metadata")
class KeepsOnlyKnownMetadata(Saver):
    def put(self, config, checkpoint, metadata, versions):
        known = {key: one for key, one in metadata.items() if key in CheckpointMetadata.__annotations__}
        return super().put(config, checkpoint, known, versions)


@breaks("graph-history")
class ForgetsParentGraphs(Saver):
    def shown(self, saved):
        return saved._replace(metadata=saved.metadata | {"parents": {}})


@breaks("config-metadata")
class IgnoresTheConfigsMetadata(Saver):
    def put(self, config, *rest):
        return super().put(without(config, "metadata"), *rest)


@breaks("parent")
class NamesNoParent(Saver):
    def shown(self, saved):
        return saved._replace(parent_config=None)


@breaks("fork")
class BranchesShareVersions(Saver):
    get_next_version = BaseCheckpointSaver.get_next_version


@breaks("pending-writes", "graph-result")
class KeepsOneWriteOfATask(Saver):
    def put_writes(self, config, writes, *task):
        super().put_writes(config, writes[:1], *task)


@breaks("early-writes")
class DropsEarlyWrites(Saver):
    def put_writes(self, config, *rest):
        if self.get_tuple(config):
            super().put_writes(config, *rest)


@breaks("special-writes", "graph-state")
class KeepsTheFirstInterrupt(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        if (task_id, -3) in self.writes.get(place_of(config), ()):
            writes = [write for write in writes if write[0] != "__interrupt__"]
        super().put_writes(config, writes, task_id, task_path)


@breaks("special-writes")
class OutputErasesAnInterrupt(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        if any(channel not in WRITES_IDX_MAP for channel, _ in writes):
            self.writes[place_of(config)].pop((task_id, -3), None)
        super().put_writes(config, writes, task_id, task_path)


@breaks("write-order")
class SortsWritesByTaskId(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        super().put_writes(config, writes, task_id)


async def _absent(*args, **options):
    raise NotImplementedError


class SortsByTaskIdAndIsSync(SortsWritesByTaskId):
    aget_tuple = aput = aget_delta_channel_history = _absent


@breaks("list")
class ListsTheOldestFirst(Saver):
    def list(self, config, **options):
        return reversed([*super().list(config, **options)])


@breaks("list-contents", "graph-history")
class ListsNoWrites(Saver):
    def list(self, config, **options):
        return (saved._replace(pending_writes=[]) for saved in super().list(config, **options))


def listing_without(option, is_meant=lambda value: True):
    class Ignoring(Saver):
        def list(self, config, **options):
            is_ignored = options.get(option) is not None and is_meant(options[option])
            return super().list(config, **without(options, option) if is_ignored else options)

    return Ignoring


IgnoresFilters = breaks("list-filter")(listing_without("filter"))
IgnoresBefore = breaks("list-before")(listing_without("before"))
IgnoresLimits = breaks("list-limit")(listing_without("limit"))
TakesZeroForNoLimit = breaks("list-zero")(listing_without("limit", lambda limit: limit == 0))


@breaks("list-nested-filter")
class MatchesOnlyScalars(Saver):
    def list(self, config, *, filter=None, **options):
        is_nested = any(isinstance(one, dict | list) for one in (filter or {}).values())
        return iter(()) if is_nested else super().list(config, filter=filter, **options)


@breaks("list-by-id")
class ListsWhateverTheId(Saver):
    def list(self, config, **options):
        return super().list(config and changed(config, checkpoint_id=None), **options)


@breaks("list-namespaces")
class ListsTheRootByDefault(Saver):
    def list(self, config, **options):
        return super().list(config and changed(config, checkpoint_ns=place_of(config)[1] or ""), **options)


@breaks("list-threads")
class ListsOneThreadOfAll(Saver):
    def list(self, config, **options):
        return super().list(config or {"configurable": {"thread_id": next(iter(self.storage), "")}}, **options)


@breaks("delta-history", "graph-deltas")
class SkipsTheOldestDelta(Saver):
    def get_delta_channel_history(self, *, config, channels):
        found = super().get_delta_channel_history(config=config, channels=channels)
        return {key: one | {"writes": one["writes"][1:]} for key, one in found.items()}


@breaks("delete-thread")
class LeavesWritesBehind(Saver):
    def delete_thread(self, thread):
        self.storage.pop(thread, None)


@breaks("copy-thread", "graph-state")
class CopiesNoWrites(Saver):
    def copy_thread(self, source, target):
        super().copy_thread(source, target)
        for key in [key for key in self.writes if key[0] == target]:
            del self.writes[key]


@breaks("prune", "graph-state")
class PrunesSubgraphsAway(Saver):
    def prune(self, threads, *, strategy="keep_latest"):
        super().prune(threads, strategy=strategy)
        for thread in threads:
            for ns in filter(None, [*self.storage[thread]]):
                del self.storage[thread][ns]


@breaks("delete-for-runs")
class DeletesNoRun(Saver):
    def delete_for_runs(self, runs):
        pass


@breaks("whole-flavour")
class LacksOneMethodOfEachFlavour(Saver):
    aput_writes = BaseCheckpointSaver.aput_writes
    put = BaseCheckpointSaver.put

    async def aput(self, *args):
        return super().put(*args)


@breaks("exact-fields")
class StampsItsOwnTime(Saver):
    def put(self, config, checkpoint, *rest):
        return super().put(config, checkpoint | {"ts": "2030-01-01T00:00:00+00:00"}, *rest)


@breaks("configurable-metadata")
class IgnoresTheConfigurable(Saver):
    def put(self, config, *rest):
        return super().put(config | {"configurable": dict(zip(PLACE, place_of(config), strict=True))}, *rest)


@breaks("first-write-wins")
class LastWriteWins(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        for position in range(len(writes)):
            self.writes[place_of(config)].pop((task_id, position), None)
        super().put_writes(config, writes, task_id, task_path)


@breaks("put-again")
class IgnoresASecondPut(Saver):
    def put(self, config, checkpoint, *rest):
        saved = self.get_tuple(changed(config, checkpoint_id=checkpoint["id"]))
        return saved.config if saved else super().put(config, checkpoint, *rest)


@breaks("id-order")
class TakesTheLastPutForTheLatest(Saver):
    def get_tuple(self, config):
        thread, ns, number = place_of(config)
        last = next(reversed(self.storage[thread][ns or ""]), None)
        return super().get_tuple(changed(config, checkpoint_ns=ns or "", checkpoint_id=number or last))


@breaks("graph-effects")
class LooksForANullId(Saver):
    """A resumed subgraph finds no checkpoint, and starts again."""

    def get_tuple(self, config):
        return None if config["configurable"].get("checkpoint_id", "") is None else super().get_tuple(config)


@breaks("graph-nul")
class RefusesNul(Saver):
    def put_writes(self, config, writes, *task):
        if any(isinstance(value, str) and "\0" in value for _, value in writes):
            raise ValueError("A string cannot hold NUL.")
        super().put_writes(config, writes, *task)


@breaks("graph-deltas")
class PrunesWhatDeltasNeed(Saver):
    def needed(self, latest):
        return False


@breaks("graph-deltas")
class ReplaysAHundredWrites(Saver):
    def get_delta_channel_history(self, *, config, channels):
        found = super().get_delta_channel_history(config=config, channels=channels)
        return {key: one | {"writes": one["writes"][-100:]} for key, one in found.items()}


@breaks("graph-deltas")
class ReplaysOtherBranches(Saver):
    """It takes the checkpoint before this one for its parent."""

    def shown(self, saved):
        thread, ns, number = place_of(saved.config)
        before = max((one for one in [*self.storage[thread][ns]] if one < number), default=None)
        return saved._replace(parent_config=before and changed(saved.config, checkpoint_id=before))


@breaks("graph-state")
class CutsNamespacesShort(Saver):
    """As a column of 255 characters does."""

    def put(self, config, *rest):
        return super().put(changed(config, checkpoint_ns=place_of(config)[1][:255]), *rest)


@breaks("graph-state")
class StoresSendsAsText(Saver):
    def put(self, config, checkpoint, *rest):
        values = checkpoint["channel_values"]
        sends = {"__pregel_tasks": [*map(repr, values["__pregel_tasks"])]} if "__pregel_tasks" in values else {}
        return super().put(config, checkpoint | {"channel_values": values | sends}, *rest)


@breaks("graph-state")
class SkipsWritesOfNone(Saver):
    """A node that returns nothing then looks unfinished."""

    def put_writes(self, config, writes, *task):
        super().put_writes(config, [write for write in writes if write[1] is not None], *task)


@breaks("graph-history")
class ListsAHundred(Saver):
    def list(self, config, *, limit=None, **options):
        return super().list(config, limit=limit or 100, **options)


@breaks("graph-history")
class KnowsOnlyItsOwnIdsAsBefore(Saver):
    """A replayed subgraph then starts with no memory."""

    def list(self, config, *, before=None, **options):
        is_unknown = before and not self.get_tuple(changed(config, **before["configurable"]))
        return iter(()) if is_unknown else super().list(config, before=before, **options)


@breaks("graph-history")
class TellsTheTimeOfReading(Saver):
    def shown(self, saved):
        return saved._replace(checkpoint=saved.checkpoint | {"ts": str(time.time_ns())})


@breaks("durable")
class SaverInMemory(Saver):
    pass


@breaks("linearizable")
class RewritesAllWrites(Saver):
    def put_writes(self, config, writes, task_id, task_path=""):
        before = dict(self.writes[place_of(config)])
        super().put_writes(config, writes, task_id, task_path)
        own = {key: one for key, one in self.writes[place_of(config)].copy().items() if key[0] == task_id}
        time.sleep(0.001)
        self.writes[place_of(config)] = before | own


@breaks("cancel-safe")
class StoresValuesLater(Saver):
    put = BaseCheckpointSaver.put

    async def aput(self, config, checkpoint, metadata, versions):
        super().put(config, checkpoint, metadata, {})
        await asyncio.sleep(0.001)
        return super().put(config, checkpoint, metadata, versions)


class Store(BaseStore):
    """Correct. `carry_out` sees each operation."""

    def __init__(self):
        self.inner, self.lock = InMemoryStore(), threading.RLock()

    def batch(self, ops):
        with self.lock:
            return [self.carry_out(op) for op in ops]

    async def abatch(self, ops):
        return self.batch(ops)

    def held(self, op):
        return self.inner._data.get(op.namespace, {}).get(op.key)

    def carry_out(self, op):
        if isinstance(op, GetOp):
            self.inner.batch([SearchOp(op.namespace)])  # It refuses a namespace that is not valid.
            return copy.deepcopy(self.held(op))
        before = self.held(op) if isinstance(op, PutOp) else None
        (result,) = self.inner.batch([copy.deepcopy(op)])
        if before and op.value is not None:
            self.held(op).created_at = before.created_at
        return copy.deepcopy(result)


def rewriting(kind, change):
    """Returns a store that changes each operation of this kind before it carries it out."""

    class Rewriting(Store):
        def carry_out(self, op):
            return super().carry_out(change(op) if isinstance(op, kind) else op)

    return Rewriting


def filtering(keeps):
    return rewriting(SearchOp, lambda op: op._replace(filter=dict(filter(keeps, (op.filter or {}).items()))))


def matching(change):
    def changed_op(op):
        return op._replace(match_conditions=tuple(filter(None, map(change, op.match_conditions or ()))))

    return rewriting(ListNamespacesOp, changed_op)


IgnoresLaterLabels = breaks("search-prefix")(
    rewriting(SearchOp, lambda op: op._replace(namespace_prefix=op.namespace_prefix[:1]))
)
IgnoresEquality = breaks("search-equal")(filtering(lambda pair: "$g" in repr(pair) or "$l" in repr(pair)))
IgnoresRanges = breaks("search-range")(filtering(lambda pair: "$g" not in repr(pair) and "$l" not in repr(pair)))
IgnoresLists = breaks("list-filter")(filtering(lambda pair: pair[0] != "tags"))
IgnoresTheLimit = breaks("search-pages")(rewriting(SearchOp, lambda op: op._replace(limit=op.limit and 1000)))
SearchesOnAtZero = breaks("zero-limit")(rewriting(SearchOp, lambda op: op._replace(limit=op.limit or 10)))
ListsPastThePrefix = breaks("list-prefix")(
    matching(lambda one: one._replace(path=one.path[:1]) if one.match_type == "prefix" else one)
)
IgnoresSuffixes = breaks("list-suffix")(matching(lambda one: one if one.match_type == "prefix" else None))
TakesAStarLiterally = breaks("list-wildcard")(
    matching(lambda one: MatchCondition(one.match_type, tuple(label.replace("*", "star") for label in one.path)))
)
IgnoresTheDepth = breaks("list-depth")(rewriting(ListNamespacesOp, lambda op: op._replace(max_depth=None)))
ListsOneTooMany = breaks("list-pages")(rewriting(ListNamespacesOp, lambda op: op._replace(limit=op.limit + 1)))
NeedsAPrefix = breaks("whole-store")(
    rewriting(SearchOp, lambda op: op._replace(namespace_prefix=op.namespace_prefix or ("default",)))
)
LosesUnindexedItems = breaks("put-options")(
    rewriting(PutOp, lambda op: op._replace(value=None) if op.index is False else op)
)
DropsAField = breaks("last-put")(
    rewriting(PutOp, lambda op: op._replace(value=op.value and without(op.value, "is_on")))
)
CutsLongValues = breaks("node-reads")(
    rewriting(PutOp, lambda op: op._replace(value={"cut": True}) if len(json.dumps(op.value)) > 2**16 else op)
)


@breaks("isolation")
class GetsAnyItem(Store):
    def carry_out(self, op):
        found = super().carry_out(op)
        return found or next(iter(self.inner.search(())), None) if isinstance(op, GetOp) else found


@breaks("delete", "node-reads")
class DeletesNothing(Store):
    def carry_out(self, op):
        return None if isinstance(op, PutOp) and op.value is None else super().carry_out(op)


@breaks("created-at")
class ResetsCreatedAt(Store):
    def carry_out(self, op):
        return self.inner.batch([copy.deepcopy(op)])[0] if isinstance(op, PutOp) else super().carry_out(op)


@breaks("invalid-namespace")
class TakesAnyNamespace(Store):
    def put(self, namespace, key, value, **options):
        self.batch([PutOp(tuple(label.replace(".", "_") or "_" for label in namespace), key, value)])

    async def aput(self, *args, **options):
        self.put(*args, **options)


@breaks("dotted-label")
class JoinsLabels(Store):
    def get(self, namespace, *args, **options):
        return super().get(tuple(".".join(namespace).split(".")), *args, **options)

    def search(self, namespace, **options):
        return super().search(tuple(".".join(namespace).split(".")) if namespace else (), **options)

    async def aget(self, *args, **options):
        return self.get(*args, **options)

    async def asearch(self, *args, **options):
        return self.search(*args, **options)

    def carry_out(self, op):
        is_get = isinstance(op, GetOp)
        return super().carry_out(op._replace(namespace=tuple(".".join(op.namespace).split("."))) if is_get else op)


@breaks("batch")
class AnswersInReverse(Store):
    def batch(self, ops):
        return super().batch(ops)[::-1]


@breaks("batch-last-put")
class WorksBackwards(Store):
    def batch(self, ops):
        return super().batch([*ops][::-1])[::-1]


@breaks("idle-reads")
class MakesNamespacesOnAMiss(Store):
    def carry_out(self, op):
        return copy.deepcopy(self.inner.batch([op])[0]) if isinstance(op, GetOp) else super().carry_out(op)


@breaks("copies")
class SharesValues(Store):
    def carry_out(self, op):
        return self.inner.batch([op])[0]


@breaks("whole-flavour")
class GetsOneWayAndPutsTheOther(Store):
    def get(self, *args, **options):
        raise NotImplementedError

    async def aput(self, *args, **options):
        raise NotImplementedError


@breaks("durable")
class StoreInMemory(Store):
    pass


@breaks("linearizable")
class DeletesBeforeItPuts(Store):
    def put(self, namespace, key, value, **options):
        self.delete(namespace, key)
        time.sleep(0.001)
        super().put(namespace, key, value, **options)


@breaks("cancel-safe")
class PutsAPlaceholderFirst(Store):
    def put(self, *args, **options):
        raise NotImplementedError

    async def aput(self, namespace, key, value, **options):
        super().put(namespace, key, {}, **options)
        await asyncio.sleep(0.001)
        super().put(namespace, key, value, **options)
