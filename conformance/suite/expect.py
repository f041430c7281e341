"""What a model can put in its reply, at any depth, where a plain value would say too much or too little."""

from collections.abc import Callable, Iterable
from typing import Any

from statecert.suite.matching import OneOf, SomeOf, SuchThat, Under
from statecert.suite.mistakes import guarded
from statecert.suite.tagged import from_json

__all__ = ["any_order", "anything", "never_sent", "one_of", "some_of", "such_that", "under"]

anything: Any = SuchThat(lambda value: True, "anything but a refusal")
"""Any value, but no refusal."""

never_sent: Any = object()
"""Return this in place of a reply, or of a state and a reply, where no real caller would make the call."""


def any_order(items: Iterable[Any]) -> Any:
    """A list of just these items."""
    listed = list(items)
    return SomeOf(listed, len(listed))


def some_of(items: Iterable[Any], count: int) -> Any:
    """A list of `count` of these items, or of all if there are fewer, in any order: a page of an unordered listing."""
    return SomeOf(list(items), count)


def one_of(first: Any, *others: Any) -> Any:
    return OneOf((first, *others))


def such_that(holds: Callable[[Any], object], description: str) -> Any:
    """A value of which `holds` is true. A failure shows the description, as in "a number above 3".

    An object in the value, such as a dataclass, is given to `holds` as a dict of its fields.
    """
    return SuchThat(lambda got: guarded(holds, "The test of `such_that`", from_json(got, False)), description)


def under(rule: str, wanted: Any, tests: object = True) -> Any:
    """`wanted`, for which this rule answers in place of the call's own. A right reply is a hit of the rule.

    Where no likely fault would have changed the reply, give a false `tests`. It is then judged, but is no hit.
    At the core level, a part under a strict rule is not compared, and a call whose whole reply is under one is
    not sent.
    """
    return Under(rule, wanted, bool(tests))
