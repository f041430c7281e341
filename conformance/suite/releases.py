"""A suite as `statecert upgrade` runs it: the same calls and model, under the rules of a change of release."""

from functools import cache

from statecert.models.rules import Rule
from statecert.models.trace import RELEASE_CHANGES, ROLLBACK, SWITCH, UPGRADE, Trace
from statecert.suite.programs import PROGRAM_CALLS
from statecert.suite.suite import Suite

OPENS = {UPGRADE: "upgrade-opens", ROLLBACK: "rollback-opens", SWITCH: "mixed-opens"}
"""For each change of release, the rule that an error or a refusal after it breaks."""
KEEPS = {UPGRADE: "upgrade-keeps", ROLLBACK: "rollback-keeps", SWITCH: "mixed-keeps"}
"""And the rule that a wrong reply breaks, which is worse, since nobody is told."""
RESUMES = "upgrade-resumes"

_RULES = (
    Rule(
        KEEPS[UPGRADE],
        "The new release must give back what the old one stored, also after it has written more.",
        harm="data loss",
        effect="After the upgrade, old data is missing or changed, and no error says so.",
    ),
    Rule(
        OPENS[UPGRADE],
        "The new release must open, read and add to what the old one stored, without an error or a refusal.",
        harm="crash or hang",
        effect="After the upgrade, calls on old data fail.",
    ),
    Rule(
        RESUMES,
        "A graph or an agent that stopped under the old release must go on under the new one as if nothing had "
        "changed.",
        calls=PROGRAM_CALLS,
        effect="After the upgrade, a conversation that was under way forgets its past or repeats a step.",
    ),
    Rule(
        KEEPS[ROLLBACK],
        "After a rollback, the old release must give back what both releases stored.",
        harm="data loss",
        effect="After a rollback, data is missing or changed, and no error says so.",
    ),
    Rule(
        OPENS[ROLLBACK],
        "After a rollback, the old release must open, read and add to the store, without an error or a refusal.",
        harm="crash or hang",
        effect="Once the new release has used the store, the old one fails on it.",
    ),
    Rule(
        KEEPS[SWITCH],
        "While both releases have the store open and take turns, each must give back what the other stored.",
        harm="data loss",
        effect="During a rolling deployment, data is missing or changed, and no error says so.",
    ),
    Rule(
        OPENS[SWITCH],
        "While both releases have the store open and take turns, neither may answer with an error or a refusal.",
        harm="crash or hang",
        effect="During a rolling deployment, calls fail.",
    ),
)


class AcrossReleases(Suite):
    """Has only the rules above. What a release gets wrong alone is for `statecert run` to report."""

    def __init__(self, alone: Suite) -> None:
        alone._compile()
        vars(self).update(vars(alone))
        self.alone = alone
        # An old release may lack any call.
        self.features = {call: call for call in alone.interface.calls} | alone.features
        has_programs = bool(alone.programs and alone.programs.portable)
        self.rules = {f"{self.name}.{rule.name}": rule for rule in _RULES if has_programs or rule.name != RESUMES}

    def with_calls(self, rule: Rule) -> Rule:
        return rule


@cache
def across_releases(suite: Suite) -> AcrossReleases:
    return suite if isinstance(suite, AcrossReleases) else AcrossReleases(suite)


def spans_releases(trace: Trace) -> bool:
    return any(step.call in RELEASE_CHANGES for step in trace.steps)


def every_rule_of(suite: Suite) -> dict[str, Rule]:
    """Returns the rules of a run and those of an upgrade, by public id. One baseline may name both."""
    across = across_releases(suite)
    return across.alone.rules | across.rules
