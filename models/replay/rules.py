"""The rules of the replay suite."""

from statecert.models.rules import COMMON_RULES, DURABLE_RULE, Rule

RULES = (
    Rule(
        "validates-first",
        "A valid batch must be accepted. An invalid one must be refused for a fault that it has, with nothing written.",
    ),
    Rule(
        "one-target",
        "Registrations must share one workspace, user and profile, have ids that are not blank once trimmed, "
        "and each match a different cassette's manifest.",
    ),
    Rule("fresh-workspace", "An existing workspace must be refused, and no other workspace may be touched."),
    Rule("profile-enforced", "State that is outside the profile, or not portable, must be refused and never dropped."),
    Rule(
        "restores-initial",
        "A new workspace must hold exactly the merged initial states of the cassettes in continue mode.",
    ),
    Rule(
        "merge",
        "Equal shared workflows and issues must appear once, and unequal ones be refused, in any order of "
        "registrations.",
    ),
    Rule("rewrites", "Target rewrites must act once, at any depth, on both states of their own cassette only."),
    Rule(
        "portable-paths",
        "${REPLAY_CWD} must resolve under the anchor, escapes must be refused, prose must be left alone, "
        "and verify must pass under any anchor.",
    ),
    Rule(
        "owner-bound",
        "Every restored session must belong to the registering user, and no captured state may hold the user or "
        "workspace id.",
    ),
    Rule(
        "verify-accepts",
        "Capture must give a root's state, and equivalent state must match: renamed ids in the same order, extra "
        "settings, another order of keys.",
    ),
    Rule(
        "verify-detects",
        "Any meaningful edit must fail verify, with the path of the difference. Verify must change nothing, "
        "and refuse unknown cassettes.",
    ),
    Rule(
        "prepare-atomic",
        "A prepare that fails, on its input or between writes, must leave nothing, and a retry must work.",
        level="strict",
    ),
    Rule(
        "restores-all-valid",
        "A message without a turn must be restored. Parent cycles and repeated message ids must be refused before "
        "any write.",
        level="strict",
    ),
    Rule(
        "merge-order-free",
        "Two copies of a session with different settings must be refused cleanly, in either order.",
        level="strict",
    ),
    Rule(
        "verify-exact",
        "Text that equals an id, a nested settings key and ids inside lists must change no verdict. "
        "Capture and verify must keep the order of a workflow's issues.",
        level="strict",
    ),
    *COMMON_RULES,
    DURABLE_RULE,
)
