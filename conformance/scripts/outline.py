"""What a script does, before it is laid out as text."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from statecert.scripts.values import Node, snapshot, with_comprehensions

VARIABLE = re.compile(r"\b([a-z_0-9]+?)_v\d+\b")
"""Each variable has a number of its own until the script is laid out, so that text can be searched for it."""
OWN_IMPORT = "from statecert."
"""A script has a copy of any class of ours in place of such an import."""
ANY_ERROR = "any"
FROM_A_REPLY = "$from"
"""In a step's arguments, `{"$from": source}` stands for a value that the store chose, such as an id."""

Role = Literal["call", "read", "argument", "edit", "verbatim", "action", "observation"]
"""An action and an observation are a call and a read of a sketch. Their source has its own `await`."""


@dataclass(frozen=True)
class Step:
    """One step of the failing trace."""

    call: str
    args: dict[str, Any] = field(default_factory=dict)
    """Of a repeated step, with `{"$n": x}` where the number goes."""
    rounds: list[dict[str, Any]] = field(default_factory=list)
    """The arguments of each sending of a repeated step."""
    client: int = 0
    process: int = 0
    stops: list[tuple[str, int, int]] = field(default_factory=list)
    at_stop: str = ""
    kill_after_us: int | None = None
    may_be_refused: bool = False
    source: str = ""
    """The line that takes a step which is no call on the store."""
    setup: str = ""
    """What that line needs to have run before the store is made."""
    fault: tuple[str, int] | None = None
    """The kind of fault that the call meets, and where."""
    fault_in_words: str = ""
    has_raised: bool = False
    """Whether it raised, with its fault or after another step's."""
    breaks_the_object: bool = False
    """Whether only a new store object works after it."""

    @property
    def kills(self) -> bool:
        return self.call == "kill" or self.kill_after_us is not None

    @property
    def restarts(self) -> bool:
        return self.kills or self.call == "reopen" or self.breaks_the_object


@dataclass(frozen=True)
class Order:
    """One order in which the steps may take effect, and the first reply that does not fit it."""

    steps: list[int]
    place: int
    path: list[str | int]
    """Of the wrong part, in the reply."""
    items: Literal["in order", "in any order", "some"] = "in order"
    """How that part must have its items, if it is a list."""
    refusals: list[str] = field(default_factory=list)
    """The call had to be refused, for any of these reasons."""
    was_refused: bool = False


@dataclass(frozen=True)
class Case:
    """A finding, as the harness sends it to the worker."""

    rule: str
    steps: list[Step]
    place: int
    """Of the step at fault."""
    error: str
    """The message of the error that it got in place of a reply, if it did."""
    is_silent: bool
    """Whether it hung, or ended the process."""
    orders: list[Order]
    """There are none if there would be too many."""
    conditions: list[str]
    """On the steps' replies. A correct store meets one of them."""
    subjects: list[str]
    """The parts of the replies that they are about."""
    imports: list[str]


@dataclass(frozen=True)
class Statement:
    place: int
    """Of its step."""
    target: str
    """The variable for its value. It is left out if nothing uses it."""
    node: Node
    role: Role = "call"
    is_async: bool = False
    is_listing: bool = False
    """Whether it gives an iterator, which the script turns into a list."""
    refusals: tuple[tuple[Node, str], ...] = ()
    """The exceptions that it may raise, each with the source of what the variable then holds."""
    must_be_refused: bool = False
    comment: str = ""
    result: Node | None = None
    """What a call that writes gave when it was recorded."""


@dataclass(frozen=True)
class Factory:
    """How a script makes a store and closes it."""

    call: str
    """It may use `folder`, SESSION_ID, PREFIX and RESUME."""
    imports: tuple[str, ...]
    path: str | None = None
    """A folder in which Python must look for one of the imports."""
    is_awaited: bool = False
    entered: Literal["", "with", "async with"] = ""
    gives_itself: bool = False
    """Whether entering it gives None."""
    closer: str = ""
    """The call that closes it, which may use STORE and DISCARD."""
    closes_async: bool = False
    needs_a_proxy: bool = True
    """If not, a script that cuts no connection leaves that argument out."""
    needs_a_thread: bool = False
    """Whether it refuses to run inside an event loop."""

    @property
    def is_async(self) -> bool:
        return self.is_awaited or self.entered == "async with" or self.closes_async


@dataclass(frozen=True)
class Check:
    """The assertion, and the expressions whose values are shown beside it."""

    condition: str
    subjects: tuple[str, ...]
    imports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    steps: list[Step]
    statements: list[Statement]
    stores: dict[str, tuple[str, int]]
    """By variable: the session id that each is made with, and its process."""
    prefix: str
    """Stands before each id, so that runs on one database stay apart."""
    check: Check | None = None
    conversions: tuple[str, ...] = ()
    """Lines that go just before the assertion."""
    raises: str = "AssertionError"
    """The name of the exception that shows the fault, or ANY_ERROR. It is empty for a hang or a crash."""
    imports: tuple[str, ...] = ()
    definitions: str = ""
    """Classes and functions that are part of what the script shows."""
    appendix: str = ""
    """Those that are not."""
    overlap_refusals: tuple[Node, ...] = ()
    """With one of these, a store may turn down a call that overlaps another."""
    uses_threads: bool = False
    """Whether each sync call is made on a thread, as a store needs whose sync methods wait for the event loop."""
    uses_stops: bool = True
    rounds: int = 1
    leaves_threads: bool = False
    """Whether the store leaves threads behind that would keep Python from exiting."""
    has_short_ids: bool = False


class Sketch:
    """Gathers a script on a runtime's own API, which does what a program did, or the plainer part of that."""

    PREFIX = "sc0123456789ab_0"

    def __init__(self, *imports: str) -> None:
        """An import that the script does not use is left out."""
        self.imports, self.definitions = list(imports), list[str]()
        self.statements: list[Statement] = []
        self._stores: dict[str, tuple[str, int]] = {}

    def store(self, name: str, session_id: str = PREFIX) -> str:
        """Returns the variable of the store that is made with this session id."""
        known = (variable for variable, (other, _) in self._stores.items() if other == session_id)
        variable = next(known, f"{name}_v{9000 + len(self._stores)}")
        self._stores[variable] = session_id, 0
        return variable

    def source(self, value: Any) -> str:
        node = with_comprehensions(snapshot(value))
        self.imports += node.all_imports()
        return str(node)

    def add(self, source: str, name: str = "", role: Role = "verbatim", **fields: Any) -> str:
        """Adds a statement, and returns its variable. That of an action or an observation is compared."""
        target = f"{name}_v{len(self.statements)}" if name else ""
        self.statements.append(Statement(0, target, Node(source), role, **fields))
        return target

    def outline(self) -> Outline:
        definitions = "\n\n\n".join(self.definitions)
        return Outline(
            [], self.statements, self._stores, self.PREFIX, imports=tuple(self.imports), definitions=definitions
        )


def reply_variable(place: int) -> str:
    return f"reply_v{place}"


def variables_in(text: object) -> list[str]:
    return [match[0] for match in VARIABLE.finditer(str(text))]
