"""Correct stores pass, faults are found, and each script fails on the fault and passes without it."""

from pathlib import Path

import pytest

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.findings import trace_file_of
from statecert.drive.executor import run_trace
from statecert.drive.first_check import scenarios
from statecert.models.trace import KILL, REOPEN, Fault, Step, Trace
from statecert.suite.programs import PORTABLE, RESUME, RUN, START
from tests.backends.databases import server_url
from tests.docs.following import Terminal, follow
from tests.frameworks.javascript.projects import context_of, node, target_of

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("project")]

_PLACE = {"thread": "t", "ns": "", "id": 1}
_CHECKPOINT = Step("put", {**_PLACE, "parent": None, "values": {"a": 0}, "emptied": [], "metadata": {}, "run": 1})
_GET_TUPLE = Step("get_tuple", _PLACE)
_ITEM = {"namespace": ["a"], "key": "k"}
_PUT, _GET = Step("put", {**_ITEM, "value": {"n": 1}}), Step("get", _ITEM)
_INVOKE = {"do": "invoke", "thread": "t", "value": "x", "durability": "async", "back": 0}
_ASKING = {
    "channels": "lists",
    "nodes": [{"does": "ask twice", "parallel": False, "sends": 0, "depth": 0}],
    "actions": [_INVOKE, _INVOKE | {"do": "answer"}],
}


def _write(value, task=1, client=0):
    return Step("put_writes", {**_PLACE, "task": task, "writes": [{"channel": "a", "value": value}]}, client=client)


@pytest.mark.parametrize("name", ["CorrectSaver", "CorrectStore"])
def test_a_correct_store_passes_the_scenarios_and_the_directed_programs(name):
    with context_of(target_of(f"correct.mjs:{name}", "durable")) as context:
        programs = context.suite.programs
        traces = [*{repr(trace): trace for trace in scenarios(context)}.values()]
        traces += [Trace({}, (Step(RUN, {"program": program}),)) for program in programs.directed]
        for program in programs.portable[:1]:
            start = Step(START, {"program": {PORTABLE: program}, "writes": 1})
            traces.append(Trace({}, (start, Step(REOPEN), Step(RESUME))))
        histories = [run_trace(context, trace, audited=True) for trace in traces]
    assert [history.failure for history in histories if history.failure] == []
    assert {hit for history in histories for hit in history.hits} >= set(programs.rules)
    replies = [event.reply["value"] for one in histories for event in one.events if event.step.call in (RUN, RESUME)]
    assert all(reply["expected"] and not reply["framework_faults"] for reply in replies)


@pytest.mark.parametrize(
    ("name", "steps", "shown"),
    [
        ("bugs.mjs:DropsFalsyValuesSaver", [_CHECKPOINT, _GET_TUPLE], "channel_values, { a: 0 }); // got {}"),
        ("real.mjs:MemorySaver", [_CHECKPOINT, _write({"js": "Uint8Array"}), _GET_TUPLE], "at MemorySaver.getTuple"),
        ("bugs.mjs:FloatingPromiseSaver", [_write(None)], "at FloatingPromiseSaver.measure (bugs.mjs:"),
        (
            "bugs.mjs:LosesParallelWritesSaver",
            [_CHECKPOINT, _write("x", 1, client=1), _write("y", 2, client=2), _GET_TUPLE],
            "await Promise.all([",
        ),
        ("bugs.mjs:KeepsFirstInterruptSaver", [Step(RUN, {"program": _ASKING})], "new Command({ resume:"),
        ("bugs.mjs:FlushesOnCloseStore", [_PUT, Step(KILL), _GET], 'process.kill(process.pid, "SIGKILL");'),
    ],
)
def test_a_script_fails_on_the_fault_and_passes_on_a_correct_store(name, steps, shown, tmp_path):
    target = target_of(name, "durable")
    with context_of(target) as context:
        # Two calls that are sent at once may still arrive apart.
        histories = (run_trace(context, Trace({}, tuple(steps))) for _ in range(20))
        history = next(history for history in histories if history.failure)
    saved = trace_file_of(context.suite, "core", Diagnosis(history.failure.rule, history, history.failure))
    # One for a server makes new ids at each run.
    (script,) = target.script([saved], steps[0].call == RUN)
    assert shown in f"{script.code}\n{script.raised}"
    assert "statecert" not in script.code

    # The writer has seen it fail. Now it lies outside the project, and its store is mended.
    module, _, export = name.partition(":")
    Path(module).write_text(f'export {{ Correct{export[-5:]} as {export} }} from "./correct.mjs";')
    (tmp_path / "script.mjs").write_text(script.text)
    mended = node(tmp_path / "script.mjs", "--disposable")
    assert mended.returncode == 0, mended.stderr


@pytest.mark.parametrize(
    ("name", "is_broken"), [("correct.mjs:CorrectStore", False), ("bugs.mjs:HidesAFullDiskStore", True)]
)
def test_a_write_meets_a_full_disk(name, is_broken):
    with context_of(target_of(name, "durable")) as context:
        history = run_trace(context, Trace({}, (Step("put", _PUT.args, fault=Fault("disk-full", 5)), _GET)))
    assert history.counts["disk_faults"] == 1
    assert bool(history.failure) == is_broken


def test_a_lost_connection_that_ends_the_process_is_a_failure_with_its_stack(monkeypatch):
    monkeypatch.setenv("STATECERT_POSTGRESQL_URL", server_url())
    with context_of(target_of("real.mjs:makePostgresSaver", disposable=True)) as context:
        steps = (_CHECKPOINT, Step("get_tuple", _PLACE, fault=Fault("idle-closed")), _GET_TUPLE)
        error = run_trace(context, Trace({}, steps)).failure.call_error
    assert error.kind == "crash"
    assert "The process died of an error that nothing handled" in error.log
    assert "node_modules/pg/" in error.log


def test_the_commands_of_the_page_work(project, tmp_path):
    assert follow("docs/how-to/javascript.md", Terminal(project, tmp_path / "environment", small_plan=True)) == [1]
