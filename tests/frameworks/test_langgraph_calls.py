"""The LangGraph suites' own calls send all that the runtime sends, and every field that the framework declares."""

import re

import pytest

from tests.frameworks.programs import run_programs
from tests.frameworks.recording import recording, sent_directly
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks

SAVER, STORE = "langgraph.checkpoint.memory:InMemorySaver", "langgraph.store.memory:InMemoryStore"
APPLICATIONS_OWN = (
    r"put\(checkpoint\)\.(channel_values|channel_versions|versions_seen)",
    r"put\(new_versions\)",
    r"put\(metadata\)\.(parents|counters_since_delta_snapshot)",
    r"put_writes\(writes\)",
    r"config\.(metadata|configurable\.checkpoint_map)",
    r"list\(filter\)",
    r"put\(value\)|batch\(ops\)\[\]<\w+>\.(value|filter)|search\(filter\)",
)
"""Below these the application chooses the keys, so only the types count."""
NOT_SENT = {
    r"\(config\)\.(callbacks|configurable\.__pregel_)": "Stand-ins are sent for what a saver must leave alone.",
    r": Declined$": "Another exception stands for that of the programs' nodes.",
    r"^(copy_thread|prune)": "The runtime never calls them, and this saver lacks them.",
    r"^get_next_version\(current\): a str": "The saver chooses its own versions.",
    r"[Tt]ranscript|TextAccessor": "Its types are private and in beta, so only the runtime makes them.",
}


def coarse(shape):
    """Any method may get any config."""
    shape = re.sub(r"^\w+\(config\)", "config", shape)
    path, _, kind = shape.rpartition(": ")
    own = (found[0] for pattern in APPLICATIONS_OWN if (found := re.match(pattern, path)))
    return f"{next(own, path)}: {kind}"


def unsent(by_the_runtime, directly):
    beyond = (one for one in by_the_runtime.beyond(directly) if not re.search("|".join(NOT_SENT), one))
    return sorted(set(map(coarse, beyond)) - set(map(coarse, directly.shapes)))


def recorded(target, kind):
    free_keys = [r"\.__pregel_\w+$", r"\.callbacks$"]
    with recording(kind, free_keys) as by_the_runtime:
        list(run_programs(target, seeds=()))
    return by_the_runtime, sent_directly(target, kind, free_keys, walks=10)


def test_a_checkpointer_is_sent_all_that_the_runtime_sends_and_each_declared_field():
    need_package("langgraph")
    from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
    from langgraph.checkpoint.memory import InMemorySaver

    by_the_runtime, directly = recorded(SAVER, InMemorySaver)
    assert unsent(by_the_runtime, directly) == []
    declared = {f"put(checkpoint).{name}" for name in Checkpoint.__annotations__}
    declared |= {f"put(metadata).{name}" for name in CheckpointMetadata.__annotations__}
    assert declared - {shape.rpartition(": ")[0] for shape in directly.shapes} == set()


def test_a_store_is_sent_all_that_nodes_send_and_each_declared_field():
    need_package("langgraph")
    from langgraph.store.base import GetOp, ListNamespacesOp, PutOp, SearchOp
    from langgraph.store.memory import InMemoryStore

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(InMemoryStore, "supports_ttl", True)
        by_the_runtime, directly = recorded(STORE, InMemoryStore)
    assert unsent(by_the_runtime, directly) == []
    ops = GetOp, ListNamespacesOp, PutOp, SearchOp
    declared = {f"batch(ops)[]<{op.__name__}>.{name}" for op in ops for name in op._fields}
    # What a query finds depends on the store's embeddings.
    assert declared - {shape.rpartition(": ")[0] for shape in directly.shapes} == {"batch(ops)[]<SearchOp>.query"}
