"""A dictionary's words as sessions, operations, turns, titles, labels, workspaces, tools and texts."""

from collections.abc import Sequence

from statecert.models.fork.sending import is_sendable_metadata
from statecert.models.trace import REOPEN, Step, Trace
from statecert.strategies.fork.steps import append, create, delete, event, fork, host, receipt
from statecert.strategies.words import Word, names_beside


def worded(words: Sequence[Word]) -> Trace:
    names, look = list(names_beside("s1", words)), Step("sessions")
    titles = {name: name if is_sendable_metadata(name) else "F" for name in names}
    steps = (
        create(),
        *(create(name, workspace=name, tools=[name]) for name in names),
        append("s1", event("s1"), *(event(name, text=name) for name in names)),
        fork("s1"),
        *(fork(name, name, title=title, labels=[title]) for name, title in titles.items()),
        look,
        receipt("s1"),
        Step(REOPEN),
        delete("s1"),
    )
    return Trace({"host": host(tools=names)}, steps)
