"""Runs a script, or anything else that touches a store, in a process of its own."""

import faulthandler
import gc
import importlib
import linecache
import os
import pickle
import re
import select
import signal
import sys
import sysconfig
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, TypeVar

from statecert.scripts.values import Node, snapshot

T = TypeVar("T")

_SECONDS_TO_START = 120
Notes = dict[str, dict[str, Node]]
"""By a statement's target: the variables that it names, as they were just after it."""

_SCRIPT = "script.py"
_INSTALLED = tuple({sysconfig.get_path("purelib"), sysconfig.get_path("platlib")})
_SHOWN_FRAMES = 6


@dataclass
class Outcome:
    error: str = ""
    """The name of the exception that ended the script."""
    line: str = ""
    """The script's line that raised it."""
    account: str = ""
    """The exception with its frames, if it came from outside the script."""
    values: list[Node] = field(default_factory=list)
    """Of the expressions that were asked for, at that line."""
    notes: list[Notes] = field(default_factory=list)
    """For each round."""
    ids: list[str] = field(default_factory=list)
    """The values that `run` had."""
    leaves_threads: bool = False


def result_of(job: Callable[[], T]) -> T:
    """Returns the result of a job that makes a store, from a fork."""
    result = apart(job, _SECONDS_TO_START)
    if isinstance(result, str):
        raise RuntimeError(f"The store could not be made: {result}")
    return result


def apart(job: Callable[[], T], seconds: float) -> T | str:
    """Returns the job's result from a fork. If that hangs, dies or raises, this returns what it printed."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, open(f"{folder}/output", "w+b") as output:
        ending, alive = os.pipe()
        if (child := os.fork()) == 0:
            _work(job, seconds, folder, output.fileno())
        os.close(alive)
        select.select([ending], [], [], max(seconds, 0))
        os.close(ending)
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        if not os.path.exists(f"{folder}/result"):
            output.seek(0)
            return output.read().decode(errors="replace")
        with open(f"{folder}/result", "rb") as file:
            modules = pickle.load(file)
            _import_all(modules)
            result: T = pickle.load(file)
    return result


def _work(job: Callable[[], Any], seconds: float, folder: str, output: int) -> None:
    try:
        os.setsid()
        signal.alarm(int(seconds) + 5)  # In case the parent is gone.
        os.dup2(output, 1)
        os.dup2(output, 2)
        faulthandler.enable()
        tempfile.tempdir, before = folder, set(sys.modules)
        result = job()
        files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
        modules = [name for name, file in files.items() if name not in before and str(file).startswith(_INSTALLED)]
        with open(f"{folder}/unfinished", "wb") as file:
            pickle.dump(modules, file)
            pickle.dump(result, file)
        os.rename(f"{folder}/unfinished", f"{folder}/result")
    except BaseException:
        traceback.print_exc()
        sys.stderr.flush()
    finally:
        os.killpg(0, signal.SIGKILL) if os.getpgrp() == os.getpid() else os._exit(1)


def _import_all(modules: Sequence[str]) -> None:
    """Imports the installed modules that a fork needed, so that the next one has them already."""
    for name in reversed(modules):
        with suppress(Exception):
            importlib.import_module(name)
    gc.freeze()


def run_script(text: str, subjects: Sequence[str] = ()) -> Outcome:
    """Runs a script in this process, which it may leave in any state."""
    outcome = Outcome()

    def note(target: str, variables: dict[str, Any]) -> None:
        if not outcome.notes or (target in outcome.notes[-1] and target == next(iter(outcome.notes[-1]))):
            outcome.notes.append({})
        outcome.notes[-1][target] = {name: snapshot(value) for name, value in variables.items()}

    class Globals(dict[str, Any]):
        def __setitem__(self, name: str, value: Any) -> None:
            outcome.ids += [value] * (name == "run")
            super().__setitem__(name, value)

    names = Globals(__name__="__main__", note=note)
    sys.argv, linecache.cache[_SCRIPT] = [_SCRIPT, "--disposable"], (len(text), None, text.splitlines(True), _SCRIPT)
    try:
        exec(compile(text, _SCRIPT, "exec"), names)
    except (Exception, SystemExit) as error:
        _describe(error, outcome, subjects)
    names.clear()
    outcome.leaves_threads = _has_lasting_threads()
    return outcome


def silence(output: str) -> Outcome:
    """Returns the outcome of a script that hung or died, from the frames that `faulthandler` printed."""
    ours, standard = os.path.dirname(os.path.dirname(__file__)), sysconfig.get_path("stdlib")
    frames = re.findall(r'(?m)^  File "(.*)", line (\d+) in (.*)$', output)
    lines = [
        f"  {os.path.basename(file)}:{line}, in {function}\n    {linecache.getline(file, int(line)).strip()}"
        for file, line, function in frames
        if not file.startswith((ours, _SCRIPT)) and (file.startswith(_INSTALLED) or not file.startswith(standard))
    ]
    heading = "The call hung here:" if "Timeout (" in output else "The process died here:"
    account = "\n".join([heading, *reversed(lines[:_SHOWN_FRAMES])]) if lines else ""
    return Outcome("failure" if "Traceback (" in output else "silence", account=account)


def _describe(error: BaseException, outcome: Outcome, subjects: Sequence[str]) -> None:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    walked = list(traceback.walk_tb(error.__traceback__))
    own = [at for at, (frame, _) in enumerate(walked) if frame.f_code.co_filename == _SCRIPT]
    outcome.error = type(error).__name__
    if own:
        frame, line = walked[own[-1]]
        outcome.line = linecache.getline(_SCRIPT, line).strip()
        with suppress(Exception):
            outcome.values = [snapshot(eval(one, {**frame.f_globals, **frame.f_locals})) for one in subjects]
    outside = [(frame, line) for frame, line in walked[own[-1] + 1 if own else 0 :] if not _is_plumbing(frame)]
    if outside or not isinstance(error, AssertionError):
        # A runtime's frames may come before the store's own, and a driver's after them.
        held = [id(value) for value in walked[own[-1]][0].f_locals.values()] if own else []
        owners = [id(frame.f_locals.get("self", frame)) for frame, _ in outside]
        outside = (
            outside[owners.index(next((one for one in reversed(owners) if one in held), owners[0])) :] if owners else []
        )
        shown = outside if len(outside) <= _SHOWN_FRAMES else [*outside[: _SHOWN_FRAMES - 1], outside[-1]]
        lines = [
            f"  {_file_of(frame)}:{line}, in {frame.f_code.co_name}\n    {_text_at(frame, line)}"
            for frame, line in shown
        ]
        outcome.account = "\n".join(["".join(traceback.format_exception_only(error)).strip(), *lines])


def _is_plumbing(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in (
        "asyncio",
        "concurrent",
        "contextlib",
        "threading",
    )


def _file_of(frame: FrameType) -> str:
    """Returns the file from the top of its package, which is the same on every machine."""
    packages = str(frame.f_globals.get("__package__") or "").split(".")
    return "/".join([*filter(None, packages), os.path.basename(frame.f_code.co_filename)])


def _text_at(frame: FrameType, line: int) -> str:
    return linecache.getline(frame.f_code.co_filename, line).strip()


def _has_lasting_threads() -> bool:
    def lasting() -> list[threading.Thread]:
        others = (one for one in threading.enumerate() if one is not threading.current_thread())
        return [one for one in others if not one.daemon and not one.name.startswith(("ThreadPoolExecutor", "asyncio"))]

    if lasting():
        gc.collect()
        time.sleep(0.2)
    return bool(lasting())
