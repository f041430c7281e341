"""A backend that offers only some calls is tested on those, is accused of nothing, and does not pass."""

import json
import re
import sys

import pytest
from msgspec.structs import replace

from statecert import RegistryStore
from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.registry import MemoryRegistry
from statecert.bugs import bank
from statecert.jobs.resolving import resolve_target
from statecert.reports.terminal import show_report
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import served_target
from tests.support import LIGHT, ROOT, SMALL_PLAN, broken_rules, run_job, statecert
from tests.transports.serving import PACE, serve_command

pytestmark = pytest.mark.slow

BRIEF = replace(LIGHT, calls=300, share=0.05)
HERE = "tests.engine.test_partial_backends"

# Answers "method not found" to the methods in its arguments.
PROXY = """
import json, subprocess, sys, threading
serve = [sys.executable, "-m", "statecert", "serve", sys.argv[1], "--stdio"]
child = subprocess.Popen(serve, stdin=subprocess.PIPE)
for line in sys.stdin.buffer:
    request = json.loads(line)
    if request["method"] in sys.argv[2:]:
        request["method"] = "nothing"
    child.stdin.write(json.dumps(request).encode() + b"\\n")
    child.stdin.flush()
child.stdin.close()
child.wait()
"""


def without(*calls, factory=MemoryBackend):
    class Hiding:
        def __init__(self, store):
            self.store = store

        def __getattr__(self, name):
            if name in calls:
                raise AttributeError(name)
            return getattr(self.store, name)

    class Partial(factory):
        def open(self, *arguments):
            return Hiding(super().open(*arguments))

    return Partial


def behind_a_proxy(target, *methods):
    return resolve_target(None, [sys.executable, "-c", PROXY, target, *methods])


def registry_of(store):
    return type("Backend", (MemoryBackend,), {"suites": {"registry": ["hold"]}, "stores": {"registry": store}})


def with_status(report, status):
    return [rule.id for rule in report.rules if rule.status == status]


Half = without("update", "ids")

EVERY_CALL = [
    pytest.param(name, call, marks=[] if name == "registry" else pytest.mark.slow)
    for name, suite in SUITES.items()
    for call in suite.interface.calls
    if call != "kept"  # The harness answers that for a Python backend.
]


@pytest.mark.parametrize("suite, call", EVERY_CALL)
def test_with_one_call_absent_each_rule_is_either_tested_or_unsupported(suite, call):
    report = run_job(without(call), suites=[suite], plan=BRIEF).report
    assert (report.verdict, report.findings, report.absent_calls) == ("incomplete", [], [f"{suite}/{call}"])
    assert with_status(report, "untested") == []
    assert any(rule.absent == [f"{suite}/{call}"] and rule.level == "core" for rule in report.rules)


@pytest.mark.parametrize("suite", SUITES)
def test_rules_name_only_real_calls_and_every_call_has_a_core_rule(suite):
    rules, calls = SUITES[suite].rules.values(), set(SUITES[suite].interface.calls)
    assert {call for rule in rules for call in rule.calls} == calls
    assert {call for rule in rules if rule.level == "core" for call in rule.calls} == calls


def test_every_missing_call_is_listed_even_one_that_could_not_be_reached():
    report = run_job(without("create", "append", "delete"), suites=["fork"], plan=BRIEF).report
    assert report.incidents == [
        "fork: the target does not offer every call. Write these next: fork/append, fork/create, fork/delete."
    ]


def test_with_the_unsupported_rules_skipped_it_passes():
    unsupported = with_status(run_job(Half, suites=["registry"], plan=BRIEF).report, "unsupported")
    report = run_job(Half, suites=["registry"], skip=unsupported, plan=BRIEF).report
    assert (report.verdict, report.absent_calls) == ("pass", ["registry/ids", "registry/update"])
    assert "registry: ids, update, which the target does not offer." in report.notes


def test_missing_calls_come_with_the_options_that_accept_them():
    report = run_job(Half, suites=["registry"], plan=BRIEF).report
    assert len({tuple(rule.absent) for rule in report.rules if rule.absent}) > 1
    shown = show_report(report, None)
    assert "Write these next: registry/ids, registry/update. To accept a store without them, add: --skip " in shown
    skipped = re.findall(r"--skip (\S+)", shown)
    assert run_job(Half, suites=["registry"], skip=skipped, plan=BRIEF).report.verdict == "pass"


def test_with_no_write_no_rule_about_writes_passes():
    report = run_job(without("update", "replace"), suites=["registry"], plan=BRIEF).report
    passed = [rule.removeprefix("registry.") for rule in with_status(report, "passed")]
    assert passed == ["starts-at-one", "content-ids", "well-formed", "responsive"]
    assert with_status(report, "untested") == []


def test_a_bug_in_the_calls_that_are_there_is_found():
    buggy = without("end", "snapshot", factory=bank()["RestoreNeverRaces"].factory)
    assert broken_rules(run_job(buggy, level="core", plan=BRIEF)) == ["permissions.restore-race"]


class GivesUpHalfway(MemoryRegistry):
    def replace(self, content):
        super().replace(content)
        raise NotImplementedError


class GivesUpAsynchronously(MemoryRegistry):
    async def replace(self, content):
        raise NotImplementedError


class OnlyInherits(MemoryRegistry):
    replace = RegistryStore.replace


@pytest.mark.parametrize("store", [GivesUpHalfway, GivesUpAsynchronously, OnlyInherits])
def test_other_ways_to_lack_a_call(store):
    report = run_job(registry_of(store), plan=BRIEF).report
    assert (report.verdict, report.findings, report.absent_calls) == ("incomplete", [], ["registry/replace"])


class LosesACall(MemoryRegistry):
    def version(self):
        answer = super().version()
        if answer["version"] > 3:
            raise NotImplementedError
        return answer


Fickle = registry_of(LosesACall)


def test_a_call_that_works_and_later_claims_to_be_absent_is_a_fault():
    report = run_job(Fickle, plan=BRIEF).report
    assert ([finding.rule for finding in report.findings], report.absent_calls) == (["registry.well-formed"], [])
    assert "answered before" in report.findings[0].problem


def test_that_fault_reproduces_and_is_told_from_a_call_that_is_really_absent(tmp_path):
    assert statecert("run", f"{HERE}:Fickle", "--out", tmp_path, env=SMALL_PLAN).returncode == 1
    trace = tmp_path / "traces/registry.well-formed.json"
    assert json.loads(trace.read_text())["steps"][-1]["call"] == "version"
    assert statecert("repro", trace, f"{HERE}:Fickle", cwd=ROOT).returncode == 1
    assert statecert("repro", trace, "--recorded").returncode == 1
    run = statecert("repro", trace, f"{HERE}:Versionless", cwd=ROOT)
    assert (run.returncode, run.stdout) == (
        3,
        "INCOMPLETE: to run this trace, the target needs the call registry/version.\n",
    )


Versionless = without("version")


@pytest.mark.parametrize(
    "target, method, unsupported",
    [
        ("memory", "registry/kept", ["snapshot-immutable"]),
        ("memory", "release", ["readers-not-blocked", "no-lost-update"]),
        ("sqlite", "reopen", ["durable"]),
    ],
)
def test_a_stdio_adapter_that_answers_method_not_found(target, method, unsupported):
    report = run_job(behind_a_proxy(target, method), suites=["registry"], plan=BRIEF, timeout=30).report
    assert (report.verdict, report.findings, report.absent_calls) == ("incomplete", [], [method])
    assert [rule.id for rule in report.rules if rule.absent] == [f"registry.{rule}" for rule in unsupported]


def test_a_served_backend_is_partial_over_stdio_and_http(monkeypatch):
    monkeypatch.chdir(ROOT)
    with serve_command(f"{HERE}:Half") as server:
        url = server.url
        for target in (served_target(f"{HERE}:Half"), resolve_target(url)):
            report = run_job(target, suites=["registry"], plan=BRIEF, pace=PACE, timeout=30).report
            assert (report.verdict, report.findings) == ("incomplete", [])
            assert report.absent_calls == ["registry/ids", "registry/update"]
        skips = [f"--skip={rule.id}" for rule in report.rules if rule.absent]
        run = statecert("run", url, "--suite", "registry", *skips, env=SMALL_PLAN)
    assert run.returncode == 0, run.stdout
