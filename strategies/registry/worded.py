"""A dictionary's words as ids, prompts, descriptions and the keys of parameters."""

from collections.abc import Sequence

from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.registry.steps import append_prompt, content, ids, put_agent, put_tool, remove, tool, update
from statecert.strategies.words import Word, names_beside


def worded(words: Sequence[Word]) -> Trace:
    names, look = list(names_beside("a", words)), Step("snapshot")
    objects = [one for word in words for one in word.objects()]
    steps = (
        update(*(edit for name in names for edit in (put_agent(name, name), put_tool(name, name, {"v": name})))),
        look,
        update(append_prompt("a"), *(put_tool(f"t{n}", "d", one) for n, one in enumerate([*objects, {"v": objects}]))),
        look,
        *(ids(name, name) for name in names),
        Step(REOPEN),
        update(remove("agent", "a"), remove("tool", "a")),
    )
    return Trace({"content": content({"a": "p"}, {"a": tool()})}, steps)
