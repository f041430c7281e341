"""The rules of the fork suite."""

from statecert.models.rules import (
    CANCEL_RULE,
    COMMON_RULES,
    DURABLE_RULE,
    FAULT_RULES,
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
        harm="data loss",
        effect="A fork lacks turns that it should have, or has later ones.",
    ),
    Rule(
        "idempotent",
        "A repeated operation must answer the same session, as it is now, and create nothing.",
        calls=(*_FORKING, "sessions"),
        effect="Retrying a fork makes a second one.",
    ),
    Rule(
        "receipt-first",
        "A repeat must be answered from its receipt, whatever has happened to the source or its workspace.",
        calls=(*_FORKING, "sessions"),
        effect="Retrying a fork fails once its source has changed.",
    ),
    Rule(
        "operation-conflict",
        "A used operation with another identity must be refused, ahead of every check on the metadata or the source. "
        "Only a commit uses it.",
        calls=_FORKING,
        effect="A different request under a used operation id gets the earlier fork.",
    ),
    Rule(
        "distinct-operations",
        "Different operations must give different sessions, even with one identity.",
        calls=_FORKING,
        effect="Two separate fork requests get one session.",
    ),
    Rule(
        "no-resurrection",
        "The repeat of a deleted fork must be refused, and create nothing.",
        calls=(*_FORKING, "delete", "sessions"),
        effect="Retrying a fork brings back a session that was deleted.",
    ),
    Rule(
        "revision-checked",
        "A new fork must need the source's current revision, which grows when a turn begins or ends, never falls, "
        "and changes only with an append or a mark.",
        calls=(*_FORKING, "append"),
        effect="A fork is made from a source that has changed since the caller saw it.",
    ),
    Rule(
        "commit-race",
        "A held fork must be judged again at release: the receipt first, then the source and its revision.",
        needs="hold",
        calls=(*_FORKING, "append"),
        effect="A fork that races another call is made twice, or from a changed source.",
    ),
    Rule(
        "never-widens",
        "A new fork must get only the access and tools that both source and host have, and then keep them.",
        calls=(*_FORKING, "configure"),
        harm="data leak",
        effect="A fork has access or tools that its source or its host lacks.",
    ),
    Rule(
        "inherits",
        "A new fork must have the source's workspace, the source as parent and the given title and labels, "
        "and be neither busy nor managed.",
        calls=_FORKING,
        effect="A fork has the wrong workspace, parent, title or labels.",
    ),
    Rule(
        "independent",
        "Forking must leave the source alone, and later writes to one must never reach the other.",
        calls=(*_FORKING, "append", "sessions"),
        harm="data leak",
        effect="A write to a fork reaches its source, or the other way round.",
    ),
    Rule(
        "preconditions",
        "A new fork must be refused for bad metadata, a closing host, a missing, managed or busy source, "
        "a lost workspace or a cancelled call.",
        calls=(*_FORKING, "mark", "configure"),
        effect="A fork is made when it must be refused, or refused for the wrong reason.",
    ),
    Rule(
        "receipt-lookup",
        "A lookup must change nothing, and answer the fork as it is now or null.",
        calls=(*_FORKING, "receipt", "sessions"),
        effect="Looking up a fork gives the wrong session, or changes something.",
    ),
    Rule(
        "unknown-outcome",
        "When a commit's outcome is lost, the fork must be there wholly or not at all, and a repeat must leave one.",
        needs="faults",
        calls=(*_FORKING, "sessions"),
        effect="A lost reply leaves half a fork, or two.",
    ),
    Rule(
        "receipt-always",
        "A repeat or a lookup must be answered from the receipt even if the call is cancelled or the host is closing, "
        "and only a cancelled call may be refused as cancelled.",
        level="strict",
        calls=(*_FORKING, "configure", "sessions"),
        effect="A finished fork is reported as cancelled or refused.",
    ),
    Rule(
        "revision-exact",
        "A session's revision must grow with every append, and with nothing else.",
        level="strict",
        calls=("create", "append", "mark", "sessions"),
        harm="divergence",
        effect="A session's revision changes at other times than with each append.",
    ),
    *COMMON_RULES,
    *needing((*_FORKING, "sessions"), REFUSAL_RULE, LINEARIZABLE_RULE, DURABLE_RULE, CANCEL_RULE, *FAULT_RULES),
)
