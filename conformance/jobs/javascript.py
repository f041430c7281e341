"""A store of LangGraph.js as a target. It runs in Node, in the worker of frameworks/langgraphjs/."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Self, cast

from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.jobs.javascript_scripts import scripts_for
from statecert.protocol.backend import Json
from statecert.reports.result import Script
from statecert.reports.trace_file import TraceFile
from statecert.suite.catalogue import Catalogue, find_suite
from statecert.suite.foreign import WireLogMask
from statecert.suite.model import DeclaredModel
from statecert.transports.found import Bound
from statecert.transports.interpreters import command_in
from statecert.transports.launchers import Launcher
from statecert.transports.link import Link
from statecert.transports.stdio.client import StdioLink
from statecert.transports.targets import TESTED, Target

_REFERENCE = re.compile(r"(?P<module>.+\.[cm]?[jt]s|@[\w.-]+/[\w./-]+)(:(?P<name>[\w$]*))?")
_SUITES = ("langgraphjs-checkpoint", "langgraphjs-store")
_OLDEST_NODE = (20, 6)
_PACE = 0.7
_NO_TRACING = {f"{product}_TRACING{end}": "false" for product in ("LANGSMITH", "LANGCHAIN") for end in ("", "_V2")}
"""Programs send nothing to LangSmith, whatever the user's environment says."""


class Node(Launcher, frozen=True):
    module: str
    """A file, or a package."""
    name: str
    claims: tuple[str, ...] = ()
    is_guarded: bool = True
    project: str = ""
    """The folder that the module is looked for in, if that is not the working folder."""

    def connect(self) -> Link:
        return StdioLink(self.command("main.mjs"), _NO_TRACING)

    def unguarded(self) -> Self:
        return replace(self, is_guarded=False)

    def command(self, program: str) -> list[str]:
        """Returns the command of one of the worker's programs. Its descriptor 3 is our pipe, and its stdout a log."""
        options = {
            "module": self.module,
            "name": self.name,
            "project": self.project,
            "claims": self.claims,
            "isDisposable": not self.is_guarded,
            "faults": command_in(sys.executable, "statecert.frameworks.langgraphjs.faults", None),
        }
        path = files("statecert.frameworks.langgraphjs") / "worker" / program
        # With that flag, a package can be looked for from the user's file.
        node = [_node(), "--experimental-import-meta-resolve", str(path)]
        return ["/bin/sh", "-c", 'exec "$@" 3>&1 1>&2', "statecert", *node, json.dumps(options)]


def is_javascript(name: str) -> bool:
    """Tells whether a target names a JavaScript module. Without such a file, `stores.ts` may be a Python one."""
    parts = _REFERENCE.fullmatch(name)
    return bool(parts and (Path(parts["module"]).is_file() or not re.fullmatch(r"[\w.]+\.[jt]s", parts["module"])))


def javascript_target(name: str, claims: Sequence[str], suites: Catalogue | None, project: str = "") -> Target:
    """Returns the target for `FILE:EXPORT`. The worker itself watches where the store keeps its data."""
    parts = cast(re.Match[str], _REFERENCE.fullmatch(name))
    module = parts["module"]
    if not (module.startswith("@") or Path(project, module).is_file()):
        raise SetupError(
            f"There is no file {Path(project, module)}.", "Check its spelling, and the folder that you run from."
        )
    _node()
    # Only the worker finds out which it is. Once they are loaded, a rule of either can be named without its suite.
    if suites is not None:
        for suite in _SUITES:
            suites.get(suite)
    launcher = Node(module, parts["name"] or "default", tuple(claims), project=project)
    bound = Bound(check=lambda seconds: None, guard=nullcontext, mask=_LateMask)
    arguments = (name, *(f"--{claim}" for claim in claims))
    return Target(arguments, {TESTED: launcher}, _PACE, partial(_scripts, launcher), bound=bound)


def javascript_release(name: str, is_disposable: bool, suites: Catalogue, old: str | None = None) -> Target:
    """Returns one side of an upgrade. `old` is a copy of the project, in which the old packages are installed."""
    if old is not None:
        advice = "Give --from a copy of the project that has the old packages, and name the store by a relative path."
        if not Path(old).is_dir():
            raise SetupError(f"For a JavaScript store, --from names a folder, and {old} is none.", advice)
        if Path(old, name).resolve() == Path(name).resolve():
            raise SetupError(f"{name} is the same file in both releases.", advice)
    target = javascript_target(name, (), suites, old or "")
    return target.as_disposable() if is_disposable else target


def _scripts(launcher: Node, traces: Sequence[TraceFile], is_disposable: bool) -> list[Script | None]:
    command = replace(launcher, is_guarded=not is_disposable).command("scripts/main.mjs")
    return scripts_for(traces, command, _NO_TRACING)


class _LateMask:
    """Masks a wire log. Only the first `open` shows which suite the store belongs to."""

    def __init__(self) -> None:
        self._mask: WireLogMask | None = None

    def __call__(self, entry: Json) -> Json:
        if self._mask is None and entry.get("method") == "open":
            self._mask = WireLogMask(cast(DeclaredModel, find_suite(entry["params"]["suite"]).model))
        return self._mask(entry) if self._mask else entry


@cache
def _node() -> str:
    """Returns the path of Node. Raises SetupError if it is missing or too old."""
    advice = f"Install Node {'.'.join(map(str, _OLDEST_NODE))} or later, and put it on PATH."
    if not (path := shutil.which("node")):
        raise SetupError("A JavaScript store needs Node, which is not on PATH.", advice)
    said = subprocess.run([path, "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_NODE:
        raise SetupError(f"{path} is Node {said or 'of no known version'}, which is too old.", advice)
    return path
