"""What the engine asks of the scheduler, and what it is told."""

from typing import Any, Literal

from statecert.models.trace import Stop
from statecert.protocol.backend import Json
from statecert.structs import Struct, field
from statecert.transports.link import Kind

SCHEDULE = "schedule"
"""The name of the probe, of its wire call and of the port's action."""

Mode = Literal["switch", "kill", "cancel"]
"""At a stop: the next client runs, or the call stays there for its process to be killed, or its task is cancelled."""

UNLIKELY, POSSIBLE, LIKELY = range(3)


class Planned(Struct, frozen=True, array_like=True):
    method: str
    params: Json
    stops: tuple[Stop, ...]


class Schedule(Struct, frozen=True):
    mode: Mode
    lanes: list[list[Planned]]
    """What each client sends. The first has the first turn."""
    seconds: float
    """The deadline of one call."""
    long_settle: bool = field(name="careful")
    """Be slower to take a call for blocked, and quote the lines. A certificate's history quotes none."""


class Point(Struct, frozen=True, array_like=True):
    """A place at which a call could have been stopped."""

    file: str
    line: int
    visit: int
    priority: int
    """How likely a stop here is to show something that no other stop does."""

    @property
    def stop(self) -> Stop:
        return Stop(self.file, self.line, self.visit)


class Halt(Struct):
    """A stop that was made."""

    stop: Stop
    text: str
    start: int
    end: int = 0


class Ran(Struct, omit_defaults=True):
    """What became of one call. Its moments, and those of its halts, keep their order and nothing else."""

    start: int = 0
    end: int = 0
    reply: Any = None
    halts: list[Halt] = []
    waited: bool = False
    """It could not go on until another client had."""
    points: list[Point] = []
    """Listed only by a survey, which is a schedule without stops."""


class Run(Struct, omit_defaults=True):
    lanes: list[list[Ran]]
    call_error: tuple[Kind, str, str] | None = field(default=None, name="breakdown")
