"""Every awkward id, text and size, through every field that can hold one; every fault, in every place."""

from collections.abc import Iterator
from itertools import starmap

from statecert.models.replay.domain import trims_alike
from statecert.models.replay.paths import TOKEN
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.replay import faults
from statecert.strategies.replay.recording import SUFFIXES, decoys
from statecert.strategies.replay.shapes import (
    ANCHOR,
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

_MOST_OF_BOTH = 2000
"""Past this, only the turns or only the messages are many, to bound the peak of memory."""
_BATCH_WIDTHS = (12, 260)
"""Fewer than other lists get, because each cassette of a batch costs a call."""


def sweeps(limits: Limits) -> Iterator[Trace]:
    directed = [
        *(_ids(as_names(family)) for family in awkward.FAMILIES),
        *(_targets(as_names(family)) for family in awkward.FAMILIES),
        *_faults_in_a_large_batch(limits.strict),
        _lookalikes(),
        _texts(awkward.TEXTS),
        _texts((awkward.HUGE_TEXT,)),
        _integers(),
        *(_sizes(size, size) for size in limits.sizes if size <= _MOST_OF_BOTH),
        *(_sizes(*sizes) for size in limits.sizes if size > _MOST_OF_BOTH for sizes in ((size, 1), (1, size))),
        *map(_wide_batch, _BATCH_WIDTHS),
    ]
    return (Trace({}, tuple(steps)) for steps in directed)


def _ids(names: tuple[str, ...]) -> Iterator[Step]:
    """Uses each name as a cassette, a root and a workspace, and with a prefix as each of the other things."""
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


def _targets(names: tuple[str, ...]) -> Iterator[Step]:
    children = (session(f"child-{n}", "root", agentTargetId=name) for n, name in enumerate(names))
    draft = Draft.of(continuing("c1", state(session("root"), *children))).everywhere(rewrites={names[0]: "live"})
    yield from (*draft.puts(), draft.prepare())


def _faults_in_a_large_batch(strict: bool) -> Iterator[Iterator[Step]]:
    """Yields each fault in a batch of four cassettes with children. Those of the scenarios have only two roots."""

    def each(number: int, spoil: faults.Fault) -> Iterator[Step]:
        families = ([session(f"r{n}"), *(session(f"r{n}-{m}", f"r{n}") for m in range(4))] for n in range(4))
        draft = Draft.of(*(continuing(f"c{n}", state(*family)) for n, family in enumerate(families)))
        spoil(draft, Choices(bytes([number, 1])))
        yield from draft.puts()
        order = draft.registrations
        for first in range(len(order) if spoil in faults.BATCH_FAULTS else 1):
            yield Draft(draft.cassettes, order[first:] + order[:first], draft.anchor).prepare()

    spoilers = (*faults.BATCH_FAULTS, *faults.STATE_FAULTS["initial"], *(faults.STRICT_FAULTS if strict else ()))
    return starmap(each, enumerate(spoilers))


def _lookalikes() -> Iterator[Step]:
    """Yields every decoy and every spelling of a path, and each field that matters at a great depth."""

    def calling(*payloads: Json) -> Json:
        calls = [message(f"m{n}", "t1", payload, "tool_call") for n, payload in enumerate(payloads)]
        settings = {"agentTargetId": "A", "path": f"{TOKEN}/src"}
        return state(session("s1", settings=settings, turns=[turn("t1")], messages=calls))

    def deep(**field: str) -> Json:
        return faults.buried(field, Choices(b""), faults.DEEP)

    spellings = [{"path": TOKEN + suffix} for suffix in SUFFIXES]
    recorded = calling(*decoys(ANCHOR, "A"), *spellings, deep(path=TOKEN, agentTargetId="A"))
    loose = copied(recorded)
    loose["sessions"][0]["messages"].append(message("last", "t1", {"path": f"{TOKEN}/src/"}, "tool_call"))
    draft = Draft.of(continuing("c1", recorded)).everywhere(rewrites={"A": "B"})
    yield from (*draft.puts(), draft.prepare(), verify("c1"), capture("s1"))
    siblings = (f"{TOKEN}/../{name}/x" for name in ("HERE", "here2", "her"))
    others = [loose, calling(deep(path="/x")), calling(deep(workspaceId="x")), calling(deep(path=f"{TOKEN}/.."))]
    for number, other in enumerate([*others, *(calling({"path": path}) for path in siblings)], 2):
        draft = Draft.of(continuing(f"c{number}", other)).everywhere(workspaceId=f"space-{number}")
        yield from (*draft.puts(), draft.prepare())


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
    few = range(turns if turns <= _MOST_OF_BOTH else 1)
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


def _wide_batch(size: int) -> Iterator[Step]:
    """Yields a batch of many registrations. The last has as many rewrites, and a workflow with as many links."""
    names = sorted(map(str, range(size)))
    last = state(
        session("root"),
        *(session(f"s{name}", "root", agentTargetId=f"from-{name}") for name in names),
        workflows=[workflow("w1", "root", *(f"i{name}" for name in names))],
        issues=[issue(f"i{name}") for name in names],
    )
    others = (continuing(f"c{name}", state(session(f"r{name}"))) for name in names[1:])
    draft = Draft.of(*others, continuing("last", last))
    draft.registrations[-1]["rewrites"] = {f"from-{name}": f"to-{name}" for name in names}
    yield from (*draft.puts(), draft.prepare(), verify("last"), verify(f"c{names[-1]}"))
