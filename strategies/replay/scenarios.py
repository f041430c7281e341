"""Directed traces: every fault, every guise and every edit once, and the cases that chance seldom builds."""

from collections.abc import Callable, Iterable, Iterator

from statecert.models.replay.paths import TOKEN
from statecert.models.replay.rewrites import rewritten
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits
from statecert.strategies.replay import faults, outcomes
from statecert.strategies.replay.recording import TEXT_KEYS, VOLATILE_LOOKING_KEYS
from statecert.strategies.replay.shapes import (
    ANCHOR,
    STATUSES,
    WORKSPACE,
    Draft,
    capture,
    cassette,
    continuing,
    issue,
    message,
    profile,
    put_state,
    session,
    state,
    turn,
    verify,
    workflow,
)

_OTHER = "space-2"
_TEXT_FIELDS = (("sessions", "title"), ("sessions", "settings"), ("workflows", "status"), ("issues", "title"))


def scenarios(limits: Limits) -> Iterator[Trace]:
    directed = [
        _first_check(),
        _restores(),
        _workspaces(),
        _namesakes(limits.strict),
        _profiles(),
        _rewrites(),
        _paths(),
        _statuses(),
        _link_orders(),
        _repeated_calls(),
        *_verdicts(limits.strict),
    ]
    directed += (*_near_misses(), *_refusals(faults.BATCH_FAULTS))
    for spoilers in faults.STATE_FAULTS.values():
        directed += _refusals(spoilers)
    if limits.strict:
        directed += [_turnless(), *_refusals(faults.STRICT_FAULTS, reverse=True), *_exactness()]
        if "faults" in limits.capabilities:
            directed += _failing_writes()
    return (Trace({}, tuple(steps)) for steps in directed)


def _talk(*payloads: Json, kind: str = "text", root: str = "s1") -> Json:
    listed = [message(f"m{n}", "t1", payload, kind) for n, payload in enumerate(payloads, 1)]
    return state(session(root, turns=[turn("t1")], messages=listed))


def _rich() -> Json:
    """Returns a state on which every guise and every edit has something to work."""
    nested = {"input": {"path": f"{TOKEN}/a.py", "flags": [1, 2], "dry": True, "depth": 1, "limit": None}}
    root = session(
        "s1",
        title="Caf\u00e9",
        settings={"model": "small", "plan": False, "limit": 1, "note": ""},
        turns=[turn("t1"), turn("t2") | {"outcome": "failed"}],
        messages=[
            message("m1", "t1", {"text": "Hello", "seq": 1, "actionId": "t2"}),
            message("m2", "t2", {"callId": "k1", "operationId": "k2", "replyToId": "m1", **nested}, "tool_call"),
        ],
    )
    return state(
        root,
        session("s2", "s3", cwd=f"{TOKEN}/src", turns=[turn("t3")], messages=[message("m3", "t3", {"text": "Done"})]),
        session("s3", "s1", title="Child"),
        workflows=[workflow("w1", "s1", "i1", "i2"), workflow("w2", "s3", "i2")],
        issues=[issue("i1", "First"), issue("i2", "Second")],
    )


def _pair() -> Draft:
    return Draft.of(continuing("c1", _talk({"text": "a"})), continuing("c2", _talk({"text": "b"}, root="s2")))


def _first_check() -> Iterator[Step]:
    draft = Draft.of(cassette("c1", state(session("s1")), _talk({"text": "hello"})))
    yield from (*draft.puts(), draft.prepare(), put_state([_talk({"text": "hello"})]), verify("c1"), capture("s1"))
    yield Step("dump")


def _restores() -> Iterator[Step]:
    shared = dict(reversed(_rich()["workflows"][0].items()))
    sharing = state(session("s4"), workflows=[shared], issues=_rich()["issues"])
    unused = cassette("c3", state(session("s5")), state(session("s5"))) | {"mode": "create"}
    draft = Draft.of(continuing("c1", _rich()), cassette("c2", sharing, state(session("s4"))), unused)
    yield from (*draft.puts(), draft.prepare(), verify("c1"), verify("c2"), verify("c3"), capture("s1"))
    yield draft.reversed().everywhere(workspaceId=_OTHER, userId="user-2").prepare()
    yield from (capture("s1", _OTHER), capture("s4", _OTHER))


def _workspaces() -> Iterator[Step]:
    """Yields padded ids, an empty workspace that still exists, and verify among neighbours."""
    first, second = _pair().cassettes.values()
    created = Draft.of(cassette("c3", None, _talk({"text": "c"}))).everywhere(workspaceId=_OTHER)
    padded = Draft.of(first).everywhere(cassetteId=" c1", rootSessionId="s1\t", workspaceId=f" {WORKSPACE} ")
    yield from (*_pair().puts(), *created.puts(), Draft({}, []).prepare(), verify("c1"))
    yield from (padded.everywhere(userId="user-1\n").prepare(), created.prepare(), verify(" c1 "))
    yield from (Draft.of(second).prepare(), Draft.of(second).everywhere(workspaceId=f"{_OTHER} ").prepare())
    yield from (verify("c1"), verify("c2"), verify("c3"), verify("c3", _OTHER), verify("nothing"))
    yield from (capture("s2"), capture("s1", _OTHER), capture("s1", "nowhere"))
    yield from (put_state([_talk({"text": "c"})], _OTHER), verify("c3", _OTHER), verify("c1"))
    mixed = _pair().everywhere(workspaceId="space-3")
    mixed.registrations[1] |= {"workspaceId": " space-3", "userId": "user-1 "}
    yield mixed.prepare()


def _namesakes(strict: bool) -> Iterator[Step]:
    """Yields two workspaces in which each id stands for something else. At strict, so do turn ids in two sessions."""
    other = _rich()
    for item in (*other["sessions"], *other["issues"]):
        item["title"] = "Other"
    other["workflows"][0] |= {"status": "accepted", "issueIds": ["i2"]}
    other["workflows"][1] |= {"issueIds": ["i1"]}
    other["sessions"][1]["messages"][0]["payload"] = {"text": "Other"}
    if strict:
        other["sessions"][2] |= {"turns": [turn("t2")], "messages": [message("m1", "t2", {"text": "Other"})]}
    first, second = Draft.of(continuing("c1", _rich())), Draft.of(continuing("c2", other))
    yield from (*first.puts(), *second.puts(), first.prepare(), second.everywhere(workspaceId=_OTHER).prepare())
    yield from (verify("c1"), capture("s1", _OTHER), put_state([state(session("s1"))], _OTHER), verify("c1"))


def _profiles() -> Iterator[Step]:
    bare, working = state(session("s1")), state(session("s1"), workflows=[workflow("w1", "s1")])
    narrow = Draft.of(continuing("c1", bare)).everywhere(profile=profile(False, False))
    wider = Draft.of(continuing("c2", working)).everywhere(profile=profile(True, False), workspaceId=_OTHER)
    yield from (*narrow.puts(), narrow.prepare(), verify("c1"), put_state([working]), verify("c1"))
    yield from (*wider.puts(), wider.prepare(), verify("c2", _OTHER))


def _rewrites() -> Iterator[Step]:
    payload = {"agentTargetId": "B", "effects": [{"agentTargetId": " A "}, {"agentTargetId": "C"}], "text": "A"}
    draft = Draft.of(continuing("c1", _talk(payload)), continuing("c2", _talk(payload, root="s2")))
    yield from draft.puts()
    for number, table in enumerate(({"A": "B", "B": "C"}, {"A": "B", " B": "A "}, {}), 1):
        workspace = f"space-{number}"
        one = draft.everywhere(workspaceId=workspace)
        one.registrations[number % 2]["rewrites"] = table
        yield from (one.prepare(), verify("c1", workspace), verify("c2", workspace))
    recorded = _talk(payload, root="s2")
    yield from (
        put_state([recorded]),
        verify("c2"),
        put_state([rewritten(recorded, {"A": "B", "B": "C"})]),
        verify("c2"),
    )


def _paths() -> Iterator[Step]:
    def recorded(*suffixes: str) -> Json:
        prose = {"text": f"{TOKEN}/../x", "note": f"{ANCHOR}/a"}
        files = [{"filePath": TOKEN + suffix} for suffix in suffixes]
        made = _talk({"PATH": f"{TOKEN}x", "input": {"files": files}, **prose}, kind="tool_call")
        made["sessions"][0]["messages"].append(message("m2", "t1", {"path": f"{TOKEN}/a", **prose}))
        return made

    expected = recorded("", "/b", "/etc", "/..x", "/c")
    draft = Draft.of(cassette("c1", recorded("", "/a/../b", "//etc", "/..x", "/../here/c "), expected))
    yield from (*draft.puts(), draft.prepare(), verify("c1"), capture("s1"))
    moved = draft.everywhere(workspaceId=_OTHER)
    moved.anchor = "/a b/$&\\1/here/"
    yield from (moved.prepare(), verify("c1", _OTHER), verify("c1"))
    glued = put_state([expected])
    glued.args["sessions"][0]["messages"][0]["payload"]["input"]["files"][1]["filePath"] = f"{ANCHOR}b"
    yield from (glued, verify("c1"))
    sibling = put_state([expected])
    sibling.args["sessions"][0]["messages"][0]["payload"]["PATH"] = f"{ANCHOR}x"
    yield from (sibling, verify("c1"))


def _statuses() -> Iterator[Step]:
    def recorded(statuses: Iterable[str]) -> Json:
        workflows = [workflow(f"w{n}", "s1") | {"status": status} for n, status in enumerate(statuses, 1)]
        return state(session("s1"), workflows=workflows)

    draft = Draft.of(continuing("c1", recorded(STATUSES)))
    yield from (*draft.puts(), draft.prepare(), verify("c1"), capture("s1"))
    for place in range(len(STATUSES)):
        yield from (
            put_state([recorded([*STATUSES[:place], STATUSES[place - 1], *STATUSES[place + 1 :]])]),
            verify("c1"),
        )


def _link_orders() -> Iterator[Step]:
    """Yields links in order and out of it, on either side of a verify."""

    def linking(*names: str) -> Json:
        return state(session("s1"), workflows=[workflow("w1", "s1", *names)], issues=list(map(issue, sorted(names))))

    orders = linking("i2", "i3", "i1"), linking("i1", "i2", "i3")
    for number, recorded in enumerate(orders, 1):
        name, workspace = f"c{number}", f"space-{number}"
        draft = Draft.of(continuing(name, recorded)).everywhere(workspaceId=workspace)
        yield from (*draft.puts(), draft.prepare(), verify(name, workspace), capture("s1", workspace))
        yield from (put_state([orders[number % 2]], workspace), verify(name, workspace))


def _repeated_calls() -> Iterator[Step]:
    """Yields one `callId` twice in a turn, which a restore may refuse, and similar states, which it may not."""
    twins = _talk({"callId": "k1"}, {"callId": "k1"}, kind="tool_call")
    apart = _talk({"callId": "k1", "operationId": "k2"}, {"operationId": "k2"}, {"callId": "k1"}, kind="tool_call")
    apart["sessions"][0]["turns"].append(turn("t2"))
    apart["sessions"][0]["messages"][2]["turnId"] = "t2"
    for number, (initial, expected) in enumerate(((apart, apart), (None, twins), (twins, twins)), 1):
        name, workspace = f"c{number}", f"space-{number}"
        draft = Draft.of(cassette(name, initial, expected)).everywhere(workspaceId=workspace)
        yield from (*draft.puts(), draft.prepare(), put_state([expected], workspace), verify(name, workspace))


def _verdicts(strict: bool) -> Iterator[Iterator[Step]]:
    def each(changes: Iterable[outcomes.Change]) -> Iterator[Step]:
        draft = Draft.of(cassette("c1", None, _rich()))
        yield from (*draft.puts(), draft.prepare())
        for number, change in enumerate(changes):
            outcome = _rich()
            change(outcome, Choices(bytes([number])))
            yield from (put_state([outcome]), verify("c1"))

    yield each(outcomes.GUISES + outcomes.STRICT_GUISES if strict else outcomes.GUISES)
    yield from (each(outcomes.EDITS[start::4]) for start in range(4))


def _near_misses() -> Iterator[Iterator[Step]]:
    """Yields every near miss of every type of value, in a payload and in the settings."""

    def each(build: Callable[[Json], Json], recorded: Json) -> Iterator[Step]:
        draft = Draft.of(cassette("c1", None, build(recorded)))
        yield from (*draft.puts(), draft.prepare())
        for key, value in recorded.items():
            for other in outcomes.near_misses(value)[: 1 if key in VOLATILE_LOOKING_KEYS else None]:
                yield from (put_state([build(recorded | {key: other})]), verify("c1"))

    scalars = {"text": "Caf\u00e9 au\nlait", "on": True, "off": False, "one": 1, "zero": 0}
    yield each(_talk, scalars | {"none": None, "list": [], "object": {}, "requestId": 1, "seq": 1})
    yield each(lambda fields: _talk({"input": fields}), dict.fromkeys(("requestId", "callId"), "elsewhere"))
    yield each(lambda fields: _talk({"payload": fields}), dict.fromkeys(VOLATILE_LOOKING_KEYS, 1))
    yield each(_talk, dict.fromkeys(VOLATILE_LOOKING_KEYS, 1))
    yield each(lambda fields: state(session("s1", settings=fields)), scalars)


def _refusals(spoilers: tuple[faults.Fault, ...], reverse: bool = False) -> Iterator[Iterator[Step]]:
    """Yields a few faults to a trace, then the valid batch that they were all made from."""

    def each(start: int) -> Iterator[Step]:
        for number, spoil in enumerate(spoilers[start : start + 6], start):
            draft = faults.apart(_pair(), f"!{number}")
            spoil(draft, Choices(bytes([number])))
            yield from (*draft.puts(), draft.prepare())
            if reverse or len(draft.registrations) > 2:
                yield draft.reversed().prepare()
        yield from (*_pair().puts(), _pair().prepare())

    return map(each, range(0, len(spoilers), 6))


def _turnless() -> Iterator[Step]:
    recorded = _talk({"text": "a"})
    recorded["sessions"][0]["messages"].append(message("m2", None, {"text": "aside"}))
    draft = Draft.of(continuing("c1", recorded))
    yield from (*draft.puts(), draft.prepare(), verify("c1"))


def _named_like_a_turn(field: tuple[str, str]) -> Iterator[Step]:
    def recorded(turn_id: str, text: str) -> Json:
        made = state(session("s1", turns=[turn(turn_id)]), workflows=[workflow("w1", "s1", "i1")], issues=[issue("i1")])
        section, key = field
        made[section][0][key] = {"model": text} if key == "settings" else text
        return made

    old, new = ("accepted", "rejected") if field[1] == "status" else ("t1", "t9")
    draft = Draft.of(cassette("c1", None, recorded(old, old)))
    yield from (*draft.puts(), draft.prepare())
    for text in (old, new):
        yield from (put_state([recorded(new, text)]), verify("c1"))


def _exactness() -> Iterator[Iterator[Step]]:
    def renamed(payload: Json) -> Json:
        return state(session("s1", turns=[turn("t1")], messages=[message("m9", "t1", payload)]))

    def each(expected: Json, *actual: Json) -> Iterator[Step]:
        draft = Draft.of(cassette("c1", None, _talk(expected)))
        yield from (*draft.puts(), draft.prepare())
        for payload in actual:
            yield from (put_state([renamed(payload)]), verify("c1"))

    yield from (each({key: "m1"}, {key: "m1"}, {key: "m9"}) for key in TEXT_KEYS)
    yield from map(_named_like_a_turn, _TEXT_FIELDS)
    yield each({"seenIds": ["m1"]}, {"seenIds": ["m9"]}, {"seenIds": ["t1"]})
    yield each({"settings": "safe"}, {"settings": "safe"}, {"settings": "other"})
    yield each({"settings": {"plan": False}}, {"settings": {}}, {"settings": {"plan": False, "extra": 1}})


def _failing_writes() -> Iterator[Iterator[Step]]:
    draft = Draft.of(continuing("c1", _rich()), continuing("c2", _talk({"text": "b"}, root="s4")))

    def each(numbers: Iterable[int]) -> Iterator[Step]:
        yield from draft.puts()
        for number in numbers:
            yield from (draft.prepare(fault=number), verify("c1"))
        yield from (draft.prepare(), verify("c1"))

    def retried_with_another_batch() -> Iterator[Step]:
        other = Draft.of(continuing("c3", state(session("s5"))))
        yield from (*draft.puts(), *other.puts())
        for number in range(1, 9):
            failing, retry = (one.everywhere(workspaceId=f"space-{number}") for one in (draft, other))
            yield from (failing.prepare(fault=number), retry.prepare(), verify("c1", f"space-{number}"))

    yield retried_with_another_batch()
    # The first number past the backend's last write succeeds, and the model skips the rest.
    yield each(range(1, 25))
    yield from (each([number]) for number in (1, 2, 3, 4))
