"""Judging what `dump` and `capture` show, and naming the rule behind a difference."""

from msgspec.structs import replace

from statecert.models.replay.capture import capture
from statecert.models.replay.difference import ABSENT, Difference, differences
from statecert.models.replay.documents import SECTIONS, fields, trim
from statecert.models.replay.links import sorted_as_in
from statecert.models.replay.paths import TOKEN, is_path_key
from statecert.models.replay.rewrites import TARGET
from statecert.models.replay.state import LastCall, Replays
from statecert.models.step import Accepted, Json, Violation

_FIELDS = {
    "sessions": ("id", "parentId", "agentTargetId", "cwd", "title", "settings", "turns", "messages"),
    "turns": ("id", "outcome"),
    "messages": ("id", "turnId", "kind", "payload"),
    "workflows": ("id", "sourceSessionId", "status", "issueIds"),
    "issues": ("id", "title"),
}

_REPEATED = " (repeated)"

# A shorter id could equal an unrelated extra field by chance.
_SHORTEST_TELLING_ID = 6


def judge_dump(state: Replays, shown: list[Json]) -> Accepted[Replays] | Violation:
    wanted = {name: _indexed(workspace.content) for name, workspace in state.workspaces.items()}
    listed = _by_id([workspace for workspace in shown if workspace["id"] not in state.wrecked])
    got = {name: _indexed(workspace) for name, workspace in listed.items()}
    if any(differences(wanted, got)):
        got = {name: _indexed(_known_content(workspace, "userId")) for name, workspace in listed.items()}
        for name in wanted.keys() & listed.keys():
            wanted[name] = _indexed(sorted_as_in(listed[name], state.workspaces[name].content))
        found = list(differences(wanted, got))
        if found:
            return _wrong(_dump_rule(state.last, found), found[0])
    return Accepted(replace(state, last=replace(state.last, hits=())), state.last.hits)


def judge_capture(state: Replays, params: Json, reply: Json) -> Accepted[Replays] | Violation:
    workspace = state.workspaces.get(params["workspaceId"])
    wanted = capture(workspace.content, params["rootSessionId"], workspace.anchor) if workspace else None
    state = replace(state, last=replace(state.last, rule=state.last.rule or "verify-detects"))
    if workspace is None or wanted is None:
        return Accepted(state) if reply["outcome"] == "refused" else Violation("verify-detects", "refused")
    if reply["outcome"] == "refused":
        return Violation("verify-accepts", "captured")
    shown = reply["state"]
    bindings = [name for name in (workspace.user, params["workspaceId"]) if len(name) >= _SHORTEST_TELLING_ID]
    wanted_values, shown_values = ([value for _, value, _ in fields(side)] for side in (wanted, shown))
    for name in bindings:
        if name in shown_values and name not in wanted_values:
            return Violation("owner-bound", f"a state that does not hold {name!r}")
    got = {key: shown[key] for key in wanted} | _indexed(_known_content(shown))
    for found in differences(wanted | _indexed(sorted_as_in(shown, wanted)), got):
        return _wrong(_rule_of_field(found) or "verify-accepts", found)
    for found in differences(wanted | _indexed(wanted), got) if state.strict else ():
        return _wrong("verify-exact", found)
    return Accepted(state, ("owner-bound", "portable-paths") if len(bindings) == 2 else ("portable-paths",))


def _by_id(items: list[Json]) -> dict[str, Json]:
    indexed: dict[str, Json] = {}
    for item in items:
        indexed[item["id"] + _REPEATED if item["id"] in indexed else item["id"]] = item
    return indexed


def _indexed(content: Json) -> Json:
    return {section: _by_id(content[section]) for section in SECTIONS}


def _known_content(content: Json, *session_fields: str) -> Json:
    return {
        section: [_known(section, item, session_fields if section == "sessions" else ()) for item in content[section]]
        for section in SECTIONS
    }


def _known(kind: str, item: Json, more: tuple[str, ...] = ()) -> Json:
    return {
        key: [_known(key, part) for part in item[key]] if key in _FIELDS else item[key] for key in _FIELDS[kind] + more
    }


def _wrong(rule: str, found: Difference) -> Violation:
    place = found.path.removeprefix("$.")
    at = place.rpartition(f".{found.key}")[0]
    if found.wanted is ABSENT:
        return Violation(rule, f"nothing at {place}", {}, {found.key: found.got}, at=at)
    got = {} if found.got is ABSENT else {found.key: found.got}
    return Violation(rule, f"{'another' if got else 'a'} value at {place}", {found.key: found.wanted}, got, at=at)


def _rule_of_field(found: Difference) -> str | None:
    """Returns the rule that looks after a string of a session, where one does."""
    if not (isinstance(found.wanted, str) and isinstance(found.got, str)):
        return None
    if found.key == TARGET:
        return "rewrites"
    if found.key == "cwd" or is_path_key(found.key) or (TOKEN in found.wanted) != (TOKEN in found.got):
        return "portable-paths"
    return None


def _dump_rule(last: LastCall, found: list[Difference]) -> str:
    if last.rule:
        return last.rule
    first = found[0]
    workspace, *inside = first.steps
    if any(one.steps[0] != last.workspace and trim(str(one.steps[0])) == last.workspace for one in found):
        return "one-target"
    if last.workspace is not None and workspace != last.workspace:
        return "fresh-workspace"
    if inside[2:] == ["userId"]:
        return "one-target" if trim(first.got) == first.wanted else "owner-bound"
    if len(inside) == 2 and (inside[0], str(inside[1]).removesuffix(_REPEATED)) in last.shared:
        return "prepare-atomic" if inside[0] == "sessions" else "merge"
    if _lost_turnless_message(first):
        return "restores-all-valid"
    is_cut_short = isinstance(first.got, list) and isinstance(first.wanted, list) and len(first.got) < len(first.wanted)
    if last.had_fault and (first.got is ABSENT or is_cut_short):
        return "prepare-atomic"
    if isinstance(first.got, str) and first.got in last.targets:
        return "rewrites"
    return _rule_of_field(first) or "restores-initial"


def _lost_turnless_message(found: Difference) -> bool:
    if found.steps[3:] == ("messages",):
        turnless = [[message for message in side if message["turnId"] is None] for side in (found.wanted, found.got)]
        return len(turnless[0]) > len(turnless[1])
    return found.steps[5:] == ("turnId",) and found.wanted is None
