"""All that the engine does to a target, as actions whose arguments and results are JSON.

So a run can be taped, and judged again from the tape alone. The actions:

    open(suite, config)                 a new store
    close()
    call(process, method, params)       the reply; process 1 is attached when it is first used
    begin(process, method, params)      a write that may wait: [its reply] if that comes soon, else null
    finish()                            the reply to that write
    overlap(lanes)                      for each [process, method, params] of each lane: [start, end, reply]
    kill(method, params, microseconds)  [the reply] if it came first, else null; then a new process resumes the store
"""

from collections.abc import Iterable
from typing import Any, Protocol

from msgspec import Struct

from statecert.reports.trace_file import Exchange
from statecert.transports.codec import decode, encode
from statecert.transports.link import Breakdown


class Hello(Struct, frozen=True):
    """What the target says of itself, and what its transport allows."""

    name: str
    version: str
    suites: dict[str, list[str]]
    killable: bool = False
    probes: list[str] = []


class Port(Protocol):
    hello: Hello
    operations: int
    """The calls sent so far."""
    hurried: bool
    """Set to cut the deadline short, once hangs are expected. A hang seen so proves nothing."""
    careful: bool
    """Set to give a waiting write longer to settle, where one trace matters more than speed."""

    def perform(self, action: str, *arguments: Any) -> Any: ...

    def log(self) -> str:
        """The tail of the adapter's own log."""


class TapeMismatch(Exception):
    """The engine asked for something other than what the tape holds next."""


class Playback:
    """A port that answers from a tape."""

    hurried = careful = False

    def __init__(self, hello: Hello, tape: Iterable[Exchange]) -> None:
        self.hello = hello
        self.operations = 0
        self.played = 0
        self.tape = iter(tape)

    def perform(self, action: str, *arguments: Any) -> Any:
        taped = next(self.tape, None)
        self.played += 1
        if taped is None:
            raise TapeMismatch(f"it ends before entry {self.played}, which should be a {action}")
        if taped.action != action or (encode(taped.arguments) != encode(arguments) and _differ(taped, arguments)):
            raise TapeMismatch(f"entry {self.played} is not the {action} that is due there")
        self.operations += sum(map(len, arguments[0])) if action == "overlap" else action != "finish"
        if taped.breakdown:
            raise Breakdown(*taped.breakdown)
        return taped.result

    def log(self) -> str:
        return ""


def _differ(taped: Exchange, arguments: tuple[Any, ...]) -> bool:
    """A tool that sorted the file's keys has changed nothing."""
    return bool(decode(encode(arguments)) != list(taped.arguments))
