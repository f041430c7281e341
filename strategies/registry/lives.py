"""The long lives of the registry suite."""

from collections.abc import Callable
from functools import partial

from statecert.models.trace import Step
from statecert.strategies.lives import Life
from statecert.strategies.registry.steps import append_prompt, content, put_agent, put_tool, remove, replace, update


def _life(write: Callable[[str], Step]) -> Life:
    return Life(
        config={"content": content()},
        filler=lambda _, name, __: update(put_agent(name)),
        write=lambda _, name: write(name),
        checks=lambda *_: [Step("version")],
    )


LIVES = (
    partial(_life, lambda name: update(append_prompt(name), put_tool(name))),
    partial(_life, lambda name: update(remove("agent", name))),
    partial(_life, lambda name: replace(content({name: "q"}))),
)
