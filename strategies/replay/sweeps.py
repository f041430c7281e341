"""Every awkward id, text and size, through every field that can hold one."""

from collections.abc import Iterator

from statecert.models.replay.domain import trims_alike
from statecert.models.replay.paths import TOKEN
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.generator import Reach
from statecert.strategies.replay.shapes import (
    Draft,
    capture,
    continuing,
    copied,
    issue,
    message,
    put_state,
    session,
    state,
    turn,
    verify,
    workflow,
)
from statecert.strategies.replay.theme import as_names

_MOST_SESSIONS = 130
_MOST_OF_BOTH = 2000
"""Past this, the turns and the messages are long in separate traces, to halve the peak of memory."""


def sweeps(reach: Reach) -> Iterator[Trace]:
    directed = [
        *(_ids(as_names(family)) for family in awkward.FAMILIES),
        _texts(awkward.TEXTS),
        _texts((awkward.HUGE_TEXT,)),
        _integers(),
        *(_sizes(size, size) for size in reach.sizes if size <= _MOST_OF_BOTH),
        *(_sizes(*sizes) for size in reach.sizes if size > _MOST_OF_BOTH for sizes in ((size, 1), (1, size))),
    ]
    return (Trace({}, tuple(steps)) for steps in directed)


def _ids(names: tuple[str, ...]) -> Iterator[Step]:
    """Each name is a cassette, a root and a workspace. With a prefix it is each of the other things too."""
    recorded = state(
        session(
            names[0],
            settings=dict.fromkeys(names, "on"),
            turns=[turn(f"t{name}") for name in names],
            messages=[
                message(f"m{name}", f"t{name}", {name: n, "agentTargetId": f"a~{name}"}) for n, name in enumerate(names)
            ],
        ),
        workflows=[workflow(f"w{name}", names[0], f"i{name}") for name in sorted(names)],
        issues=[issue(f"i{name}", f"title {names.index(name)}") for name in sorted(names)],
    )
    others = [continuing(name, state(session(name, title=f"title {n}"))) for n, name in enumerate(names[1:])]
    draft = Draft.of(continuing(names[0], recorded), *others)
    yield from draft.puts()
    for user, workspace in enumerate(names[:2]):
        yield draft.everywhere(workspaceId=workspace, userId=names[user], rewrites={f"a~{workspace}": "live"}).prepare()
    yield from (verify(name, names[0]) for name in names)
    yield verify(names[0], names[2])
    differing = draft.everywhere(workspaceId="space-3", userId=names[0])
    differing.registrations[-1]["userId"] = names[1]
    yield differing.prepare()


def _in_every_text_field(text: str, n: int) -> Json:
    suffix = text if text and trims_alike(text) and len(text) < 100 and "/" not in text else "a"
    payload = {"text": text, f"key {text[:50]}": [text], "path": f"{TOKEN}/x{suffix}x"}
    return session(
        f"s{n + 100}",
        "root",
        title=text,
        settings={"note": text} if trims_alike(text) else {},
        turns=[turn(f"t{n}")],
        messages=[message(f"m{n}", f"t{n}", payload, "tool_call")],
    )


def _texts(texts: tuple[str, ...]) -> Iterator[Step]:
    issues = [issue(f"i{n + 100}", text) for n, text in enumerate(texts)]
    sessions = [_in_every_text_field(text, n) for n, text in enumerate(texts)]
    links = workflow("w1", "root", *(one["id"] for one in issues))
    recorded = state(session("root"), *sessions, workflows=[links], issues=issues)
    draft = Draft.of(continuing("c1", recorded))
    yield from (*draft.puts(), draft.prepare(), verify("c1"), capture("root"))
    edited = copied(recorded)
    edited["sessions"][-1]["messages"][0]["payload"]["text"] += "!"
    yield from (put_state([edited]), verify("c1"))


def _integers() -> Iterator[Step]:
    def holding(numbers: list[int]) -> Json:
        return state(session("s1", turns=[turn("t1")], messages=[message("m1", "t1", {"numbers": numbers})]))

    numbers = [first for first, _ in awkward.INTEGER_TWINS] + list(awkward.INTEGERS)
    draft = Draft.of(continuing("c1", holding(numbers)))
    yield from (*draft.puts(), draft.prepare(), verify("c1"))
    for place, (_, twin) in enumerate(awkward.INTEGER_TWINS):
        yield from (put_state([holding([*numbers[:place], twin, *numbers[place + 1 :]])]), verify("c1"))


def _sizes(turns: int, messages: int) -> Iterator[Step]:
    few = range(min(turns, _MOST_SESSIONS))
    root = session(
        "root",
        turns=[turn(f"t{n}") for n in range(turns)],
        messages=[message(f"m{n}", f"t{n % turns}", {"n": n}) for n in range(messages)],
    )
    children = [session(name, "root") for name in sorted(f"s{n}" for n in few)]
    recorded = state(
        root,
        *children,
        workflows=[workflow(f"w{name}", "root", f"i{name}") for name in sorted(map(str, few))],
        issues=[issue(f"i{name}") for name in sorted(map(str, few))],
    )
    draft = Draft.of(continuing("c1", recorded))
    yield from (*draft.puts(), draft.prepare(), verify("c1"))
    edited = copied(recorded)
    edited["sessions"][0]["messages"][-1]["payload"]["n"] = -1
    yield from (put_state([edited]), verify("c1"))
