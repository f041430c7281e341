"""The rule reference."""

from collections.abc import Iterable
from typing import Any

from statecert.models.rules import Rule
from statecert.models.step import Model


def marks(rule: Rule) -> str:
    return f"{rule.level}, needs {rule.needs}" if rule.needs else rule.level


def markdown(models: Iterable[Model[Any]]) -> str:
    lines = [
        "# Rules",
        "",
        "A rule's id is `<suite>.<rule>`. [The contract](contract.md) defines the terms and what is left free.",
        "This page is generated from the catalogue, which `statecert rules` prints.",
    ]
    models = list(models)
    shared = [rule for rule in models[0].rules if all(_row(rule) in map(_row, model.rules) for model in models)]
    lines += _table("In every suite", shared)
    for model in models:
        lines += _table(model.suite, [rule for rule in model.rules if _row(rule) not in map(_row, shared)])
    return "\n".join(lines) + "\n"


def _table(heading: str, rules: Iterable[Rule]) -> list[str]:
    return ["", f"## {heading}", "", "| Rule | Level | Statement |", "|---|---|---|", *map(_row, rules)]


def _row(rule: Rule) -> str:
    return f"| `{rule.name}` | {marks(rule)} | {rule.statement} |"
