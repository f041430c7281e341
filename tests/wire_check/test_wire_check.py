import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from statecert.backends.memory import MemoryBackend
from statecert.deadlines import Budget
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.jobs.resolving import resolve_target
from statecert.reports.folder import write_traces
from statecert.reports.result import revised
from statecert.suite.catalogue import SUITES
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.http.server import application
from statecert.wire_check.bodies import generated_bodies
from statecert.wire_check.check import check_wire
from statecert.wire_check.verdicts import demand_on
from tests.support import SMALL_PLAN, broken_rules, read_report, run_job, statecert
from tests.transports.foreign_adapter import Handler, foreign
from tests.transports.serving import BRIEF, PACE, job_on, serving

RULE = "registry.well-formed"


@pytest.fixture(scope="module")
def passed():
    """The result of the suite itself. No planted bug below shows in it."""
    with foreign() as server:
        result = job_on(server.url)
    assert result.report.verdict == "pass"
    return result


def checked(url, result, parallel=4):
    return check_wire(LivePort(resolve_target(url), 30, parallel=parallel), SUITES, result, Budget())


def planted(bug):
    """`bug(method, params, status, result)` gives another status and result, or None."""

    class Planted(Handler):
        def answer(self, method, body):
            status, result = super().answer(method, body)
            try:
                params = json.loads(body)
            except ValueError:
                params = body
            return bug(method, params, status, result) or (status, result)

    return Planted


def errors_in_a_200(method, params, status, result):
    return status == 400 and (200, {"error": "invalid"})


def answers_422(method, params, status, result):
    return status == 400 and (422, result)


def crashes_on_broken_json(method, params, status, result):
    return isinstance(params, bytes) and (500, "SyntaxError")


def crashes_on_an_array(method, params, status, result):
    return isinstance(params, list) and (500, "AttributeError")


def crashes_on_an_unknown_store(method, params, status, result):
    return status == 404 and isinstance(params, dict) and isinstance(params.get("store"), str) and (500, "KeyError")


def crashes_on_an_unknown_op(method, params, status, result):
    return "bad op" in result and (500, "unreachable")


def takes_a_missing_fail_as_false(method, params, status, result):
    return "bad fail" in result and "fail" not in params and (200, {"outcome": "published", "version": 2})


def takes_any_description(method, params, status, result):
    return method == "registry/replace" and "bad description" in result and (200, {"outcome": "unknown"})


def denies_unknown_fields(method, params, status, result):
    return (
        method == "registry/ids" and status == 200 and params.keys() - {"store", "agent", "tool", "keep"} and (400, "?")
    )


def misspells_a_rare_reply(method, params, status, result):
    return method == "registry/snapshot" and status == 200 and not params.get("keep", "k").isascii() and (200, {"v": 1})


def crashes_on_a_broken_greeting(method, params, status, result):
    return method == "hello" and params != {"protocol": 1} and (500, "TypeError")


class OpensWithoutResume(Handler):
    def dispatch(self, method, params):
        return super().dispatch(method, {"resume": False} | params if isinstance(params, dict) else params)


class HangsUpOnBrokenJson(Handler):
    def respond(self, method, body):
        if body.endswith(b"}") or not body.startswith(b"{"):
            super().respond(method, body)
        else:
            self.close_connection = True


BUGS = {
    errors_in_a_200: "200 OK",
    answers_422: "422",
    crashes_on_broken_json: "The body is not JSON",
    crashes_on_an_array: "Sent: [",
    crashes_on_an_unknown_store: "unknown store must get 404",
    crashes_on_an_unknown_op: "$.edits[0]",
    takes_a_missing_fail_as_false: "'fail' is a required property",
    takes_any_description: "description",
    denies_unknown_fields: "Unknown fields are ignored",
    misspells_a_rare_reply: "'version' is a required property",
    crashes_on_a_broken_greeting: "No request may get a server error",
    OpensWithoutResume: "'resume' is a required property",
    HangsUpOnBrokenJson: "closed the connection",
}


def test_an_adapter_written_from_the_protocol_alone_passes(passed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with foreign() as server:
        report = checked(server.url, passed).report
    assert (report.verdict, report.rules) == ("pass", passed.report.rules), report
    assert report.stats.operations - passed.report.stats.operations > 300
    assert server.stores == {}
    assert list(tmp_path.iterdir()) == []
    sent = {method for method, _ in server.requests}
    assert {"registry/kept", "registry/update"} <= sent and not sent & {"release", "reopen", "scribble"}


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.__name__)
def test_a_planted_server_bug_is_found(passed, bug):
    with foreign(bug if isinstance(bug, type) else planted(bug)) as server:
        result = checked(server.url, passed)
    assert (result.report.verdict, broken_rules(result)) == ("fail", [RULE])
    assert [rule.id for rule in result.report.rules if rule.status == "failed"] == [RULE]
    (finding,) = result.report.findings
    assert BUGS[bug] in finding.statement + finding.expected + finding.problem
    assert finding.reproduced == finding.attempts > 1
    assert finding.trace in result.traces
    assert server.stores == {}


def test_a_finding_is_reproduced_from_its_file(passed, tmp_path):
    with foreign(planted(takes_a_missing_fail_as_false)) as faulty, foreign() as fixed:
        write_traces(checked(faulty.url, passed), tmp_path)
        file = tmp_path / "traces" / f"{RULE}.json"
        again = statecert("repro", file, faulty.url)
        assert again.returncode == 1 and "reproduced 10 of 10" in again.stdout, again
        assert statecert("repro", file, fixed.url).returncode == 0
    assert faulty.stores == fixed.stores == {}
    assert statecert("repro", file, "--recorded").returncode == 1
    assert statecert("repro", file, "memory").returncode == 3


def test_a_lone_silence_accuses_nobody(passed):
    class Once(HangsUpOnBrokenJson):
        def respond(self, method, body):
            (Handler if Once.has_happened else HangsUpOnBrokenJson).respond(self, method, body)
            Once.has_happened |= self.close_connection and not body.endswith(b"}") and body.startswith(b"{")

    Once.has_happened = False
    with foreign(Once) as server:
        report = checked(server.url, passed).report
    assert (report.verdict, report.stats.retries, report.stats.accidents) == ("pass", 1, 1)


def test_a_skipped_rule_is_not_checked(passed):
    rules = [replace(rule, status="skipped") if rule.id == RULE else rule for rule in passed.report.rules]
    skipped = revised(passed, rules=rules)
    with foreign(planted(answers_422)) as server:
        assert checked(server.url, skipped) == skipped
    assert server.requests == []


def test_a_server_that_is_gone_costs_no_result(passed):
    with foreign(planted(lambda *_: (401, "expired"))) as server:
        report = checked(server.url, passed).report
    assert (report.verdict, report.rules) == ("error", passed.report.rules)


@pytest.mark.slow
def test_the_seed_fixes_the_requests(passed):
    def requests():
        with foreign() as server:
            checked(server.url, passed, parallel=1)
        prefix = json.loads(server.requests[2][1])["store"].partition("_")[0].encode()
        return [body.replace(prefix, b"") for _, body in server.requests]

    first = requests()
    generated_bodies.cache_clear()
    assert requests() == first


REFERENCE = {"id": "op", "scope": "local", "method": "fork"}
FORK = {"reference": REFERENCE, "source": "s", "expectedRevision": 1, "turn": None, "title": "t", "labels": []}
HOST = {"access": "full", "requestPermissions": True, "tools": [], "closing": False, "lostWorkspaces": []}


@pytest.mark.parametrize(
    ("method", "params", "statuses"),
    [
        ("fork/fork", FORK, (200,)),
        ("fork/fork", FORK | {"title": 1}, (400,)),
        ("fork/fork", FORK | {"hold": "yes"}, (400,)),
        ("fork/fork", FORK | {"store": 1}, (400, 404)),
        ("fork/fork", FORK | {"fault": 1}, None),
        ("fork/fork", FORK | {"cancelled": None}, None),
        ("fork/fork", FORK | {"expectedRevision": 2**60}, None),
        ("fork/fork", {name: value for name, value in FORK.items() if name != "turn"}, None),
        ("fork/fork", FORK | {"reference": REFERENCE | {"scope": "other"}}, None),
        ("fork/fork", FORK | {"title": "\0"}, None),
        ("fork/configure", {"host": HOST | {"access": "root"}}, None),
        ("fork/mark", {"id": "absent", "busy": True}, None),
        ("release", {}, None),
    ],
)
def test_nothing_is_demanded_where_adapters_may_differ(method, params, statuses):
    context, state = (
        RunContext(SUITES["fork"], None, False, frozenset({"hold"})),
        SUITES["fork"].model.initial({"host": HOST}, False),
    )
    demand = demand_on(context, state, method, json.dumps({"store": "$store"} | params))
    assert (demand and demand.statuses) == statuses


def test_other_targets_load_nothing_of_http():
    script = "import sys, statecert.cli.run, statecert.cli.repro, statecert.cli.serve; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "statecert.transports.targets" in loaded
    assert not {"schemathesis", "statecert.wire_check", "uvicorn", "urllib3"} & set(loaded)


@pytest.mark.slow
def test_the_bundled_server_passes_in_every_suite():
    result = run_job(MemoryBackend, plan=BRIEF, pace=PACE)
    with serving(application(Dispatcher(MemoryBackend()))) as url:
        report = checked(url, revised(result, capabilities=dict(MemoryBackend.suites))).report
    assert report.verdict == "pass", report
    assert report.stats.operations - result.report.stats.operations > 2000


@pytest.mark.slow
def test_run_reports_a_wire_finding_with_the_command_that_reproduces_it(tmp_path):
    with foreign(planted(crashes_on_an_unknown_op)) as server:
        run = statecert("run", server.url, "--out", "out", "--wire-log", "wire.jsonl", cwd=tmp_path, env=SMALL_PLAN)
        assert run.returncode == 1, run.stdout + run.stderr
        command = run.stdout.partition("Reproduce: statecert ")[2].partition("\n")[0]
        assert statecert(*command.split(), cwd=tmp_path).returncode == 1
    assert [finding["rule"] for finding in read_report(tmp_path / "out")["findings"]] == [RULE]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "wire.jsonl"]
    log = (tmp_path / "wire.jsonl").read_text()
    assert log.index('"method":"registry/update"') < log.index('"method":"post"')
