"""The small pools that one trace draws its ids and text from."""

from collections import Counter

from statecert.models.replay.domain import is_name, trims_alike
from statecert.strategies import awkward
from statecert.strategies.choices import Choices
from statecert.strategies.generator import Limits

PLAIN_PREFIXES = {
    "workspace": "space-",
    "user": "user-",
    "cassette": "c",
    "target": "agent-",
    "session": "s",
    "turn": "t",
    "message": "m",
    "call": "k",
    "workflow": "w",
    "issue": "i",
}

# These share one namespace inside a state, so at most one of them gets a family's ids as they are.
_INSIDE_STATES = ("session", "turn", "message", "workflow", "issue", "target")

_ANCHORS = (
    "/replay/here",
    "/replay/here2",
    "/replay/here/below",
    "/replay/two words",
    "/replay/caf\u00e9",
    "/replay/Mixed.Case",
    "/replay/a$&b\\1%s",
    "/replay/a+(b)[c]",
    "/replay/trailing/",
    "/replayed",
)


def as_names(family: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the family as ids of this suite, which trims them. So any white space is put inside."""
    return family if all(map(is_name, family)) else tuple(f"<{member}>" for member in family)


class Theme:
    def __init__(self, choices: Choices, limits: Limits) -> None:
        self.strict = limits.strict
        self.confusing = limits.strict and choices.chance(30)
        """Whether payloads hold what only an exact comparison gets right."""
        family = awkward.family(choices) if choices.chance(70) else None
        self._family = choices.shuffled(as_names(family)) if family else None
        self._bare = {"workspace", "user", "cassette", choices.pick(_INSIDE_STATES)}
        self._used: Counter[str] = Counter()

        self.texts = awkward.texts(choices, ("hello", "done"))
        self.setting_texts = [text for text in self.texts if trims_alike(text)]
        self.keys = ("text", "note", *(self._family or ()))
        self.targets = [self.name("target", n) for n in range(3)]
        self.users = [self.name("user", n) for n in range(2)]
        self.anchors = [choices.pick(_ANCHORS), choices.pick(_ANCHORS)]
        self.detail = choices.pick((10, 20, 30, 50))
        """The chance, in percent, of each optional part of a state."""
        self.long = awkward.size(choices, limits.sizes)
        """The length of the one long list that the trace is still to have, or 0."""

    def name(self, kind: str, n: int) -> str:
        prefix = PLAIN_PREFIXES[kind]
        if self._family is None:
            return f"{prefix}{n + 1}"
        lap, member = divmod(n, len(self._family))
        return self._family[member] if lap == 0 and kind in self._bare else f"{prefix}{lap}~{self._family[member]}"

    def fresh(self, kind: str) -> str:
        self._used[kind] += 1
        return self.name(kind, self._used[kind] - 1)
