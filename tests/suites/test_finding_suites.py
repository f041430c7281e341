"""How suites are found, and that nothing is imported unless the user or the target's `hello` asks for it."""

import json
import re
import subprocess
import sys

import pytest

from statecert import Suite
from statecert.errors import SetupError
from statecert.suite.catalogue import CONTRACTS, SUITES, Catalogue, find_suite
from statecert.transports.importing import reference_to
from tests.declared import shelves
from tests.jobs.running import found_nothing
from tests.support import statecert


def install(project, package="plugin", **entries):
    """Gives the environment in which the project is a package with these entry points."""
    info = project / f"{package}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1\n")
    lines = "".join(f"{name} = {value}\n" for name, value in entries.items())
    (info / "entry_points.txt").write_text(f"[statecert.suites]\n{lines}")
    return {"PYTHONPATH": str(project)}


def test_a_suite_is_found_by_name_by_module_by_its_backend_or_as_itself():
    assert [find_suite(name) for name in CONTRACTS] == list(SUITES.values())
    for named in (shelves.kv, "tests.declared.shelves:backend", "tests.declared.shelves:kv"):
        assert find_suite(named) is shelves.kv
    assert Catalogue(["registry", shelves.kv, shelves.kv]).named == ["registry", "kv"]


def test_an_object_is_named_by_the_module_that_defines_it():
    assert reference_to(shelves.backend).endswith(("shelves:backend", "shelves.py:backend"))
    assert reference_to(lambda: shelves.backend) is None


@pytest.mark.parametrize(
    "named, message",
    [
        (["registy"], "Did you mean registry?"),
        (["no_such_module:KV"], "No module named 'no_such_module'\nCheck its spelling"),
        (["no/such/file.py:KV"], "No such file"),
        (["json:NOTHING"], "has no attribute 'NOTHING'"),
        (["json:loads"], "json:loads is a function, not a suite."),
        ([Suite("registry", initial={}, rules={})], "belongs to a bundled contract"),
        ([shelves.kv, Suite("kv", initial={}, rules={})], "Two different suites are named kv."),
    ],
)
def test_a_wrong_name_is_explained(named, message):
    with pytest.raises(SetupError) as raised:
        Catalogue(named)
    assert message in str(raised.value)


@pytest.mark.parametrize("line", ["json.loads('{')", "import not_installed", "def (", "raise SystemExit(0)"])
def test_a_mistake_during_the_import_points_at_its_line(line, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "mistaken.py").write_text(f"import json\n\n{line}\n")
    with pytest.raises(SetupError) as raised:
        find_suite(f"{tmp_path}/mistaken.py:KV")
    assert f'mistaken.py", line 3, in <module>\n    {line}\n' in str(raised.value)


def test_serving_a_bundled_backend_reads_no_entry_point():
    code = "import sys, statecert.cli.serve as serve; serve.serve(['memory', '--stdio'], standalone_mode=False)"
    code += "; print(*sys.modules, file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", code], input="", capture_output=True, text=True, check=True)
    assert "statecert.backends.memory" in run.stderr.split()
    assert "statecert.suite.catalogue" not in run.stderr.split()


@pytest.mark.slow
def test_an_entry_point_is_imported_only_when_it_is_named_or_declared(project):
    (project / "broken.py").write_text("1 / 0\n")
    env = install(project, notes="notes:NOTES", broken="broken:SUITE", other="notes:NOTES", registry="broken:SUITE")
    adapter = ["--", sys.executable, "-m", "statecert", "serve", "notes:ByHand", "--stdio"]
    run = statecert("run", "-v", "--rule", "notes.first-wins", "--time", "2s", *adapter, env=env)
    assert found_nothing(run) and re.search(r"notes.first-wins +passed", run.stdout), run.stderr
    assert " broken, " in statecert("rules", env=env).stdout.partition("Other suites are installed:")[2]
    run = statecert("run", "--suite", "broken", env=env)
    assert run.returncode == 2
    assert "(broken:SUITE, from the package plugin) could not be imported: ZeroDivisionError" in run.stderr
    assert "calls itself notes" in statecert("rules", "other", env=env).stderr
    install(project, "rival", notes="broken:SUITE")
    assert "Several installed suites are named notes" in statecert("rules", "notes", env=env).stderr


def test_a_trace_file_cannot_choose_a_module_to_import(project):
    (project / "marker.py").write_text("open('imported', 'w')\n")
    trace = {"format": 1, "suite": "marker:SUITE", "level": "core", "config": {}, "steps": []}
    (project / "trace.json").write_text(json.dumps(trace))
    run = statecert("repro", "trace.json", cwd=project)
    assert (run.returncode, "marker:SUITE" in run.stderr) == (2, True)
    assert not (project / "imported").exists()
