"""Directed traces for the fork suite."""

from collections.abc import Iterator
from itertools import product

from statecert.models.fork.forking import ACCESS_LEVELS
from statecert.models.trace import RELEASE, Step, Trace
from statecert.strategies import awkward
from statecert.strategies.fork.steps import (
    INVALID_METADATA,
    VALID_METADATA,
    append,
    configure,
    create,
    delete,
    event,
    fork,
    host,
    made_by,
    many_turns,
    mark,
    receipt,
)
from statecert.strategies.generator import Limits

_SOURCE = create(labels=["old"]), append("s1", event("t1"), event("t2"))
_CHILD, _RELEASE, _MORE = made_by("op1"), Step(RELEASE), append("s1", event("t3"))


def _trace(*steps: Step) -> Trace:
    return Trace({"host": host()}, steps)


def scenarios(limits: Limits) -> Iterator[Trace]:
    yield _trace(*_SOURCE, fork(), receipt(), fork("op2", hold=True), _RELEASE, mark("s1"), configure(), delete("s1"))
    for turn in (None, "t1", "t2"):
        first = fork(turn=turn, labels=["b", "a"])
        yield _trace(*_SOURCE, first, _MORE, append(_CHILD, event("t4")), receipt(), fork(turn=turn, title=""))
        yield _trace(*_SOURCE, first, delete(_CHILD), receipt(), first, fork("op2", turn=turn), first, receipt())
        yield _trace(*_SOURCE, first, fork("op2", turn=turn), _MORE, fork(turn=turn, revision="current"))
        yield _trace(*_SOURCE, _MORE, fork(turn=turn, revision="earlier"), fork(turn=turn, revision="next"), first)
        for fault in ("lost_after_commit", "lost_before_commit"):
            yield _trace(*_SOURCE, fork(turn=turn, fault=fault), receipt(), first, first)
    obstacles = (delete("s1"), mark("s1"), configure(closing=True), configure(lostWorkspaces=["w1"]), _MORE)
    for obstacle in obstacles:
        repeats = fork(), fork(turn="t1"), fork(cancelled=True), receipt()
        yield _trace(*_SOURCE, fork(), obstacle, *repeats, fork("op2"), delete(_CHILD), fork(), fork(turn="t2"))
    for turn in (None, "t1", "t2"):
        first = fork(turn=turn)
        yield _trace(*_SOURCE, first, fork(turn=turn, cancelled=True), configure(closing=True), receipt(), first)
        inside = append("s1", event("t3", False))
        yield _trace(*_SOURCE, inside, inside, first, _MORE, mark("s1"), mark("s1", False), fork("op2", turn=turn))
    yield _trace(create(managed=True), fork(), create("s2"), fork(source="s2", cancelled=True), fork(source="s2"))
    for access in ACCESS_LEVELS:
        narrow = configure(access=access, requestPermissions=False, tools=["x", "z"])
        yield _trace(create(tools=["z", "y", "x"]), fork("op2"), narrow, fork(), fork("op2"), configure(), fork())
    yield from _under_holds()


def _under_holds() -> Iterator[Trace]:
    """Yields every kind of call under a held fork."""
    meanwhile = [
        [_MORE],
        [delete("s1")],
        [fork(title="twin")],
        [fork(turn="t1")],
        [fork("op2")],
        [fork(), _MORE],
        [fork(), delete("s1")],
        [fork(), delete(_CHILD)],
        [fork(), append(_CHILD, event("t3"))],
        [fork(cancelled=True), receipt(), create("s2"), append("s2", event()), delete("s2")],
        [fork(fault="lost_after_commit")],
    ]
    for steps in meanwhile:
        yield _trace(*_SOURCE, fork(hold=True), *steps, _RELEASE, fork())
    yield _trace(*_SOURCE, fork(turn="t1", hold=True), _MORE, _RELEASE)
    yield _trace(*_SOURCE, fork("op2"), fork(source=made_by("op2"), hold=True), delete("s1"), _RELEASE)


def sweeps(limits: Limits) -> Iterator[Trace]:
    for source, limit in product(ACCESS_LEVELS, repeat=2):
        asks, lets = source != "full", limit != "read_only"
        yield _trace(
            create(access=source, requestPermissions=asks), configure(access=limit, requestPermissions=lets), fork()
        )
    for tools, offered in product((None, [], ["y"], ["z", "x"]), ([], ["x", "z"])):
        yield _trace(create(tools=tools), configure(tools=offered), fork(), configure(), fork("op2", _CHILD))
    yield from _cuts()
    for text in VALID_METADATA:
        yield _trace(create(), fork(title=text), fork("op2", labels=["a", text]))
    for text in INVALID_METADATA:
        yield _trace(create(), fork(title=text), fork(labels=["a", text]), fork(labels=[text, "a"]))
    yield _trace(create(), fork(labels=[f"l{n}" for n in reversed(range(32))]))
    yield _trace(create(), fork(), receipt(""), receipt(scope="remote"), receipt(method="copy"), receipt("op2"))
    yield _trace(create(), fork(), *(receipt(scope=scope) for scope in awkward.near_misses("local")))
    yield _trace(create(), fork(), *(receipt(method=method) for method in awkward.near_misses("fork")))
    yield _trace(create(), fork(revision="far"), fork(), fork(revision="far"))
    for count in (3, 9, 17, 32):
        yield _trace(create(), fork(labels=[*(f"l{n}" for n in range(count - 1)), "a\nb"]))
    chain = (fork(f"op{n + 1}", made_by(f"op{n}")) for n in range(1, 12))
    yield _trace(*_SOURCE, fork(), *chain, delete(made_by("op6")), _MORE, delete("s1"))
    for text in (*awkward.TEXTS, awkward.HUGE_TEXT):
        yield _trace(create(), append("s1", event(end=False, text=text), event(text=text)), fork())
    for family in awkward.FAMILIES:
        yield from _twins(family)
    for size in limits.sizes[-3:]:
        yield from _many(size)


def _cuts() -> Iterator[Trace]:
    """Yields every way for two turns to interleave in up to four events, cut everywhere."""
    for length in range(5):
        for turns in product("ab", repeat=length):
            if turns[:1] == ("b",):
                continue
            for unfinished in ("", "a", "b"):
                events = [
                    event(turn, turn not in (unfinished, *turns[n + 1 :]), str(n)) for n, turn in enumerate(turns)
                ]
                forks = (fork(f"op{n}", turn=turn) for n, turn in enumerate(("a", "b", None)))
                yield _trace(create(), append("s1", *events), *forks)


def _twins(family: tuple[str, ...]) -> Iterator[Trace]:
    first, second, third = family
    yield _trace(
        create(first),
        append(first, event(first), event(second)),
        fork(first, second),
        create(second),
        append(second, event(second, False), event(first)),
        fork(first, first, third),
        fork(first, first, first),
        receipt(second),
        fork(second, first, first),
        fork(third, second, first),
        fork(first, first, second),
        fork(first, second, first),
        delete(third),
        delete(made_by(first)),
        fork(second, first, first),
        delete(first),
    )
    unfinished = (
        step for name in family for step in (append("s1", event(name, False)), fork("op2"), append("s1", event(name)))
    )
    yield _trace(create(), fork(), *(fork(turn=name) for name in family), *unfinished)
    labels = [name for name in family if name.isprintable() and name.strip() and len(name) < 100]
    yield _trace(
        create(workspace=second, tools=list(family)),
        configure(tools=[first], lostWorkspaces=[first, third]),
        fork(labels=labels),
        configure(tools=[third, second], lostWorkspaces=[second]),
        fork("op2"),
    )


def _many(size: int) -> Iterator[Trace]:
    turns = many_turns(size)
    yield _trace(
        create(), append("s1", *turns), fork(), delete(_CHILD), fork("op2", turn="n0"), fork("op3", turn=f"n{size - 2}")
    )
    yield _trace(
        create(), append("s1", event("open", False), *turns), fork(), append("s1", event("open")), fork(turn="open")
    )
    names = [f"x{n}" for n in range(size)]
    limits = configure(tools=names[::-1], lostWorkspaces=names)
    yield _trace(create(tools=names), create("s2", workspace=names[-1]), limits, fork(), fork("op2", "s2"))
    # A call for each item costs too much at the largest sizes.
    times = min(size, 1030)
    forks, deletes = (
        Step("fork", fork({"$n": "many"}).args, times),
        Step("delete", delete(made_by({"$n": "many"})).args, times),
    )
    yield _trace(create(), fork(), forks, fork(), deletes, fork("many0"), fork(f"many{times - 1}"))
    yield _trace(create(), Step("append", append("s1", event({"$n": "n"})).args, times), fork())
