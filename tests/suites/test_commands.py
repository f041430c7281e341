"""A user's suite gets every command, with no further code."""

import json
import re
import shlex
import subprocess
import sys
from urllib.request import urlopen

import pytest

from tests.certification.bundles import small_statecert, statement_of
from tests.jobs.running import found_nothing
from tests.support import SMALL_PLAN, read_report, statecert
from tests.transports.serving import serve_command

pytestmark = pytest.mark.slow

SUITE = ("--suite", "notes:NOTES")


@pytest.fixture(autouse=True)
def small_plan(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", SMALL_PLAN["PYTHONPATH"])


def reproduced(output, project):
    """Runs the first command that was printed."""
    return statecert(*shlex.split(re.search(r"Reproduce: statecert (.*)", output)[1]), cwd=project)


def test_a_bound_target_needs_no_suite_for_workers_a_corpus_a_baseline_or_repro(project):
    job = ("notes:folds_case", "--rule", "first-wins", "--corpus", "corpus", "--seed", 1)
    run = statecert("run", *job, "--workers", 2, "--out", "one", cwd=project)
    assert run.returncode == 1, run.stdout + run.stderr
    assert reproduced(run.stdout, project).returncode == 1
    assert statecert("repro", "one/traces/notes.first-wins.json", *SUITE, "--recorded", cwd=project).returncode == 1
    (project / "known.toml").write_text('[[known]]\nrule = "notes.first-wins"\nreason = "It folds case."\n')
    assert statecert("baseline", "known.toml", "one", *SUITE, cwd=project).stdout.startswith("Renewed")
    run = statecert("fuzz", *job, "--time", "2s", "--baseline", "known.toml", "--out", "two", cwd=project)
    assert re.search(r"KNOWN .*\n +notes.first-wins", run.stdout), run.stdout + run.stderr
    run = statecert("merge", "one", "two", *SUITE, "--baseline", "known.toml", "--out", "both", cwd=project)
    assert re.search(r"KNOWN .*\n +notes.first-wins", run.stdout), run.stdout + run.stderr
    assert statecert("rules", "notes:NOTES", cwd=project).stdout.startswith("notes.first-wins")


def test_over_stdio_with_workers_the_printed_command_names_the_suite(project):
    adapter = ["--", sys.executable, "-m", "statecert", "serve", "notes:folds_case", "--stdio"]
    assert "add --suite package.module:NAME" in statecert("run", *adapter, cwd=project).stderr
    run = statecert("run", *SUITE, "--rule", "first-wins", "--workers", 2, "--seed", 1, *adapter, cwd=project)
    assert run.returncode == 1, run.stdout + run.stderr
    assert reproduced(run.stdout, project).returncode == 1


def test_over_http_the_document_and_the_wire_check_come_from_its_schemas(project):
    with serve_command("notes:whole", cwd=project) as server:
        with urlopen(f"{server.url}/openapi.json") as reply:
            assert "/v1/notes/add" in json.load(reply)["paths"]
        run = statecert("run", server.url, *SUITE, "--time", "5s", "--wire-log", "log", "--timeout", 30, cwd=project)
    assert found_nothing(run), run.stdout + run.stderr
    assert "addedInALaterVersion" in (project / "log").read_text()


def test_pytest_kills_a_durable_backend_that_a_test_module_defines(project):
    (project / "checks").mkdir()
    (project / "checks/test_notes.py").write_text(
        "from notes import NOTES, ByHand\nfrom statecert import conformance_tests\n\n"
        "class Local(ByHand):\n    pass\n\n"
        "test_notes = conformance_tests(Local, suites=[NOTES], out='out')\n"
    )
    run = subprocess.run([sys.executable, "-m", "pytest", "checks"], cwd=project, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    report = read_report(next(project.glob("out/**/report.json")).parent)
    assert (report["target"], report["stats"]["kills"] > 0) == ("checks/test_notes.py:Local", True)


def test_its_certificate_says_what_it_is_and_verifies_only_with_the_suite(project):
    def small(*arguments):
        return small_statecert(*arguments, cwd=project)

    small("keygen", "key")
    run = small("certify", "notes:without_erase", "--key", "key", "--out", "proof")
    assert run.returncode == 0, run.stdout + run.stderr
    claim = statement_of(project / "proof")["predicate"]["suites"]["notes"]
    assert claim["not_bundled"] == {"offered": [], "absent": ["erase"]}
    assert "notes.erases" in claim["tally"]["unsupported"]
    assert "notes (not bundled)" in (project / "proof/badge.svg").read_text()
    assert "not a bundled contract" in (project / "proof/certificate.html").read_text()

    checked = small(*shlex.split(run.stdout.partition("Check it: statecert ")[2]))
    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "notes is not a bundled contract" in checked.stdout
    assert "Offered: none. Absent: erase." in checked.stdout

    source = (project / "notes.py").read_text()
    (project / "stricter.py").write_text(source.replace("optional=True, ", ""))
    assert small("verify", "proof", "--key", "key.pub", "--suite", "stricter:NOTES").stdout.startswith("REFUSED")
    (project / "notes.py").write_text("open('imported', 'w')\n")
    unnamed = small("verify", "proof", "--key", "key.pub")
    assert (unnamed.returncode, "name it with --suite" in unnamed.stderr) == (2, True)
    assert not (project / "imported").exists()


def test_a_bundled_contract_with_a_call_missing_gets_no_certificate(project):
    small_statecert("keygen", "key", cwd=project)
    target = "tests.engine.test_partial_backends:Half"
    run = small_statecert("certify", target, "--suite", "registry", "--key", "key", "--out", "proof", cwd=project)
    assert (run.returncode, "No certificate" in run.stdout) == (3, True)
    assert "registry/ids, registry/update" in run.stdout.partition("No certificate")[2]
