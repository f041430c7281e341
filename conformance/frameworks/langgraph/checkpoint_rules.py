"""The rules of the suite langgraph-checkpoint. Each ends with where the promise is made."""

CORE = {
    "put": "A put must give the config of the checkpoint that it stored (docstring of put).",
    "get": "A read by id must give that checkpoint, or None if there is none (docstring of get_tuple).",
    "latest": "A read without an id must give the newest checkpoint of its namespace (LangGraph's conformance suite).",
    "isolation": "A thread or namespace must show nothing of another's (LangGraph's conformance suite).",
    "nested-namespaces": "A namespace may have several parts, joined by | (nested subgraphs, in langgraph.pregel).",
    "channel-values": "A checkpoint must give back the value of each channel that has one, changed in that step or "
    "not, and of no other (LangGraph's conformance suite).",
    "channel-versions": "Each version from get_next_version must be greater than the last, and a checkpoint must give "
    "back its own (docstring of get_next_version, and LangGraph's conformance suite).",
    "metadata": "A checkpoint must give back its metadata (LangGraph's conformance suite).",
    "config-metadata": "Plain entries of the metadata in a put's config must be added to the checkpoint's "
    "(get_checkpoint_metadata; langgraph.pregel gives a run's id only there, and reads it back to tell a retried run "
    "from a new one).",
    "parent": "A checkpoint must name the one that it was put after, if any (LangGraph's conformance suite).",
    "fork": "After a put from an older checkpoint, each branch must keep its own values (time travel, in "
    "langgraph.pregel).",
    "pending-writes": "A checkpoint must give back each task's writes once, in that task's order, however often they "
    "were sent (LangGraph's conformance suite, and langgraph.pregel, which applies them in that order on resuming).",
    "special-writes": "A task's error, interrupt and resume must each have a slot of their own, which a call of only "
    "such writes replaces (WRITES_IDX_MAP, and a second interrupt of one node in langgraph.pregel).",
    "early-writes": "Writes that arrive before their checkpoint must be kept (langgraph.pregel sends both from a pool "
    "of threads).",
    "write-order": "Pending writes must be sorted by task path, task id and position, in releases that have "
    "writes_sort_key (docstring of get_tuple).",
    "list": "A listing must have each checkpoint of its namespace, newest first (LangGraph's conformance suite).",
    "list-contents": "A listed checkpoint must be whole, with its parent and pending writes (LangGraph's conformance "
    "suite, and get_state_history).",
    "list-filter": "A filter must keep just the checkpoints whose metadata has all its values (LangGraph's "
    "conformance suite).",
    "list-before": "A listing with `before` must keep just the older checkpoints, even if that id is not of its "
    "namespace (docstring of list, and the replay of a subgraph in langgraph.pregel).",
    "list-limit": "A limit must keep the newest of the checkpoints that match (docstring of list, and LangGraph's "
    "conformance suite).",
    "list-threads": "A listing without a config, unless it is refused, must cover every thread (signature of list).",
    "delta-history": "A channel's history must be its ancestors' writes, back to the nearest stored value (docstring "
    "of get_delta_channel_history, from which langgraph.pregel rebuilds a DeltaChannel).",
    "delete-thread": "Deleting a thread must remove all its checkpoints and writes, and nothing else (docstring of "
    "delete_thread).",
    "copy-thread": "A copy of a thread must have all its checkpoints and writes, and leave it as it was (docstring of "
    "copy_thread).",
    "prune": "Pruning must leave the named threads nothing, or the whole latest checkpoint of each namespace, and "
    "change no other (docstring of prune).",
    "delete-for-runs": "Deleting runs must remove their checkpoints and writes, and leave the others whole (docstring "
    "of delete_for_runs).",
    "linearizable": "Calls on different threads or namespaces, the writes of different tasks, and a put with a write "
    "or a get must act as if made one at a time (langgraph.pregel saves a checkpoint and its tasks' writes at once, "
    "and runs subgraphs and threads side by side, while get_state may read).",
    "durable": "What a call has stored must outlast a reopen or a kill (what --durable claims).",
}

STRICT = {
    "cancel-safe": "A write whose task is cancelled must happen wholly or not at all (runs get cancelled).",
    "exact-fields": "A checkpoint's format, time and updated channels, and metadata that is null or nested, must come "
    "back as they went in (LangGraph's own savers agree).",
    "configurable-metadata": "Plain entries of a put's `configurable` must be added to the checkpoint's metadata "
    "(LangGraph's own savers agree).",
    "first-write-wins": "A task's second write to a position must be ignored (LangGraph's own savers agree).",
    "put-again": "Putting a checkpoint again must replace its metadata, and keep the rest (LangGraph's own savers "
    "agree).",
    "id-order": "The newest checkpoint must be that with the greatest id, even if it was put earlier (LangGraph's own "
    "savers agree).",
    "list-by-id": "A listing whose config has an id must have only that checkpoint (LangGraph's own savers agree).",
    "list-zero": "A limit of 0 must give nothing (LangGraph's own savers agree).",
    "list-nested-filter": "A filter must match a list or an object that equals it (InMemorySaver and "
    "PostgresSaver agree; SqliteSaver does so only while its text is ASCII).",
    "list-namespaces": "A listing without a namespace must cover all of its thread's (LangGraph's own savers agree).",
}
