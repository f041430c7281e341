"""Small jobs on bound backends, for tests of one part of the plan."""

from msgspec.structs import replace

from statecert.drive.live_port import LivePort
from statecert.jobs import runner
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.transports.targets import factory_target
from tests.support import QUICK

BARE = replace(
    QUICK,
    calls=0,
    overlaps=0,
    reopens=0,
    kills=0,
    directed_kills=0,
    sizes=(6,),
    minimising_seconds=0,
)
"""The directed traces and the scheduler's fixed share. Nothing is left to luck, or to how busy the machine is."""


def report_of(backend, plan=BARE, seed=1, target=None, **choices):
    """Runs a job on a bound backend's own suite, in this process unless a `target` is given."""
    selection = select({backend.suite.name: backend.suite}, **choices)
    port = LivePort(target or factory_target(lambda: backend, "test"), 20)
    return runner.run_job(port, Settings(label="test", selection=selection, plan=plan, seed=seed)).report


def statuses(report):
    return {rule.id.partition(".")[2]: rule.status for rule in report.rules}


def failed(report):
    return [name for name, status in statuses(report).items() if status == "failed"]
