"""The long lives of the replay suite. The filler puts cassettes, which no read-back has to show."""

from functools import partial
from typing import Any

from statecert.models.trace import Step
from statecert.strategies.replay.shapes import Draft, capture, continuing, put_state, session, state
from statecert.strategies.soak_tests import SoakTest


def _draft(name: Any) -> Draft:
    return Draft.of(continuing(name, state(session("s1"))))


def _put(name: Any) -> Step:
    return Step("put_cassette", {"cassetteId": name, "cassette": continuing(name, state(session("s1")))})


def _prepare(name: str) -> Step:
    return _draft(name).everywhere(workspaceId=name).prepare()


_soak_test = partial(SoakTest, filler=lambda _, name, __: _put(name))

SOAK_TESTS = (
    partial(_soak_test, write=lambda _, name: _put(f"w{name}"), sequel=lambda _, name: [_prepare(f"w{name}")]),
    partial(_soak_test, write=lambda _, name: _prepare(name)),
    partial(
        _soak_test,
        opening=[_put("c1"), _draft("c1").prepare()],
        write=lambda _, name: put_state([state(session("s1", title=name))]),
        checks=lambda *_: [capture("s1")],
    ),
)
