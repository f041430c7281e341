"""`--python`, with an interpreter that has nothing installed but the store."""

import json
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.resolving import Connection
from statecert.suite.catalogue import Catalogue
from statecert.transports import importing
from statecert.transports.launchers import Interpreter
from statecert.transports.orders import DESCRIBE
from tests.support import ROOT, read_report, statecert

LIBRARY = """
class Box:
    def __init__(self, folder):
        self.file = folder / "value"

    def put(self, value):
        self.file.write_text(str(value))

    def get(self):
        return int(self.file.read_text() or -1) if self.file.exists() else 0
"""
SUITE = """
import pathlib

from boxes import Box

from statecert import Suite, bind, conformance_tests, draw

box = Suite("box", initial=0, rules={"last-write": "A read must show the last write."})


@box.write("last-write", value=draw.integers(1, 9))
def put(state, value):
    return value, None


@box.read("last-write")
def get(state):
    return state


torn = bind(box, open=lambda folder: Box(folder), capabilities=["durable"])
outside = bind(box, open=lambda: Box(pathlib.Path("elsewhere")))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space") / "venv"
    venv.create(folder, symlinks=True)
    (next(folder.glob("lib/*/site-packages")) / "boxes.py").write_text(LIBRARY)
    return str(folder / "bin/python")


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "box_suite.py").write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield tmp_path
    importing.other_interpreters.clear()
    sys.modules.pop("box_suite", None)
    sys.modules.pop("boxes", None)


def resolved(target, python, **options):
    return Connection(target=target, python=python, timeout=60, **options).resolve(Catalogue())


def test_a_worker_sees_none_of_our_libraries_and_serves_a_contract(python, project):
    (project / "plain.py").write_text("""
import importlib.util

class Backend:
    name, suites = "plain", {"registry": []}
    version = " ".join(name for name in ("msgspec", "click", "pytest", "boxes") if importlib.util.find_spec(name))

    def open(self, *_):
        return self

    def snapshot(self):
        return {"version": 1}
""")
    with LivePort(resolved("plain:Backend", python), 60) as port:
        assert port.hello.version == "boxes"
        port.link.call("open", {"store": "s", "suite": "registry", "config": {}, "resume": False}, 60)
        assert port.link.call("registry/snapshot", {"store": "s"}, 60) == {"version": 1}


def test_every_installed_suite_loads_in_a_worker(python, project):
    names = [name for name in Catalogue() if name not in ("permissions", "registry", "fork", "replay")]
    (project / "all_suites.py").write_text(f"""
import statecert.frameworks.growth, statecert.frameworks.outside
from box_suite import torn
from statecert.suite.catalogue import Catalogue

torn.version = " ".join(Catalogue()[name].interface.name for name in {names})
""")
    description = Interpreter("all_suites:torn", python=python).ask(DESCRIBE, {"checkSeconds": None})
    assert description["version"].split() == names


def test_a_store_that_writes_outside_its_folder_is_refused(python, project):
    (project / "elsewhere").mkdir()
    (project / "elsewhere/value").write_text("7")
    with pytest.raises(SetupError, match="keeps data outside"), LivePort(resolved("box_suite:outside", python), 60):
        pass
    assert (project / "elsewhere/value").read_text() == "7"
    with LivePort(resolved("box_suite:outside", python, disposable=True), 60) as port:
        port.link.call("open", {"store": "s", "suite": "box", "config": {}, "resume": False}, 60)
        assert port.link.call("box/put", {"store": "s", "value": 1}, 60)["outcome"] == "ok"


@pytest.mark.parametrize(
    ("target", "interpreter", "said"),
    [
        ("box_suite:torn", "missing/python", "'missing/python' does not exist"),
        ("box_suite:torn", "box_suite.py", "'box_suite.py' is no Python interpreter"),
        ("box_suite:torn", shutil.which("true"), "true is not a working Python interpreter"),
        ("box_suite:torn", "./old", "old is Python 3.10, and"),
        ("nowhere:make", None, "No module named 'nowhere'\nThe interpreter was .*with space.*/bin/python"),
        ("memory", None, "--python is for a Python target"),
    ],
)
def test_a_mistake_names_the_interpreter(python, project, target, interpreter, said):
    (project / "old").write_text("#!/bin/sh\necho '[[3, 10], []]'\n")
    (project / "old").chmod(0o755)
    with pytest.raises(SetupError, match=said):
        resolved(target, interpreter or python)


@pytest.mark.slow
def test_a_kill_at_a_line_finds_a_torn_write_and_the_printed_command_reproduces_it(python, project):
    options = ["--python", python, "--rule", "durable", "--seed", 1, "--timeout", 60, "--out", "out"]
    ran = statecert("run", "box_suite:torn", *options)
    assert ran.returncode == 1, ran.stdout + ran.stderr
    (finding,) = read_report(project / "out")["findings"]
    assert any(step.get("stops") for step in json.loads(Path("out", finding["trace"]).read_text())["steps"])
    command = ran.stdout.partition("Reproduce: statecert ")[2].partition("\n")[0]
    assert python in command
    assert subprocess.run(f"{sys.executable} -m statecert {command}", shell=True, capture_output=True).returncode == 1


@pytest.mark.slow
def test_pytest_runs_a_factory_of_its_own_module_in_the_interpreter(python, project):
    (project / "tests").mkdir()
    (project / "tests/test_box.py").write_text(f"""
import sys

from statecert import conformance_tests

def make():
    from box_suite import bind, box, Box

    assert sys.executable == {python!r}
    return bind(box, open=lambda folder: Box(folder))

test_box = conformance_tests(make, python={python!r}, rules=["last-write"], timeout=60)
""")
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:schemathesis", "tests"]
    ran = subprocess.run(command, env={"PYTHONPATH": str(ROOT / "tests/small_plan")}, capture_output=True, text=True)
    assert "test_box[box] PASSED" in ran.stdout, ran.stdout + ran.stderr
