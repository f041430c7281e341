"""The write templates of the permissions suite. A word becomes a session, an actor, a tool, a command and a time."""

from functools import partial
from typing import Any

from statecert.models.trace import Step
from statecert.strategies.permissions.steps import add, apply, end, read, restore, row, rule
from statecert.strategies.templates import Template
from statecert.strategies.words import Word

_ALLOW, _DENY = rule(), rule("deny")


def _grant(number: Any, session: Any, *_: int) -> Step:
    return apply(session, _ALLOW, add(number))


def _carry(word: Word) -> list[list[Step]]:
    name = word.beside("s1")
    worded = rule("deny", name, "Bash" if {"(", ")"} & set(name) else name)
    restored = [[restore(name, [row(name, worded, add(2, name))])]] * (word.place == "alone")
    return [*restored, [apply(name, worded, add(1, name, time=name)), read(name)]]


TEMPLATES = (
    partial(
        Template,
        filler=lambda number, *_: _grant(number, "s1"),
        write=lambda number, _: apply("s1", _DENY, add(number)),
        sequel=lambda number, _: [_grant(number, "s2")],
        carry=_carry,
        changes=lambda: [_grant(1, "s1"), restore("s1", []), read("s1"), end("s1")],
    ),
    partial(
        Template,
        filler=_grant,
        write=lambda number, name: restore(name, [row(name, _DENY, add(number))]),
        checks=lambda _, name: [read(name)],
        sequel=lambda number, _: [_grant(number - 3, "s2")],
    ),
    partial(
        Template, filler=_grant, write=lambda _, name: end(name), checks=lambda n, name: [read(name), _grant(n, name)]
    ),
)
