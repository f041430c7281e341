"""No command, pytest run or program exits with 0 unless there was a verdict, and its supervisor is not in the way."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

from tests.jobs.running import FINDS_TROUBLED, wait_until
from tests.support import statecert

slow = pytest.mark.slow
NO_VERDICT = "before there was a verdict"
PYTEST = ("-m", "pytest", "-q", "-pno:cacheprovider")
VARIABLES = {**FINDS_TROUBLED, "ENDING": "imported _exit", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

IMPORTS = "from statecert import conformance_tests, state_machine\nfrom tests.jobs.unruly import Ends\n"
JOB = IMPORTS + "test_it = conformance_tests(Ends, suites=['registry'])\n"
MACHINE = IMPORTS + "TestIt = state_machine('registry', Ends).TestCase\n"
THREAD = """
from concurrent.futures import ThreadPoolExecutor

pool = ThreadPoolExecutor(1)
pool.submit(int).result()
"""


@contextmanager
def python(folder, *arguments, ending=VARIABLES["ENDING"], **streams):
    streams = streams or {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, **VARIABLES, "ENDING": ending},
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **streams,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def outcome(folder, test, *arguments, **options):
    """Runs pytest, or Python with `arguments`, beside a file with the test. Returns the status and the output."""
    (folder / "test_it.py").write_text(test)
    with python(folder, *(arguments or PYTEST), **options) as process:
        output = process.communicate(timeout=120)[0]
    return process.returncode, output


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "./quits.py:make"),
        ("rules", "my-folder/quits.py:make"),
        pytest.param(("run", "--suite=quits:make"), marks=slow),
        pytest.param(("init", "python", "new", "--suite", "./quits.py:make"), marks=slow),
        pytest.param(("merge", "one", "--out", "both", "--suite=./quits.py:make"), marks=slow),
    ],
    ids=" ".join,
)
def test_a_module_that_ends_the_command_is_an_error_however_it_is_named(tmp_path, arguments):
    (tmp_path / "my-folder").mkdir()
    for folder in (tmp_path, tmp_path / "my-folder"):
        (folder / "quits.py").write_text("from os import _exit\n_exit(0)")
    done = statecert(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and NO_VERDICT in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("test", "ending"),
    [
        pytest.param(JOB, "imported _exit", id="job"),
        pytest.param(MACHINE, "C _exit", id="machine"),
        *(
            pytest.param(JOB, ending, id=ending, marks=slow)
            for ending in ("C exit", "C exec", "exec of a server", "segfault")
        ),
        pytest.param(IMPORTS + "import os\nos._exit(0)", "", id="import", marks=slow),
        pytest.param(THREAD + JOB, "os._exit", id="a thread before the import", marks=slow),
    ],
)
def test_a_backend_that_ends_pytest_is_an_error(tmp_path, test, ending):
    status, output = outcome(tmp_path, test, ending=ending)
    assert status == 2 and NO_VERDICT in output, output


@slow
@pytest.mark.parametrize(
    "arguments",
    [
        ("-m", "unittest", "test_it"),
        ("-c", "import pytest; pytest.main(['-pno:cacheprovider'])"),
        ("-c", "import pytest, test_it; pytest.main(['-pno:cacheprovider'])"),
    ],
    ids=["unittest", "pytest.main", "imported before pytest.main"],
)
def test_so_is_one_that_ends_another_program(tmp_path, arguments):
    status, output = outcome(tmp_path, MACHINE, *arguments)
    assert status == 2 and NO_VERDICT in output, output


@slow
def test_a_worker_of_xdist_is_left_to_its_own_parent(tmp_path):
    status, output = outcome(tmp_path, JOB, *PYTEST, "-pxdist.plugin", "-n1")
    assert status == 1 and "crashed" in output and "starting pytest again" not in output, output


@slow
def test_an_exit_handler_cannot_turn_a_failed_test_into_a_pass(tmp_path):
    test = IMPORTS + "import atexit, os\natexit.register(os._exit, 0)\ndef test_it(): assert False"
    assert outcome(tmp_path, test)[0] == 1


@slow
def test_a_program_that_calls_pytest_goes_on_once_and_keeps_its_status(tmp_path):
    program = "import pytest, sys; print('before'); print('after', int(pytest.main(['-qq']))); sys.exit(7)"
    status, output = outcome(tmp_path, IMPORTS + "def test_it(): assert False", "-c", program)
    assert (status, output.count("before\n"), output.count("after 1\n")) == (7, 1, 1), output


CONFTEST = (
    THREAD
    + """
import subprocess

import pytest

server = subprocess.Popen(["sleep", "60"])
print(server.pid, file=open("servers", "a"), flush=True)


@pytest.fixture(autouse=True)
def surroundings(monkeypatch):
    monkeypatch.setattr("test_it.ask", lambda: pool.submit(server.poll).result(30))
    yield
    server.kill()
    server.wait()
"""
)
SEES_ITS_SURROUNDINGS = """
from hypothesis import settings
from statecert import state_machine
from statecert.backends.memory import MemoryBackend

ask, answers = None, []
TestIt = state_machine("registry", lambda: answers.append(ask()) or MemoryBackend()).TestCase
TestIt.settings = settings(max_examples=2, deadline=None)


def test_the_server_was_running():
    assert set(answers) == {None}
"""


@slow
def test_the_job_sees_the_fixtures_threads_and_processes_of_a_conftest(tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    status, output = outcome(tmp_path, SEES_ITS_SURROUNDINGS)
    assert status == 0 and "2 passed" in output, output
    for pid in (tmp_path / "servers").read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


WAITS = """
import os, time

import pytest


@pytest.fixture
def tidy():
    yield
    time.sleep(0.3)
    os.mkdir("tidied")


def test_it(tidy):
    os.mkdir("started")
    time.sleep(120)
"""


@slow
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [(os.killpg, signal.SIGINT, 2), (os.kill, signal.SIGINT, 2), (os.kill, signal.SIGTERM, -15), (os.kill, 9, -9)],
)
def test_a_signal_does_to_pytest_what_it_would_without_a_supervisor(tmp_path, send, number, status):
    (tmp_path / "test_it.py").write_text(IMPORTS + WAITS)
    with python(tmp_path, *PYTEST) as process:
        wait_until((tmp_path / "started").exists, process)
        send(process.pid, number)
        output = process.communicate(timeout=60)[0]
    assert (process.returncode, (tmp_path / "tidied").exists()) == (status, number == signal.SIGINT), output
    assert NO_VERDICT not in output


@slow
def test_the_debugger_has_the_terminal(tmp_path):
    (tmp_path / "test_it.py").write_text(IMPORTS + "def test_it():\n    breakpoint()\n    pass")
    keyboard, terminal = pty.openpty()
    with python(tmp_path, *PYTEST, stdin=terminal, stdout=subprocess.PIPE) as process:
        os.write(keyboard, b"p 6 * 7007\ncontinue\n")
        output = process.communicate(timeout=60)[0]
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 0 and "42042" in output, output
