"""A suite and a target together, with what is known of what that target can be sent."""

from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace

from statecert.drive.port import Port, Timing
from statecert.models.trace import SCRIBBLE
from statecert.suite.suite import Suite
from statecert.transports.scheduler.messages import SCHEDULE

OWN_PROCESS = "own process"
"""A need that is no capability, like the probes SCHEDULE and SCRIBBLE: the harness starts the target's processes."""
SECOND_PROCESS = ("shared", OWN_PROCESS)


class RunContext(Struct, frozen=True):
    suite: Suite
    port: Port
    strict: bool
    capabilities: frozenset[str]
    avoided: Collection[tuple[str, bool]] = ()
    """Calls known to hang or crash, as (method, whether another is held). They are skipped."""
    absent: set[str] = set()
    """Calls that the target does not offer. They are skipped."""
    answered: set[str] = set()
    """Calls that have had a reply. One of these that then claims to be absent is at fault."""
    stuck: set[str] = set()
    """The rules on faults under which a call has kept raising. The next one is tried again without a pause."""
    hung: Collection[str] = ()
    """Calls that are known to hang. Once there is one, the timeout is short."""
    chosen_timing: Timing | None = None

    @property
    def timing(self) -> Timing:
        return self.chosen_timing or Timing(short_timeout=bool(self.hung))

    def with_timing(self, **changes: bool) -> "RunContext":
        """Returns a context whose timing is the present one with these changes, whatever hangs later."""
        return replace(self, chosen_timing=replace(self.timing, **changes))

    def lacks(self, needs: Iterable[str], calls: Iterable[str] = ()) -> str | None:
        """Returns, in words, the first of these needs and calls that the target does not meet."""
        hello = self.port.hello
        for need in needs:
            if need == OWN_PROCESS:
                if not hello.killable:
                    return "to be a process that the harness starts"
            elif need in (SCHEDULE, SCRIBBLE):
                if need not in hello.probes or (need == SCRIBBLE and not self.suite.model.minds_aliasing(self.strict)):
                    return "to be a Python backend"
            elif need not in self.capabilities:
                return f"the capability {need}"
        return next((f"the call {self.suite.wire_name(call)}" for call in calls if call in self.absent), None)

    def may_cut_short(self, method: str) -> bool:
        """Tells whether a generator may kill or cancel the call. A stored trace that does so is still run as it is."""
        return self.strict or method not in self.suite.model.stand_ins
