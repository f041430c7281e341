"""Where LangGraph.js makes each promise. A rule of the Python suites that is not named here is not promised."""

from statecert.frameworks.langgraph import checkpoint_rules, store_rules
from statecert.frameworks.langgraph.harms import CHECKPOINT_HARMS as PYTHON_CHECKPOINT_HARMS
from statecert.frameworks.langgraph.harms import STORE_HARMS as PYTHON_STORE_HARMS
from statecert.frameworks.langgraphjs.programs import GRAPH_RULES, NODE_RULES
from statecert.frameworks.langgraphjs.sharing import harms_from, rules_from
from statecert.models.rules import Harms

_VALIDATION = "@langchain/langgraph-checkpoint-validation"
_AGREED = "LangGraph's own savers agree"
_CANCELLATION = {"cancel-safe": "A write that is cancelled must happen wholly or not at all (no call can be, so far)."}
_RESPONSIVE = {"responsive": "Every call must be answered in time, and the store must not end the process."}
_DYING: Harms = {"responsive": ("crash or hang", "The application's process dies, or waits for ever.")}

CHECKPOINT_CORE = _RESPONSIVE | rules_from(
    checkpoint_rules.CORE,
    {
        **dict.fromkeys(("put", "get", "latest", "isolation", "metadata", "parent"), _VALIDATION),
        **dict.fromkeys(("list", "list-contents", "list-filter", "list-limit", "list-threads"), _VALIDATION),
        "nested-namespaces": "nested subgraphs, in the runtime",
        "channel-values": f"{_VALIDATION}, and the types that JsonPlusSerializer keeps",
        "channel-versions": "doc comment of getNextVersion",
        "fork": "time travel, in the runtime",
        "pending-writes": f"{_VALIDATION}, and the runtime, which applies them in that order on resuming",
        "early-writes": "the runtime calls putWrites without waiting for put",
        "special-writes": "doc comment of WRITES_IDX_MAP",
        "list-before": f"{_VALIDATION}, and the replay of a subgraph in the runtime",
        "delta-history": "doc comment of getDeltaChannelHistory",
        "delete-thread": "doc comment of deleteThread",
        "linearizable": "the runtime saves a checkpoint and its tasks' writes at once, and runs subgraphs side by side",
        "durable": "what --durable claims",
    },
)
CHECKPOINT_CORE["write-order"] = (
    "Pending writes must be sorted by task path, task id and position, or by the last two in a saver that keeps no "
    "paths, in releases that have writesSortKey (doc comment of putWrites)."
)
CHECKPOINT_STRICT = _CANCELLATION | rules_from(
    checkpoint_rules.STRICT,
    {
        **dict.fromkeys(("first-write-wins", "put-again", "id-order", "list-namespaces"), _AGREED),
        **dict.fromkeys(("list-by-id", "list-zero"), "MemorySaver and PostgresSaver agree"),
        "list-nested-filter": "SqliteSaver and PostgresSaver agree",
    },
)
CHECKPOINT_STRICT |= {
    "exact-fields": f"A checkpoint's format and time, and metadata that is null or nested, must come back ({_AGREED}).",
    "exact-values": "A Date, and an object with the key __proto__, must come back as they went in (a graph's state "
    "should be the same after resuming; JsonPlusSerializer keeps neither).",
}
CHECKPOINT_HARMS: Harms = {
    **harms_from(PYTHON_CHECKPOINT_HARMS, {*CHECKPOINT_CORE, *CHECKPOINT_STRICT, *GRAPH_RULES}),
    **_DYING,
    "exact-values": ("wrong result", "A resumed graph has text where it had a Date, or has lost a key."),
}

STORE_CORE = _RESPONSIVE | rules_from(
    store_rules.CORE,
    {
        **dict.fromkeys(("last-put", "isolation", "delete", "batch"), "doc comments of BaseStore"),
        **dict.fromkeys(("list-prefix", "list-suffix", "list-pages"), "doc comment of listNamespaces"),
        **dict.fromkeys(("search-prefix", "search-equal", "search-range"), "doc comments of SearchOperation"),
        **dict.fromkeys(("search-pages", "whole-store"), "doc comments of SearchOperation"),
        **dict.fromkeys(("invalid-namespace", "dotted-label"), "validateNamespace"),
        "created-at": "doc comments of Item",
        "list-wildcard": "the type NameSpacePath",
        "linearizable": "the runtime gives one store to graphs that run side by side",
        "durable": "what --durable claims",
    },
)
STORE_CORE["put-options"] = "An item that was put with `index` must read like any other (doc comment of put)."
STORE_STRICT = _CANCELLATION | rules_from(
    store_rules.CORE | store_rules.STRICT,
    {
        **dict.fromkeys(("batch-last-put", "zero-limit"), "LangGraph's own stores agree"),
        "list-depth": "InMemoryStore and the Python stores do, though listNamespaces does not say so",
        "list-filter": "the exact match of SearchOperation",
        "idle-reads": "a read changes nothing",
        "copies": "a value comes back as it went in",
    },
)
STORE_HARMS: Harms = {
    **harms_from(PYTHON_STORE_HARMS, {*STORE_CORE, *STORE_STRICT, *NODE_RULES}),
    **_DYING,
    "put-options": ("data loss", "An item that was put with `index` is lost or changed."),
}
