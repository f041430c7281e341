"""Valid cassettes and batches, at random."""

from typing import Any

from statecert.models.replay.capture import extract
from statecert.models.replay.documents import ids_of, messages
from statecert.models.replay.identity import MINTED_KEYS, places
from statecert.models.replay.paths import TOKEN, map_paths, segments
from statecert.models.step import Json
from statecert.strategies import awkward
from statecert.strategies.dice import Dice
from statecert.strategies.replay import shapes
from statecert.strategies.replay.shapes import Draft, copied
from statecert.strategies.replay.theme import Theme

PATH_KEYS = ("path", "filePath", "PATH", "old_path_name")
VOLATILE_LOOKING_KEYS = ("seq", "seq", "id", "createdAt", "durationMs")
"""Of these only a payload's own `seq` is ignored."""
TEXT_KEYS = ("text", "id", "agentTargetId")
"""Payload keys that hold no reference, whatever they look like."""
PADDINGS = (" {}", "{} ", "\t{}\n", "  {}\r\n")

SUFFIXES = (
    *("", "/src", "/src/a.py", "/..x", "/x..", "/...", "/.git", "/~", f"/{TOKEN}", "/replay/here"),
    *("/a b/caf\u00e9", "/cafe\u0301", "/Src/A", "/a%20b", "/%2e%2e", "/a\\b", "/a?b#c", "/$HOME"),
)
_NOT_TOKENS = ("src/a.py", "", f"{TOKEN}x", f"x/{TOKEN}", "${REPLAY}/a")
_SCALARS = (None, True, False, 0, 1, -1, *awkward.INTEGERS[-4:])
_OUTCOMES = ("completed", "completed", "failed", "canceled")


def decoys(anchor: str, target: str) -> tuple[Json, ...]:
    """Fields that look like a path, a target, a workspace or a reference, and are none."""
    return (
        *({"text": text} for text in (f"{TOKEN}/src", f"see {TOKEN}/../x", f"{TOKEN}/../x", f"{anchor}/src")),
        *({"text": text} for text in (target, "workspaceId")),
        *({key: target} for key in ("AgentTargetID", "agentTargetIdHint", "parentAgentTargetId", "xagentTargetId")),
        *({"agentTargetId": value} for value in (None, 1, {"name": target}, {"agentTargetId": target})),
        *({key: "x"} for key in ("workspaceIdea", "workspaceID", "workspace_id", "lastWorkspaceId", "userId")),
        *({key: "/x"} for key in ("cwdHint", "lastCwd", "pat", "dir")),
        *({"path": text} for text in ("file:x", "files://x", "https://example.com/x", "~/x", "a//b/")),
        {"url": "file:///etc/hosts"},
        {"paths": ["src/a.py"]},
        {"path": {"name": f"{TOKEN}/src", "at": "/x"}},
        {"requestId": "elsewhere"},
        {"input": {"callId": "elsewhere"}},
    )


class Recorder:
    def __init__(self, theme: Theme, dice: Dice) -> None:
        self.theme = theme
        self.dice = dice

    def batch(self, workspace: str) -> Draft:
        theme, dice = self.theme, self.dice
        profile = shapes.profile(workflows=dice.chance(85), issues=dice.chance(85))
        anchor = dice.pick(theme.anchors)
        count = dice.pick((1, 1, 2, 2, 3))
        if 0 < theme.long < 40 and dice.chance(25):
            count, theme.long = theme.long, 0
        issues = [shapes.issue(theme.fresh("issue"), self.text()) for _ in range(2)] if profile["issues"] else []
        cassettes = [self.cassette(profile, issues, anchor) for _ in range(count)]
        if dice.chance(50):
            self.share_workflow(cassettes)
        draft = Draft.of(*cassettes)
        draft.anchor = anchor
        return self.registered(draft.everywhere(profile=profile), workspace)

    def registered(self, draft: Draft, workspace: str) -> Draft:
        """The same cassettes for another workspace, with new rewrites, in any order."""
        dice = self.dice
        draft = draft.everywhere(workspaceId=workspace, userId=dice.pick(self.theme.users))
        for registration in draft.registrations:
            registration["rewrites"] = self.rewrites() if dice.chance(45) else {}
            for key in ("cassetteId", "rootSessionId", "workspaceId", "userId"):
                registration[key] = self.perhaps_padded(registration[key], 6)
        draft.registrations = dice.shuffled(draft.registrations)
        return draft

    def rewrites(self) -> dict[str, str]:
        """Three targets mapped among themselves give swaps, chains, cycles, fixed points and many-to-one."""
        runtime = [*self.theme.targets, "live"]
        return {
            self.perhaps_padded(recorded, 8): self.perhaps_padded(self.dice.pick(runtime), 8)
            for recorded in self.dice.some(self.theme.targets, 70)
        }

    def cassette(self, profile: Json, issues: list[Json], anchor: str) -> Json:
        dice = self.dice
        early = self.state(profile, issues)
        expected = copied(early)
        if dice.chance(50):
            self.continue_session(expected, dice.pick(expected["sessions"]), 1)
        recorded = shapes.cassette(self.theme.fresh("cassette"), self.loosened(early, anchor), expected)
        if dice.chance(25):
            recorded |= {"mode": "create", "initial": recorded["initial"] if dice.chance(30) else None}
        return recorded

    def state(self, profile: Json, issues: list[Json]) -> Json:
        """A state as a capture would give it."""
        theme, dice = self.theme, self.dice
        state = shapes.state(self.session(None), issues=copied(issues))
        sessions = state["sessions"]
        children = self.count(3)
        if 0 < theme.long < 40 and dice.chance(25):
            children, theme.long = theme.long, 0
        for _ in range(children):
            sessions.append(self.session(dice.pick(sessions)["id"] if dice.chance(50) else sessions[-1]["id"]))
        # Ids are shuffled so that a child may sort ahead of its parent.
        names = dict(zip(ids_of(sessions), dice.shuffled(ids_of(sessions)), strict=True))
        for session in sessions:
            session |= {"id": names[session["id"]], "parentId": names.get(session["parentId"])}
        for _ in range(self.count(2) if profile["workflows"] else 0):
            state["workflows"].append(self.workflow(dice.pick(sessions)["id"], dice.some(ids_of(issues), 60)))
        state = extract(state, sessions[0]["id"]) or state
        for session in state["sessions"]:
            for _ in range(self.count(2, extra=25)):
                self.continue_session(state, session, self.count(3, extra=25))
        if theme.long:
            self.lengthen(dice.pick(state["sessions"]))
        return state

    def session(self, parent: str | None) -> Json:
        return shapes.session(
            self.theme.fresh("session"),
            parent,
            agentTargetId=self.dice.pick(self.theme.targets),
            cwd=TOKEN if parent is None else self.path(),
            title=self.text(),
            settings=self.settings(),
        )

    def workflow(self, source: str, issue_ids: list[str]) -> Json:
        # Mostly sorted, since a backend that sorts links may answer every verify of others with that one difference.
        linked = sorted(issue_ids) if self.dice.chance(60) else issue_ids
        return shapes.workflow(self.theme.fresh("workflow"), source, *linked) | {
            "status": self.dice.pick(shapes.STATUSES)
        }

    def settings(self) -> Json:
        dice, theme = self.dice, self.theme
        settings = {key: self.setting() for key in dice.some(("model", "plan", "limit"), theme.detail)}
        if dice.chance(theme.detail // 2):
            settings |= dice.pick(({"agentTargetId": dice.pick(theme.targets)}, {"path": f"{TOKEN}/src"}, {"seq": 1}))
        return settings

    def continue_session(self, state: Json, session: Json, count: int) -> None:
        """Add a turn and some messages. Their ids are new in this state only, so other cassettes use them too."""
        dice = self.dice
        known = list(places(state))
        turns = sum(len(one["turns"]) for one in state["sessions"])
        turn = shapes.turn(self.theme.name("turn", turns)) | {"outcome": dice.pick(_OUTCOMES)}
        session["turns"].insert(dice.below(len(session["turns"]) + 1), turn)
        first = sum(1 for _ in messages(state["sessions"]))
        for n in dice.shuffled(range(first, first + count)):
            kind = dice.pick(("text", "tool_call"))
            turn_id = dice.pick(session["turns"])["id"]
            session["messages"].append(
                shapes.message(self.theme.name("message", n), turn_id, self.payload(known), kind)
            )

    def lengthen(self, session: Json) -> None:
        theme, turn_id = self.theme, "long-turn"
        session["turns"].append(shapes.turn(turn_id))
        if self.dice.chance(30):
            session["turns"] += [shapes.turn(f"long-t{n}") for n in range(theme.long)]
        session["messages"] += [shapes.message(f"long-m{n}", turn_id, {"n": n}) for n in range(theme.long)]
        if self.dice.chance(10):
            session["messages"][-1]["payload"]["text"] = awkward.HUGE_TEXT
        theme.long = 0

    def payload(self, known: list[str], depth: int = 0) -> Json:
        dice, theme = self.dice, self.theme
        payload: Json = {}
        for _ in range(1 + self.count(3, extra=15)):
            roll = dice.below(15)
            if roll < 3:
                payload[dice.pick(PATH_KEYS)] = self.path()
            elif roll < 5:
                payload["agentTargetId"] = self.perhaps_padded(dice.pick(theme.targets), 10)
            elif roll == 5:
                payload[dice.pick(("replyToId", "actionId"))] = dice.pick(known)
            elif roll == 6 and depth == 0:
                payload[dice.pick(MINTED_KEYS)] = theme.name("call", dice.below(3))
            elif roll == 7:
                payload[dice.pick(VOLATILE_LOOKING_KEYS)] = dice.below(3)
            elif roll == 8:
                payload |= dice.pick(decoys(dice.pick(theme.anchors), dice.pick(theme.targets)))
            elif roll < 12 and depth < 3:
                inner = self.payload(known, depth + 1)
                payload[dice.pick(("input", "files", "paths", "payload"))] = dice.pick(
                    (inner, inner, [inner], [[inner], {}])
                )
            elif roll == 12 and theme.confusing:
                payload |= dice.pick(
                    ({dice.pick(TEXT_KEYS): dice.pick(known)}, {"seenIds": known[:2]}, {"settings": {"plan": True}})
                )
            else:
                payload[dice.pick(theme.keys)] = self.value()
        return payload

    def value(self) -> Any:
        roll = self.dice.below(6)
        if roll < 3:
            return self.text()
        return self.dice.pick(_SCALARS) if roll < 5 else self.dice.pick(([], {}, [1, 2], [self.text(), None]))

    def setting(self) -> Any:
        return self.dice.pick(self.theme.setting_texts if self.dice.chance(50) else _SCALARS)

    def text(self) -> str:
        return self.dice.pick(self.theme.texts)

    def path(self) -> str:
        return TOKEN + self.dice.pick(SUFFIXES) if self.dice.chance(85) else self.dice.pick(_NOT_TOKENS)

    def loosened(self, state: Json, anchor: str) -> Json:
        """The state as a cassette may also have it: in any order, with detours in its paths."""
        dice = self.dice
        detours = ("/", "/.", "/a/..", f"/../{segments(anchor)[-1]}")

        def respell(path: str, anchor: str) -> str:
            if not path.startswith(TOKEN + "/") or not dice.chance(25):
                return path
            ending = dice.pick(("", "", "/", "/."))
            return self.perhaps_padded(TOKEN + dice.pick(detours) + path.removeprefix(TOKEN) + ending, 20)

        sessions = [map_paths(session, respell, anchor) for session in state["sessions"]]
        loose = copied(state | {"sessions": dice.shuffled(sessions), "workflows": dice.shuffled(state["workflows"])})
        if self.theme.strict and dice.chance(12):
            listed = dice.pick(loose["sessions"])["messages"]
            listed.insert(dice.below(len(listed) + 1), shapes.message("aside", None, {"text": self.text()}))
        return loose

    def share_workflow(self, cassettes: list[Json]) -> None:
        initials = self.dice.shuffled([one["initial"] for one in cassettes if one["mode"] == "continue"])
        giver = max(initials, key=lambda state: len(state["workflows"]), default=None)
        if giver is None or not giver["workflows"]:
            return
        shared = self.dice.pick(giver["workflows"])
        for taker in initials:
            if taker is not giver and self.dice.chance(80):
                taker["workflows"].append(dict(reversed(copied(shared).items())))
                missing = set(shared["issueIds"]) - set(ids_of(taker["issues"]))
                taker["issues"] += [copied(issue) for issue in giver["issues"] if issue["id"] in missing]

    def perhaps_padded(self, text: str, percent: int) -> str:
        return self.dice.pick(PADDINGS).format(text) if self.dice.chance(percent) else text

    def count(self, most: int, extra: int = 0) -> int:
        return sum(self.dice.chance(self.theme.detail + extra) for _ in range(most))
