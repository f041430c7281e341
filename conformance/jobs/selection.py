"""Which suites and rules a job tests."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.models.rules import Level
from statecert.reports.text import clipped
from statecert.suite.catalogue import Catalogue
from statecert.suite.suite import Suite


class Selection(Struct, frozen=True):
    suites: Catalogue
    """All that are known, chosen or not."""
    level: Level
    named: tuple[str, ...] = ()
    """The only suites to test. Without any, all that the target declares are tested."""
    only: tuple[str, ...] = ()
    """The rules that were asked for by name: a missing capability leaves them untested, not just unsupported."""
    skip: tuple[str, ...] = ()
    required_suites: frozenset[str] = frozenset()
    """Those asked for by name, or by a rule. Any other is left out if the target does not declare it."""

    def rules_of(self, suite: Suite) -> frozenset[str]:
        """Returns the names of the suite's selected rules."""
        return frozenset(
            rule.name
            for rule_id, rule in suite.rules.items()
            if (self.level == "strict" or rule.level == "core")
            and (not self.named or suite.name in self.named)
            and (not self.only or rule_id in self.only or rule.name in self.only)
            and not (rule_id in self.skip or rule.name in self.skip)
        )

    def chosen(self, declared: Collection[str]) -> list[Suite]:
        """Returns the suites to test on a target that declares these. No other is imported."""
        wanted = [name for name in self.suites if name in declared or name in self.required_suites]
        suites = [self.suites[name] for name in wanted if not self.named or name in self.named]
        if chosen := [suite for suite in suites if self.rules_of(suite)]:
            return chosen
        if suites:
            raise SetupError("No rule of the suites that the target declares is left to test.", "Choose other rules.")
        cause = f"The target declares none of the suites {', '.join(self.suites)}."
        own = f"To test {clipped(min(declared), 60)}, add --suite package.module:NAME. " if declared else ""
        raise SetupError(cause, f"{own}Check `suites` in its answer to `hello`.")


def select(
    known: Mapping[str, Suite],
    level: Level = "core",
    suites: Sequence[str] = (),
    rules: Sequence[str] = (),
    skip: Sequence[str] = (),
) -> Selection:
    """Checks the names of suites and rules that the user gave, and returns what they choose."""
    known = Catalogue.of(known)
    for name in suites:
        if name not in known:
            raise SetupError(f"There is no suite {name!r}.", _suggestion(name, known) + f"Suites: {', '.join(known)}.")
    selection = Selection(known, level, tuple(suites), tuple(rules), tuple(skip), frozenset(suites))
    if not rules and not skip:
        return selection
    at_hand = known.mentioned_by([*suites, *rules, *skip])
    catalogue = {rule_id: rule for suite in at_hand for rule_id, rule in suite.rules.items()}
    matches = {name: matching(name, catalogue) for name in (*rules, *skip)}
    for name in rules:
        if not any(map(replace(selection, only=(name,), skip=()).rules_of, at_hand)):
            strict = level == "core" and any(catalogue[match].level == "strict" for match in matches[name])
            raise SetupError(
                f"The rule {name} is outside the chosen {'level' if strict else 'suites'}.",
                "Add --level strict." if strict else "Add its suite with --suite, or leave --suite out.",
            )
    if not any(map(selection.rules_of, at_hand)):
        raise SetupError("No rule is left to test.", "Skip fewer rules.")
    # A rule that only one suite has asks for that suite, as --suite does.
    implied = {min(matches[name]).partition(".")[0] for name in rules if len(matches[name]) == 1}
    return replace(selection, required_suites=selection.required_suites | implied)


def matching(name: str, catalogue: Collection[str]) -> set[str]:
    """Returns the ids that `fork.durable`, or just `durable`, stands for."""
    matches = {rule_id for rule_id in catalogue if name in (rule_id, rule_id.partition(".")[2])}
    if not matches:
        names = catalogue if "." in name else {rule_id.partition(".")[2] for rule_id in catalogue}
        raise SetupError(f"There is no rule {name!r}.", _suggestion(name, names) + "`statecert rules` lists them.")
    return matches


def _suggestion(name: str, names: Iterable[str]) -> str:
    return "".join(f"Did you mean {close}? " for close in difflib.get_close_matches(name, sorted(names), 1))
