"""An adapter written against a release keeps working: the manual's, and the one that `init` wrote."""

import shutil
import subprocess
import sys

import pytest

from tests.promises.samples import FORMAT_1
from tests.support import statecert

pytestmark = pytest.mark.slow


@pytest.fixture
def adapters(tmp_path):
    return shutil.copytree(FORMAT_1 / "adapters", tmp_path / "adapters")


def test_the_python_backend_of_the_manual(adapters):
    run = statecert("run", "my_registry:Backend", "--level", "strict", "--timeout", "60s", cwd=adapters)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_pytest_file_of_the_manual(adapters):
    command = [sys.executable, "-m", "pytest", "-q", "pytest_file.py"]
    run = subprocess.run(command, cwd=adapters, capture_output=True, text=True, timeout=240)
    assert run.returncode == 0 and "1 passed" in run.stdout, run.stdout + run.stderr


def test_the_python_starter(adapters):
    run = statecert("run", "--timeout", "60s", "--", sys.executable, "adapter.py", cwd=adapters / "starter")
    assert run.returncode == 0, run.stdout + run.stderr
