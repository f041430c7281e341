"""The rules of the suite langgraph-store. Each ends with where the promise is made."""

CORE = {
    "last-put": "A get must give the value last put under that namespace and key (docstrings of put and get).",
    "isolation": "A get must give None for an item that was never put, however like another's its namespace and key "
    "are (docstring of get).",
    "delete": "A delete must remove that item, and no other (docstring of delete).",
    "created-at": "A put that replaces an item must keep its created_at, and advance its updated_at (docstring of "
    "SearchItem).",
    "put-options": "An item that was put with `index`, or with a `ttl` that has not passed, must read like any other "
    "(docstring of PutOp).",
    "invalid-namespace": "A put must be refused if a label is empty or has a period, or the root is `langgraph` "
    "(docstring of put).",
    "dotted-label": "A label with a period must not reach the items of two labels (docstrings of get and search).",
    "search-prefix": "A search must give just the items under the labels of its prefix (docstring of SearchOp).",
    "search-equal": "A filter by value, $eq or $ne must keep just the items that it describes (docstring of SearchOp).",
    "search-range": "A filter by $gt, $gte, $lt or $lte must compare numbers as numbers (docstring of SearchOp).",
    "search-pages": "The limit and offset of a search must count matching items, and its pages have each once "
    "(docstring of SearchOp).",
    "list-prefix": "A listing must have each namespace that holds an item and starts with its prefix, once (docstring "
    "of list_namespaces).",
    "list-suffix": "A listing with a suffix must keep just the namespaces that end with those labels (docstring of "
    "list_namespaces).",
    "list-wildcard": "In a listing's prefix or suffix, * must stand for any one label (docstring of NamespacePath).",
    "list-depth": "A listing must cut the namespaces that match to max_depth (docstring of list_namespaces).",
    "list-pages": "The pages of a listing must keep to their limit, and have each namespace once (docstring of "
    "list_namespaces).",
    "whole-store": "A search or a listing with no prefix must cover the whole store (docstring of SearchOp).",
    "batch": "A batch must carry out each operation, and give their results in its order (docstring of batch).",
    "linearizable": "Overlapping puts, gets and deletes of single items must act as if made one at a time "
    "(langgraph.pregel gives one store to nodes that run side by side).",
    "durable": "What a call has stored must outlast a reopen or a kill (what --durable claims).",
}

STRICT = {
    "cancel-safe": "A write whose task is cancelled must happen wholly or not at all (runs get cancelled).",
    "batch-last-put": "Of two writes to one item in a batch, the last must win (LangGraph's own stores agree).",
    "list-filter": "A filter by a list must keep just the items that have an equal one (the exact match of SearchOp).",
    "zero-limit": "A search with a limit of 0 must give nothing (LangGraph's own stores agree).",
    "idle-reads": "A get of a missing item must not make its namespace appear in listings (a read changes nothing).",
    "copies": "Editing a value that was put or read must not change the stored one (a value comes back as it went in).",
}
