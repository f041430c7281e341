"""State-aware steps for the permissions suite: few sessions, few rules, and dots that have been used before."""

from collections.abc import Iterator
from itertools import product

from msgspec import to_builtins
from msgspec.structs import replace

from statecert.models.permissions.rows import BEHAVIORS, ORIGINS, Dot, Entry, spell, to_rows
from statecert.models.permissions.state import Permissions
from statecert.models.step import Json
from statecert.models.trace import Step, Trace
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Generator, Limits, kind_among
from statecert.strategies.permissions import steps
from statecert.strategies.permissions.scenarios import many_rows, scenarios, sweeps
from statecert.strategies.permissions.templates import TEMPLATES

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
_PLAIN_PARTS = {"tool": ("Bash", "Read", "Edit"), "command": ("ls", "pwd", "id", "env"), "match": ("exact",)}


class PermissionsGenerator(Generator[Permissions]):
    config: Json = {}
    scenarios, sweeps = staticmethod(scenarios), staticmethod(sweeps)
    templates = staticmethod(lambda limits: TEMPLATES)

    def __init__(self, choices: Choices, limits: Limits) -> None:
        family = awkward.family(choices)
        self._strict = limits.strict
        self._sessions = awkward.pool(choices, family, ("s1", "s2", "s3"))
        self._actors = awkward.pool(choices, family, ("a", "b", "c"))[: choices.pick((1, 2, 3))]
        tools = awkward.pool(choices, family, ("Bash", "Read", "Edit"))[: choices.pick((1, 1, 2))]
        commands = awkward.pool(choices, family, ("ls", "git status", "")) + list(awkward.texts(choices, ())[:1])
        behaviors = choices.pick(
            (BEHAVIORS, BEHAVIORS, ("allow", "deny"), ("allow", "ask"), ("allow",), ("deny", "ask"))
        )
        matches = choices.pick((("exact",), ("exact", "prefix")))
        spellings = [
            (choices.pick(commands), choices.pick(tools), choices.pick(matches))
            for _ in range(choices.pick((1, 2, 3, 5)))
        ]
        self._rules = [steps.rule(behavior, *spelling) for spelling in spellings for behavior in behaviors]
        self._times = awkward.texts(choices, ("t1", "t2", "2024-01-01T00:00:00.000Z"))
        self._counters = choices.pick((None, None, awkward.INTEGERS, choices.pick(awkward.INTEGER_TWINS)))
        self._hold_percent = choices.pick((0, 10, 25, 50)) if "hold" in limits.capabilities else 0
        # A machine has few examples, and Hypothesis already leaves the calls that can race out of many.
        self._move_hold_percent = 60 if "hold" in limits.capabilities else 0
        # A new grant settles a race at once, and hides what the backend makes of subtler ones.
        self._repeats_under_holds = choices.chance(40)
        self._size = awkward.size(choices, limits.sizes)
        self._kinds = choices.swarm(_WEIGHTS) + ["grant"] + ["bulk"] * (4 if self._size else 0)
        self._edits = choices.swarm({edit: _PAYLOAD_EDITS.count(edit) for edit in _PAYLOAD_EDITS})
        self.length = 8 if self._size > 30 else choices.pick((20, 40, 40, 40))

    def step(self, state: Permissions, choices: Choices) -> Step:
        return self._of_kind(choices.pick(self._kinds), state, choices, self._hold_percent)

    def move(self, method: str, state: Permissions, choices: Choices) -> Step:
        if method == "kept":
            return Step("kept", {"keep": choices.pick(list(state.kept))})
        kinds = [kind for kind in _KINDS[method] if kind != "bulk" or self._size]
        return self._of_kind(
            kind_among(kinds, self._kinds, choices), state, choices, self._move_hold_percent, method == "apply"
        )

    def offers(self, method: str, state: Permissions) -> bool:
        return method != "kept" or bool(state.kept)

    def _of_kind(
        self, kind: str, state: Permissions, choices: Choices, hold_percent: int, may_apply: bool = True
    ) -> Step:
        session = state.hold.session if state.hold and choices.chance(70) else self._session(state, choices)
        hold = state.hold is None and choices.chance(hold_percent)
        if may_apply and state.hold and self._repeats_under_holds and choices.chance(60):
            kind = choices.pick(("repeat", "repeat", "again"))
        if kind == "again" and state.owners:
            dot = self._used_dot(state, choices)
            owner, behavior, spelling = state.owners[dot][-1]
            rule = next((one for one in self._rules if (one["behavior"], one["rule"]) == (behavior, spelling)), None)
            return steps.apply(owner, rule or self._rules[0], self._add(dot, choices), hold)
        if kind == "restore":
            return steps.restore(session, self._payload(state, session, choices), hold)
        if kind == "end":
            return steps.end(session)
        if kind == "read":
            return steps.read(choices.pick(self._sessions))
        if kind == "keep":
            return steps.snapshot(session, choices.pick(("k1", "k2")))
        if kind == "bulk":
            return self._bulk(state, session, choices, hold, may_apply)
        hold = hold and choices.chance(40)
        entries = state.sessions.get(session)
        if kind == "repeat" and entries:
            dot, entry = choices.pick(list(entries.items()))
            return steps.apply(session, _rule_of(entry), self._add(dot, choices), hold)
        rule = choices.pick(self._rules)
        add = self._add(
            self._used_dot(state, choices) if kind == "reuse" else self._new_dot(state, choices, 0), choices
        )
        if kind != "spoil":
            return steps.apply(session, rule, add, hold)
        if choices.chance(65):
            return steps.apply(session, choices.pick(steps.RULE_SPOILERS)(rule), add, hold)
        if choices.chance(80):
            return steps.apply(session, rule, choices.pick(steps.ADD_SPOILERS)(add), hold)
        return steps.apply("", rule, add, hold)

    def contended(self, state: Permissions, choices: Choices) -> Step:
        open_sessions = [session for session in self._sessions if session not in state.sealed]
        session = choices.pick(open_sessions[:2]) if open_sessions else self._session(state, choices)
        roll = choices.below(16)
        if roll < 3:
            return steps.read(session)
        if roll < 4:
            return steps.end(session)
        if roll < 7:
            return steps.restore(session, self._payload(state, session, choices))
        # All clients see one state, so they often pick the same new dot.
        dot = self._actors[0], 1000 + 4 * len(state.owners) + choices.below(choices.pick((1, 4)))
        return steps.apply(session, choices.pick(self._rules[:2]), self._add(dot, choices))

    def _session(self, state: Permissions, choices: Choices) -> str:
        """Picks a session. An ended one is mostly replaced, or the trace would soon be all refusals."""
        session = choices.pick(self._sessions)
        if session in state.sealed and choices.chance(75):
            while session in state.sealed:
                session += "1"
        return session

    def _new_dot(self, state: Permissions, choices: Choices, offset: int) -> Dot:
        actor = choices.pick(self._actors)
        if self._counters and (dot := (actor, choices.pick(self._counters))) not in state.owners:
            return dot
        # The lowest free counter is shared with other actors, and is the one that a refused call last asked for.
        counter = max(len(state.owners) - 40, 0)
        while (actor, counter) in state.owners:
            counter += 1
        return actor, counter + offset

    def _used_dot(self, state: Permissions, choices: Choices) -> Dot:
        if not state.owners:
            return self._new_dot(state, choices, 0)
        dots = list(state.owners)
        return choices.pick(dots[-3:] if choices.chance(50) else dots)

    def _add(self, dot: Dot, choices: Choices) -> Json:
        return steps.add(dot[1], dot[0], choices.pick(ORIGINS), choices.pick(self._times))

    def _payload(self, state: Permissions, session: str, choices: Choices) -> list[Json]:
        """Returns what the session holds or held, or nothing, with a few edits."""
        roll = choices.below(8)
        entries = state.sessions.get(session, {}) if roll < 4 else {}
        if roll == 4 and state.kept:
            entries = choices.pick(list(state.kept.values()))[1]
        rows = to_rows(session, entries)
        for number in range(choices.pick((0, 1, 1, 2, 3))):
            self._edit(state, session, rows, choices, number)
        return rows

    def _edit(self, state: Permissions, session: str, rows: list[Json], choices: Choices, number: int) -> None:
        edit = choices.pick(self._edits)
        if edit in ("new", "reuse") or not rows:
            dot = self._used_dot(state, choices) if edit == "reuse" else self._new_dot(state, choices, number)
            _join(rows, steps.row(session, choices.pick(self._rules), self._add(dot, choices)))
            if edit != "spoil":
                return
        place = choices.below(len(rows))
        row = rows[place]
        adds = row["adds"]
        if edit == "shuffle" or not adds:
            rows[:] = choices.shuffled(rows)
            adds.reverse()
            return
        which = choices.below(len(adds))
        again = self._add((adds[which]["dot"]["actor"], adds[which]["dot"]["counter"]), choices)
        if edit == "retime":
            adds[which] = again
        elif edit == "repeat" and self._strict:
            if choices.chance(40):
                adds.append(again)
            else:
                rows.append(
                    {
                        **row,
                        "adds": [again if choices.chance(50) else self._add(self._new_dot(state, choices, 5), choices)],
                    }
                )
        elif edit == "spoil":
            self._spoil(session, rows, place, which, choices)
        else:
            if edit != "rebind" or choices.chance(50):
                del adds[which]
                if not adds:
                    del rows[place]
            if edit == "rebind":
                _join(rows, steps.row(session, choices.pick(self._rules), again))

    def _spoil(self, session: str, rows: list[Json], place: int, which: int, choices: Choices) -> None:
        row, roll = rows[place], choices.below(8)
        if roll < 3:
            rows[place] = choices.pick(steps.RULE_SPOILERS)(row)
        elif roll < 5:
            row["adds"][which] = choices.pick(steps.ADD_SPOILERS)(row["adds"][which])
        elif roll < 6:
            row["adds"] = []
        else:
            rows[place] = choices.pick(steps.scope_spoilers([s for s in self._sessions if s != session]))(row)

    def _bulk(self, state: Permissions, session: str, choices: Choices, hold: bool, may_apply: bool) -> Step:
        rule, first, actor = choices.pick(self._rules), 10_000 + len(state.owners), self._actors[0]
        roll = choices.below(4)
        if may_apply and roll == 0 and self._size < 200:
            spread = {"$n": session} if choices.chance(30) else session
            return Step("apply", steps.apply(spread, rule, steps.add({"$n": first}, actor)).args, times=self._size)
        return steps.restore(session, many_rows(session, rule, self._size, roll == 1, first, actor), hold)

    @staticmethod
    def simpler(trace: Trace) -> Iterator[Trace]:
        """Yields the trace with a plainer tool, command or match, which has to change in each rule's spelling too."""
        rules = [rule for step in trace.steps for rule in _rules_in(step.args)]
        for part, plain in _PLAIN_PARTS.items():
            used = dict.fromkeys(rule[part] for rule in rules)
            for old in used:
                plainer = plain[: plain.index(old)] if old in plain else plain
                # A failure may need two of them to differ.
                for new in dict.fromkeys([*plainer[:1], *[one for one in plainer if one not in used][:1]]):
                    yield _respelled(trace, {part: old}, {part: new})
        # A prefix may serve only to tell two rules apart, which another command does as well.
        unused = [one for one in _PLAIN_PARTS["command"] if all(rule["command"] != one for rule in rules)]
        for match, command in product(dict.fromkeys(rule["match"] for rule in rules), unused[:1]):
            if match != "exact":
                yield _respelled(trace, {"match": match}, {"match": "exact", "command": command})


def _rule_of(entry: Entry) -> Json:
    return {"behavior": entry[0], "rule": entry[1], "tool": entry[2], "match": entry[3], "command": entry[4]}


def _join(rows: list[Json], new: Json) -> None:
    for row in rows:
        if (row["behavior"], row["rule"]) == (new["behavior"], new["rule"]):
            if all(add["dot"] != new["adds"][0]["dot"] for add in row["adds"]):
                row["adds"] += new["adds"]
            return
    rows.append(new)


def _rules_in(args: Json) -> list[Json]:
    return [args["grant"]] if "grant" in args else args.get("rows", [])


def _respelled(trace: Trace, old: Json, new: Json) -> Trace:
    """Returns the trace with new parts in each rule that has the old ones. A misspelled rule keeps its spelling."""
    copies = [replace(step, args=to_builtins(step.args)) for step in trace.steps]
    for rule in (rule for step in copies for rule in _rules_in(step.args) if old.items() <= rule.items()):
        was_sound = rule["rule"] == spell(rule["tool"], rule["match"], rule["command"])
        rule.update(new)
        if was_sound:
            rule["rule"] = spell(rule["tool"], rule["match"], rule["command"])
    return Trace(trace.config, tuple(copies))
