"""All that the engine does to a target, as actions whose arguments and results are JSON.

So a run can be taped, and judged again from the tape alone. The actions:

    open(suite, config)                 a new store
    close()
    call(process, method, params)       the reply; process 1 is attached when it is first used
    begin(process, method, params)      a write that may wait: [its reply] if that comes soon, else null
    finish()                            the reply to that write
    overlap(lanes)                      for each [process, method, params] of each lane: [start, end, reply]
    kill(method, params, microseconds)  [the reply] if it came first, else null; then a new process resumes the store
    schedule(mode, lanes)               the scheduler's `Run`, for lanes of [method, params, stops]
    inject(method, params, fault)       the `Attempt` at a call that may raise, during this fault or after one
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, Protocol

from msgspec import Struct, ValidationError, convert

from statecert.reports.trace_file import Exchange
from statecert.transports.codec import decode, encode
from statecert.transports.injection import INJECT
from statecert.transports.link import POST, CallError
from statecert.transports.scheduler.messages import SCHEDULE, Run


class Hello(Struct, frozen=True):
    """What the target says of itself, and what its transport allows."""

    name: str
    version: str
    suites: dict[str, list[str]]
    killable: bool = False
    probes: list[str] = []
    absent: list[str] = []
    """The calls that a recorded target is known not to offer. A live one shows that in the first check."""


class Timing(Struct, frozen=True):
    """How long a port waits, in one trace."""

    short_timeout: bool = False
    """Cuts each call's deadline short, where hangs are expected. A hang that is seen so proves nothing."""
    long_settle: bool = False
    """Gives a waiting call longer to settle, and quotes stops. It is for a trace that matters more than speed."""


class Port(Protocol):
    hello: Hello
    operations: int
    """The calls sent so far."""
    timing: Timing
    """For the store that is opened next. The executor takes it from its context."""

    def perform(self, action: str, *arguments: Any) -> Any: ...

    def log(self) -> str:
        """Returns the tail of the adapter's own log."""


def methods_in(action: str, arguments: tuple[Any, ...]) -> set[str]:
    """Returns the calls that an action names."""
    match action, arguments:
        case ("call" | "begin", (_, method, _)) | ("kill" | "inject", (str(method), _, _)):
            return {method}
        case "overlap", (lanes,):
            return {method for lane in lanes for _, method, _ in lane}
        case "schedule", (_, lanes):
            return {method for lane in lanes for method, _, _ in lane}
    return set()


class TapeMismatch(Exception):
    """The engine asked for something other than what the tape holds next."""


class Playback:
    """A port that answers from a tape. It checks what the harness would have made; the judge checks the replies."""

    timing = Timing()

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
        self.operations += sum(map(len, arguments[-1])) if action in ("overlap", SCHEDULE) else action != "finish"
        if taped.call_error:
            raise CallError(*taped.call_error)
        if action != "call" and not _is_possible(action, arguments, taped.result):
            raise TapeMismatch(f"entry {self.played} has a result that no {action} can have")
        return taped.result

    def log(self) -> str:
        return ""


def _differ(taped: Exchange, arguments: tuple[Any, ...]) -> bool:
    """Tells whether the arguments differ from the taped ones by more than the order of their keys."""
    return bool(decode(encode(arguments)) != list(taped.arguments))


def _is_possible(action: str, arguments: tuple[Any, ...], result: Any) -> bool:
    if action == "overlap":
        return _is_overlap_of(arguments[0], result)
    if action == SCHEDULE:
        return _is_run_of(arguments[1], result)
    if action == INJECT:
        return isinstance(result, dict)
    if action == "begin" or (action == "kill" and arguments[0]):
        return result is None or (isinstance(result, list) and len(result) == 1)
    return action in ("finish", POST) or result is None


def _is_run_of(lanes: list[list[Any]], result: Any) -> bool:
    try:
        run = convert(result, Run)
    except ValidationError:
        return False
    if list(map(len, run.lanes)) != list(map(len, lanes)):
        return False
    pairs = zip((one for lane in lanes for one in lane), (ran for lane in run.lanes for ran in lane), strict=True)
    if any(halt.stop not in stops for (_, _, stops), ran in pairs for halt in ran.halts):
        return False
    clocks = ([0, *(moment for ran in lane for moment in (ran.start, ran.end))] for lane in run.lanes)
    is_alone = sum(map(len, lanes)) == 1
    return bool(run.call_error) or is_alone or all(a < b for clock in clocks for a, b in pairwise(clock))


def _is_overlap_of(lanes: list[list[Any]], result: Any) -> bool:
    """Tells whether the result fits the lanes. A tape that overlapped a client's own calls would excuse too much."""
    try:
        timed = convert(result, list[list[tuple[int, int, Any]]])
    except ValidationError:
        return False
    past_the_end = 2 * sum(map(len, lanes))
    clocks = ([-1, *(moment for call in lane for moment in call[:2]), past_the_end] for lane in timed)
    in_order = all(earlier < later for clock in clocks for earlier, later in pairwise(clock))
    return in_order and list(map(len, timed)) == list(map(len, lanes))
