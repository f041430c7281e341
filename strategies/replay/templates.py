"""The write templates of the replay suite. The filler puts cassettes, which no read-back has to show."""

from functools import partial
from typing import Any

from statecert.models.trace import Step
from statecert.strategies.replay.shapes import (
    Draft,
    capture,
    continuing,
    message,
    put_state,
    session,
    state,
    turn,
    verify,
)
from statecert.strategies.templates import Template
from statecert.strategies.words import Word


def _draft(name: Any) -> Draft:
    return Draft.of(continuing(name, state(session("s1"))))


def _put(name: Any) -> Step:
    return Step("put_cassette", {"cassetteId": name, "cassette": continuing(name, state(session("s1")))})


def _prepare(name: str) -> Step:
    return _draft(name).everywhere(workspaceId=name).prepare()


def _carry(word: Word) -> list[list[Step]]:
    """Gives each word its own cassette, since the contract gives some keys a meaning and leaves others undefined."""
    name = word.beside("c1")
    messages = [message(f"m{n}", "t1", payload) for n, payload in enumerate([{"text": name}, *word.objects()])]
    recorded = state(session(name, title=name, turns=[turn("t1")], messages=messages))
    draft = Draft.of(continuing(name, recorded)).everywhere(workspaceId=name, userId=name)
    return [[*draft.puts()], [draft.prepare()]]


_template = partial(Template, filler=lambda _, name, __: _put(name))

TEMPLATES = (
    partial(_template, write=lambda _, name: _put(f"w{name}"), sequel=lambda _, name: [_prepare(f"w{name}")]),
    partial(_template, write=lambda _, name: _prepare(name), carry=_carry, changes=lambda: [verify("c1", "c1")]),
    partial(
        _template,
        opening=[_put("c1"), _draft("c1").prepare()],
        write=lambda _, name: put_state([state(session("s1", title=name))]),
        checks=lambda *_: [capture("s1")],
    ),
)
