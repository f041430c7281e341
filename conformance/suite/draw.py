"""The arguments of a suite's calls. Use one object for one kind of thing in every call, so that the calls meet."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from statecert.strategies import awkward
from statecert.suite import arguments
from statecert.suite.arguments import Draw
from statecert.suite.callbacks import Callback
from statecert.suite.mistakes import caller, guarded
from statecert.suite.strategy import as_draw, is_strategy
from statecert.suite.tagged import from_json

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

__all__ = [
    "by_level",
    "choice",
    "ids",
    "integers",
    "known",
    "lists",
    "maps",
    "maybe",
    "one_of",
    "records",
    "samples",
    "serial",
    "texts",
    "values",
]

Test = Callable[[Any], object]
Drawable: TypeAlias = "Draw | SearchStrategy[Any]"

_SAFE = 2**53 - 1


def ids(*plain: str, allowed: Test | None = None, lookalikes: Iterable[Iterable[str]] = ()) -> Draw:
    """A few names for each trace, often ones that careless storage confuses. None is empty.

    `lookalikes` adds groups of names that stores of this kind are apt to confuse, or to take for their own.
    """
    test = _test(allowed, lambda value: type(value) is str and value != "" and "\0" not in value)
    return arguments.Ids(_plain(plain or ("a", "b", "c"), test), test, list(map(tuple, lookalikes)))


def texts(*plain: str, allowed: Test | None = None) -> Draw:
    """Text, often of a kind that careless encoding damages."""
    test = _test(allowed, lambda value: type(value) is str and "\0" not in value)
    return arguments.Leaf({"type": "string"}, _plain(plain or ("x", "y", "z"), test), awkward.TEXTS, test)


def values(*plain: Any, allowed: Test | None = None) -> Draw:
    """Any JSON, often of a kind that careless storage changes."""
    test = _test(allowed, lambda value: True)
    return arguments.Leaf({}, _plain(map(arguments.as_json, plain or "xyz"), test), awkward.VALUES, test)


def integers(least: int = 0, most: int = _SAFE) -> Draw:
    """Mostly small ones, and sometimes those at the edges of the usual integer types."""
    test = _test(None, lambda value: type(value) is int and least <= value <= most)
    start = min(max(least, 0), most)
    plain = _plain(range(start, min(start + 3, most) + 1), test)
    odd = (least, most, *awkward.INTEGERS, *(-number for number in awkward.INTEGERS))
    return arguments.Leaf({"type": "integer", "minimum": least, "maximum": most}, plain, odd, test)


def serial() -> Draw:
    """A number that is greater than any drawn before in its trace: for fresh ids, and for telling writes apart."""
    return arguments.Serial()


def choice(first: Any, *others: Any) -> Draw:
    """One of these values. Put the plainest first."""
    return arguments.constants((first, *others))


def samples(first: Any, *others: Any) -> Draw:
    """Mostly the first of these values. Every run sends each of the others too, as it does each awkward text."""
    every = arguments.constants((first, *others))
    return arguments.Leaf(every.schema, every.plain[:1], every.plain[1:], every.allowed)


def one_of(first: Drawable, *others: Drawable) -> Draw:
    """Name one twice to make it twice as likely."""
    return arguments.Either(_draws(first, *others))


def maybe(value: Drawable) -> Draw:
    """It, or None."""
    return one_of(choice(None), value)


def lists(item: Drawable, least: int = 0, most: int | None = None) -> Draw:
    """Short ones. Without `most`, also some that are longer than the usual page or batch."""
    return arguments.Lists(_draws(item)[0], least, most)


def maps(keys: Drawable, values: Drawable, most: int = 3) -> Draw:
    return arguments.Maps(_draws(keys)[0], _draws(values)[0], most)


def records(**fields: Drawable) -> arguments.Records:
    return arguments.Records(dict(zip(fields, _draws(*fields.values()), strict=True)))


def known(options: Callable[..., Iterable[Any]], otherwise: Drawable) -> Draw:
    """Mostly one of `options(state)`, which may also ask for the call's earlier arguments by name.

    `otherwise` gives the rest, and says what the options look like.
    """
    return arguments.Known(Callback(options, 1), _draws(otherwise)[0])


def by_level(core: Drawable, strict: Drawable) -> Draw:
    """For inputs on which only the strict level makes demands."""
    return arguments.ByLevel(_draws(core, strict))


def _draws(*given: Any) -> list[Draw]:
    for one in given:
        if not isinstance(one, Draw) and not is_strategy(one):
            advice = "Use a function of `draw`, as in draw.texts(), or a Hypothesis strategy."
            raise caller().mistake(f"{one!r} cannot be drawn from.", advice)
    return [one if isinstance(one, Draw) else as_draw(one) for one in given]


def _test(allowed: Test | None, is_of_type: Callable[[Any], bool]) -> Callable[[Any], bool]:
    if allowed is None:
        return is_of_type
    return lambda value: is_of_type(value) and guarded(allowed, "The test of `allowed`", from_json(value))


def _plain(candidates: Iterable[Any], test: Callable[[Any], bool]) -> list[Any]:
    plain = list(filter(test, candidates))
    if not plain:
        raise caller().mistake("No plain value is allowed here.", "Give a few that are, as the first arguments.")
    return plain
