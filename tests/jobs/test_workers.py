import re
import subprocess
import sys
from contextlib import contextmanager, nullcontext

import pytest
from msgspec.structs import replace

from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.gateways import gateways_for
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.suite.catalogue import SUITES
from statecert.transports.codec import encode
from tests.jobs.running import FINDS_TROUBLED, found_nothing, troubled, worker_ids
from tests.support import LIGHT, SMALL_PLAN, STATECERT, read_report, statecert

BUG = "statecert.bugs:RestoreMerges"


def traces_of(plan, **portion):
    outcomes = []
    selection = select(SUITES, "core", ["permissions", "registry"], skip=["linearizable", "well-formed", "responsive"])
    with LivePort(resolve_target("memory")) as port:
        settings = Settings(label="", selection=selection, plan=plan, seed=1, **portion)
        run_job(nullcontext(port), settings, on_history=outcomes.append)
    return {encode(outcome.trace) for outcome in outcomes}, port.operations


@pytest.mark.slow
def test_workers_share_out_the_plan_and_leave_nothing_of_it_out():
    _, whole_calls = traces_of(LIGHT)
    directed, _ = traces_of(replace(LIGHT, calls=0))
    (first, first_calls), (second, second_calls) = (traces_of(LIGHT, worker=worker, workers=2) for worker in (0, 1))
    assert directed <= first | second
    assert max(first_calls, second_calls) < whole_calls <= first_calls + second_calls
    assert (first - directed) and not (first - directed) & second


def test_workers_ignore_the_users_pytest_and_leave_nothing_behind(tmp_path):
    files = {
        "conftest.py": "raise SystemExit('conftest')",
        "test_mine.py": "raise SystemExit('collected')",
        "my_plugin.py": "raise SystemExit('plugin')",
        "pytest.ini": "[pytest]\naddopts = --no-such-option",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    environment = {**FINDS_TROUBLED, "PYTEST_ADDOPTS": "--nor-this", "PYTEST_PLUGINS": "my_plugin"}
    done = statecert(
        "fuzz", troubled("Nosy"), "--rule", "grant-lands", "--time", "1s", "--workers", 2, cwd=tmp_path, env=environment
    )
    assert found_nothing(done), done.stdout + done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted([*files, "pids"])
    assert [path.read_text() for path in tmp_path.glob("pids/*")] == ["", ""]


def test_one_worker_does_without_pytest(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "statecert", "fuzz", "--time", "1ms", "--workers", "1"]
    imports = re.findall(r"\| +(\S+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.MULTILINE)
    assert "statecert.jobs.runner" in imports
    assert "pytest" not in imports


@pytest.mark.slow
def test_run_reports_a_bug_once_however_many_workers_find_it(tmp_path):
    options = "--workers", 3, "--seed", 1, "--out", "out"
    done = statecert("run", troubled("Buggy"), *options, cwd=tmp_path, env=FINDS_TROUBLED)
    report = read_report(tmp_path / "out")
    assert (done.returncode, report["incidents"], len(worker_ids(tmp_path))) == (1, [], 3)
    assert [finding["trace"] for finding in report["findings"]] == ["traces/permissions.restore-replaces.json"]
    assert report["stats"]["operations"] > 1000


@contextmanager
def socket_server(folder):
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield "socket=127.0.0.1:" + re.search(r"'127.0.0.1', (\d+)", server.stdout.readline())[1]
        finally:
            server.kill()


@pytest.mark.slow
def test_a_gateway_gets_the_corpus_and_sends_back_its_findings(tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    there.mkdir()
    options = "--rule", "restore-replaces", "--seed", 1, "--corpus", "corpus", "--out", "out"
    with socket_server(there) as gateway:
        assert statecert("fuzz", BUG, "--tx", gateway, "--time", "2s", *options, cwd=here).returncode == 1
        assert statecert("repro", "out/traces/permissions.restore-replaces.json", BUG, cwd=here).returncode == 1
        # Only a job that finishes calls a bug fixed.
        assert statecert("run", "--tx", gateway, "--workers", 1, *options, cwd=here, env=SMALL_PLAN).returncode == 0
    assert [fixed["rule"] for fixed in read_report(here / "out")["fixed"]] == ["permissions.restore-replaces"]
    assert [path.name for path in there.iterdir()] == ["pyexecnetcache"]

    done = statecert("fuzz", "--tx", f"{gateway}//env:KEY=hunter2", "--out", "out", cwd=here)
    assert (done.returncode, read_report(here / "out")["verdict"]) == (2, "error")
    assert f"Worker 1 ({gateway}) could not start: ConnectionRefusedError" in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.slow
def test_a_machine_with_another_version_does_no_work(tmp_path):
    installed = tmp_path / "pyexecnetcache/statecert-99.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: statecert\nVersion: 99\n")
    with socket_server(tmp_path) as gateway:
        done = statecert("fuzz", "--tx", gateway)
    assert (done.returncode, "has statecert 99" in done.stderr) == (2, True), done.stderr


@pytest.mark.slow
def test_an_adapter_that_cannot_start_is_one_error_without_its_secrets(tmp_path):
    adapter = sys.executable, "-c", "import sys; sys.exit(sys.argv[1])", "token=hunter2"
    done = statecert("run", "--workers", 2, "--out", tmp_path, "--", *adapter)
    assert (done.returncode, done.stderr.count("failed its first check")) == (2, 1)
    assert "hunter2" not in done.stdout + done.stderr + "".join(path.read_text() for path in tmp_path.iterdir())


@pytest.mark.slow
def test_the_wire_is_checked_by_run_and_left_out_by_fuzz(tmp_path):
    with subprocess.Popen([*STATECERT, "serve", "memory", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            options = url, "--rule", "registry.well-formed", "--time", "1s", "--header", "Authorization: hunter2"
            for command in ("run", "fuzz"):
                done = statecert(command, *options, "--workers", 2, "--out", tmp_path / command)
                assert found_nothing(done), done.stdout + done.stderr
                assert ("not checked against the OpenAPI document" in done.stdout) == (command == "fuzz")
        finally:
            server.kill()
    run = read_report(tmp_path / "run")
    assert run["stats"]["operations"] > run["samples"][-1]["operations"]
    assert not any("hunter2" in path.read_text() for path in tmp_path.glob("*/*"))


def test_gateways_add_to_the_local_workers():
    assert gateways_for(None, []) == gateways_for(1, []) == []
    gateways = gateways_for(1, ["2*ssh=me@box//python=/opt/bin/python//env:KEY=hunter2"])
    assert [gateway.place for gateway in gateways] == ["popen", "ssh=me@box", "ssh=me@box"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("box", "not a gateway"),
        ("0*popen", "not a gateway"),
        ("socket=127.0.0.1", "not a gateway"),
        ("2*socket=127.0.0.1:1", "one worker at a time"),
        ("999*popen", "at most 256"),
    ],
)
def test_a_bad_gateway_is_refused(spec, cause):
    with pytest.raises(SetupError, match=cause):
        gateways_for(None, [spec])


def test_workers_cannot_share_a_wire_log(tmp_path):
    done = statecert("fuzz", "--workers", 2, "--wire-log", tmp_path / "log")
    assert (done.returncode, "one worker" in done.stderr) == (2, True)
