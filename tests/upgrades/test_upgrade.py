"""`statecert upgrade` on two releases of a journal, each in an environment that has nothing else."""

import json
import os
import re
import subprocess
import sys
import venv
from contextlib import ExitStack, chdir, nullcontext
from pathlib import Path

import pytest
from msgspec.structs import replace

from statecert import upgrade_test
from statecert.drive.release_port import ReleasePort
from statecert.errors import SetupError
from statecert.generate.plan import DEFAULT
from statecert.jobs import environments
from statecert.jobs.job import Settings
from statecert.jobs.resolving import Connection
from statecert.jobs.runner import run_job
from statecert.jobs.upgrading import Upgrade
from statecert.suite.catalogue import Catalogue
from statecert.transports.releases import ShellCommand
from tests.support import ROOT, SMALL_PLAN, broken_rules, read_report, statecert

JOURNAL = "tests.upgrades.journal:backend"
MIGRATE = """sed -i 's/"text":/"body":/g' {folder}/journal.jsonl"""
SORT = 'sort -o "$STATECERT_FOLDER/journal.jsonl" "$STATECERT_FOLDER/journal.jsonl"'

pytestmark = pytest.mark.slow


class Environments:
    """Two releases. Their processes serve every test that they can, since starting one costs more than its job."""

    def __init__(self, folder, stack):
        self.old, self.new = (str(folder / name / "bin/python") for name in ("old", "new"))
        self._folder, self._stack, self._port = folder, stack, None
        for name in ("old", "new"):
            venv.create(folder / name, symlinks=True)

    def have(self, old=(), new=()):
        for name, traits in (("old", old), ("new", new)):
            (self._folder / name / "traits.json").write_text(json.dumps(traits))

    def target(self, upgrade, suites, disposable=False):
        return upgrade.resolve(Connection(target=JOURNAL, timeout=20, python=self.new, disposable=disposable), suites)

    def upgraded(self, share=0.05, rollback=False, mixed=False, **changes):
        """Returns the result of a job on the target with these changes."""
        upgrade, suites = Upgrade(old=self.old, rollback=rollback, mixed=mixed), Catalogue([JOURNAL])
        if not self._port:
            self._target = self.target(upgrade, suites)
            self._port = self._stack.enter_context(ReleasePort(self._target, 20))
        self._port._target = replace(self._target, **changes)
        plan, selection = replace(DEFAULT, share=share, sizes=(6,)), upgrade.select(suites, "core", (), ())
        return run_job(nullcontext(self._port), Settings(label="journal", selection=selection, plan=plan, seed=1))


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    with chdir(ROOT), ExitStack() as stack:
        yield Environments(tmp_path_factory.mktemp("releases"), stack)


def migration(text):
    return ShellCommand("--migrate", text, os.path.dirname(sys.executable))


def calls_of(result):
    return [(step.call, step.times) if step.times else step.call for step in next(iter(result.traces.values())).steps]


@pytest.mark.parametrize(
    ("traits", "options", "rules", "calls"),
    [
        (["new key"], {}, ["upgrade-keeps"], ["add", "upgrade release", "notes"]),
        (["new key", "refuses"], {}, ["upgrade-opens"], ["add", "upgrade release"]),
        (["latin-1"], {"share": 0.5}, ["upgrade-keeps"], ["add", "upgrade release", "notes"]),
        (["overwrites"], {}, ["upgrade-keeps"], ["add", "upgrade release", "add", "notes"]),
        (["new key", "reads the old key"], {"rollback": True, "mixed": True}, ["mixed-keeps", "rollback-keeps"], None),
    ],
    ids=["renamed key", "refusal", "re-encoded text", "first write overwrites", "one way only"],
)
def test_a_planted_fault_is_found_and_minimised(releases, traits, options, rules, calls):
    releases.have(new=traits)
    result = releases.upgraded(**options)
    assert broken_rules(result) == [f"journal.{rule}" for rule in rules]
    assert calls is None or calls_of(result) == calls
    assert result.report.findings[0].harm == ("crash or hang" if "refuses" in traits else "data loss")


def test_a_correct_migration_passes_and_one_that_loses_the_order_does_not(releases):
    releases.have(new=["new key", "refuses"])
    report = releases.upgraded(migration=migration(MIGRATE)).report
    assert report.verdict == "pass" and report.stats.upgrades >= 3
    result = releases.upgraded(migration=migration(f"{MIGRATE} && {SORT}"))
    assert broken_rules(result) == ["journal.upgrade-keeps"]
    error = releases.upgraded(migration=migration("echo no such table; exit 3")).report.error
    assert "exited with status 3" in error and "no such table" in error


@pytest.mark.parametrize("side", ["old", "new"])
def test_what_a_release_gets_wrong_alone_is_no_finding(releases, side):
    releases.have(**{side: ["drops long texts"]})
    report = releases.upgraded(share=0.3).report
    assert report.verdict == "pass"
    assert any(f"the {side} release gets wrong alone" in note for note in report.notes)


def test_a_store_that_keeps_nothing_does_not_pass(releases):
    releases.have(old=["in memory"], new=["in memory"])
    report = releases.upgraded().report
    assert (report.verdict, report.findings, report.stats.upgrades) == ("incomplete", [], 0)
    assert "only 0 of" in report.incidents[0]


def test_a_server_must_be_emptied_before_each_store(releases, tmp_path):
    releases.have()
    log = tmp_path / "resets"
    with pytest.raises(SetupError, match="Say with --disposable"):
        releases.target(Upgrade(old=releases.old, reset=f"echo >> {log}"), Catalogue())
    assert not log.exists()
    report = releases.upgraded(is_disposable=True).report
    assert report.verdict == "incomplete" and "Add --reset" in report.incidents[0]
    report = releases.upgraded(is_disposable=True, reset=ShellCommand("--reset", f"echo >> {log}", "")).report
    assert report.verdict == "pass" and len(log.read_text()) > report.stats.traces


def test_an_error_names_its_side(releases, tmp_path):
    for old, message in [
        (str(tmp_path / "missing/python"), "In the old release: .* does not exist"),
        ("misspelt-venv", "In the old release: .* neither an interpreter nor requirements"),
        (releases.new, "the new release's interpreter too"),
    ]:
        with pytest.raises(SetupError, match=message):
            releases.target(Upgrade(old=old), Catalogue())
    releases.have()
    releases.upgraded(share=0.0)  # The processes must be running, or their start would fail and not the job.
    Path(releases.new).parent.with_name("traits.json").unlink()
    assert re.match("(?s)In the new release: .*traits.json", releases.upgraded().report.error)


def test_requirements_are_installed_once(tmp_path, monkeypatch):
    commands = []

    def uv(*arguments):
        commands.append(arguments)
        if arguments[0] == "venv":
            venv.create(arguments[-1], symlinks=True)

    monkeypatch.setattr(environments, "_uv", uv)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    python = environments.interpreter_of("b==1 a>=2")
    assert python == environments.interpreter_of("a>=2  b==1") and commands[1][-2:] == ("a>=2", "b==1")
    assert python != environments.interpreter_of("a >= 2") and len(commands) == 4


def test_a_finding_is_reproduced_and_excused(releases, tmp_path, monkeypatch):
    releases.have(new=["new key"])
    monkeypatch.syspath_prepend(ROOT / "tests/small_plan")
    out, known = tmp_path / "out", tmp_path / "known.toml"
    with pytest.raises(pytest.fail.Exception, match=r"journal\.upgrade-keeps"):
        upgrade_test(JOURNAL, releases.old, python=releases.new, out=out)(tmp_path)
    (finding,) = read_report(out)["findings"]
    script = subprocess.run([releases.new, out / finding["script"]], capture_output=True, text=True)
    assert "in the_new_release" in script.stderr and "AssertionError" in script.stderr
    both = (JOURNAL, "--from", releases.old, "--python", Path(releases.new).parents[1])
    assert statecert("repro", out / finding["trace"], *both).returncode == 1
    assert statecert("baseline", known, out, "--reason", "Known.", "--suite", JOURNAL).returncode == 0
    again = statecert("upgrade", *both, "--baseline", known, env=SMALL_PLAN)
    assert "KNOWN" in again.stdout and again.returncode == 3
