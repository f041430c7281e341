"""A connection to one adapter, whatever the transport."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from statecert.protocol.backend import Json
from statecert.reports.redaction import redact

Kind = Literal["hang", "crash", "garbled", "error"]
Request = tuple[str, Json]


class CallError(Exception):
    """A call got no usable reply.

    `hang`: none in time. `crash`: the adapter is gone. `garbled`: what came is no message of the protocol.
    `error`: the adapter reported that it or the backend broke. Only after `error` can the link still be used.
    """

    so_far: Sequence[Sequence[tuple[int, int, Any]]] = ()
    """Of overlapping calls: the start, the end and the result of each that a client had sent."""

    def __init__(self, kind: Kind, detail: str, log: str = "") -> None:
        # Redacted here, since the texts go on to be cut, compared and raised in a user's tests.
        self.kind, self.detail, self.log = kind, redact(detail), redact(log)
        super().__init__(kind, self.detail, self.log)


class Absent(CallError):
    """The adapter answered that it has no such call. Its kind is `error`."""


class NotImplementedCall(Exception):
    """The Python backend lacks the call. A server answers so that its client raises `Absent`."""


class Arrival(Struct, frozen=True):
    ticket: int
    result: Any
    started: int
    ended: int
    """`time.monotonic_ns()` before the backend can have begun the call, and after it must have finished."""


class Link(ABC):
    killable = False
    """Whether `stop` kills a process, so that a new link to the same target is a new one."""
    local = True
    """Whether the adapter shares this machine's files."""
    settle_seconds = 0.002
    """How long a write usually needs to reach the backend and, unless it waits, to be answered."""

    @abstractmethod
    def call(self, method: str, params: Json, seconds: float) -> Any:
        """The result of one call. Replies to submitted calls that come meanwhile are kept for `collect`."""

    @abstractmethod
    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        """Start calls, as nearly at once as the transport allows, and give a ticket for each."""

    @abstractmethod
    def collect(self, seconds: float) -> Arrival | None:
        """The next reply to a submitted call, or None if none comes in time."""

    @abstractmethod
    def stop(self) -> None:
        """End the link at once. May be called again."""

    def close(self) -> None:
        """End the link politely."""
        self.stop()

    def log(self) -> str:
        """The tail of the adapter's own log."""
        return ""


def no_reply(seconds: float) -> CallError:
    return CallError("hang", f"no reply within {seconds:g} s")
