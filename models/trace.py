"""A trace: the steps of one test case, as plain JSON. Any subsequence of a trace can be run."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from statecert.models.step import Json
from statecert.structs import Meta, Struct

MAX_TIMES = 20_000

StopAction = Literal["stopped", "killed", "cancelled"]
FaultKind = Literal[
    "request-lost",
    "reply-lost",
    "reply-cut",
    "reply-late",
    "reply-after-cancel",
    "idle-closed",
    "server-down",
    "disk-full",
    "no-descriptors",
    "locked",
]
DISK_KINDS = ("disk-full", "no-descriptors", "locked")
NEVER = 2**40
"""A fault at this exchange or size does not come, and only shows what the call does beneath the store."""

# Steps that the engine performs itself, whatever the suite.
RELEASE = "release"
REOPEN = "reopen"
KILL = "kill"
SCRIBBLE = "scribble"
# Each has a space, so that no suite can have a call of that name.
UPGRADE, ROLLBACK, SWITCH = RELEASE_CHANGES = ("upgrade release", "roll back", "switch release")
ENGINE_STEPS = frozenset({RELEASE, REOPEN, KILL, SCRIBBLE, *RELEASE_CHANGES})


class Stop(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Where the scheduler stops a call of a Python backend: before a line, or at the `await` on it."""

    file: str
    """From the top of its package."""
    line: int
    visit: Annotated[int, Meta(ge=1)] = 1
    """Which of the times that the call comes there."""


class Fault(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What goes wrong beneath the store while it answers one call. `reports/fault_words.py` describes each kind."""

    kind: FaultKind
    at: Annotated[int, Meta(ge=0, le=NEVER)] = 0
    """The exchange with the server, from 0; the size that no file may pass; or the descriptors that are left."""

    @property
    def is_of_the_disk(self) -> bool:
        return self.kind in DISK_KINDS


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    call: str
    """A method of the suite, without its prefix, or one of the engine's own steps."""
    args: Json = {}
    """The call's params. The suite's model resolves any symbols in them."""
    times: Annotated[int, Meta(ge=0, le=MAX_TIMES)] = 0
    """If not 0, send the call this often. Each `{"$n": x}` in the args becomes x followed by (or plus) 0, 1, 2..."""
    client: Annotated[int, Meta(ge=0, le=4)] = 0
    """Neighbouring steps with a client overlap; each client sends its own in order."""
    process: Annotated[int, Meta(ge=0, le=1)] = 0
    """1 sends the call through a second attachment to the same store."""
    kill_after_us: Annotated[int, Meta(ge=0, le=1_000_000)] | None = None
    """Kill the adapter this long after sending the call. With `stops`, kill it only if the call gets to one."""
    stops: tuple[Stop, ...] | None = None
    """The scheduler runs the call, and any that it overlaps. At each stop, the next client has its turn."""
    cancel: bool = False
    """Cancel the call's task at its stop."""
    as_hold: bool = False
    """Marks two scheduled calls whose race is that of a hold: the first one's stop stands for its pause point."""
    fault: Fault | None = None
    """The call meets this fault. From then on, any call of the trace may raise, and is then tried again."""

    @property
    def is_cut_short(self) -> bool:
        return self.cancel or self.kill_after_us is not None

    @property
    def at_stop(self) -> StopAction:
        return "stopped" if self.client else "cancelled" if self.cancel else "killed"


class Trace(Struct, frozen=True):
    config: Json
    steps: tuple[Step, ...]


def rounds(step: Step) -> Iterator[Json]:
    """Yields the args of each sending of a repeated step."""
    return (_numbered(step.args, n) for n in range(step.times))


def _numbered(value: Any, n: int) -> Any:
    if isinstance(value, list):
        return [_numbered(item, n) for item in value]
    if not isinstance(value, dict):
        return value
    base = value.get("$n")
    if isinstance(base, str | int):
        return f"{base}{n}" if isinstance(base, str) else base + n
    return {key: _numbered(item, n) for key, item in value.items()}
