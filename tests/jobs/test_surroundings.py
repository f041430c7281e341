"""A job outlasts what a Python backend does to its process, and what becomes of its reader."""

import os
import signal
import subprocess

import pytest

from tests.jobs.running import FINDS_TROUBLED, started, troubled, wait_until, worker_ids
from tests.support import ROOT, STATECERT, read_report, statecert
from tests.transports.serving import serve_command

slow = pytest.mark.slow
BRIEFLY = ("--rule", "restore-replaces", "--time", "2s")
TRACE = ROOT / "tests/fixtures/formats/1/traces/permissions.restore-race.hold.json"


def unruly(name):
    return f"tests.jobs.unruly:{name}"


def run(*arguments, cwd, **variables):
    return statecert(*arguments, cwd=cwd, env={**FINDS_TROUBLED, **variables}, timeout=60)


@pytest.mark.parametrize(
    ("ending", "how"),
    [
        ("os._exit", "exited with status 0"),
        pytest.param("C exit", "exited with status 0", marks=slow),
        pytest.param("C _exit", "exited with status 0", marks=slow),
        pytest.param("exec", "exited with status 0", marks=slow),
        pytest.param("exec of a server", "was replaced by another program", marks=slow),
        pytest.param("segfault", "was killed by signal 11", marks=slow),
    ],
)
def test_a_backend_that_ends_the_process_is_an_error(tmp_path, ending, how):
    done = run("run", unruly("Ends"), "--out", "out", cwd=tmp_path, ENDING=ending)
    assert (done.returncode, read_report(tmp_path / "out")["verdict"]) == (2, "incomplete")
    assert how in done.stderr and "statecert serve TARGET --stdio" in done.stderr


@slow
@pytest.mark.parametrize(
    "command", [("fuzz",), ("run", "--workers", 2), ("repro", TRACE), ("certify", "--key", "key", "--out", "out")]
)
def test_no_command_takes_that_for_a_pass(tmp_path, command):
    if command[0] == "certify":
        assert run("keygen", "key", cwd=tmp_path).returncode == 0
    done = run(*command, unruly("Ends"), cwd=tmp_path, ENDING="os._exit")
    assert done.returncode in (2, 3)
    assert ("Worker" if "--workers" in command else "before there was a verdict") in done.stdout + done.stderr


@slow
def test_the_advice_leads_to_a_trace(tmp_path):
    served = "--", *STATECERT, "serve", unruly("EndsAtARestore"), "--stdio"
    done = run("run", "--rule", "permissions.responsive", *served, cwd=tmp_path)
    assert (done.returncode, "FAIL permissions.responsive" in done.stdout) == (1, True), done.stdout + done.stderr


@slow
def test_an_exit_handler_cannot_change_the_verdict(tmp_path):
    assert run("run", unruly("ChangesTheExitCode"), *BRIEFLY, cwd=tmp_path).returncode == 1


@slow
def test_killing_the_command_kills_the_process_that_runs_the_backend(tmp_path):
    with started("fuzz", troubled("Correct"), "--time", "1h", cwd=tmp_path) as job:
        wait_until(lambda: worker_ids(tmp_path), job)
        job.kill()
        # Its pipes end only when both processes have.
        job.communicate(timeout=60)
    assert job.returncode == -signal.SIGKILL


@pytest.mark.parametrize("more", [("--wire-log", "wire"), pytest.param(("--workers", 2), marks=slow)])
def test_a_backend_that_changes_the_folder_moves_no_file(tmp_path, more):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (tmp_path / "baseline.toml").write_bytes((ROOT / "tests/fixtures/formats/1/baseline.toml").read_bytes())
    files = "--out", "out", "--corpus", "corpus", "--baseline", "baseline.toml", *more
    done = run("run", unruly("Wanders"), *BRIEFLY, *files, cwd=tmp_path, ELSEWHERE=str(elsewhere))
    assert "statecert repro out/traces/" in done.stdout, done.stdout + done.stderr
    assert read_report(tmp_path / "out")["findings"] and list(tmp_path.glob("corpus/findings/*"))
    assert [path.name for path in elsewhere.iterdir()] == ["opened"]


@slow
def test_nor_does_it_move_what_certify_writes(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    assert run("keygen", "key", cwd=tmp_path).returncode == 0
    arguments = "certify", unruly("Wanders"), "--key", "key", "--out", "out"
    with started(*arguments, cwd=tmp_path, env={"ELSEWHERE": str(tmp_path / "elsewhere")}) as job:
        wait_until((tmp_path / "elsewhere/opened").exists, job)
        job.terminate()
        job.communicate(timeout=60)
    assert read_report(tmp_path / "out")["verdict"] in ("fail", "incomplete")


@slow
@pytest.mark.parametrize("more", [(), ("--workers", 2)])
def test_a_leaked_thread_does_not_hold_up_the_exit(tmp_path, more):
    done = run("run", unruly("LeaksAThread"), *BRIEFLY, *more, cwd=tmp_path)
    assert done.returncode in (0, 3) and "left running: flusher" in done.stderr
    assert (tmp_path / "tidied").exists()


@pytest.mark.parametrize("more", [(), pytest.param(("--workers", "2"), marks=slow)])
def test_a_job_whose_reader_has_gone_ends_as_it_would_have(tmp_path, more):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*STATECERT, "run", unruly("Chatters"), *BRIEFLY, "--out", "out", *more]
    done = subprocess.run(command, stdout=writer, stderr=writer, cwd=tmp_path, env={**os.environ, **FINDS_TROUBLED})
    os.close(writer)
    report = read_report(tmp_path / "out")
    assert (report["error"], report["findings"]) == (None, [])
    assert done.returncode == {"pass": 0, "incomplete": 3}[report["verdict"]]
    assert report["stats"]["operations"] > 0


@slow
def test_repro_finds_its_trace_and_its_served_backend_from_where_it_was_started(tmp_path):
    (tmp_path / "trace.json").write_bytes(TRACE.read_bytes())
    (tmp_path / "mine.py").write_text("from tests.jobs.unruly import Wanders, WandersAndIsServed")
    (tmp_path / "elsewhere").mkdir()
    for target in ("mine:Wanders", "mine:WandersAndIsServed"):
        done = run("repro", "trace.json", target, cwd=tmp_path, ELSEWHERE=str(tmp_path / "elsewhere"))
        assert done.returncode in (0, 1, 3), done.stderr


@slow
def test_a_stopped_job_does_not_blame_the_pause_points(tmp_path):
    with started("run", unruly("IsStoppedAtOnce"), "--out", "out", cwd=tmp_path) as job:
        job.communicate(timeout=60)
    report = read_report(tmp_path / "out")
    assert (job.returncode, report["notes"]) == (3, [])
    assert "untested" in {rule["status"] for rule in report["rules"] if rule["id"].endswith("-race")}


@slow
@pytest.mark.parametrize("whom", ["the group", "schemathesis"])
def test_a_signal_during_the_openapi_check_only_stops_the_job(tmp_path, whom):
    waits = "import os, time\nos.mkdir('pids')\nopen(f'pids/{os.getpid()}', 'w').close()\ntime.sleep(60)"
    (tmp_path / "schemathesis.py").write_text(waits)
    with serve_command("memory") as server:
        arguments = "run", server.url, "--rule", "registry.well-formed", "--time", "1s", "--out", "out"
        with started(*arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}) as job:
            wait_until(lambda: worker_ids(tmp_path), job)
            os.kill(-job.pid if whom == "the group" else worker_ids(tmp_path)[0], signal.SIGTERM)
            job.communicate(timeout=60)
    report = read_report(tmp_path / "out")
    assert (job.returncode, report["error"], report["incidents"]) == (3, None, ["The job was stopped before its end."])
