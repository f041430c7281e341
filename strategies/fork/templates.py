"""The write templates of the fork suite. A word becomes a session, an operation, a turn, a title and a text."""

from functools import partial
from typing import Any

from statecert.models.fork.sending import is_sendable_metadata
from statecert.models.trace import Step
from statecert.strategies.fork.steps import append, create, delete, event, fork, host, mark, receipt
from statecert.strategies.templates import Template
from statecert.strategies.words import Word

_template = partial(Template, config={"host": host()})


def _turn(_: Any, name: Any, __: int) -> Step:
    return append("s1", event(name))


def _session(_: Any, name: Any, __: int) -> Step:
    return create(name)


def _carry(word: Word) -> list[list[Step]]:
    name = word.beside("s1")
    title = name if is_sendable_metadata(name) else "F"
    created = create(name, workspace=name, tools=[name])
    return [[created], [append("s1", event(name, text=name))], [fork(name, name, title=title, labels=[title])]]


TEMPLATES = (
    partial(_template, opening=[create()], filler=_turn, write=lambda _, name: append("s1", event(f"w{name}"))),
    partial(
        _template,
        opening=[create(), create("s2")],
        filler=_turn,
        write=lambda _, name: fork(name, "s2"),
        checks=lambda _, name: [receipt(name)],
        sequel=lambda _, name: [fork(name, "s2")],
    ),
    partial(
        _template,
        filler=_session,
        write=lambda _, name: delete(name),
        carry=_carry,
        changes=lambda: [fork(), Step("sessions"), receipt("s1"), delete("s1")],
    ),
    partial(_template, filler=_session, write=lambda _, name: mark(name)),
    partial(_template, opening=[create()], filler=_turn, write=lambda _, name: create(name)),
)
