"""The links to a target's processes, and the greeting with which each begins."""

from typing import IO

from statecert.drive.port import Hello
from statecert.errors import SetupError
from statecert.models.rules import FAULT_FAMILIES
from statecert.protocol.calls import COMMON, PROTOCOL_VERSION, bundled
from statecert.reports.redaction import redact
from statecert.transports.injection import INJECT
from statecert.transports.link import CallError, Link, adapter_mistake
from statecert.transports.scheduler.messages import SCHEDULE
from statecert.transports.targets import Target
from statecert.transports.wire_log import LoggedLink

_MIN_START_SECONDS = 5.0
_MIN_REMOTE_GREETING_SECONDS = 2.0
_PROBES = ("scribble", "overlap", SCHEDULE)


class Processes(dict[int, Link]):
    """The link to each process, by its number. Looking up a process that has none connects to it."""

    def __init__(self, target: Target, timeout: float) -> None:
        self.wire_log: IO[bytes] | None = None
        self._target, self._timeout = target, timeout
        self._mask = target.bound.mask() if target.bound else None

    def __missing__(self, process: int) -> Link:
        self.greet(process)
        return self[process]

    def greet(self, process: int) -> Hello:
        """Connects to a process, and returns what it says of itself. Raises SetupError if it cannot say that."""
        link = self._target.connect()
        self[process] = link = LoggedLink(link, self.wire_log, self._mask) if self.wire_log else link
        try:
            seconds = max(3 * self._timeout, _MIN_START_SECONDS)
            if not link.local:
                seconds = max(self._timeout, _MIN_REMOTE_GREETING_SECONDS)
            said = link.call("hello", {"protocol": PROTOCOL_VERSION}, seconds)
            if not bundled(COMMON).validator("hello.result")(said):
                raise CallError("garbled", f"the result is wrong {bundled(COMMON).explain('hello.result', said)}")
        except CallError as call_error:
            self.pop(process).stop()
            raise adapter_mistake("hello", call_error, link.log()) from None
        except SetupError:
            self.pop(process).stop()
            raise
        offered = said["probes"] if isinstance(said.get("probes"), list) else ()
        probes = [probe for probe in _PROBES if probe in offered]
        # Faults are injected only into a process of the harness's own, and so not through an HTTP bridge.
        can_inject = link.local and (SCHEDULE in probes or INJECT in offered)
        beyond_reach = () if can_inject else [family.needs for family in FAULT_FAMILIES]
        suites = {suite: [one for one in can if one not in beyond_reach] for suite, can in said["suites"].items()}
        return Hello(redact(said["name"]), redact(said["version"]), suites, link.killable, probes)

    def stop_all(self) -> None:
        while self:
            self.popitem()[1].stop()
