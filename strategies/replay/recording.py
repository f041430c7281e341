"""Valid cassettes and batches, at random."""

from typing import Any

from statecert.models.replay.capture import extract
from statecert.models.replay.documents import ids_of, messages
from statecert.models.replay.identity import MINTED_KEYS, places
from statecert.models.replay.paths import TOKEN, map_paths, segments
from statecert.models.step import Json
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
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
    def __init__(self, theme: Theme, choices: Choices) -> None:
        self.theme = theme
        self.choices = choices

    def batch(self, workspace: str) -> Draft:
        theme, choices = self.theme, self.choices
        profile = shapes.profile(workflows=choices.chance(85), issues=choices.chance(85))
        anchor = choices.pick(theme.anchors)
        count = choices.pick((1, 1, 2, 2, 3))
        if 0 < theme.long < 40 and choices.chance(25):
            count, theme.long = theme.long, 0
        issues = [shapes.issue(theme.fresh("issue"), self.text()) for _ in range(2)] if profile["issues"] else []
        cassettes = [self.cassette(profile, issues, anchor) for _ in range(count)]
        if choices.chance(50):
            self.share_workflow(cassettes)
        draft = Draft.of(*cassettes)
        draft.anchor = anchor
        return self.registered(draft.everywhere(profile=profile), workspace)

    def registered(self, draft: Draft, workspace: str) -> Draft:
        """Returns the same cassettes for another workspace, with new rewrites, in any order."""
        choices = self.choices
        draft = draft.everywhere(workspaceId=workspace, userId=choices.pick(self.theme.users))
        for registration in draft.registrations:
            registration["rewrites"] = self.rewrites() if choices.chance(45) else {}
            for key in ("cassetteId", "rootSessionId", "workspaceId", "userId"):
                registration[key] = self.perhaps_padded(registration[key], 6)
        draft.registrations = choices.shuffled(draft.registrations)
        return draft

    def rewrites(self) -> dict[str, str]:
        """Maps three targets among themselves, which gives swaps, chains, cycles, fixed points and many-to-one."""
        runtime = [*self.theme.targets, "live"]
        return {
            self.perhaps_padded(recorded, 8): self.perhaps_padded(self.choices.pick(runtime), 8)
            for recorded in self.choices.some(self.theme.targets, 70)
        }

    def cassette(self, profile: Json, issues: list[Json], anchor: str) -> Json:
        choices = self.choices
        early = self.state(profile, issues)
        expected = copied(early)
        if choices.chance(50):
            self.continue_session(expected, choices.pick(expected["sessions"]), 1)
        recorded = shapes.cassette(self.theme.fresh("cassette"), self.loosened(early, anchor), expected)
        if choices.chance(25):
            recorded |= {"mode": "create", "initial": recorded["initial"] if choices.chance(30) else None}
        return recorded

    def state(self, profile: Json, issues: list[Json]) -> Json:
        """Draws a state as a capture would give it."""
        theme, choices = self.theme, self.choices
        state = shapes.state(self.session(None), issues=copied(issues))
        sessions = state["sessions"]
        children = self.count(3)
        if 0 < theme.long < 40 and choices.chance(25):
            children, theme.long = theme.long, 0
        for _ in range(children):
            sessions.append(self.session(choices.pick(sessions)["id"] if choices.chance(50) else sessions[-1]["id"]))
        # Ids are shuffled so that a child may sort ahead of its parent.
        names = dict(zip(ids_of(sessions), choices.shuffled(ids_of(sessions)), strict=True))
        for session in sessions:
            session |= {"id": names[session["id"]], "parentId": names.get(session["parentId"])}
        for _ in range(self.count(2) if profile["workflows"] else 0):
            state["workflows"].append(self.workflow(choices.pick(sessions)["id"], choices.some(ids_of(issues), 60)))
        state = extract(state, sessions[0]["id"]) or state
        for session in state["sessions"]:
            for _ in range(self.count(2, extra=25)):
                self.continue_session(state, session, self.count(3, extra=25))
        if theme.long:
            self.lengthen(choices.pick(state["sessions"]))
        return state

    def session(self, parent: str | None) -> Json:
        return shapes.session(
            self.theme.fresh("session"),
            parent,
            agentTargetId=self.choices.pick(self.theme.targets),
            cwd=TOKEN if parent is None else self.path(),
            title=self.text(),
            settings=self.settings(),
        )

    def workflow(self, source: str, issue_ids: list[str]) -> Json:
        # Mostly sorted, since a backend that sorts links may answer every verify of others with that one difference.
        linked = sorted(issue_ids) if self.choices.chance(60) else issue_ids
        return shapes.workflow(self.theme.fresh("workflow"), source, *linked) | {
            "status": self.choices.pick(shapes.STATUSES)
        }

    def settings(self) -> Json:
        choices, theme = self.choices, self.theme
        settings = {key: self.setting() for key in choices.some(("model", "plan", "limit"), theme.detail)}
        if choices.chance(theme.detail // 2):
            settings |= choices.pick(
                ({"agentTargetId": choices.pick(theme.targets)}, {"path": f"{TOKEN}/src"}, {"seq": 1})
            )
        return settings

    def continue_session(self, state: Json, session: Json, count: int) -> None:
        """Adds a turn and some messages. Their ids are new in this state only, so other cassettes use them too."""
        choices = self.choices
        known = list(places(state))
        turns = sum(len(one["turns"]) for one in state["sessions"])
        turn = shapes.turn(self.theme.name("turn", turns)) | {"outcome": choices.pick(_OUTCOMES)}
        session["turns"].insert(choices.below(len(session["turns"]) + 1), turn)
        first = sum(1 for _ in messages(state["sessions"]))
        for n in choices.shuffled(range(first, first + count)):
            kind = choices.pick(("text", "tool_call"))
            turn_id = choices.pick(session["turns"])["id"]
            session["messages"].append(
                shapes.message(self.theme.name("message", n), turn_id, self.payload(known), kind)
            )

    def lengthen(self, session: Json) -> None:
        theme, turn_id = self.theme, "long-turn"
        session["turns"].append(shapes.turn(turn_id))
        if self.choices.chance(30):
            session["turns"] += [shapes.turn(f"long-t{n}") for n in range(theme.long)]
        session["messages"] += [shapes.message(f"long-m{n}", turn_id, {"n": n}) for n in range(theme.long)]
        if self.choices.chance(10):
            session["messages"][-1]["payload"]["text"] = awkward.HUGE_TEXT
        theme.long = 0

    def payload(self, known: list[str], depth: int = 0) -> Json:
        choices, theme = self.choices, self.theme
        payload: Json = {}
        for _ in range(1 + self.count(3, extra=15)):
            roll = choices.below(15)
            if roll < 3:
                payload[choices.pick(PATH_KEYS)] = self.path()
            elif roll < 5:
                payload["agentTargetId"] = self.perhaps_padded(choices.pick(theme.targets), 10)
            elif roll == 5:
                payload[choices.pick(("replyToId", "actionId"))] = choices.pick(known)
            elif roll == 6 and depth == 0:
                payload[choices.pick(MINTED_KEYS)] = theme.name("call", choices.below(3))
            elif roll == 7:
                payload[choices.pick(VOLATILE_LOOKING_KEYS)] = choices.below(3)
            elif roll == 8:
                payload |= choices.pick(decoys(choices.pick(theme.anchors), choices.pick(theme.targets)))
            elif roll < 12 and depth < 3:
                inner = self.payload(known, depth + 1)
                payload[choices.pick(("input", "files", "paths", "payload"))] = choices.pick(
                    (inner, inner, [inner], [[inner], {}])
                )
            elif roll == 12 and theme.confusing:
                payload |= choices.pick(
                    (
                        {choices.pick(TEXT_KEYS): choices.pick(known)},
                        {"seenIds": known[:2]},
                        {"settings": {"plan": True}},
                    )
                )
            else:
                payload[choices.pick(theme.keys)] = self.value()
        return payload

    def value(self) -> Any:
        roll = self.choices.below(6)
        if roll < 3:
            return self.text()
        return self.choices.pick(_SCALARS) if roll < 5 else self.choices.pick(([], {}, [1, 2], [self.text(), None]))

    def setting(self) -> Any:
        return self.choices.pick(self.theme.setting_texts if self.choices.chance(50) else _SCALARS)

    def text(self) -> str:
        return self.choices.pick(self.theme.texts)

    def path(self) -> str:
        return TOKEN + self.choices.pick(SUFFIXES) if self.choices.chance(85) else self.choices.pick(_NOT_TOKENS)

    def loosened(self, state: Json, anchor: str) -> Json:
        """Returns the state as a cassette may also have it: in any order, with detours in its paths."""
        choices = self.choices
        detours = ("/", "/.", "/a/..", f"/../{segments(anchor)[-1]}")

        def respell(path: str, anchor: str) -> str:
            if not path.startswith(TOKEN + "/") or not choices.chance(25):
                return path
            ending = choices.pick(("", "", "/", "/."))
            return self.perhaps_padded(TOKEN + choices.pick(detours) + path.removeprefix(TOKEN) + ending, 20)

        sessions = [map_paths(session, respell, anchor) for session in state["sessions"]]
        loose = copied(
            state | {"sessions": choices.shuffled(sessions), "workflows": choices.shuffled(state["workflows"])}
        )
        if self.theme.strict and choices.chance(12):
            listed = choices.pick(loose["sessions"])["messages"]
            listed.insert(choices.below(len(listed) + 1), shapes.message("aside", None, {"text": self.text()}))
        return loose

    def share_workflow(self, cassettes: list[Json]) -> None:
        initials = self.choices.shuffled([one["initial"] for one in cassettes if one["mode"] == "continue"])
        giver = max(initials, key=lambda state: len(state["workflows"]), default=None)
        if giver is None or not giver["workflows"]:
            return
        shared = self.choices.pick(giver["workflows"])
        for taker in initials:
            if taker is not giver and self.choices.chance(80):
                taker["workflows"].append(dict(reversed(copied(shared).items())))
                missing = set(shared["issueIds"]) - set(ids_of(taker["issues"]))
                taker["issues"] += [copied(issue) for issue in giver["issues"] if issue["id"] in missing]

    def perhaps_padded(self, text: str, percent: int) -> str:
        return self.choices.pick(PADDINGS).format(text) if self.choices.chance(percent) else text

    def count(self, most: int, extra: int = 0) -> int:
        return sum(self.choices.chance(self.theme.detail + extra) for _ in range(most))
