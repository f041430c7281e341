"""The long lives of the fork suite."""

from functools import partial
from typing import Any

from statecert.models.trace import Step
from statecert.strategies.fork.steps import append, create, delete, event, fork, host, mark, receipt
from statecert.strategies.soak_tests import SoakTest

_soak_test = partial(SoakTest, config={"host": host()})


def _turn(_: Any, name: Any, __: int) -> Step:
    return append("s1", event(name))


def _session(_: Any, name: Any, __: int) -> Step:
    return create(name)


SOAK_TESTS = (
    partial(_soak_test, opening=[create()], filler=_turn, write=lambda _, name: append("s1", event(f"w{name}"))),
    partial(
        _soak_test,
        opening=[create(), create("s2")],
        filler=_turn,
        write=lambda _, name: fork(name, "s2"),
        checks=lambda _, name: [receipt(name)],
        sequel=lambda _, name: [fork(name, "s2")],
    ),
    partial(_soak_test, filler=_session, write=lambda _, name: delete(name)),
    partial(_soak_test, filler=_session, write=lambda _, name: mark(name)),
    partial(_soak_test, opening=[create()], filler=_turn, write=lambda _, name: create(name)),
)
