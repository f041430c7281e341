"""The state of the `openai-session` model, and the items that a caller stores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from statecert import draw, expect
from statecert.frameworks.openai.items import stored_items

Item = dict[str, Any]

MAIN = "main"
FIRST_SESSION = "a"
"""Every store has this one. Others need a factory that takes a session id."""

REAL_TEXT = ' Gr\u00fc\u00dfe, "\u4e16\u754c" \U0001f44b\r\n\tIt\'s 100% in C:\\new_1 <b>&amp;</b>\n'
"""What people and models really write, with much that careless storage changes."""
TEXT = draw.texts()
_CALL_ID = draw.choice("call_1", "call_2")
# The SDK gives this one id to every item from a Chat Completions model.
_ITEM_ID = draw.choice("__fake_id__")


def _fixed(**fields: Any) -> dict[str, Any]:
    return {name: draw.choice(value) for name, value in fields.items()}


_MESSAGE = draw.records(role=draw.choice("user", "assistant"), content=TEXT)
_USER_MESSAGE = draw.records(**_fixed(role="user"), content=TEXT)
_INPUT_PART = draw.one_of(
    draw.records(**_fixed(type="input_text"), text=TEXT),
    draw.choice({"type": "input_image", "detail": "auto", "image_url": "data:image/png;base64,AAAA"}),
)
_OUTPUT_PART = draw.records(**_fixed(type="output_text", annotations=[]), text=TEXT)
_OTHER_ITEM = draw.one_of(
    draw.records(**_fixed(role="user"), content=draw.lists(_INPUT_PART, 1, 2)),
    draw.records(role=draw.choice("developer", "system"), content=TEXT),
    draw.records(
        **_fixed(type="message", role="assistant", status="completed"),
        id=_ITEM_ID,
        content=draw.lists(_OUTPUT_PART, 1, 2),
    ),
    draw.records(**_fixed(type="function_call", name="f", arguments='{"b": 1.0, "a": null}'), call_id=_CALL_ID),
    draw.records(**_fixed(type="function_call_output"), call_id=_CALL_ID, output=TEXT),
    draw.records(**_fixed(type="reasoning", summary=[]), id=_ITEM_ID, encrypted_content=draw.choice("gAAA=", None)),
    draw.samples(*stored_items(REAL_TEXT)),
)
ITEM = draw.one_of(_USER_MESSAGE, _MESSAGE, _OTHER_ITEM)


def dialogue(count: int) -> list[Item]:
    return [{"role": ("user", "assistant")[n % 2], "content": f"message {n}"} for n in range(count)]


@dataclass(frozen=True)
class Conversation:
    """A store without branches only ever has the main one."""

    branches: Mapping[Any, tuple[Item, ...]] = field(default_factory=lambda: {MAIN: ()})
    current: Any = MAIN
    used: frozenset[Any] = frozenset({MAIN})
    """Every branch id that it has had."""

    @property
    def items(self) -> tuple[Item, ...]:
        return self.branches[self.current]

    def holding(self, items: tuple[Item, ...]) -> "Conversation":
        return replace(self, branches={**self.branches, self.current: items})

    def turns(self) -> Iterator[tuple[int, int, Item]]:
        """Each user message of the current branch, after its number and its place."""
        places = (place for place, item in enumerate(self.items) if item.get("role") == "user")
        return ((number, place, self.items[place]) for number, place in enumerate(places, 1))


@dataclass(frozen=True)
class State:
    sessions: Mapping[str, Conversation] = field(default_factory=lambda: {FIRST_SESSION: Conversation()})
    last_session: str = field(default=FIRST_SESSION, compare=False)
    last_rule: str = field(default="history", compare=False)
    """Of the last write. A read that is wrong after it shows that this write was."""
    has_changed: bool = field(default=False, compare=False)
    """Whether the last write had something to do, which a wrong store could have left undone."""

    def after(self, rule: str, session: str, conversation: Conversation) -> "State":
        has_changed = conversation != self.sessions.get(session, Conversation())
        return State({**self.sessions, session: conversation}, session, rule, has_changed)

    def rule_of_reading(self, session: str) -> str:
        return self.last_rule if session == self.last_session else "isolation"

    def reading(self, session: str, reply: Any) -> Any:
        """Returns the reply to a read, under the rule that answers for it."""
        if session == self.last_session:
            return expect.under(self.last_rule, reply, tests=self.has_changed or self.last_rule == "own-list")
        return expect.under("isolation", reply, tests=self.has_changed)

    def reopened(self) -> "State":
        """Only the session object knows which branch is current."""
        return replace(self, sessions={name: replace(one, current=MAIN) for name, one in self.sessions.items()})
