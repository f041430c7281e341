"""The rules of the permissions suite."""

from statecert.models.rules import (
    CANCEL_RULE,
    COMMON_RULES,
    DURABLE_RULE,
    LINEARIZABLE_RULE,
    REFUSAL_RULE,
    Rule,
    needing,
)

RULES = (
    Rule(
        "grant-lands",
        "A well-formed grant with a new dot must land on an open session, and reads must show exactly its rows.",
        calls=("apply", "read"),
    ),
    Rule(
        "grant-idempotent",
        "A repeated grant must answer landed and change nothing: the first origin and time stay.",
        calls=("apply", "read"),
    ),
    Rule("dot-unique", "A live dot must be refused for any other session, behavior or rule.", calls=("apply",)),
    Rule("sessions-isolated", "No call may change the rows or the seal of another session.", calls=("apply", "read")),
    Rule(
        "malformed-refused",
        "A malformed grant must be refused, and one malformed or foreign row must refuse its whole restore.",
        calls=("apply", "restore"),
    ),
    Rule(
        "seal-one-way",
        "An ended session must stay empty for ever, and refuse every apply and restore.",
        calls=("end", "apply", "restore", "read"),
    ),
    Rule(
        "seal-race",
        "An apply or restore that was held when its session ended must be refused.",
        needs="hold",
        held=("apply", "restore"),
        calls=("end", "apply", "restore"),
    ),
    Rule(
        "restore-replaces",
        "A restore must install its rows, with their origins and times, and drop the allow adds that it lacks.",
        calls=("restore", "read"),
    ),
    Rule(
        "restore-keeps-restrictions",
        "A restore must keep the live deny and ask adds that it lacks, joined to the matching row.",
        calls=("restore", "read"),
    ),
    Rule(
        "restore-race",
        "A restore that raced a grant or another restore must be refused, and nothing else may count as a race.",
        needs="hold",
        calls=("restore", "apply"),
    ),
    Rule(
        "snapshot-isolated",
        "A kept snapshot must never change, and editing an argument or a result must not change the store.",
        calls=("snapshot", "kept", "apply", "read"),
    ),
    Rule(
        "dot-unique-ever",
        "A dot that was ever live must stay bound to its session, behavior and rule.",
        level="strict",
        calls=("apply", "restore"),
    ),
    Rule(
        "landed-survives-race",
        "A held restore must be refused if it would drop a grant that was repeated, and landed, during the hold.",
        level="strict",
        needs="hold",
        calls=("apply", "restore"),
    ),
    Rule(
        "no-duplicates",
        "A restore that repeats a row or an add must be refused as malformed, or the repeats merged.",
        level="strict",
        calls=("restore", "read"),
    ),
    *COMMON_RULES,
    *needing(("apply", "read"), REFUSAL_RULE, LINEARIZABLE_RULE, DURABLE_RULE, CANCEL_RULE),
)
