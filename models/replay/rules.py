"""The rules of the replay suite."""

from statecert.models.rules import CANCEL_RULE, COMMON_RULES, DURABLE_RULE, FAULT_RULES, REFUSAL_RULE, Rule, needing

_PREPARING = ("put_cassette", "prepare")

RULES = (
    Rule(
        "validates-first",
        "A valid batch must be accepted. An invalid one must be refused for a fault that it has, with nothing written.",
        calls=(*_PREPARING, "dump"),
        effect="An invalid batch is written, or a valid one refused.",
    ),
    Rule(
        "one-target",
        "Registrations must share one workspace, user and profile, have ids that are not blank once trimmed, "
        "and each match a different cassette's manifest.",
        calls=(*_PREPARING, "dump"),
        effect="One replay mixes workspaces, users or profiles.",
    ),
    Rule(
        "fresh-workspace",
        "An existing workspace must be refused, and no other workspace may be touched.",
        calls=(*_PREPARING, "dump"),
        harm="data loss",
        effect="Preparing a replay overwrites an existing workspace.",
    ),
    Rule(
        "profile-enforced",
        "State that is outside the profile, or not portable, must be refused and never dropped.",
        calls=(*_PREPARING, "dump"),
        harm="data loss",
        effect="Recorded state is dropped in silence, where it must be refused.",
    ),
    Rule(
        "restores-initial",
        "A new workspace must hold exactly the merged initial states of the cassettes in continue mode.",
        calls=(*_PREPARING, "dump"),
        effect="A replay starts from the wrong state.",
    ),
    Rule(
        "merge",
        "Equal shared workflows and issues must appear once, and unequal ones be refused, in any order of "
        "registrations.",
        calls=(*_PREPARING, "dump"),
        effect="Shared workflows or issues are duplicated, or conflicting ones accepted.",
    ),
    Rule(
        "rewrites",
        "Target rewrites must act once, at any depth, on both states of their own cassette only.",
        calls=(*_PREPARING, "dump", "verify"),
        effect="Ids are rewritten twice, not at all, or in the wrong cassette.",
    ),
    Rule(
        "portable-paths",
        "${REPLAY_CWD} must resolve under the anchor, escapes must be refused, prose must be left alone, "
        "and verify must pass under any anchor.",
        calls=(*_PREPARING, "dump", "verify"),
        harm="data leak",
        effect="A recorded path escapes its folder, or points to the wrong place.",
    ),
    Rule(
        "owner-bound",
        "Every restored session must belong to the registering user, and no captured state may hold the user or "
        "workspace id.",
        calls=(*_PREPARING, "dump", "capture"),
        harm="data leak",
        effect="A restored session belongs to the wrong user, or a recording holds a user's id.",
    ),
    Rule(
        "verify-accepts",
        "Capture must give a root's state, and equivalent state must match: renamed ids in the same order, extra "
        "settings, another order of keys.",
        calls=(*_PREPARING, "put_state", "capture", "verify"),
        effect="A correct replay is reported as different.",
    ),
    Rule(
        "verify-detects",
        "Any meaningful edit must fail verify, with the path of the difference. Verify must change nothing, "
        "and refuse unknown cassettes.",
        calls=(*_PREPARING, "put_state", "verify", "dump"),
        effect="A replay that went wrong is reported as matching.",
    ),
    Rule(
        "prepare-atomic",
        "A prepare that fails, on its input or between writes, must leave nothing, and a retry must work.",
        level="strict",
        calls=(*_PREPARING, "dump"),
        effect="A failed preparation leaves half a workspace, so a retry fails.",
    ),
    Rule(
        "restores-all-valid",
        "A message without a turn must be restored. Parent cycles and repeated message ids must be refused before "
        "any write.",
        level="strict",
        calls=(*_PREPARING, "dump"),
        harm="data loss",
        effect="A restored session lacks messages, or has an impossible structure.",
    ),
    Rule(
        "merge-order-free",
        "Two copies of a session with different settings must be refused cleanly, in either order.",
        level="strict",
        calls=(*_PREPARING, "dump"),
        effect="The result of a merge depends on the order of its cassettes.",
    ),
    Rule(
        "verify-exact",
        "Text that equals an id, a nested settings key and ids inside lists must change no verdict. "
        "Capture and verify must keep the order of a workflow's issues.",
        level="strict",
        calls=(*_PREPARING, "put_state", "verify"),
        effect="Unusual content gives the wrong verdict on a replay.",
    ),
    *COMMON_RULES,
    *needing((*_PREPARING, "dump"), REFUSAL_RULE, DURABLE_RULE, CANCEL_RULE, *FAULT_RULES),
)
