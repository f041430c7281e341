"""A finding becomes the store's own calls and one assertion, in a script that fails only while the fault is there."""

import inspect
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.findings import finding_of, trace_file_of
from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.models.trace import Step, Stop, Trace
from statecert.reports.finding_text import show_finding
from statecert.scripts.writer import Writer
from statecert.transports.targets import factory_target
from tests.scripts import notes, notes_suite
from tests.support import ROOT

pytestmark = pytest.mark.slow

SUITE = notes_suite.suite
INTERFACE = {
    "calls_module": "tests.scripts.notes_calls",
    "variable": "store",
    "references": ["tests.scripts.notes:Notes"],
    "incidental": [],
    **dict.fromkeys(("sketches", "programs_module", "playing_module"), ""),
}
_LINES, _FIRST = inspect.getsourcelines(notes.Notes.next_number)
STOP = Stop("tests/scripts/notes.py", _FIRST + next(at for at, line in enumerate(_LINES) if "seen + 1" in line))
TRACES = {
    "cut": [Step("save", {"title": "a", "text": "xy" * 100}), Step("get", {"title": "a"})],
    "raises": [Step("save", {"title": "a!", "text": "x"})],
    "not refused": [Step("remove", {"title": "a"})],
    "leak": [Step("get", {"title": "b"})],
    "loop": [Step("save", {"title": {"$n": "a"}, "text": "x"}, times=31), Step("titles")],
    "race": [Step("next_number", client=1, stops=(STOP,)), Step("next_number", client=2, stops=())],
    "handle": [Step("open_draft"), Step("due", {"draft": {"$draft": [0]}})],
}
RECORDED, BOUND = ["cut", "raises", "not refused", "leak", "loop", "race"], ["raises", "not refused", "loop", "handle"]


def diagnosis_on(backend, name):
    with LivePort(factory_target(backend, "notes", {SUITE.name: SUITE.interface}), 60) as port:
        context = RunContext(SUITE, port, False, frozenset(port.hello.suites[SUITE.name]))
        history = run_trace(context, Trace({}, tuple(TRACES[name])))
    return Diagnosis(history.failure.rule, history, history.failure, 10, 10)


@cache
def scripts(is_bound):
    names, backend = (BOUND, notes_suite.backend) if is_bound else (RECORDED, notes_suite.through_its_calls)
    target, interface = ("notes_suite:backend", None) if is_bound else ("notes:Faulty", INTERFACE)
    traces = [trace_file_of(SUITE, "core", diagnosis_on(backend, name)) for name in names]
    path = {"PYTHONPATH": str(ROOT)}
    write = Writer(SUITE, f"tests.scripts.{target}", "Faulty 1.0", interface, folder=str(ROOT), environment=path)
    return dict(zip(names, write(traces, is_disposable=is_bound), strict=True))


def run(script, folder, *arguments, **environment):
    Path(folder, "script.py").write_text(script.text)
    command = [sys.executable, folder / "script.py", *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(("is_bound", "name"), [*((False, one) for one in RECORDED), *((True, one) for one in BOUND)])
def test_a_script_fails_on_its_store_and_passes_once_that_is_mended(is_bound, name, tmp_path):
    script = scripts(is_bound)[name]
    assert "statecert" not in script.text and (name == "race" or len(script.text.splitlines()) <= 30)
    assert run(script, tmp_path, "--disposable").returncode == 1
    mended = run(script, tmp_path, "--disposable", MENDED="1")
    assert mended.returncode == 0, mended.stderr


def test_the_assertion_names_the_field_of_the_stores_own_object():
    assert scripts(False)["cut"].code.splitlines() == [
        'store.save(Note(title="a", text="xy" * 100))',
        'found = store.get("a")',
        "assert len(found.text) == 200  # got 150",
    ]
    assert scripts(False)["cut"].check.endswith("failed on this store, and passed on a correct one (Notes).")


def test_a_bound_backends_functions_are_written_out_and_a_handle_is_a_variable():
    assert scripts(True)["handle"].code.splitlines()[:3] == [
        "reply = store.open_draft()",
        "reply2 = store.get(reply).due",
        'assert reply2 == date.fromisoformat("2030-01-02")  # got date.fromisoformat("2030-01-01")',
    ]


def test_the_stores_exception_is_shown_with_its_frame_and_without_its_secret():
    raised = scripts(False)["raises"].raised
    assert raised.startswith("RuntimeError: No answer") and "tests/scripts/notes.py:" in raised and "in save" in raised
    assert "hunter2" not in str([scripts(is_bound)["raises"] for is_bound in (False, True)])


def test_someone_elses_data_is_masked():
    script = scripts(False)["leak"]
    assert 'assert found is None  # got Note(title="b", text="<not ours 1>")' in script.code
    assert "Mallory" not in str(script)


def test_a_script_for_a_disposable_database_demands_the_flag(tmp_path):
    ran = run(scripts(True)["loop"], tmp_path)
    assert (ran.returncode, "run this again with --disposable" in ran.stderr) == (2, True)


def test_the_finding_begins_with_its_harm_and_says_when_its_trace_is_not_minimal():
    finding = finding_of(SUITE, diagnosis_on(notes_suite.through_its_calls, "cut"))
    fields = {"harm": "data loss", "effect": "A note is cut short.", "also_breaks": ["notes.lists"]}
    shown = show_finding(replace(finding, code=scripts(False)["cut"].code, **fields))
    assert shown.startswith("FAIL  data loss   A note is cut short.\n      notes.keeps (also breaks: lists)")
    assert '\n    found = store.get("a")\n' in shown and "not minimal" in shown
