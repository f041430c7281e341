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
    for model in models:
        lines += ["", f"## {model.suite}", "", "| Rule | Level | Statement |", "|---|---|---|"]
        lines += [f"| `{rule.name}` | {marks(rule)} | {rule.statement} |" for rule in model.rules]
    return "\n".join(lines) + "\n"
