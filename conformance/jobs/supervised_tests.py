"""Puts a supervisor over the user's own test run. The job stays beside their fixtures, coverage and debugger.

A fork would lose the threads and the child processes that the run already has, so it is done as early as possible. If
that is still too late, pytest is started again with this module as a plugin, which forks before any conftest is loaded.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback
from contextlib import nullcontext, suppress
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any

from statecert.deadlines import CLEANUP_SECONDS
from statecert.jobs.supervisor import interrupt_on, is_supervised, settle, supervise

if TYPE_CHECKING:
    from pytest import Config

_AS_PLUGIN = f"-p{__name__}"
_WATCHED = "statecert-supervised"


def supervise_pytest() -> bool:
    """Supervises the pytest run that calls this, if it can. Returns False if the caller is no pytest run."""
    config = _running_config()
    if config is None:
        return False
    if config.pluginmanager.has_plugin(_WATCHED):
        return True
    if is_supervised() or _can_fork():
        _supervise_session(config)
    elif _can_restart(config):
        _restart(config)
    return True


def supervise_tests() -> None:
    """Supervises the pytest run that calls this, or else the program, until Python shuts down in the usual way."""
    # A worker of multiprocessing has a parent, and runs no exit handlers.
    if not (supervise_pytest() or is_supervised() or multiprocessing.parent_process()) and _can_fork():
        _supervise(2)
        atexit.register(settle)


def pytest_addoption() -> None:
    """Starts the supervisor. This is the first hook that pytest calls, when it has been started again."""
    supervise_pytest()


def _supervise(stderr: int) -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        interrupt_on([signal.SIGINT])
    supervise(stderr)


def _supervise_session(config: "Config") -> None:
    import pytest

    class SessionEnd:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_sessionfinish(self) -> Any:
            settle()  # From here on, a conftest may end the process as it likes.
            return (yield)

    def conclude() -> None:
        # No exit handler may turn a failure into a pass. But a program that calls pytest.main has its own status.
        session = config.pluginmanager.get_plugin("session")
        settle(int(session.exitstatus) or None if session and _is_the_pytest_command() else None)

    capture = config.pluginmanager.get_plugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        stderr = os.dup(2)
    _supervise(stderr)
    os.close(stderr)
    config.pluginmanager.register(SessionEnd(), _WATCHED)
    config.add_cleanup(conclude)


def _running_config() -> "Config | None":
    """Finds the outermost pytest run on the stack. Only plugins and fixtures are handed it."""
    if "pytest" not in sys.modules:
        return None
    import pytest

    frames = [frame for frame, _ in traceback.walk_stack(None) if frame.f_globals.get("__name__") == "_pytest.config"]
    values = (value for frame in reversed(frames) for value in frame.f_locals.values())
    return next((value for value in values if isinstance(value, pytest.Config)), None)


def _is_inside(*functions: str) -> bool:
    return any(frame.f_code.co_name in functions for frame, _ in traceback.walk_stack(None))


def _is_the_pytest_command() -> bool:
    return _is_inside("console_main", "_console_main")


def _can_fork() -> bool:
    """Tells whether the process has no other thread and no child. A worker of xdist has, and a parent that watches."""
    threads = threading.active_count()
    with suppress(OSError):
        threads = len(os.listdir("/proc/self/task"))  # With those of native code.
    return threads == 1 and not _children()


def _children() -> list["subprocess.Popen[Any] | BaseProcess"]:
    started = [one for one in gc.get_objects() if issubclass(type(one), subprocess.Popen)]
    return [*(one for one in started if one.poll() is None), *multiprocessing.active_children()]


def _can_restart(config: "Config") -> bool:
    """Tells whether the run has only imported so far, was not restarted yet, and has no IDE's debugger attached."""
    is_untouched = not _is_inside("pytest_runtestloop") and "pydevd" not in sys.modules
    return is_untouched and _is_the_pytest_command() and _AS_PLUGIN not in config.invocation_params.args


def _restart(config: "Config") -> None:
    """Winds the run down as pytest would, and replaces the process with the same command."""
    import pytest

    if session := config.pluginmanager.get_plugin("session"):
        config.hook.pytest_sessionfinish(session=session, exitstatus=pytest.ExitCode.NO_TESTS_COLLECTED)
    config._ensure_unconfigure()
    for child in _children():
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            (child.join if isinstance(child, BaseProcess) else child.wait)(CLEANUP_SECONDS)
    atexit._run_exitfuncs()
    print("statecert is starting pytest again, to supervise it from before its threads and processes.", flush=True)
    os.chdir(config.invocation_params.dir)
    start = len(sys.orig_argv) - len(config.invocation_params.args)
    os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:start], _AS_PLUGIN, *sys.orig_argv[start:]])
