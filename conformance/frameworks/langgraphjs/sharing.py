"""Takes over what the Python suites declare, without the parts that JavaScript lacks."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from statecert.models.rules import Harms

Args = dict[str, Any]
Call = tuple[str, Args]

_JAVASCRIPT_WORDS = {
    "get_state_history": "getStateHistory",
    "get_state": "getState",
    "get_next_version": "getNextVersion",
    "max_depth": "maxDepth",
    "created_at": "createdAt",
    "updated_at": "updatedAt",
    "None": "nothing",
}


def rules_from(statements: Mapping[str, str], sources: Mapping[str, str]) -> dict[str, str]:
    """Returns the rules that `sources` names, each with its source in LangGraph.js in place of the Python one."""
    return {rule: f"{_in_javascript(statements[rule].partition(' (')[0])} ({sources[rule]})." for rule in sources}


def harms_from(harms: Harms, rules: Collection[str]) -> Harms:
    return {rule: (harm, _in_javascript(effect)) for rule, (harm, effect) in harms.items() if rule in rules}


def scenarios_from(scenarios: Iterable[Iterable[Call]], is_sent: Callable[[str, Args], bool]) -> list[list[Call]]:
    """Returns the scenarios without the calls that JavaScript lacks. Each comes twice, as its rules' hits need."""
    sent = ([(name, _without_flavour(args)) for name, args in calls if is_sent(name, args)] for calls in scenarios)
    return [calls for calls in sent if calls]


def audit_from(audit: Callable[[Any], Iterable[Args]]) -> Callable[[Any], list[Args]]:
    return lambda state: [_without_flavour(args) for args in audit(state)]


def _without_flavour(args: Args) -> Args:
    return {name: value for name, value in args.items() if name not in ("flavour", "via")}


def _in_javascript(sentence: str) -> str:
    for python, javascript in _JAVASCRIPT_WORDS.items():
        sentence = sentence.replace(python, javascript)
    return sentence
