import json
import subprocess
import sys

import pytest

from tests.support import SMALL_PLAN, STATECERT, read_report, statecert

RACE = "statecert.bugs:RestoreDoesNotCountAsAWrite"
FAST = ("--suite", "permissions", "--seed", "1")


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    out = tmp_path_factory.mktemp("failed")
    return statecert("run", RACE, *FAST, "--out", out, env=SMALL_PLAN), out


@pytest.fixture
def trace(failed):
    return failed[1] / "traces/permissions.restore-race.json"


def test_a_failure_reads_as_the_shortest_story(failed, trace):
    done, _ = failed
    assert done.returncode == 1
    assert (
        "FAIL permissions.restore-race   reproduced 10 of 10\n"
        "A restore that raced a grant or another restore must be refused, and nothing else may count as a race.\n\n"
        "  1  restore  s1  []   held\n"
        "  2  restore  s1  []   restored\n"
        "  3  release           restored   <- expected: refused (raced)\n\n"
        f"Reproduce: statecert repro {trace} {RACE}\n"
    ) in done.stdout


def test_the_report_has_the_promised_fields(failed):
    report = read_report(failed[1])
    assert (report["format"], report["verdict"], report["seed"], report["target"]) == (1, "fail", 1, RACE)
    assert [(f["rule"], f["steps"], f["trace"]) for f in report["findings"]] == [
        ("permissions.restore-race", 3, "traces/permissions.restore-race.json")
    ]
    statuses = {rule["id"].partition(".")[2]: rule["status"] for rule in report["rules"]}
    assert [statuses[rule] for rule in ("restore-race", "grant-lands", "no-duplicates", "durable")] == [
        "failed",
        "passed",
        "skipped",
        "unsupported",
    ]
    assert report["stats"]["operations"] > 1000


def test_repro_fails_on_the_bug_and_passes_on_a_correct_backend(trace):
    assert statecert("repro", trace, RACE).returncode == 1
    assert statecert("repro", trace, "--", *STATECERT, "serve", RACE, "--stdio").returncode == 1
    assert statecert("repro", trace, "--recorded").returncode == 1
    assert statecert("repro", trace).returncode == 0


def test_repro_does_not_pass_what_it_could_not_run(trace, tmp_path):
    (tmp_path / "plain.py").write_text(
        "from statecert.backends.memory import MemoryBackend\n"
        "class NoHolds(MemoryBackend):\n    suites = {'permissions': []}\n"
    )
    done = statecert("repro", trace, "plain:NoHolds", cwd=tmp_path)
    assert done.returncode == 3
    assert "needs the capability hold" in done.stdout


def test_a_trace_saved_by_an_editor_reads_the_same(trace, tmp_path):
    edited = tmp_path / "edited.json"
    text = json.dumps(json.loads(trace.read_text()), indent=4, sort_keys=True)
    edited.write_bytes(b"\xef\xbb\xbf\r\n" + text.replace("\n", "\r\n\r\n").encode())
    assert statecert("repro", edited, RACE).returncode == 1
    assert statecert("repro", edited, "--recorded").returncode == 1


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 5000, "nested"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "Upgrade statecert"),
        (lambda text: text.replace('"call":"restore"', '"call":"restor"'), "unknown call 'restor'"),
        (lambda text: text.replace('"rows":[]', '"rows":3'), "step 1 is wrong at $.rows"),
        (lambda text: text.replace('"suite": "permissions"', '"suite": "x"'), "suite 'x', which is not loaded"),
    ],
)
def test_a_damaged_trace_exits_2_with_the_cause(trace, tmp_path, damage, cause):
    (tmp_path / "bad.json").write_text(damage(trace.read_text()))
    done = statecert("repro", tmp_path / "bad.json")
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--suite", "permisions"], "Did you mean permissions?"),
        (["run", "--rule", "permissions.restore-rase"], "Did you mean permissions.restore-race?"),
        (["run", "--skip", "nothing"], "no rule 'nothing'"),
        (["run", "--rule", "no-duplicates"], "Add --level strict"),
        (["run", "--rule", "monotonic", "--skip", "monotonic"], "No rule is left"),
        (["run", "memroy"], "'memroy' is not a target"),
        (["run", "nowhere:make"], "No module named 'nowhere'"),
        (["run", "os:getcwd"], "lacks name, version, suites, open"),
        (["run", "node", "adapter.js"], "goes after `--`"),
        (["run", "memory", "--", "node"], "Give one of them"),
        (["run", "--"], "No command follows"),
        (["run", "--time", "soon"], "not a duration"),
        (["run", "--out", "/dev/null/out"], "could not be written"),
        (["repro", "absent.json"], "could not be read"),
        (["rules", "monotone"], "Did you mean monotonic?"),
    ],
)
def test_a_usage_mistake_exits_2_with_the_cause(arguments, cause, tmp_path):
    done = statecert(*arguments, cwd=tmp_path)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr


def test_rules_lists_a_suite_or_one_rule():
    assert statecert("rules", "registry").stdout.count("\nregistry.") == 17
    assert statecert("rules", "seal-race").stdout.startswith("permissions.seal-race  (core, needs hold)\n")
    assert statecert("rules", "fork.upgrade-opens").stdout.startswith("fork.upgrade-opens  (core)\n")


@pytest.mark.slow
def test_neither_optimisation_nor_ci_changes_a_run_and_nothing_is_left_behind(tmp_path):
    reports = []
    for name, flags, environment in (("plain", [], {}), ("changed", ["-O"], {"CI": "true", "PYTHONHASHSEED": "5"})):
        work, scratch, out = (tmp_path / name / part for part in ("work", "scratch", "out"))
        work.mkdir(parents=True)
        scratch.mkdir()
        command = [sys.executable, *flags, "-m", "statecert", "run", RACE, "--seed", "3"]
        command += ["--skip", "linearizable", "--skip", "well-formed", "--skip", "responsive"]
        variables = {"TMPDIR": str(scratch), **SMALL_PLAN, **environment}
        done = subprocess.run([*command, "--out", out], cwd=work, env=variables, capture_output=True)
        assert done.returncode == 1
        assert list(work.iterdir()) == list(scratch.iterdir()) == []
        reports.append(read_report(out))
    # Which of two racing calls earns a hit can depend on the machine's load.
    plain, changed = ([(rule["id"], rule["status"]) for rule in report["rules"]] for report in reports)
    assert plain == changed
    assert reports[0]["stats"]["traces"] == reports[1]["stats"]["traces"]
    assert reports[0]["findings"] == reports[1]["findings"]


def test_the_wire_log_holds_every_call_and_reply(trace, tmp_path):
    statecert("repro", trace, "--wire-log", tmp_path / "wire.log")
    entries = [json.loads(line) for line in (tmp_path / "wire.log").read_text().splitlines()]
    methods = [entry["method"] for entry in entries if "method" in entry]
    assert methods[:6] == ["hello", "open", "permissions/restore", "permissions/restore", "release", "close"]
    assert sum("result" in entry for entry in entries) == len(methods)


def test_a_command_that_is_not_utf8_is_an_ordinary_error(tmp_path):
    done = statecert("run", "--out", tmp_path, "--", "./no\udcff")
    assert (done.returncode, read_report(tmp_path)["verdict"]) == (2, "error")
    assert "could not be started" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("options", "seed"), [([], 5), (["--seed", 6], 6)])
def test_the_seed_comes_from_the_option_or_else_from_the_variable(options, seed, tmp_path):
    statecert("run", "--rule", "starts-at-one", *options, "--out", tmp_path, env=SMALL_PLAN | {"STATECERT_SEED": "5"})
    assert read_report(tmp_path)["seed"] == seed
