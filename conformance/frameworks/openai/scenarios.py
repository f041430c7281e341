"""Traces of `openai-session` for situations that take more steps than the model's own search is likely to find."""

from typing import Any

from statecert.frameworks.openai.history import FIRST_SESSION, MAIN, REAL_TEXT


def _call(method: str, /, **args: Any) -> tuple[str, dict[str, Any]]:
    return method, {"session": FIRST_SESSION, **args}


_SAID_TWICE = [{"role": role, "content": "x"} for role in ("user", "assistant", "user")]
_DIALOGUE = _call("add_dialogue", count=6)
_BRANCH = _call("create_branch", turn=3, name="b1")

SCENARIOS = [
    [_DIALOGUE, *(_call("get_latest", limit=limit) for limit in (0, 1, 6, 7)), _call("pop_item"), _call("pop_item")],
    [_call("add_items", items=_SAID_TWICE), _call("pop_item"), _call("get_latest", limit=0)],
    [_call("add_items", items=[{"role": "user", "content": REAL_TEXT}]), _call("get_latest", limit=0)],
    [_call("add_dialogue", count=110), _call("get_latest", limit=101), _call("clear_session")],
    [_DIALOGUE, _BRANCH, _call("pop_on_branch"), _call("pop_on_branch"), _call("switch_to_branch", branch=MAIN)],
    [
        _DIALOGUE,
        _BRANCH,
        _call("delete_branch", branch="b1", force=False),
        _call("delete_branch", branch="b1", force=True),
        *[_call("create_branch_again", turn=2, name="b1")] * 3,
    ],
    [_DIALOGUE, _BRANCH, _call("clear_on_branch"), _DIALOGUE, *[_call("create_branch_again", turn=2, name="b1")] * 2],
    [_call("add_items", items=_SAID_TWICE), _call("create_branch_from_content", term="x", name="b1")],
]
