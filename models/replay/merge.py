"""Merging the initial states of a batch."""

from msgspec import Struct

from statecert.models.replay.compare import setting
from statecert.models.replay.documents import SECTIONS, fingerprint, ids_of
from statecert.models.step import Json


class Merged(Struct, frozen=True):
    content: Json
    shared: frozenset[tuple[str, str]]
    """The section and id of each item that came more than once."""
    conflict: str | None
    """The rule that demands a refusal, if one does."""
    is_disputed: bool
    """Whether two copies of a session spell the same settings differently, which a backend may count as equal."""


def merge(states: list[Json]) -> Merged:
    copies: dict[tuple[str, str], list[Json]] = {}
    for state in states:
        for section in SECTIONS:
            for item in state[section]:
                copies.setdefault((section, item["id"]), []).append(item)
    shared = {key: items for key, items in copies.items() if len(items) > 1}
    broken = {_conflict_rule(section, items) for (section, _), items in shared.items() if _differ(items)}
    families = {(state["rootSessionId"], frozenset(ids_of(state["sessions"]))) for state in states}
    if len(families) > len({root for root, _ in families}):
        broken.add("prepare-atomic")
    content = {section: [items[0] for (kind, _), items in copies.items() if kind == section] for section in SECTIONS}
    conflict = next((rule for rule in ("merge", "prepare-atomic", "merge-order-free") if rule in broken), None)
    twins = [items for (section, _), items in shared.items() if section == "sessions" and _differ(items)]
    is_disputed = any(not _differ(list(map(_with_plain_settings, items))) for items in twins)
    return Merged(content, frozenset(shared), conflict, is_disputed)


def _with_plain_settings(session: Json) -> Json:
    meanings = {key: setting(value) for key, value in session["settings"].items()}
    return session | {"settings": {key: value for key, value in meanings.items() if value is not None}}


def _differ(items: list[Json]) -> bool:
    return len(set(map(fingerprint, items))) > 1


def _conflict_rule(section: str, items: list[Json]) -> str:
    if section != "sessions":
        return "merge"
    return "prepare-atomic" if _differ([{**item, "settings": None} for item in items]) else "merge-order-free"


def is_closed(content: Json) -> bool:
    """Tells whether every workflow has its source and its issues, and every issue a workflow."""
    workflows = content["workflows"]
    linked = {issue for workflow in workflows for issue in workflow["issueIds"]}
    sources = {workflow["sourceSessionId"] for workflow in workflows}
    return linked == set(ids_of(content["issues"])) and sources <= set(ids_of(content["sessions"]))
