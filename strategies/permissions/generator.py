"""State-aware steps for the permissions suite: few sessions, few rules, and dots that have been used before."""

from collections.abc import Callable, Iterator, Sequence

from statecert.models.permissions.rows import BEHAVIORS, ORIGINS, Dot, Entry, spell, to_rows
from statecert.models.permissions.state import Permissions
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.dice import Dice
from statecert.strategies.generator import Generator, Reach, kind_among
from statecert.strategies.lives import Life
from statecert.strategies.permissions import scenarios, steps
from statecert.strategies.permissions.lives import LIVES
from statecert.strategies.permissions.worded import worded
from statecert.strategies.renaming import map_objects, renamings
from statecert.strategies.words import Word

_WEIGHTS = {"grant": 6, "repeat": 2, "again": 1, "reuse": 3, "spoil": 1, "restore": 5, "end": 1, "read": 1, "keep": 1}
"""`repeat` is a live grant, `again` any earlier dot for its last owner, and `reuse` one for any owner."""
_KINDS = {
    "apply": ("grant", "repeat", "again", "reuse", "spoil"),
    "restore": ("restore", "bulk"),
    "end": ("end",),
    "read": ("read",),
    "snapshot": ("keep",),
}
_PAYLOAD_EDITS = ("drop", "drop", "new", "new", "reuse", "retime", "rebind", "spoil", "repeat", "shuffle")
_PLAIN = {
    ("session", "sessionId"): ("s1", "s2", "s3", "s4"),
    ("actor",): ("a", "b", "c"),
    ("counter",): (1, 2, 3, 4, 5, 6),
    ("createdAt",): ("t1", "t2", "t3"),
    ("keep",): ("k1", "k2"),
}


class PermissionsGenerator(Generator[Permissions]):
    config: Json = {}

    def __init__(self, dice: Dice, reach: Reach) -> None:
        family = awkward.family(dice)
        self._strict = reach.strict
        self._sessions = awkward.pool(dice, family, ("s1", "s2", "s3"))
        self._actors = awkward.pool(dice, family, ("a", "b", "c"))[: dice.pick((1, 2, 3))]
        tools = awkward.pool(dice, family, ("Bash", "Read", "Edit"))[: dice.pick((1, 1, 2))]
        commands = awkward.pool(dice, family, ("ls", "git status", "")) + list(awkward.texts(dice, ())[:1])
        behaviors = dice.pick((BEHAVIORS, BEHAVIORS, ("allow", "deny"), ("allow", "ask"), ("allow",), ("deny", "ask")))
        matches = dice.pick((("exact",), ("exact", "prefix")))
        spellings = [
            (dice.pick(commands), dice.pick(tools), dice.pick(matches)) for _ in range(dice.pick((1, 2, 3, 5)))
        ]
        self._rules = [steps.rule(behavior, *spelling) for spelling in spellings for behavior in behaviors]
        self._times = awkward.texts(dice, ("t1", "t2", "2024-01-01T00:00:00.000Z"))
        self._counters = dice.pick((None, None, awkward.INTEGERS, dice.pick(awkward.INTEGER_TWINS)))
        self._hold_percent = dice.pick((0, 10, 25, 50)) if "hold" in reach.capabilities else 0
        # A machine has few examples, and Hypothesis already leaves the calls that can race out of many.
        self._move_hold_percent = 60 if "hold" in reach.capabilities else 0
        # A new grant settles a race at once, and hides what the backend makes of subtler ones.
        self._repeats_under_holds = dice.chance(40)
        self._size = awkward.size(dice, reach.sizes)
        self._kinds = dice.swarm(_WEIGHTS) + ["grant"] + ["bulk"] * (4 if self._size else 0)
        self._edits = dice.swarm({edit: _PAYLOAD_EDITS.count(edit) for edit in _PAYLOAD_EDITS})
        self.length = 8 if self._size > 30 else dice.pick((20, 40, 40, 40))

    def step(self, state: Permissions, dice: Dice) -> Step:
        return self._of_kind(dice.pick(self._kinds), state, dice, self._hold_percent)

    def move(self, method: str, state: Permissions, dice: Dice) -> Step:
        if method == "kept":
            return Step("kept", {"keep": dice.pick(list(state.kept))})
        kinds = [kind for kind in _KINDS[method] if kind != "bulk" or self._size]
        return self._of_kind(
            kind_among(kinds, self._kinds, dice), state, dice, self._move_hold_percent, method == "apply"
        )

    def offers(self, method: str, state: Permissions) -> bool:
        return method != "kept" or bool(state.kept)

    def _of_kind(self, kind: str, state: Permissions, dice: Dice, hold_percent: int, may_apply: bool = True) -> Step:
        session = state.hold.session if state.hold and dice.chance(70) else self._session(state, dice)
        hold = state.hold is None and dice.chance(hold_percent)
        if may_apply and state.hold and self._repeats_under_holds and dice.chance(60):
            kind = dice.pick(("repeat", "repeat", "again"))
        if kind == "again" and state.owners:
            dot = self._used_dot(state, dice)
            owner, behavior, spelling = state.owners[dot][-1]
            rule = next((one for one in self._rules if (one["behavior"], one["rule"]) == (behavior, spelling)), None)
            return steps.apply(owner, rule or self._rules[0], self._add(dot, dice), hold)
        if kind == "restore":
            return steps.restore(session, self._payload(state, session, dice), hold)
        if kind == "end":
            return steps.end(session)
        if kind == "read":
            return steps.read(dice.pick(self._sessions))
        if kind == "keep":
            return steps.snapshot(session, dice.pick(("k1", "k2")))
        if kind == "bulk":
            return self._bulk(state, session, dice, hold, may_apply)
        hold = hold and dice.chance(40)
        entries = state.sessions.get(session)
        if kind == "repeat" and entries:
            dot, entry = dice.pick(list(entries.items()))
            return steps.apply(session, _rule_of(entry), self._add(dot, dice), hold)
        rule = dice.pick(self._rules)
        add = self._add(self._used_dot(state, dice) if kind == "reuse" else self._new_dot(state, dice, 0), dice)
        if kind != "spoil":
            return steps.apply(session, rule, add, hold)
        if dice.chance(65):
            return steps.apply(session, dice.pick(steps.RULE_SPOILERS)(rule), add, hold)
        if dice.chance(80):
            return steps.apply(session, rule, dice.pick(steps.ADD_SPOILERS)(add), hold)
        return steps.apply("", rule, add, hold)

    def contended(self, state: Permissions, dice: Dice) -> Step:
        open_sessions = [session for session in self._sessions if session not in state.sealed]
        session = dice.pick(open_sessions[:2]) if open_sessions else self._session(state, dice)
        roll = dice.below(16)
        if roll < 3:
            return steps.read(session)
        if roll < 4:
            return steps.end(session)
        if roll < 7:
            return steps.restore(session, self._payload(state, session, dice))
        # All clients see one state, so they often pick the same new dot.
        dot = self._actors[0], 1000 + 4 * len(state.owners) + dice.below(dice.pick((1, 4)))
        return steps.apply(session, dice.pick(self._rules[:2]), self._add(dot, dice))

    def _session(self, state: Permissions, dice: Dice) -> str:
        """An ended session is mostly replaced, or the trace would soon be all refusals."""
        session = dice.pick(self._sessions)
        if session in state.sealed and dice.chance(75):
            while session in state.sealed:
                session += "1"
        return session

    def _new_dot(self, state: Permissions, dice: Dice, offset: int) -> Dot:
        actor = dice.pick(self._actors)
        if self._counters and (dot := (actor, dice.pick(self._counters))) not in state.owners:
            return dot
        # The lowest free counter is shared with other actors, and is the one that a refused call last asked for.
        counter = max(len(state.owners) - 40, 0)
        while (actor, counter) in state.owners:
            counter += 1
        return actor, counter + offset

    def _used_dot(self, state: Permissions, dice: Dice) -> Dot:
        if not state.owners:
            return self._new_dot(state, dice, 0)
        dots = list(state.owners)
        return dice.pick(dots[-3:] if dice.chance(50) else dots)

    def _add(self, dot: Dot, dice: Dice) -> Json:
        return steps.add(dot[1], dot[0], dice.pick(ORIGINS), dice.pick(self._times))

    def _payload(self, state: Permissions, session: str, dice: Dice) -> list[Json]:
        """What the session holds or held, or nothing, with a few edits."""
        roll = dice.below(8)
        entries = state.sessions.get(session, {}) if roll < 4 else {}
        if roll == 4 and state.kept:
            entries = dice.pick(list(state.kept.values()))[1]
        rows = to_rows(session, entries)
        for number in range(dice.pick((0, 1, 1, 2, 3))):
            self._edit(state, session, rows, dice, number)
        return rows

    def _edit(self, state: Permissions, session: str, rows: list[Json], dice: Dice, number: int) -> None:
        edit = dice.pick(self._edits)
        if edit in ("new", "reuse") or not rows:
            dot = self._used_dot(state, dice) if edit == "reuse" else self._new_dot(state, dice, number)
            _join(rows, steps.row(session, dice.pick(self._rules), self._add(dot, dice)))
            if edit != "spoil":
                return
        place = dice.below(len(rows))
        row = rows[place]
        adds = row["adds"]
        if edit == "shuffle" or not adds:
            rows[:] = dice.shuffled(rows)
            adds.reverse()
            return
        which = dice.below(len(adds))
        again = self._add((adds[which]["dot"]["actor"], adds[which]["dot"]["counter"]), dice)
        if edit == "retime":
            adds[which] = again
        elif edit == "repeat" and self._strict:
            if dice.chance(40):
                adds.append(again)
            else:
                rows.append(
                    {**row, "adds": [again if dice.chance(50) else self._add(self._new_dot(state, dice, 5), dice)]}
                )
        elif edit == "spoil":
            self._spoil(session, rows, place, which, dice)
        else:
            if edit != "rebind" or dice.chance(50):
                del adds[which]
                if not adds:
                    del rows[place]
            if edit == "rebind":
                _join(rows, steps.row(session, dice.pick(self._rules), again))

    def _spoil(self, session: str, rows: list[Json], place: int, which: int, dice: Dice) -> None:
        row, roll = rows[place], dice.below(8)
        if roll < 3:
            rows[place] = dice.pick(steps.RULE_SPOILERS)(row)
        elif roll < 5:
            row["adds"][which] = dice.pick(steps.ADD_SPOILERS)(row["adds"][which])
        elif roll < 6:
            row["adds"] = []
        else:
            rows[place] = dice.pick(steps.scope_spoilers([s for s in self._sessions if s != session]))(row)

    def _bulk(self, state: Permissions, session: str, dice: Dice, hold: bool, may_apply: bool) -> Step:
        rule, first, actor = dice.pick(self._rules), 10_000 + len(state.owners), self._actors[0]
        roll = dice.below(4)
        if may_apply and roll == 0 and self._size < 200:
            spread = {"$n": session} if dice.chance(30) else session
            return Step("apply", steps.apply(spread, rule, steps.add({"$n": first}, actor)).args, times=self._size)
        return steps.restore(session, scenarios.many_rows(session, rule, self._size, roll == 1, first, actor), hold)

    @staticmethod
    def scenarios(reach: Reach) -> Iterator[Trace]:
        return scenarios.scenarios(reach)

    @staticmethod
    def sweeps(reach: Reach) -> Iterator[Trace]:
        return scenarios.sweeps(reach)

    @staticmethod
    def worded(reach: Reach, words: Sequence[Word]) -> Iterator[Trace]:
        yield worded(words)

    @staticmethod
    def lives(reach: Reach) -> Sequence[Callable[[], Life]]:
        return LIVES

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        yield from renamings(trace, _PLAIN)
        for field, plain in (("origin", "user"), ("createdAt", "t1")):
            yield _with_all(trace, field, plain)
        for renamed in renamings(
            trace, {("tool",): ("Bash", "Read", "Edit"), ("command",): ("ls", "pwd", "id", "env")}
        ):
            yield _respelled(trace, renamed)
        yield _respelled(trace, _with_all(trace, "match", "exact"))
        yield _with_all(trace, "behavior", "allow")


def _rule_of(entry: Entry) -> Json:
    return {"behavior": entry[0], "rule": entry[1], "tool": entry[2], "match": entry[3], "command": entry[4]}


def _join(rows: list[Json], new: Json) -> None:
    for row in rows:
        if (row["behavior"], row["rule"]) == (new["behavior"], new["rule"]):
            if all(add["dot"] != new["adds"][0]["dot"] for add in row["adds"]):
                row["adds"] += new["adds"]
            return
    rows.append(new)


def _with_all(trace: Trace, field: str, value: str) -> Trace:
    return map_objects(trace, lambda found: {**found, field: value} if field in found else found)


def _respelled(before: Trace, after: Trace) -> Trace:
    """`after` with each rule spelled from its new parts, where it was spelled from its old ones."""
    sound: list[bool] = []

    def note(found: Json) -> Json:
        if "rule" in found:
            sound.append(found["rule"] == spell(found["tool"], found["match"], found["command"]))
        return found

    map_objects(before, note)
    was_sound = iter(sound)

    def respell(found: Json) -> Json:
        if "rule" in found and next(was_sound):
            return {**found, "rule": spell(found["tool"], found["match"], found["command"])}
        return found

    return map_objects(after, respell)
