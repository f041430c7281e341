"""Comparing a captured state with the expected one, and the cases in which correct backends could disagree."""

from itertools import permutations, product
from math import factorial, prod
from typing import Any

from statecert.models.replay.difference import Difference, differences
from statecert.models.replay.documents import SECTIONS, fields, fingerprint, ids_of, map_strings, messages, trim
from statecert.models.replay.identity import is_reference_key, map_ids, places
from statecert.models.step import Json

_MOST_ORDERS = 48


def compare(expected: Json, actual: Json) -> list[Difference]:
    """Returns every meaningful difference. In these, an id is the tuple that says where it is declared."""
    if fingerprint(expected) == fingerprint(actual):
        return []
    return _between(_by_reference(expected), _by_reference(actual))


def compare_loosely(expected: Json, actual: Json) -> list[Difference]:
    """Returns what differs if any value of an object may be an id, and nothing in a list is one. Core allows that."""
    return _between(_by_value(expected), _by_value(actual))


def _by_reference(state: Json) -> Json:
    declared = places(state)
    return map_ids(state, lambda name: declared.get(name, name))


def _by_value(state: Json) -> Json:
    declared = places(state)
    labelled: Json = map_strings(state, lambda key, text, listed: text if listed else declared.get(text, text))
    # Such a comparison also overlooks most of what a payload has under `settings`.
    for _, part, _ in fields({"": [message["payload"] for message in messages(labelled["sessions"])]}):
        if isinstance(part, dict) and "settings" in part:
            part["settings"] = None
    return labelled


def _between(wanted: Json, got: Json) -> list[Difference]:
    for message in messages(wanted["sessions"] + got["sessions"]):
        message["payload"].pop("seq", None)
    for wanted_session, got_session in zip(wanted["sessions"], got["sessions"], strict=False):
        recorded, live = wanted_session["settings"], got_session["settings"]
        wanted_session["settings"] = {key: setting(value) for key, value in recorded.items()}
        got_session["settings"] = {key: setting(live.get(key)) for key in recorded}
    return list(differences(wanted, got))


def setting(value: Any) -> Any:
    """Returns what a setting means: None for every way of being unset."""
    if isinstance(value, str):
        value = trim(value)
    return None if value is False or value == "" else value


def needs_exactness(expected: Json, actual: Json) -> bool:
    """Tells whether a loose comparison could go wrong here."""
    issues = ids_of(expected["issues"]), ids_of(actual["issues"])
    if len(issues[0]) == len(issues[1]) and issues[0] != issues[1]:
        return True
    ids = places(expected).keys() | places(actual).keys()
    return _is_confusing(expected, ids) or _is_confusing(actual, ids)


def _is_confusing(state: Json, ids: set[str]) -> bool:
    texts = [workflow["status"] for workflow in state["workflows"]] + [issue["title"] for issue in state["issues"]]
    for session in state["sessions"]:
        texts += (session["agentTargetId"], session["cwd"], session["title"], *session["settings"].values())
        texts += [turn["outcome"] for turn in session["turns"]] + [message["kind"] for message in session["messages"]]
    for key, value, listed in fields({"": [message["payload"] for message in messages(state["sessions"])]}):
        if key == "settings":
            return True
        if isinstance(value, str) and (listed or not is_reference_key(key)):
            texts.append(value)
    return not ids.isdisjoint(texts)


def may_be_reordering(expected: Json, actual: Json) -> bool:
    """Tells whether states that differ might match with their sorted lists in another order, which is left open."""
    root, *children = actual["sessions"]
    lists = children, actual["workflows"], actual["issues"]
    orders = prod(factorial(len(items)) for items in lists)
    if orders == 1 or any(len(expected[section]) != len(actual[section]) for section in SECTIONS):
        return False
    found = compare(expected, actual)
    content = [one for one in found if tuple not in (type(one.wanted), type(one.got))]
    if not found or any(one.steps[:2] == ("sessions", 0) for one in content):
        return False
    # No order repairs the content of exactly one item. Settings are another matter, as they compare as subsets.
    if len({one.steps[:2] for one in content}) == 1 and all(one.steps[2] != "settings" for one in content):
        return False
    return orders > _MOST_ORDERS or any(
        not compare(expected, actual | {"sessions": [root, *others], "workflows": [*workflows], "issues": [*issues]})
        for others, workflows, issues in product(*map(permutations, lists))
    )
