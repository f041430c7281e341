"""Running the command and a finding's script on a real store, as a user does."""

import os
import re
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version

from tests.frameworks.listed import PINNED
from tests.support import ROOT, missing, read_report, statecert

_SECONDS = 1200
PATIENT = ("--timeout", "60s")
"""A busy machine must not look like a store that hangs."""
_IN_MEMORY = {"TMPDIR": "/dev/shm"} if os.path.isdir("/dev/shm") else {}
"""The stores' folders go there, since a kill loses nothing that fsync would have saved, and fsync is slow."""


def need_package(package):
    try:
        installed = version(package)
    except PackageNotFoundError:
        installed = None
    if installed != PINNED[package]:
        missing(f"{package} {PINNED[package]} is not installed; .ci/frameworks installs it")


def need_store(store):
    need_package(store.package)
    if store.server and not os.environ.get(variable := f"STATECERT_{store.server.upper()}_URL"):
        missing(f"{variable} is not set; .ci/{store.server} prints one")


def command(*arguments, env=None):
    return statecert(*arguments, *PATIENT, cwd=ROOT, env=_IN_MEMORY | (env or {}), timeout=_SECONDS)


def run(target, out, *options, env=None):
    """The report of a run that tested all that it could, and what the run printed."""
    ran = command("run", target, *options, "--seed", 1, "--out", out, env=env)
    printed = ran.stdout + ran.stderr
    assert ran.returncode in (0, 1), printed
    return read_report(out), printed


def run_script(path, env=None):
    assert not re.search(r"^\s*(from|import) statecert", path.read_text(), re.MULTILINE)
    return subprocess.run(
        [sys.executable, path, "--disposable"],
        cwd=ROOT,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=_SECONDS,
    )


def assert_script_shows(finding, out, env=None):
    """A script that merely cannot run exits with an error too, so the error must be the finding's."""
    ran = run_script(out / finding["script"], env)
    assert ran.returncode != 0, f"{finding['script']} passed"
    named = re.findall(r"\b[A-Z]\w*(?:Error|Exception|Violation)\b", finding["problem"])
    raised = re.findall(r"^[\w.]+", finding["raised"]) or named
    assert "AssertionError" in ran.stderr or any(name in ran.stderr for name in raised), ran.stderr
