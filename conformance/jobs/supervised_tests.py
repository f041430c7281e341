"""Puts a supervisor over the user's own test run. The job stays beside their fixtures, coverage and debugger.

The pytest command is started again under a supervisor, with this module as a plugin. A program of the user's own cannot
be, since it would do its work twice. There, `os._exit` is replaced, which is all that the process itself can do.
"""

import atexit
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any, NoReturn

from statecert.deadlines import CLEANUP_SECONDS
from statecert.jobs.supervisor import interrupt_on, is_supervised, report_early_end, settle

if TYPE_CHECKING:
    from pytest import Config

_AS_PLUGIN = f"-p{__name__}"
_WATCHED = "statecert-supervised"


class _GuardedExit:
    """Stands for `os._exit`. While it is armed, it gives the status of an error."""

    def __init__(self) -> None:
        self._exit = os._exit
        self._process: int | None = None
        """The process for which it is armed. One that the backend forks may end as it likes."""
        self._stderr = 2

    def __call__(self, status: int) -> NoReturn:
        if self._process == os.getpid():
            with suppress(OSError):
                report_early_end(f"exited with status {status}", self._stderr)
            self._exit(2)
        self._exit(status)

    def arm(self) -> None:
        # A copy, since pytest captures what is written to descriptor 2.
        self._process, self._stderr = os.getpid(), os.dup(2)

    def disarm(self) -> None:
        if self._process is not None:
            self._process = None
            os.close(self._stderr)


@cache
def _guarded_exit() -> _GuardedExit:
    guarded = vars(os)["_exit"] = _GuardedExit()
    return guarded


def supervise_pytest() -> bool:
    """Supervises the pytest run that calls this, as far as it can. Returns False if the caller is no pytest run."""
    config = _running_config()
    if not is_supervised():
        if config and _can_restart(config):
            _restart(config)
        # Now, before the backend's module can import the function by its name.
        _guarded_exit()
    if config and not config.pluginmanager.has_plugin(_WATCHED):
        _supervise_session(config)
    return config is not None


def supervise_tests() -> None:
    """Supervises the pytest run that calls this, or else the program, until Python shuts down in the usual way."""
    # A worker of multiprocessing has a parent, and ends with `os._exit`.
    if not (supervise_pytest() or is_supervised() or multiprocessing.parent_process()):
        _guard_the_program()


def pytest_addoption() -> None:
    """Reports to the supervisor. This is the first hook that pytest calls, when it has been started again."""
    supervise_pytest()


@cache
def _guard_the_program() -> None:
    _guarded_exit().arm()
    atexit.register(_guarded_exit().disarm)


def _supervise_session(config: "Config") -> None:
    import pytest

    class SessionEnd:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_sessionfinish(self) -> Any:
            release()  # From here on, a conftest may end the process as it likes.
            return (yield)

    def conclude() -> None:
        release()
        # No exit handler may turn a failure into a pass. But a program that calls pytest.main has its own status.
        if (session := config.pluginmanager.get_plugin("session")) and _is_the_pytest_command():
            settle(int(session.exitstatus) or None)

    release: Callable[[], None] = settle if is_supervised() else _guarded_exit().disarm
    if not is_supervised():
        capture = config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            _guarded_exit().arm()
    elif signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        interrupt_on([signal.SIGINT])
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


def _children() -> list["subprocess.Popen[Any] | BaseProcess"]:
    started = [one for one in gc.get_objects() if issubclass(type(one), subprocess.Popen)]
    return [*(one for one in started if one.poll() is None), *multiprocessing.active_children()]


def _can_restart(config: "Config") -> bool:
    """Tells whether the run has only imported so far, was not restarted yet, and has no IDE's debugger attached."""
    is_untouched = not _is_inside("pytest_runtestloop") and "pydevd" not in sys.modules
    return is_untouched and _is_the_pytest_command() and _AS_PLUGIN not in config.invocation_params.args


def _restart(config: "Config") -> None:
    """Winds the run down as pytest would, and replaces the process with a supervisor of the same command."""
    import pytest

    from statecert.transports.interpreters import command_in

    # Otherwise it would say that no tests ran.
    config.option.verbose, config.option.no_summary = -2, True
    if session := config.pluginmanager.get_plugin("session"):
        config.hook.pytest_sessionfinish(session=session, exitstatus=pytest.ExitCode.NO_TESTS_COLLECTED)
    config._ensure_unconfigure()
    for child in _children():
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            (child.join if isinstance(child, BaseProcess) else child.wait)(CLEANUP_SECONDS)
    atexit._run_exitfuncs()
    print("\nstatecert is starting pytest again, under a supervisor.", flush=True)
    os.chdir(config.invocation_params.dir)
    start = len(sys.orig_argv) - len(config.invocation_params.args)
    again = [sys.executable, *sys.orig_argv[1:start], _AS_PLUGIN, *sys.orig_argv[start:]]
    os.execv(sys.executable, command_in(sys.executable, "statecert.jobs.supervisor", again))
