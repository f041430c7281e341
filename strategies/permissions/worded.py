"""A dictionary's words as sessions, actors, tools, commands and times."""

from collections.abc import Sequence

from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.permissions.steps import add, apply, end, read, restore, row, rule
from statecert.strategies.words import Word, names_beside


def worded(words: Sequence[Word]) -> Trace:
    names = list(names_beside("s1", words))
    rules = {name: rule("deny", name, "Bash" if {"(", ")"} & set(name) else name) for name in names}
    steps = (
        apply("s1", rule(), add(1, "s1")),
        *(apply(name, rules[name], add(1, name, time=name)) for name in names),
        read("s1"),
        restore("s1", [row("s1", rules[name], add(2, name)) for name in names]),
        read("s1"),
        end("s1"),
        *map(read, names),
        Step(REOPEN),
    )
    return Trace({}, steps)
