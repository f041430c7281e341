"""The rules of the fork suite."""

from statecert.models.rules import (
    CANCEL_RULE,
    COMMON_RULES,
    DURABLE_RULE,
    LINEARIZABLE_RULE,
    REFUSAL_RULE,
    Rule,
    needing,
)

_FORKING = ("create", "fork")

RULES = (
    Rule(
        "copies-prefix",
        "A new fork's history must equal the cut. An absent turn or an unfinished cut must be history_unavailable.",
        calls=_FORKING,
    ),
    Rule(
        "idempotent",
        "A repeated operation must answer the same session, as it is now, and create nothing.",
        calls=(*_FORKING, "sessions"),
    ),
    Rule(
        "receipt-first",
        "A repeat must be answered from its receipt, whatever has happened to the source or its workspace.",
        calls=(*_FORKING, "sessions"),
    ),
    Rule(
        "operation-conflict",
        "A used operation with another identity must be refused, ahead of every check on the metadata or the source. "
        "Only a commit uses it.",
        calls=_FORKING,
    ),
    Rule(
        "distinct-operations",
        "Different operations must give different sessions, even with one identity.",
        calls=_FORKING,
    ),
    Rule(
        "no-resurrection",
        "The repeat of a deleted fork must be refused, and create nothing.",
        calls=(*_FORKING, "delete", "sessions"),
    ),
    Rule(
        "revision-checked",
        "A new fork must need the source's current revision, which grows when a turn begins or ends, never falls, "
        "and changes only with an append or a mark.",
        calls=(*_FORKING, "append"),
    ),
    Rule(
        "commit-race",
        "A held fork must be judged again at release: the receipt first, then the source and its revision.",
        needs="hold",
        calls=(*_FORKING, "append"),
    ),
    Rule(
        "never-widens",
        "A new fork must get only the access and tools that both source and host have, and then keep them.",
        calls=(*_FORKING, "configure"),
    ),
    Rule(
        "inherits",
        "A new fork must have the source's workspace, the source as parent and the given title and labels, "
        "and be neither busy nor managed.",
        calls=_FORKING,
    ),
    Rule(
        "independent",
        "Forking must leave the source alone, and later writes to one must never reach the other.",
        calls=(*_FORKING, "append", "sessions"),
    ),
    Rule(
        "preconditions",
        "A new fork must be refused for bad metadata, a closing host, a missing, managed or busy source, "
        "a lost workspace or a cancelled call.",
        calls=(*_FORKING, "mark", "configure"),
    ),
    Rule(
        "receipt-lookup",
        "A lookup must change nothing, and answer the fork as it is now or null.",
        calls=(*_FORKING, "receipt", "sessions"),
    ),
    Rule(
        "unknown-outcome",
        "When a commit's outcome is lost, the fork must be there wholly or not at all, and a repeat must leave one.",
        needs="faults",
        calls=(*_FORKING, "sessions"),
    ),
    Rule(
        "receipt-always",
        "A repeat or a lookup must be answered from the receipt even if the call is cancelled or the host is closing, "
        "and only a cancelled call may be refused as cancelled.",
        level="strict",
        calls=(*_FORKING, "configure", "sessions"),
    ),
    Rule(
        "revision-exact",
        "A session's revision must grow with every append, and with nothing else.",
        level="strict",
        calls=("create", "append", "mark", "sessions"),
    ),
    *COMMON_RULES,
    *needing((*_FORKING, "sessions"), REFUSAL_RULE, LINEARIZABLE_RULE, DURABLE_RULE, CANCEL_RULE),
)
