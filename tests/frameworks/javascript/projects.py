"""A JavaScript project with the pinned packages, and traces and jobs on its stores."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import resolve_target
from statecert.suite.catalogue import Catalogue

SOURCES = Path(__file__).parent / "project"
VARIABLE = "STATECERT_NODE_MODULES"


def make_project(folder):
    """Copies the stores there, beside a link to the packages."""
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    (folder / "node_modules").symlink_to(os.environ[VARIABLE])
    return folder


def target_of(name, *claims, disposable=False):
    target = resolve_target(name, suites=Catalogue(), claims=claims)
    return target.as_disposable() if disposable else target


@contextmanager
def context_of(target):
    with LivePort(target, 60) as port:
        ((suite, capabilities),) = port.hello.suites.items()
        yield RunContext(Catalogue()[suite], port, False, frozenset(capabilities))


def node(*arguments):
    return subprocess.run(["node", *map(str, arguments)], capture_output=True, text=True, timeout=120)
