"""Jobs that run only the scenarios and the faults beneath the store. benchmarks/faults.py uses them too."""

import os
from contextlib import contextmanager
from unittest import mock

from msgspec.structs import replace

from statecert.drive.live_port import LivePort
from statecert.generate import campaign, sources
from statecert.generate.plan import DEFAULT
from statecert.jobs import runner
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.models.rules import CONNECTION_FAULTS, DISK_FAULTS
from statecert.transports.targets import served_target
from tests.faults import server, stores
from tests.support import ROOT

SMALL = replace(DEFAULT, faults=40, waits_out_faults=False, minimising_seconds=0)
_FAULT_SOURCES = tuple(one for one in sources.SOURCES if "lost connection" in one.name or "disk fault" in one.name)


@contextmanager
def database():
    """Starts the server of lists, and tells the stores where it is."""
    with server.serving() as running, mock.patch.dict(os.environ):
        os.environ[stores.PORT_VARIABLE] = str(running.server_address[1])
        yield running


def served(name):
    target = served_target(f"{stores.__name__}:bound_{name}", [f"{stores.__name__}:suite"], {"PYTHONPATH": str(ROOT)})
    return replace(target, launchers={key: one.unguarded() for key, one in target.launchers.items()})


def result_of(name, plan=SMALL, seed=1, level="strict", timeout=5, target=None, **options):
    """Runs the job on a store of `stores`, in a process of its own unless a `target` is given."""
    family = CONNECTION_FAULTS if "proxy" in getattr(stores, f"bound_{name}").suites["stacks"] else DISK_FAULTS
    selection = select(
        {"stacks": stores.suite}, level, rules=[family.rule, *[family.recovery_rule] * (level == "strict")]
    )
    settings = Settings(label=name, selection=selection, plan=plan, seed=seed, pace=0.7)
    with mock.patch.multiple(campaign, SOURCES=_FAULT_SOURCES, LAST=()):
        return runner.run_job(LivePort(target or served(name), timeout), settings, **options)
