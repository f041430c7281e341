import json
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.jobs.resolving import resolve_target
from statecert.reports.terminal import show_report
from statecert.transports.link import CallError
from statecert.transports.stdio.client import StdioLink, failure_of
from statecert.transports.targets import served_target
from tests.support import QUICK, STATECERT, broken_rules, read_report, run_job, statecert

pytestmark = pytest.mark.slow

SHORT = replace(QUICK, calls=100, sizes=(6,))


def command(*how):
    return [sys.executable, str(Path(__file__).with_name("misbehaving.py")), *map(str, how)]


def job(*how, suites=("fork",), timeout=5.0):
    return run_job(resolve_target(None, command(*how)), suites=suites, plan=SHORT, timeout=timeout)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def test_the_served_memory_backend_passes_strict():
    result = run_job(served_target("memory"), suites=["registry"])
    assert result.report.verdict == "pass"
    assert result.report.stats.overlaps


def test_crlf_blank_lines_and_a_flood_on_stderr_are_harmless():
    assert job("noisy", "-").report.verdict == "pass"


@pytest.mark.parametrize(
    ("mode", "method", "cause"),
    [
        ("exit", "hello", "exited with status 7"),
        ("garbage", "hello", "not JSON"),
        ("null", "hello", "the result is wrong"),
        ("wrong-id", "hello", "wrong id"),
        ("endless", "hello", "limit of 16 MiB"),
        ("deep", "hello", "not JSON"),
        ("error", "open", "disk on fire"),
        ("garbage", "fork/create", "logs belong on stderr"),
    ],
)
def test_a_failed_first_check_is_an_error_that_accuses_no_backend(mode, method, cause, tmp_path):
    done = statecert("run", "--suite", "fork", "--out", tmp_path, "--", *command(mode, method))
    said = done.stdout + done.stderr
    assert done.returncode == 2
    assert f"first check, at `{method}`" in said and cause in said and "last words" in said
    assert "Traceback" not in said and "\x1b" not in said and "hunter2" not in said
    assert (read_report(tmp_path)["verdict"], read_report(tmp_path)["findings"]) == ("error", [])


def test_an_adapter_that_cannot_start():
    done = statecert("run", "--", "./no-such-adapter")
    assert done.returncode == 2
    assert "could not be started" in done.stderr


def test_an_adapter_with_no_known_suite_does_not_pass():
    with pytest.raises(SetupError, match="declares none"):
        job("no-suites", "-", suites=())


@pytest.mark.parametrize(
    ("mode", "rule", "cause"),
    [
        ("exit", "responsive", "exited with status 7"),
        ("hang", "responsive", "no reply within 1 s"),
        ("error", "well-formed", "disk on fire"),
        ("null-id", "well-formed", "could not read a request"),
    ],
)
def test_a_call_that_always_breaks_down_is_a_finding_with_the_log(mode, rule, cause):
    result = job(mode, "fork/delete", timeout=1.0 if mode == "hang" else 5.0)
    assert broken_rules(result) == [f"fork.{rule}"]
    (finding,) = result.report.findings
    assert finding.steps == 1
    assert "fork/delete" in finding.problem and cause in finding.problem
    assert "last words" in finding.log or mode == "error"
    assert "hunter2" not in finding.log


def test_garbage_after_the_first_check_never_passes_and_keeps_finished_results():
    report = job("garbage", "fork/receipt", 200, suites=("permissions", "fork")).report
    assert report.verdict in ("fail", "error")
    assert {rule.status for rule in report.rules if rule.id.startswith("permissions.")} == {"passed", "unsupported"}
    assert "fork/receipt" in show_report(report, None)


@pytest.mark.parametrize("mode", ["exit-once", "hang-once"])
def test_a_lone_crash_or_hang_is_incomplete_and_no_accusation(mode, tmp_path, monkeypatch):
    monkeypatch.setenv("MARKER", str(tmp_path / "marker"))
    report = job(mode, "fork/mark", timeout=1.0 if mode == "hang-once" else 5.0).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert "fork/mark" in report.incidents[0] and "last words" in report.incidents[0]


def test_one_stray_line_on_stdout_is_incomplete_and_no_accusation(tmp_path, monkeypatch):
    monkeypatch.setenv("MARKER", str(tmp_path / "marker"))
    report = job("garbage-once", "fork/receipt", 200).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert "cache warmed" in report.incidents[0]


def test_hiding_behind_unavailable_is_incomplete():
    report = job("unavailable", "fork/fork").report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert any("fork/fork" in note and "last words" in note for note in report.notes)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_leaves_a_partial_report_and_no_process(stop, tmp_path):
    pids, log = tmp_path / "pids", tmp_path / "wire.log"
    options = ["--timeout", "60s", "--wire-log", log, "--out", tmp_path / "out"]
    harness = subprocess.Popen(
        [*STATECERT, "run", *options, "--", *command("hang", "permissions/end", 100)],
        env={**os.environ, "PID_FILE": str(pids)},
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while harness.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") > 200):
        time.sleep(0.05)
    harness.send_signal(stop)
    assert harness.wait(30) == 3
    assert read_report(tmp_path / "out")["verdict"] == "incomplete"
    assert not any(map(is_running, pids.read_text().split()))


def test_a_finished_run_leaves_no_grandchild(tmp_path, monkeypatch):
    monkeypatch.setenv("PID_FILE", str(tmp_path / "pids"))
    job("exit", "fork/delete")
    assert not any(map(is_running, (tmp_path / "pids").read_text().split()))


def test_serve_answers_piped_requests_in_order_and_survives_bad_ones():
    content = {"agents": {"a": "x\u2028y"}, "tools": {}}
    calls = [
        ("open", {"store": "s", "suite": "registry", "config": {"content": content}, "resume": False}),
        ("registry/update", {"store": "s", "edits": [], "fail": False, "hold": True}),
        ("registry/snapshot", {"store": "s", "unknown": 1}),
        ("release", {"store": "s"}),
        ("release", {"store": "s"}),
        ("registry/update", {"store": "s", "edits": 1, "fail": False}),
        ("registry/version", {"store": "other"}),
        ("nothing", {}),
    ]
    lines = [json.dumps({"jsonrpc": "2.0", "id": n, "method": m, "params": p}) for n, (m, p) in enumerate(calls)]
    done = statecert("serve", "memory", "--stdio", input="\r\n".join(["", "{", *lines, "[]"]))
    replies = [json.loads(line) for line in done.stdout.split("\n")[:-1]]
    assert [reply["result"] if "result" in reply else reply["error"]["code"] for reply in replies] == [
        -32700,
        {},
        {"outcome": "held"},
        {"version": 1, "content": content},
        {"outcome": "published", "version": 2},
        -32602,
        -32602,
        -32602,
        -32601,
        -32600,
    ]
    assert done.returncode == 0


def test_serve_carries_out_notifications_and_answers_every_id():
    opening = {"store": "s", "suite": "permissions", "config": {}, "resume": False}
    messages = [
        {"method": "open", "params": opening},
        {"method": "nothing"},
        {"method": "permissions/read", "params": []},
        {"id": None, "method": "permissions/read", "params": {"store": "s", "session": "a"}},
        {"id": "no method"},
        {"id": "no params", "method": "release"},
        {"id": {}, "method": "hello"},
    ]
    done = statecert(
        "serve", "memory", "--stdio", input="\n".join(json.dumps({"jsonrpc": "2.0", **m}) for m in messages)
    )
    replies = map(json.loads, done.stdout.splitlines())
    assert [(reply["id"], reply.get("result") or reply["error"]["code"]) for reply in replies] == [
        (None, {"rows": []}),
        ("no method", -32600),
        ("no params", -32602),
        (None, -32600),
    ]


def test_an_adapters_notifications_are_ignored():
    assert job("notifies", "fork/fork").report.verdict == "pass"


def test_notifications_do_not_put_off_the_deadline():
    link = StdioLink(command("only-notifies", "close"))
    try:
        link.call("hello", {}, 30)
        with pytest.raises(CallError, match="no reply within"):
            link.call("close", {}, 0.1)
    finally:
        link.stop()


def test_stdio_needs_neither_waitid_nor_low_descriptors(monkeypatch):
    monkeypatch.delattr(os, "waitid", raising=False)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    taken = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]
    link = StdioLink(command("exit", "close"))
    try:
        assert link.call("hello", {"longer than a pipe": "x" * 1_000_000}, 30)["protocol"] == 1
        with pytest.raises(CallError, match="exited with status 7"):
            link.call("close", {}, 30)
    finally:
        link.stop()
        for descriptor in taken:
            os.close(descriptor)
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_an_exception_in_another_process_is_worded_as_one_in_this_process():
    assert failure_of({"code": -32603, "message": "KeyError: 'a'"}).detail == "the backend raised KeyError: 'a'"
    assert "JSON-RPC error" in failure_of({"code": -32603, "message": "disk on fire"}).detail
