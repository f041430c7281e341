"""`statecert init --suite`: the starters build, say what to write, and pass once that is written."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from statecert.cli.init import init
from statecert.jobs.resolving import resolve_target
from statecert.scaffold.starter import LANGUAGES
from statecert.suite.catalogue import CONTRACTS, SUITES, Catalogue
from tests.docs.following import Terminal, follow
from tests.starters.writing import ODD_NAMES, write
from tests.support import QUICK, need, run_job, statecert

ODD_FILE = Path(__file__).with_name("odd_names.py")
ODD = f"{ODD_FILE}:suite"


def start(language, folder, suite=None):
    """Gives the commands that build and test it."""
    done = CliRunner().invoke(init, [language, str(folder), *(["--suite", suite] if suite else [])])
    assert done.exit_code == 0, done.exception
    return [line.strip() for line in done.output.split("Next:\n")[1].split("\n\n")[0].splitlines()[1:]]


def quietly(command, folder, **variables):
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(("language", "suite"), [*(("python", suite) for suite in CONTRACTS), ("node", "registry")])
def test_a_new_starter_is_told_to_write_every_call(language, suite, tmp_path):
    command = shlex.split(start(language, tmp_path, suite)[-1].partition(" -- ")[2])
    need(command[0])
    with contextlib.chdir(tmp_path):
        report = run_job(resolve_target(None, command)).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    # `kept` cannot be tried before `snapshot` is written.
    assert report.absent_calls == sorted(f"{suite}/{call}" for call in SUITES[suite].interface.calls if call != "kept")


@pytest.mark.parametrize(
    ("files", "named", "command"),
    [
        (["mine.py"], "mine:suite", "statecert run --suite ../mine.py:suite"),
        (["my dir/mine.py"], "my dir/mine.py:suite", "statecert run --suite '../my dir/mine.py:suite'"),
        (["box/mine.py", "box/__init__.py"], "box.mine:suite", "statecert run --suite ../box/mine.py:suite"),
        (["box/mine.py"], "box.mine:suite", "PYTHONPATH=.. statecert run --suite box.mine:suite"),
    ],
)
def test_a_suite_of_the_working_folder_is_named_as_the_starters_folder_sees_it(files, named, command, tmp_path):
    for file in files:
        (tmp_path / file).parent.mkdir(exist_ok=True)
        shutil.copy(ODD_FILE, tmp_path / file)
    done = statecert("init", "node", "new", "--suite", named, cwd=tmp_path)
    assert done.stdout.endswith(f"  {command} -- node adapter.mjs\n"), done.stderr
    assert f"\n{command} -- node adapter.mjs\n" in (tmp_path / "new/README.md").read_text()


@pytest.mark.parametrize(
    ("suites", "advice"), [(["frok"], "Did you mean fork?"), (["fork", "replay"], "once for each")]
)
def test_a_wrong_choice_of_suite_writes_nothing(suites, advice, tmp_path):
    done = CliRunner().invoke(init, ["go", str(tmp_path / "new"), *(f"--suite={suite}" for suite in suites)])
    assert advice in done.exception.next_step
    assert list(tmp_path.iterdir()) == []


def test_a_frameworks_suite_says_that_a_python_store_needs_no_adapter(tmp_path):
    done = CliRunner().invoke(init, ["python", str(tmp_path), "--suite", "langgraph-store"])
    assert "A BaseStore in Python needs no adapter" in done.output
    assert "def langgraph_store_search(" in (tmp_path / "adapter.py").read_text()


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_suites_text_reaches_the_files_as_printable_text(language, tmp_path):
    start(language, tmp_path, ODD)
    text = "".join(path.read_text() for path in tmp_path.rglob("*") if path.is_file())
    assert 'Rule last-write: a */ "b" """ `c` ${d} {{ e }}' in text
    assert text.replace("\n", "").replace("\t", "").isprintable()


def test_a_result_has_the_fields_of_its_outcome_and_is_never_held(tmp_path):
    start("typescript", tmp_path, "fork")
    expected = """export type ForkResult =
  | { outcome: "forked"; session: Session }
  | { outcome: "refused"; reason: ForkReason; expected?: number; actual?: number }
  | { outcome: "unknown" };"""
    assert expected in (tmp_path / "calls.d.mts").read_text()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """Holds the starters, and the packages and compiled crates that they share."""
    return tmp_path_factory.mktemp("starters")


def check_and_build(language, folder, shared):
    """With the language's own checker, which must have nothing to say. Gives the adapter's command."""
    if language == "python":
        quietly([sys.executable, "-m", "mypy", "--strict", "--cache-dir", shared / "mypy", "adapter.py"], folder)
    elif language == "go":
        quietly(["go", "vet", "."], folder)
    elif language == "rust":
        quietly(["cargo", "build", "--quiet", "--target-dir", shared / "target"], folder)
        return [str(shared / "target/debug/adapter")]
    else:
        if not (shared / "node_modules").exists():
            start("typescript", shared)
            subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=shared, check=True)
        options = "--strict --checkJs --noEmit --module nodenext --types node --ignoreConfig adapter.mjs"
        quietly([shared / "node_modules/.bin/tsc", *(options.split() if language == "node" else [])], folder)
    return LANGUAGES[language].adapter_command.split()


@pytest.fixture(params=LANGUAGES)
def language(request):
    if request.param == "python" and not os.environ.get("STATECERT_REQUIRE_TOOLS"):
        pytest.importorskip("mypy")
    need({"python": "python3", "go": "go", "rust": "cargo"}.get(request.param, "npm"))
    return request.param


@pytest.mark.slow
def test_the_languages_checker_accepts_each_starter(language, shared):
    # Every language spells the same shapes, so the quickest checker gets the most suites.
    for number, suite in enumerate(
        {"node": [ODD], "typescript": ["fork", "replay", "openai-session"], "rust": ["registry"]}.get(
            language, ["registry", "fork"]
        )
    ):
        start(language, shared / f"{language}{number}", suite)
        check_and_build(language, shared / f"{language}{number}", shared)


@pytest.mark.slow
@pytest.mark.parametrize("language", ODD_NAMES, indirect=True)
def test_odd_names_and_values_pass_through_the_types_and_survive_kills(language, shared, monkeypatch):
    monkeypatch.setattr("tests.support.SUITES", Catalogue([ODD]))
    folder = shared / f"odd-{language}"
    start(language, folder, ODD)
    write(language, folder, ODD_NAMES[language])
    command = check_and_build(language, folder, shared)
    if language == "go":
        quietly(["go", "build", "-o", "adapter", "."], folder)
    with contextlib.chdir(folder):
        report = run_job(resolve_target(None, command), plan=replace(QUICK, sizes=(6,))).report
    assert report.verdict == "pass", report.findings
    assert {"odd-names.last-write", "odd-names.durable"} <= {
        rule.id for rule in report.rules if rule.status == "passed"
    }
    assert report.stats.kills > 0
    assert "odd-names/import" in report.absent_calls


@pytest.mark.slow
def test_the_typescript_sample_passes(shared):
    need("npm")
    start("typescript", shared / "sample")
    command = check_and_build("typescript", shared / "sample", shared)
    with contextlib.chdir(shared / "sample"):
        assert run_job(resolve_target(None, command)).report.verdict == "pass"


@pytest.mark.slow
def test_the_commands_of_the_page_work(tmp_path):
    need("bash", "npm")
    assert follow("docs/how-to/starters.md", Terminal(tmp_path, tmp_path / "state")) == [0]
