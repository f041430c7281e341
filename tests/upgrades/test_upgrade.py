"""`statecert upgrade` on two releases of a journal, each in an environment that has nothing else."""

import venv
from pathlib import Path

import pytest
from msgspec.structs import replace

from statecert import upgrade_test
from statecert.deadlines import Budget
from statecert.errors import SetupError
from statecert.generate.plan import DEFAULT
from statecert.jobs import environments
from statecert.jobs.resolving import Connection
from statecert.jobs.session import Session
from statecert.jobs.upgrading import Upgrade
from statecert.suite.catalogue import Catalogue
from tests.support import ROOT, SMALL_PLAN, broken_rules, read_report, statecert

JOURNAL = "tests.upgrades.journal:backend"
MIGRATE = f"python -IS {Path(__file__).with_name('migrate.py')} {{folder}}"
SMALL = replace(DEFAULT, share=0.1, sizes=(6, 12))


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Makes an environment whose journal has these traits, and gives its interpreter."""
    monkeypatch.chdir(ROOT)

    def make(name, *traits):
        venv.create(tmp_path / name, symlinks=True)
        (next(tmp_path.glob(f"{name}/lib/*/site-packages")) / "journal_release.py").write_text(f"TRAITS = {traits}")
        return str(tmp_path / name / "bin/python")

    return make


def upgraded(old, new, plan=SMALL, disposable=False, **options):
    upgrade, suites = Upgrade(old=old, **options), Catalogue()
    connection = Connection(target=JOURNAL, timeout=20, python=new, disposable=disposable)
    target = replace(upgrade.resolve(connection, suites), script=None)
    session = Session(connection=connection, selection=upgrade.select(suites, "core", (), ()), plan=plan, seed=1)
    return session.run(target, Budget(), print, lambda progress: None)


def calls_of(result):
    return [(step.call, step.times) if step.times else step.call for step in next(iter(result.traces.values())).steps]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("traits", "options", "rules", "calls"),
    [
        (["new key"], {}, ["upgrade-keeps"], ["add", "upgrade release", "notes"]),
        (["new key", "refuses"], {}, ["upgrade-opens"], ["add", "upgrade release"]),
        (["latin-1"], {"plan": replace(SMALL, share=0.5)}, ["upgrade-keeps"], ["add", "upgrade release", "notes"]),
        (["overwrites"], {}, ["upgrade-keeps"], ["add", "upgrade release", "add", "notes"]),
        (["new key", "reads the old key"], {"rollback": True, "mixed": True}, ["mixed-keeps", "rollback-keeps"], None),
    ],
    ids=["renamed key", "refusal", "re-encoded text", "first write overwrites", "one way only"],
)
def test_a_planted_fault_is_found_and_minimised(release, traits, options, rules, calls):
    result = upgraded(release("old"), release("new", *traits), **options)
    assert broken_rules(result) == [f"journal.{rule}" for rule in rules]
    assert calls is None or calls_of(result) == calls
    assert result.report.findings[0].harm == ("crash or hang" if "refuses" in traits else "data loss")


@pytest.mark.slow
def test_a_correct_migration_passes_and_one_that_loses_the_order_does_not(release):
    old, new = release("old"), release("new", "new key", "refuses")
    report = upgraded(old, new, migrate=MIGRATE).report
    assert report.verdict == "pass" and report.stats.upgrades >= 5
    assert broken_rules(upgraded(old, new, migrate=f"{MIGRATE} --by-name")) == ["journal.upgrade-keeps"]


@pytest.mark.slow
@pytest.mark.parametrize("side", ["old", "new"])
def test_what_a_release_gets_wrong_alone_is_no_finding(release, side):
    old, new = (release(name, *["drops long texts"] * (name == side)) for name in ("old", "new"))
    report = upgraded(old, new, replace(SMALL, share=0.3), rollback=True, mixed=True).report
    assert report.verdict == "pass"
    assert any(f"the {side} release gets wrong alone" in note for note in report.notes)


def test_a_store_that_keeps_nothing_does_not_pass(release):
    report = upgraded(release("old", "in memory"), release("new", "in memory"), replace(SMALL, share=0.02)).report
    assert (report.verdict, report.findings, report.stats.upgrades) == ("incomplete", [], 0)
    assert "only 0 of" in report.incidents[0]


@pytest.mark.slow
def test_a_server_must_be_emptied_before_each_store(release, tmp_path):
    old, new, log = release("old"), release("new"), tmp_path / "resets"
    with pytest.raises(SetupError, match="Say with --disposable"):
        upgraded(old, new, reset=f"echo >> {log}")
    assert not log.exists()
    report = upgraded(old, new, disposable=True).report
    assert report.verdict == "incomplete" and "Add --reset" in report.incidents[0]
    report = upgraded(old, new, disposable=True, reset=f"echo >> {log}").report
    assert report.verdict == "pass" and len(log.read_text()) > report.stats.traces


@pytest.mark.slow
def test_an_error_names_its_side(release, tmp_path):
    good, bare = release("good"), str(tmp_path / "bare/bin/python")
    venv.create(tmp_path / "bare", symlinks=True)
    for old, new, message in [
        (str(tmp_path / "missing/python"), good, "In the old release: .* does not exist"),
        ("not a=requirement", good, "In the old release: .* neither an interpreter nor requirements"),
        (good, good, "the new release's interpreter too"),
        (bare, good, "(?s)In the old release: .*journal_release"),
        (good, bare, "(?s)In the new release: .*journal_release"),
    ]:
        with pytest.raises(SetupError, match=message):
            upgraded(old, new)
    error = upgraded(good, release("new"), migrate="echo no such table; exit 3").report.error
    assert "exited with status 3" in error and "no such table" in error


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


@pytest.mark.slow
def test_a_finding_is_reproduced_and_excused(release, tmp_path):
    old, new, out = release("old"), release("new", "new key"), tmp_path / "out"
    releases = (JOURNAL, "--from", old, "--python", new)
    assert statecert("upgrade", *releases, "--out", out, env=SMALL_PLAN).returncode == 1
    (finding,) = read_report(out)["findings"]
    trace = out / finding["trace"]
    assert statecert("repro", trace, *releases).returncode == 1
    assert statecert("repro", trace, *releases, "--migrate", MIGRATE).returncode == 0
    assert statecert("repro", trace, "--recorded", "--suite", JOURNAL).returncode == 1
    assert statecert("baseline", tmp_path / "known.toml", out, "--reason", "Known.", "--suite", JOURNAL).returncode == 0
    again = statecert("upgrade", *releases, "--baseline", tmp_path / "known.toml", env=SMALL_PLAN)
    assert "KNOWN" in again.stdout and again.returncode != 1


@pytest.mark.slow
def test_the_function_for_pytest_fails_with_the_report(release, tmp_path):
    test = upgrade_test(JOURNAL, release("old"), python=release("new", "new key"))
    with pytest.raises(pytest.fail.Exception, match=r"journal\.upgrade-keeps"):
        test(tmp_path)
