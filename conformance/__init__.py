"""A property-based conformance harness for the state behind AI agent runtimes.

These names are the whole public Python API. Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

from statecert.protocol.backend import Backend, Pause, Store, refused
from statecert.protocol.fork import ForkStore
from statecert.protocol.permissions import PermissionStore
from statecert.protocol.registry import RegistryStore
from statecert.protocol.replay import ReplayStore

if TYPE_CHECKING:
    from statecert.suite import draw, expect
    from statecert.suite.binding import bind
    from statecert.suite.suite import Suite
    from statecert.testing import conformance_tests, state_machine
    from statecert.upgrade_testing import upgrade_test

__all__ = [
    "Backend",
    "ForkStore",
    "Pause",
    "PermissionStore",
    "RegistryStore",
    "ReplayStore",
    "Store",
    "Suite",
    "bind",
    "conformance_tests",
    "draw",
    "expect",
    "refused",
    "state_machine",
    "upgrade_test",
]


def __getattr__(name: str) -> Any:
    """Loads what tests or declares a suite on first use, since every adapter that is served imports this package."""
    if name in ("conformance_tests", "state_machine"):
        # Now, before the test module and its fixtures do anything that a new start of pytest would repeat.
        importlib.import_module("statecert.jobs.supervised_tests").supervise_pytest()
        return getattr(importlib.import_module("statecert.testing"), name)
    if name == "upgrade_test":
        return importlib.import_module("statecert.upgrade_testing").upgrade_test
    if name in ("draw", "expect"):
        return importlib.import_module(f"statecert.suite.{name}")
    if module := {"Suite": "suite", "bind": "binding"}.get(name):
        return getattr(importlib.import_module(f"statecert.suite.{module}"), name)
    raise AttributeError(f"module 'statecert' has no attribute {name!r}")
