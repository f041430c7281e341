"""Which suites and rules a job tests."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from statecert.errors import SetupError
from statecert.models.rules import Level
from statecert.suite.suite import Suite


class Selection(Struct, frozen=True):
    suites: dict[str, Suite]
    """All that are known, chosen or not."""
    level: Level
    rules: frozenset[str]
    """The ids of the selected rules, of every suite."""
    required_suites: frozenset[str] = frozenset()
    """Those asked for by name. Any other is left out if the target does not declare it."""
    demanded: frozenset[str] = frozenset()
    """Those asked for by name: a missing capability leaves them untested, not just unsupported."""

    def rules_of(self, suite: Suite) -> frozenset[str]:
        """The names of its selected rules."""
        return frozenset(rule.name for rule_id, rule in suite.rules.items() if rule_id in self.rules)


def select(
    known: Mapping[str, Suite],
    level: Level = "core",
    suites: Sequence[str] = (),
    rules: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> Selection:
    for name in suites:
        if name not in known:
            raise SetupError(f"There is no suite {name!r}.", _suggestion(name, known) + f"Suites: {', '.join(known)}.")
    catalogue = {name: rule for suite in known.values() for name, rule in suite.rules.items()}
    within = {
        rule_id
        for rule_id, rule in catalogue.items()
        if (level == "strict" or rule.level == "core") and (not suites or rule_id.partition(".")[0] in suites)
    }
    for name in rules:
        matches = matching(name, catalogue)
        if not matches & within:
            strict = level == "core" and any(catalogue[match].level == "strict" for match in matches)
            raise SetupError(
                f"The rule {name} is outside the chosen {'level' if strict else 'suites'}.",
                "Add --level strict." if strict else "Add its suite with --suite, or leave --suite out.",
            )
    chosen = within.intersection(set().union(*(matching(name, catalogue) for name in rules))) if rules else within
    chosen = chosen.difference(*(matching(name, catalogue) for name in skip))
    if not chosen:
        raise SetupError("No rule is left to test.", "Skip fewer rules.")
    # A rule that only one suite has asks for that suite, as --suite does.
    unique = [min(matches) for name in rules if len(matches := matching(name, catalogue)) == 1]
    required = frozenset({*suites, *(rule_id.partition(".")[0] for rule_id in unique)})
    return Selection(dict(known), level, frozenset(chosen), required, frozenset(chosen if rules else ()))


def matching(name: str, catalogue: Collection[str]) -> set[str]:
    """The ids that `fork.durable`, or just `durable`, stands for."""
    matches = {rule_id for rule_id in catalogue if name in (rule_id, rule_id.partition(".")[2])}
    if not matches:
        names = catalogue if "." in name else {rule_id.partition(".")[2] for rule_id in catalogue}
        raise SetupError(f"There is no rule {name!r}.", _suggestion(name, names) + "`statecert rules` lists them.")
    return matches


def _suggestion(name: str, names: Iterable[str]) -> str:
    return "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(name, sorted(names), 1))
