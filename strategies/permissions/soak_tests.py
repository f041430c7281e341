"""The long lives of the permissions suite."""

from typing import Any

from statecert.models.trace import Step
from statecert.strategies.permissions.steps import add, apply, end, read, restore, row, rule
from statecert.strategies.soak_tests import SoakTest

_ALLOW, _DENY = rule(), rule("deny")


def _grant(number: Any, session: Any, *_: int) -> Step:
    return apply(session, _ALLOW, add(number))


def _grants() -> SoakTest:
    return SoakTest(
        filler=lambda number, *_: _grant(number, "s1"),
        write=lambda number, _: apply("s1", _DENY, add(number)),
        sequel=lambda number, _: [_grant(number, "s2")],
    )


def _restores() -> SoakTest:
    return SoakTest(
        filler=_grant,
        write=lambda number, name: restore(name, [row(name, _DENY, add(number))]),
        checks=lambda _, name: [read(name)],
        sequel=lambda number, _: [_grant(number - 3, "s2")],
    )


def _ends() -> SoakTest:
    return SoakTest(
        filler=_grant, write=lambda _, name: end(name), checks=lambda n, name: [read(name), _grant(n, name)]
    )


SOAK_TESTS = (_grants, _restores, _ends)
