import subprocess
import sys
from importlib.metadata import distribution

import pytest

import statecert

VENDOR = """
from statecert import conformance_tests
from statecert.bugs import RepeatIsNoWrite

test_core = conformance_tests(RepeatIsNoWrite, skip=["linearizable"])
test_strict = conformance_tests("statecert.bugs:RepeatIsNoWrite", level="strict", suites=["permissions"])
test_typo = conformance_tests(RepeatIsNoWrite, suites=["permisions"])
"""


@pytest.mark.slow
def test_a_vendor_gets_a_test_per_suite_under_xdist(tmp_path):
    (tmp_path / "test_vendor.py").write_text(VENDOR)
    command = [sys.executable, "-B", "-m", "pytest", "-n2", "-rA", "-p", "no:cacheprovider", "-p", "no:schemathesis"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "PASSED test_vendor.py::test_core[permissions]" in output
    assert "FAIL permissions.landed-survives-race" in output
    assert "Did you mean permissions?" in output
    assert "2 failed, 1 passed, 3 skipped" in output
    assert [path.name for path in tmp_path.iterdir()] == ["test_vendor.py"]


def test_the_package_registers_no_pytest_plugin():
    assert "pytest11" not in {point.group for point in distribution("statecert").entry_points}


def test_the_public_names():
    assert sorted(statecert.__all__) == [
        "Backend",
        "ForkStore",
        "Pause",
        "PermissionStore",
        "RegistryStore",
        "ReplayStore",
        "Store",
        "Suite",
        "bind",
        "conformance_tests",
        "draw",
        "expect",
        "refused",
        "state_machine",
    ]
