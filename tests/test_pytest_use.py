import os
import subprocess
import sys
from importlib.metadata import distribution

import pytest

import statecert
from statecert.bugs import StartsAtZero
from statecert.jobs.accepting import accept
from statecert.suite.catalogue import SUITES
from tests.support import ROOT, read_report, run_job

VENDOR = """
from statecert import conformance_tests
from statecert.bugs import RepeatIsNoWrite

test_core = conformance_tests(RepeatIsNoWrite, skip=["linearizable"])
test_strict = conformance_tests("statecert.bugs:RepeatIsNoWrite", level="strict", suites=["permissions"])
test_typo = conformance_tests(RepeatIsNoWrite, suites=["permisions"])
"""


def run_pytest(folder, *options):
    command = [sys.executable, "-m", "pytest", "-rA", "-p", "no:cacheprovider", "-p", "no:schemathesis"]
    # Unlike `-B`, this reaches xdist's workers.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run([*command, *options], cwd=folder, env=environment, capture_output=True, text=True).stdout


@pytest.mark.slow
def test_a_vendor_gets_a_test_per_suite_under_xdist(tmp_path):
    (tmp_path / "test_vendor.py").write_text(VENDOR)
    output = run_pytest(tmp_path, "-n2")
    assert "PASSED test_vendor.py::test_core[permissions]" in output
    assert "FAIL permissions.landed-survives-race" in output
    assert "Did you mean permissions?" in output
    assert "2 failed, 1 passed, 3 skipped" in output
    assert [path.name for path in tmp_path.iterdir()] == ["test_vendor.py"]


BASELINE = """
format = 1

[[known]]
rule = "registry.starts-at-one"
reason = "It counts from zero."
"""

OPTIONS = """
from statecert import conformance_tests
from statecert.bugs import StartsAtZero
from tests.declared import shelves

test_rules = conformance_tests("memory", rules="fork.idempotent", time=0.5, out="out")
test_known = conformance_tests(StartsAtZero, suites=["registry"], time=0.5, seed=3, baseline="known.toml", out="known")
test_bound = conformance_tests(shelves.bound(shelves.IgnoresTags))
test_named = conformance_tests(shelves.bound(shelves.IgnoresTags), suites=[shelves.kv], time=-1)
"""


@pytest.mark.slow
def test_the_options_of_run_and_the_seed_of_hypothesis(tmp_path):
    (tmp_path / "test_options.py").write_text(OPTIONS)
    (tmp_path / "known.toml").write_text(BASELINE)
    found = run_job(StartsAtZero, level="core", rules=["starts-at-one"], pace=0.001)
    accept(tmp_path / "known.toml", found, SUITES, None, None, ())
    output = run_pytest(tmp_path, "--hypothesis-seed=77", "-o", f"pythonpath={ROOT}")
    report = read_report(tmp_path / "out/fork")
    assert report["seed"] == 77
    assert [rule["id"] for rule in report["rules"] if rule["status"] != "skipped"] == ["fork.idempotent"]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["fork"]
    known = read_report(tmp_path / "known/registry")
    assert known["seed"] == 3
    assert {one["rule"]: one["excuse"] for one in known["findings"]}["registry.starts-at-one"] == "It counts from zero."
    assert "FAILED test_options.py::test_bound[kv]" in output
    assert "kv.cas   reproduced" in output
    assert "time=-1 is not a duration" in output


TIMEOUT = """
import signal

import pytest
from statecert import conformance_tests
from statecert.generate.state_machine import SuiteMachine

take = SuiteMachine._take


def take_under_an_alarm(*arguments, **named):
    SuiteMachine._take = take
    # This is how pytest-timeout ends a test.
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("Timeout"))
    signal.setitimer(signal.ITIMER_REAL, 0.02)
    take(*arguments, **named)


SuiteMachine._take = take_under_an_alarm
test_memory = conformance_tests("memory", suites=["registry"])
"""


@pytest.mark.slow
def test_a_timeout_in_the_hypothesis_phase_fails_the_test(tmp_path):
    (tmp_path / "test_timeout.py").write_text(TIMEOUT)
    assert "FAILED test_timeout.py::test_memory[registry] - Failed: Timeout" in run_pytest(tmp_path)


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
        "upgrade_test",
    ]
