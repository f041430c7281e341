"""A package can bring a store interface of its own, as an entry point."""

from tests.support import statecert

INTERFACE = """
from statecert.frameworks.interfaces import Framework, StoreInterface

NOTES = StoreInterface("notes", Framework("plugin", "1", "notes"), "Notes", ("add", "erase"), "notes_calls")
"""
CALLS = """
import sqlite3

REFUSALS = {sqlite3.IntegrityError: "exists"}


async def connect(make, prefix):
    return await make()


def discard(store):
    pass


def get(store, key):
    return store.get(key)


def add(store, key, text):
    return store.add(key, text)


def erase(store, key):
    return store.erase(key)
"""


def install(project, interface):
    info = project / "plugin-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plugin\nVersion: 1\n")
    groups = f"[statecert.suites]\nnotes = notes:NOTES\n[statecert.interfaces]\nnotes = {interface}\n"
    (info / "entry_points.txt").write_text(groups)
    (project / "notes_interface.py").write_text(INTERFACE)
    (project / "notes_calls.py").write_text(CALLS)
    return {"PYTHONPATH": str(project)}


def test_a_store_is_recognised_by_an_installed_interface(project):
    environment = install(project, "notes_interface:NOTES")
    (project / "trace.json").write_text(
        '{"format": 1, "suite": "notes", "level": "core", "config": {}, "steps": ['
        '{"call": "add", "args": {"key": "a", "text": "x"}}, {"call": "get", "args": {"key": "A"}}]}'
    )
    run = statecert("repro", "trace.json", "notes:FoldsCase", cwd=project, env=environment)
    assert (run.returncode, "notes.first-wins" in run.stdout) == (1, True), run.stderr


def test_an_entry_point_that_is_no_interface_is_named(project):
    run = statecert("run", "notes:FoldsCase", cwd=project, env=install(project, "notes:NOTES"))
    assert run.returncode == 2
    assert "The interface notes (notes:NOTES) is a Suite, not a StoreInterface." in run.stderr
