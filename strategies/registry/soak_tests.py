"""The long lives of the registry suite."""

from collections.abc import Callable
from functools import partial

from statecert.models.trace import Step
from statecert.strategies.registry.steps import append_prompt, content, put_agent, put_tool, remove, replace, update
from statecert.strategies.soak_tests import SoakTest


def _soak_test(write: Callable[[str], Step]) -> SoakTest:
    return SoakTest(
        config={"content": content()},
        filler=lambda _, name, __: update(put_agent(name)),
        write=lambda _, name: write(name),
        checks=lambda *_: [Step("version")],
    )


SOAK_TESTS = (
    partial(_soak_test, lambda name: update(append_prompt(name), put_tool(name))),
    partial(_soak_test, lambda name: update(remove("agent", name))),
    partial(_soak_test, lambda name: replace(content({name: "q"}))),
)
