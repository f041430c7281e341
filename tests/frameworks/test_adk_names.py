"""No name that the ADK suites send could lead a careless file store out of its folder."""

import pytest

from statecert.frameworks.adk import artifact, session

PART = {"text": "x"}
CALLS = {
    "save_artifact": (artifact, {"namespace": "", "name": "a/b", "part": PART, "metadata": None}),
    "delete_artifact": (artifact, {"namespace": "user:", "name": "a/b"}),
    "create_session": (session, {"initial": {}}),
    "delete_session": (session, {}),
}
UNSAFE = (
    *("", " ", ".", "..", "../a", "a/..", "a/../../b", "./a", "a/./b", " ..", ".. ", "a//b", "a/"),
    *("/a", " /a", "\\a", "..\\a", "~", "~/a", "C:a", "C:/a", "user:/a", "user:..", "file:///a"),
    *("%2e%2e", "%2Fa", "\uff0e\uff0e", "\uff0fa", "\u2025", "a\0", "\n/a"),
)


@pytest.mark.parametrize("call", CALLS)
def test_a_name_that_could_leave_the_folder_is_never_sent_even_from_a_saved_trace(call):
    module, others = CALLS[call]
    model, args = module.SUITE.model, {"app": "app1", "user": "u1", "session": "s1", **others}
    state = model.initial({}, True)
    assert model.resolve(state, call, args) == args
    for field in args.keys() & {"app", "user", "session", "name", "namespace"}:
        sent = [name for name in UNSAFE if model.resolve(state, call, args | {field: name}) is not None]
        assert sent == ([""] if field == "namespace" else []), field
