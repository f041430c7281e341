"""A property-based conformance harness for the state behind AI agent runtimes.

These names are the whole public Python API. Every submodule is private.
"""

from statecert.protocol.backend import Backend, Pause, Store, refused
from statecert.protocol.fork import ForkStore
from statecert.protocol.permissions import PermissionStore
from statecert.protocol.registry import RegistryStore
from statecert.protocol.replay import ReplayStore
from statecert.testing import conformance_tests

__all__ = [
    "Backend",
    "ForkStore",
    "Pause",
    "PermissionStore",
    "RegistryStore",
    "ReplayStore",
    "Store",
    "conformance_tests",
    "refused",
]
