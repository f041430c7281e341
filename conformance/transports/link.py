"""A connection to one adapter, whatever the transport."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal

from statecert.errors import SetupError
from statecert.protocol.backend import Json
from statecert.reports.redaction import redact
from statecert.structs import Struct

Kind = Literal["hang", "crash", "garbled", "error"]
Request = tuple[str, Json]

POST = "post"
"""Posts any text, and gives `{status, body}` whatever they are. It is a method of an HTTP link, whose params are
`{method, body}`, and so an action of the port and an entry in a trace file's history."""

STORE = "$store"
"""In the body of such a post, this stands for the name of the open store."""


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


class HttpCallError(CallError):
    """Tells the first check which advice to give."""


class TransientError(HttpCallError):
    """A broken connection or a gateway's own answer. Unless it recurs, it says nothing about the backend."""

    is_new = True
    """False if it only shares in an outage that another call met first, or was answered by slowing down."""
    is_paced = False
    """Whether the harness's rate of calls may be the cause, and has been lowered."""
    is_crowding = False
    """Whether it refuses a new store, so that fewer stores at once may help."""
    limit: SetupError | None = None
    """What to tell the user, if the server said that it is asked too much, and no pace helps."""
    is_only_a_limit = False
    """Whether the status can mean nothing else."""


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
        """Returns the result of one call. Replies to submitted calls that come meanwhile are kept for `collect`."""

    @abstractmethod
    def submit(self, requests: Sequence[Request], seconds: float) -> list[int]:
        """Starts calls, as nearly at once as the transport allows, and returns a ticket for each."""

    @abstractmethod
    def collect(self, seconds: float) -> Arrival | None:
        """Returns the next reply to a submitted call, or None if none comes in time."""

    @abstractmethod
    def stop(self) -> None:
        """Ends the link at once. May be called again."""

    def close(self) -> None:
        """Ends the link, and first gives the adapter a moment to exit by itself."""
        self.stop()

    def log(self) -> str:
        """Returns the tail of the adapter's own log."""
        return ""


def no_reply(seconds: float) -> CallError:
    return CallError("hang", f"no reply within {seconds:g} s")


def adapter_mistake(method: str, call_error: CallError, log: str = "") -> SetupError:
    """Returns the error for an adapter that cannot get through the first check. It says nothing about the backend."""
    log = redact(call_error.log or log).rstrip()
    cause = f"The adapter failed its first check, at `{method}`: {call_error.detail}"
    if log:
        cause += "\nThe end of its log:\n" + "\n".join(f"  {line}" for line in log.splitlines()[-15:])
    advice = {
        "hang": "Write each reply as one line, and flush it. If the adapter is only slow to start, raise --timeout.",
        "crash": "Run the adapter by hand to see why it stops.",
        "garbled": "This is a mistake in the adapter, not in the backend. --wire-log FILE records every message.",
        "error": "Check the adapter's set-up. --wire-log FILE records every message.",
    }
    if isinstance(call_error, HttpCallError):
        advice["hang"] = "End each reply. If the adapter is only slow, raise --timeout."
        advice["crash"] = "See why in the adapter's log."
    return SetupError(cause, advice[call_error.kind])
