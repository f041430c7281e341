"""The rules of the fork suite."""

from statecert.models.rules import COMMON_RULES, DURABLE_RULE, LINEARIZABLE_RULE, Rule

RULES = (
    Rule(
        "copies-prefix",
        "A new fork's history must equal the cut. An absent turn or an unfinished cut must be history_unavailable.",
    ),
    Rule("idempotent", "A repeated operation must answer the same session, as it is now, and create nothing."),
    Rule(
        "receipt-first",
        "A repeat must be answered from its receipt, whatever has happened to the source, the host or the call.",
    ),
    Rule(
        "operation-conflict",
        "A used operation with another identity must be refused, ahead of every other check. Only a commit uses it.",
    ),
    Rule("distinct-operations", "Different operations must give different sessions, even with one identity."),
    Rule("no-resurrection", "The repeat of a deleted fork must be refused, and create nothing."),
    Rule(
        "revision-checked",
        "A new fork must need the source's current revision, which grows with every append and otherwise stays.",
    ),
    Rule(
        "commit-race",
        "A held fork must be judged again at release: the receipt first, then the source and its revision.",
        needs="hold",
    ),
    Rule(
        "never-widens",
        "A new fork must get only the access and tools that both source and host have, and then keep them.",
    ),
    Rule(
        "inherits",
        "A new fork must have the source's workspace, the source as parent and the given title and labels, "
        "and be neither busy nor managed.",
    ),
    Rule("independent", "Forking must leave the source alone, and later writes to one must never reach the other."),
    Rule(
        "preconditions",
        "A new fork must be refused for bad metadata, a closing host, a missing, managed or busy source, "
        "a lost workspace or a cancelled call.",
    ),
    Rule("receipt-lookup", "A lookup must change nothing, and answer the fork as it is now or null."),
    Rule(
        "unknown-outcome",
        "When a commit's outcome is lost, the fork must be there wholly or not at all, and a repeat must leave one.",
        needs="faults",
    ),
    *COMMON_RULES,
    LINEARIZABLE_RULE,
    DURABLE_RULE,
)
