"""The models against the contract's own examples, and their purity."""

import copy

import pytest

from statecert.backends.memory import MemoryBackend
from statecert.generate.explorer import explore
from statecert.models.fork.forking import cut
from statecert.models.registry.content import ids_of
from statecert.models.step import same_json
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import SUITES
from tests.support import context_on

SEARCH = {
    "properties": {"z": {"type": "integer"}, "\u00e9": {"type": "string"}, "Z": {"const": "a\nb"}},
    "type": "object",
}


@pytest.mark.parametrize(
    ("agent", "prompt", "digest"),
    [
        ("weather", "You are a forecaster.", "82a286d7f25e"),
        ("\u5929\u6c14", "Caf\u00e9 \U0001f326", "b99d55ddbb4e"),
        ("\u5929\u6c14", "Cafe\u0301 \U0001f326", "7ded5ae75db7"),
    ],
)
def test_prompt_ids(agent, prompt, digest):
    assert ids_of({"agents": {agent: prompt}, "tools": {}}, agent, agent) == {"promptId": digest, "toolId": None}


@pytest.mark.parametrize(
    ("name", "description", "parameters", "digest"),
    [
        ("get_weather", "Look up forecasts", {"type": "object", "properties": {}}, "cf98bec83b8d"),
        ("suche", "Gr\u00f6\u00dfe", SEARCH, "9386021290af"),
    ],
)
def test_tool_ids(name, description, parameters, digest):
    content = {"agents": {}, "tools": {name: {"description": description, "parameters": parameters}}}
    assert ids_of(content, name, name)["toolId"] == digest


@pytest.mark.parametrize(
    ("history", "turn", "length"),
    [
        ("", None, 0),
        ("", "a", None),
        ("AB", "a", 1),
        ("aBA", "b", None),
        ("aBA", "a", 3),
        ("Ab", "a", 1),
        ("Ab", None, None),
    ],
)
def test_the_cut(history, turn, length):
    """A capital letter ends its turn."""
    events = [{"turn": letter.lower(), "text": "", "end": letter.isupper()} for letter in history]
    assert cut(events, turn) == (None if length is None else events[:length])


def test_json_types_are_kept_apart():
    assert same_json({"a": [1, {"b": True}]}, {"a": [1.0, {"b": True}]})
    assert not same_json({"a": [1, {"b": True}]}, {"a": [1, {"b": 1}]})
    assert not same_json([0], [False])


@pytest.mark.parametrize("suite", SUITES)
def test_a_step_edits_nothing_that_it_is_given(suite, monkeypatch):
    model, steps = SUITES[suite].model, []
    step = model.step

    def watched(*arguments):
        steps.append((arguments, copy.deepcopy(arguments)))
        return step(*arguments)

    monkeypatch.setattr(model, "step", watched)
    with context_on(MemoryBackend, suite) as context:
        for seed in range(5):
            explore(context, Limits(True, context.capabilities, (6,)), str(seed))
    assert steps and all(given == before for given, before in steps)
