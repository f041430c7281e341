"""The rules of the registry suite."""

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

RULES = (
    Rule(
        "starts-at-one",
        "A new registry must be at version 1, with the content that it was given.",
        calls=("snapshot",),
        effect="A new registry has the wrong version or content.",
    ),
    Rule(
        "monotonic",
        "Each successful write must answer the previous version plus one, and no read may go backwards.",
        calls=("version",),
        effect="A version number is skipped, used twice, or goes backwards.",
    ),
    Rule(
        "publishes-whole",
        "A read must show exactly the content of the version that it names.",
        calls=("replace", "snapshot"),
        effect="A reader sees content that does not belong to its version.",
    ),
    Rule(
        "failed-update-invisible",
        "A failed update must answer update_failed, use no number, leak no edit and block no later writer.",
        calls=("update", "snapshot"),
        effect="A failed update leaves edits behind, or blocks later writers.",
    ),
    Rule(
        "snapshot-immutable",
        "A kept snapshot must keep its version, content and ids.",
        calls=("snapshot", "kept"),
        effect="A running agent's snapshot changes under it.",
    ),
    Rule(
        "readers-not-blocked",
        "While an update is held, reads must be answered and show none of its edits.",
        needs="hold",
        calls=("update", "snapshot"),
        harm="crash or hang",
        effect="Reads wait for a slow update, or see its unfinished edits.",
    ),
    Rule(
        "no-lost-update",
        "A write sent while an update is held must wait for it, or go first and be built upon.",
        needs="hold",
        calls=("update", "snapshot"),
        harm="data loss",
        effect="Of two updates at the same time, one is lost.",
    ),
    Rule(
        "content-ids",
        "An id must be the specified hash of its agent's prompt or its tool, or null if unknown.",
        calls=("ids",),
        effect="Equal prompts or tools get different ids, or different ones the same id.",
    ),
    *COMMON_RULES,
    *needing(("update", "snapshot"), REFUSAL_RULE),
    *needing(("snapshot",), LINEARIZABLE_RULE, DURABLE_RULE, CANCEL_RULE, *FAULT_RULES),
)
