"""A suite and a target together, with what is known of what that target can be sent."""

from collections.abc import Collection

from msgspec import Struct

from statecert.drive.port import Port
from statecert.models.trace import KILL, RELEASE, REOPEN, SCRIBBLE, Step
from statecert.suite.suite import Suite
from statecert.transports.scheduler.messages import SCHEDULE


class RunContext(Struct, frozen=True):
    """What the cases of one suite run on."""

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

    def lacks(self, step: Step) -> str | None:
        """What the target would need, and has not, to take this step."""
        needs = []
        if step.args.get("hold"):
            needs.append("hold")
        if not self.suite.interface.fault_params.isdisjoint(step.args):
            needs.append("faults")
        if step.client:
            needs.append("hold" if step.as_hold else "concurrent")
        if step.cancel:
            needs.append("cancellable")
        if step.process:
            needs.append("shared")
        kills = step.call == KILL or step.kill_after_us is not None
        if kills or step.call == REOPEN:
            needs.append("durable")
        missing = next((f"the capability {need}" for need in needs if need not in self.capabilities), None)
        if missing is None and (kills or step.process) and not self.port.hello.killable:
            return "to be a process that the harness starts"
        if step.call == SCRIBBLE and not (self.suite.model.aliasing_rule and SCRIBBLE in self.port.hello.probes):
            return "to be a Python backend"
        if missing is None and step.stops is not None and SCHEDULE not in self.port.hello.probes:
            return "to be a Python backend"
        if missing or not self.absent:
            return missing
        calls = (step.call, RELEASE if "hold" in needs else None, REOPEN if kills else None)
        absent = next((call for call in self.absent if call in calls), None)
        return absent and f"the call {self.suite.wire_name(absent)}"

    def may_cut_short(self, method: str) -> bool:
        """Whether a generator may kill or cancel it. A stored trace that does so is still run as it is."""
        return self.strict or method not in self.suite.model.stand_ins
