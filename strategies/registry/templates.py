"""The write templates of the registry suite. A word becomes an id, a prompt, a description and a key of parameters."""

from functools import partial

from statecert.models.trace import Step
from statecert.strategies.registry.steps import (
    append_prompt,
    content,
    ids,
    put_agent,
    put_tool,
    remove,
    replace,
    update,
)
from statecert.strategies.templates import Template
from statecert.strategies.words import Word

_LOOK = Step("snapshot")
_template = partial(
    Template,
    config={"content": content()},
    filler=lambda _, name, __: update(put_agent(name)),
    checks=lambda *_: [Step("version")],
)


def _carry(word: Word) -> list[list[Step]]:
    name, objects = word.beside("a"), word.objects()
    others = (put_tool(f"{name} {n}", "d", one) for n, one in enumerate([*objects, {"v": objects}]) if objects)
    return [[update(put_agent(name, name), put_tool(name, name, {"v": name}), *others), ids(name, name)]]


TEMPLATES = (
    partial(
        _template,
        write=lambda _, name: update(append_prompt(name), put_tool(name)),
        carry=_carry,
        changes=lambda: [_LOOK, update(append_prompt("a")), _LOOK, update(remove("agent", "a"), remove("tool", "a"))],
    ),
    partial(_template, write=lambda _, name: update(remove("agent", name))),
    partial(_template, write=lambda _, name: replace(content({name: "q"}))),
)
