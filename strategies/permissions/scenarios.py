"""Directed traces for the permissions suite."""

from collections.abc import Iterator
from itertools import permutations

from statecert.models.permissions.rows import BEHAVIORS, ORIGINS
from statecert.models.step import Json
from statecert.models.trace import RELEASE, SCRIBBLE, Step, Trace
from statecert.strategies import awkward
from statecert.strategies.generator import Limits
from statecert.strategies.permissions.steps import (
    ADD_SPOILERS,
    RULE_SPOILERS,
    add,
    apply,
    end,
    read,
    restore,
    row,
    rule,
    scope_spoilers,
    snapshot,
)

_ALLOW, _DENY, _OTHER = rule(), rule("deny"), rule(command="pwd")
_RELEASE = Step(RELEASE)


def _trace(*steps: Step) -> Trace:
    return Trace({}, steps)


def scenarios(limits: Limits) -> Iterator[Trace]:
    grant, saved = apply("s1", _ALLOW, add(1)), [row("s1", _ALLOW, add(1))]
    yield _trace(grant, snapshot("s1"), restore("s1", saved, hold=True), _RELEASE, restore("s1", saved), end("s1"))
    for behavior in BEHAVIORS:
        mine = rule(behavior)
        first = apply("s1", mine, add(1))
        yield _trace(first, end("s1"), restore("s1", [row("s1", mine, add(1))]), apply("s1", mine, add(2)))
        yield _trace(first, end("s1"), apply("s2", mine, add(1)))
        yield _trace(first, restore("s1", []), apply("s1", _OTHER, add(1)))
        yield _trace(first, apply("s1", mine, add(1, origin="starter", time="t2")), apply("s2", mine, add(1)))
        yield _trace(end("s1"), end("s1"), first)
        yield _trace(grant, restore("s1", [row("s1", mine, add(2))], hold=True), grant, _RELEASE)
        yield _trace(
            first,
            apply("s1", mine, add(2)),
            snapshot("s1"),
            apply("s2", mine, add(3)),
            restore("s1", [row("s1", mine, add(2, time="t2"), add(4))]),
            restore("s2", [row("s2", mine, add(4))]),
        )
        if limits.strict:
            yield _trace(restore("s1", [row("s1", mine, add(1)), row("s1", mine, add(2))]))
            yield _trace(restore("s1", [row("s1", mine, add(1), add(1, time="t2"))]))
        yield _trace(apply("s1", mine, add(1, actor="")), restore("s1", [row("s1", mine)]), first)
        yield _trace(first, Step(SCRIBBLE), restore("s1", [row("s1", mine, add(2))]), Step(SCRIBBLE))
    yield from _under_holds()


def _under_holds() -> Iterator[Trace]:
    """Yields every kind of call under every kind of hold."""
    before = apply("s1", _ALLOW, add(1)), apply("s1", _DENY, add(2))
    holds = [
        apply("s1", _ALLOW, add(3), hold=True),
        apply("s1", _ALLOW, add(1), hold=True),
        restore("s1", [], hold=True),
        restore("s1", [row("s1", _OTHER, add(3))], hold=True),
        restore("s1", [row("s1", _ALLOW, add(1), add(3))], hold=True),
    ]
    meanwhile = [
        *before,
        apply("s1", _ALLOW, add(4)),
        apply("s1", rule("ask"), add(3)),
        apply("s2", _ALLOW, add(3)),
        apply("s1", _OTHER, add(1)),
        apply("s1", _ALLOW, add(4, actor="")),
        restore("s1", []),
        restore("s1", [row("s1", _ALLOW, add(1)), row("s1", _DENY, add(2))]),
        restore("s1", [row("s2", _ALLOW, add(4))]),
        restore("s2", [row("s2", _ALLOW, add(3))]),
        end("s1"),
        end("s2"),
        snapshot("s1"),
    ]
    for held in holds:
        for step in meanwhile:
            yield _trace(*before, held, step, _RELEASE)
    for held in holds[::2]:
        for step in (before[0], restore("s1", []), end("s1")):
            yield _trace(held, step, _RELEASE)


def sweeps(limits: Limits) -> Iterator[Trace]:
    yield from _malformed()
    yield from _pairs_under_holds()
    for family in awkward.FAMILIES:
        yield _twin_sessions(family)
        yield _twin_names(family)
    for pair in awkward.INTEGER_TWINS:
        grants = [apply(f"s{n}", _ALLOW, add(counter)) for n, counter in enumerate(pair)]
        yield _trace(*grants, apply("s2", _ALLOW, add(pair[0])))
        yield _trace(restore("s1", [row("s1", _DENY, add(pair[0]))]), restore("s1", [row("s1", _DENY, add(pair[1]))]))
    for text in (*awkward.TEXTS, "a(b)c", "a:*b", "*", awkward.HUGE_TEXT):
        short = text[:1300]
        exact, prefix = rule("deny", short), rule("ask", short, match="prefix")
        yield _trace(
            apply("s1", exact, add(1, time=text)),
            restore("s1", [row("s1", prefix, *(add(2 + n, origin=o, time=short) for n, o in enumerate(ORIGINS)))]),
        )
    for size in limits.sizes[-3:]:
        yield from _many(size)


def _pairs_under_holds() -> Iterator[Trace]:
    """Yields each two writes during a hold, for a backend that remembers only the first or the last of them."""
    first, second, dropped = (apply("s1", _ALLOW, add(counter)) for counter in (1, 2, 3))
    denial, lesser = apply("s1", _DENY, add(4)), [row("s1", _ALLOW, add(2))]
    meanwhile = (first, second, dropped, denial, apply("s1", _OTHER, add(1)), apply("s2", _ALLOW, add(5)))
    before = dropped, restore("s1", [row("s1", _ALLOW, add(1), add(2)), row("s1", _DENY, add(4))])
    for pair in permutations(meanwhile, 2):
        yield _trace(*before, restore("s1", lesser, hold=True), *pair, _RELEASE, restore("s1", lesser))


def _malformed() -> Iterator[Trace]:
    good, prefix = row("s1", _OTHER, add(5)), rule(match="prefix")
    for spoil in RULE_SPOILERS:
        rows = [good, row("s1", spoil(_DENY), add(2))]
        yield _trace(apply("s1", spoil(_ALLOW), add(1)), apply("s1", spoil(prefix), add(1)), restore("s1", rows))
    for spoil in ADD_SPOILERS:
        rows = [row("s1", _DENY, add(2), spoil(add(3))), good]
        yield _trace(apply("s1", _ALLOW, add(1)), apply("s1", _ALLOW, spoil(add(1))), restore("s1", rows))
    for spoil in dict.fromkeys(scope_spoilers(["s2"])):
        yield _trace(apply("s1", _ALLOW, add(1)), restore("s1", [good, spoil(row("s1", _DENY, add(2)))]))
    yield _trace(apply("", _ALLOW, add(1)), apply("s1", _ALLOW, add(1)))


def _twin_sessions(family: tuple[str, ...]) -> Trace:
    first, second, third = family
    return _trace(
        apply(first, _ALLOW, add(1)),
        read(second),
        read(third),
        apply(second, _ALLOW, add(1)),
        apply(second, _ALLOW, add(2)),
        restore(third, [row(first, _ALLOW, add(3))]),
        restore(first, [row(second, _ALLOW, add(3))]),
        restore(third, [row(third, _ALLOW, add(3))], hold=True),
        apply(first, _DENY, add(4)),
        _RELEASE,
        end(first),
        apply(second, _DENY, add(5)),
        end(third),
        restore(second, []),
        end(second),
        *(apply(session, _ALLOW, add(6)) for session in family),
    )


def _twin_names(family: tuple[str, ...]) -> Trace:
    first, second, _ = family
    by_command = [rule("deny", name) for name in family]
    by_tool = [rule("deny", command, tool) for tool, command in permutations((first, second))]
    by_tool.append(rule("deny", second, second))
    return _trace(
        *(apply("s1", twin, add(1, name)) for twin, name in zip(by_command, family, strict=True)),
        apply("s1", by_command[1], add(1, first)),
        *(apply("s1", twin, add(11, name)) for twin, name in zip(by_tool, family, strict=True)),
        apply("s1", {**by_command[0], "command": second}, add(21)),
        apply("s1", {**by_tool[0], "tool": second}, add(21)),
        restore("s1", [row("s1", by_command[1], add(1, second), add(2, first), add(2, second))]),
    )


def many_rows(session: str, like: Json, size: int, one_row: bool, first: int = 100, actor: str = "a") -> list[Json]:
    adds = [add(first + n, actor) for n in range(size)]
    if one_row:
        return [row(session, like, *adds)]
    return [row(session, rule(like["behavior"], f"c{n}"), one) for n, one in enumerate(adds)]


def _many_restrictions(size: int, one_row: bool) -> Trace:
    installed = restore("s1", many_rows("s1", _DENY, size, one_row))
    conflicts = apply("s2", _ALLOW, add(100)), apply("s2", _ALLOW, add(100 + size - 1))
    return _trace(installed, *conflicts, apply("s1", _DENY, add(1)), restore("s1", []), end("s1"), *conflicts)


def _last_of_many_spoiled(size: int, one_row: bool) -> Trace:
    rows = many_rows("s1", _DENY, size, one_row)
    rows[-1]["adds"].append(add(1, actor=""))
    return _trace(restore("s1", rows))


def _many(size: int) -> Iterator[Trace]:
    for one_row in (True, False):
        yield _many_restrictions(size, one_row)
        yield _last_of_many_spoiled(size, one_row)
    yield _trace(restore("s1", many_rows("s1", _ALLOW, size, False)), snapshot("s1"), restore("s1", []))
    # A call for each item costs too much at the largest sizes.
    times = min(size, 1030)
    numbered = add({"$n": 100})
    yield _trace(Step("apply", apply("s1", _ALLOW, numbered).args, times), apply("s1", _ALLOW, add(100, time="t2")))
    yield _trace(Step("apply", apply({"$n": "s"}, _ALLOW, numbered).args, times), apply("s1", _ALLOW, add(100)))
    yield _trace(end("first"), Step("end", {"session": {"$n": "s"}}, times), apply("first", _ALLOW, add(1)))
