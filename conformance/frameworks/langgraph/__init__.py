"""The suites of LangGraph: its checkpointers and its stores."""

from statecert.frameworks.interfaces import Framework, StoreInterface

_FRAMEWORK = Framework(distribution="langgraph-checkpoint", oldest="4", module="langgraph")

CHECKPOINT = StoreInterface(
    suite="langgraph-checkpoint",
    framework=_FRAMEWORK,
    name="BaseCheckpointSaver",
    methods=("get_tuple", "put_writes"),
    calls_module=f"{__name__}.checkpoint_calls",
    workload=(f"{__name__}.turns:chat_with_checkpoints", f"{__name__}.turns:sqlite_saver"),
    references=(f"{__name__}.reference:PlainSaver", "langgraph.checkpoint.memory:InMemorySaver"),
    sketches=f"{__name__}.sketches:graphs",
    incidental=(
        *("__pregel_", "callbacks", "tags", "recursion_limit", "max_concurrency", "checkpoint_map", "setting"),
        *("metadata", "owner", "run_id", "parents"),
    ),
)
STORE = StoreInterface(
    suite="langgraph-store",
    framework=_FRAMEWORK,
    name="BaseStore",
    methods=("abatch", "list_namespaces"),
    calls_module=f"{__name__}.store_calls",
    workload=(f"{__name__}.turns:chat_with_memories", f"{__name__}.turns:sqlite_store"),
    references=(f"{__name__}.reference:PlainStore", "langgraph.store.memory:InMemoryStore"),
    sketches=f"{__name__}.sketches:requests",
)
