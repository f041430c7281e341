"""The default run against one planted bug, until it names the bug's rule."""

from msgspec import Struct

from statecert.bugs.planting import Bug
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.generate.plan import DEFAULT, Plan
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.reports.result import Finding
from statecert.reports.trace_file import TraceFile
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import served_target

_TIMEOUT_SECONDS = 2.0
"""Some bugs hang, and each hang costs a whole deadline."""


class Catch(Struct, frozen=True):
    bug: Bug
    findings: list[Finding]
    traces: dict[str, TraceFile]

    @property
    def finding(self) -> Finding | None:
        """The finding under the bug's rule, or else one whose cause breaks that rule too."""
        naming = [finding for finding in self.findings if self.bug.rule in finding.rules]
        return min(naming, key=lambda finding: finding.rule != self.bug.rule, default=None)


def obstacle_to(bug: Bug) -> SetupError | None:
    """Returns why its backend cannot be set up here, as when it needs a database server and there is none."""
    try:
        bug.factory()
    except SetupError as error:
        return error
    return None


def hunt(bug: Bug, seed: int, stdio: bool = False, plan: Plan = DEFAULT) -> Catch:
    target = served_target(bug.target) if stdio else resolve_target(bug.target)
    selection = select(SUITES, "strict", [bug.suite])
    settings = Settings(label=target.label, selection=selection, plan=plan, seed=seed, pace=target.pace)
    result = run_job(LivePort(target, _TIMEOUT_SECONDS), settings, until=lambda job: bug.rule in job.broken_rules)
    return Catch(bug, result.report.findings, result.traces)
