"""Many stores in flight: the width changes nothing but the speed, and the load accuses nobody."""

import itertools
import json
import subprocess
import sys
import threading
import time

import pytest
from msgspec.structs import replace

from statecert.backends.sql.postgresql_url import is_on_this_machine
from statecert.drive.context import RunContext
from statecert.drive.live_port import LivePort
from statecert.drive.pool import Pool
from statecert.errors import SetupError
from statecert.jobs.resolving import Connection, resolve_target
from statecert.suite.catalogue import SUITES
from tests.support import ROOT, broken_rules, read_report, run_job, statecert
from tests.transports.foreign_adapter import Handler, foreign
from tests.transports.serving import BRIEF, job_on

pytestmark = pytest.mark.slow


class Counting(Handler):
    """Notes the most stores that were open at once."""

    def dispatch(self, method, params):
        self.server.most = max(getattr(self.server, "most", 0), len(self.server.stores))
        return super().dispatch(method, params)


class MiscountsTwoEdits(Counting):
    def dispatch(self, method, params):
        status, result = super().dispatch(method, params)
        is_wrong = method == "registry/update" and len(params["edits"]) == 2 and "version" in result
        return status, result | {"version": result["version"] + 1} if is_wrong else result


class AsksForNoPause(Handler):
    def send(self, status, result):
        super().send(status, result, **{"Retry-After": "0"})


def job(handler, parallel, **options):
    """The report without its time, the traces in their order, and the server."""
    traces = []
    with foreign(handler, capabilities=options.pop("capabilities", ("hold", "concurrent"))) as server:
        report = job_on(
            server.url, parallel=parallel, on_history=lambda one: traces.append(one.trace), **options
        ).report
    assert server.stores == {}
    return replace(report, target="", suite_seconds={}, stats=replace(report.stats, seconds=0)), traces, server


@pytest.mark.parametrize(
    ("handler", "verdict", "plan"),
    [
        (Counting, "incomplete", BRIEF),
        pytest.param(MiscountsTwoEdits, "fail", replace(BRIEF, calls=10_000, examples=40), marks=pytest.mark.slow),
    ],
)
def test_the_width_changes_no_trace_and_no_report(handler, verdict, plan):
    # Without holds and overlaps, no reply depends on timing.
    options = {"capabilities": (), "plan": replace(plan, minimising_seconds=600)}
    *alone, narrow = job(handler, 1, **options)
    *together, wide = job(handler, 8, **options)
    assert together == alone
    assert alone[0].verdict == verdict
    assert narrow.most == 1 < wide.most <= 8


@pytest.mark.parametrize(("capabilities", "is_wide"), [((), False), (("hold",), True)])
def test_only_an_adapter_that_serves_several_connections_gets_many_by_default(capabilities, is_wide):
    assert (job(Counting, None, capabilities=capabilities, plan=replace(BRIEF, calls=0))[2].most > 1) == is_wide


@pytest.mark.parametrize("trouble", [500, 503, "unavailable", pytest.param("hang", marks=pytest.mark.slow)])
def test_a_server_that_fails_only_under_load_passes_with_fewer_stores(trouble):
    class Small(AsksForNoPause):
        def answer(self, method, body):
            if len(self.server.stores) > 1 + (method != "open"):
                if trouble == "hang" and method == "registry/replace":
                    time.sleep(2.5)
                elif trouble == "unavailable" and method == "registry/replace":
                    return 200, {"outcome": "refused", "reason": "unavailable"}
                elif (trouble, method) in ((500, "registry/replace"), (503, "open")):
                    return trouble, "too busy"
            return super().answer(method, body)

    with foreign(Small) as server:
        report = job_on(server.url, parallel=8, timeout=2 if trouble == "hang" else 30).report
    assert (report.verdict, report.findings) == ("pass", []), report.incidents
    assert report.stats.retries
    assert any("only under that load" in note for note in report.notes)


@pytest.mark.parametrize(("is_for_the_load", "verdict"), [(True, "pass"), (False, "incomplete")])
def test_stores_that_open_at_the_second_try_are_accidents_unless_fewer_stores_help(is_for_the_load, verdict):
    refused = set()

    class Reluctant(AsksForNoPause):
        def answer(self, method, body):
            if method == "open":
                port = json.loads(body)["store"].partition("_")[0]
                if port not in refused and (self.server.stores or not is_for_the_load):
                    refused.add(port)
                    return 503, "too busy"
                refused.discard(port)
            return super().answer(method, body)

    with foreign(Reluctant) as server:
        report = job_on(server.url, parallel=8).report
    assert (report.verdict, report.findings) == (verdict, []), report.incidents
    assert any("not rare" in incident for incident in report.incidents) != is_for_the_load


def test_writes_that_wait_do_not_take_all_the_threads_of_a_small_server():
    threads = threading.Semaphore(4)

    class FourThreads(Handler):
        def respond(self, method, body):
            with threads:
                super().respond(method, body)

    report = job(FourThreads, None, plan=replace(BRIEF, calls=200_000))[0]
    assert (report.verdict, report.stats.retries) == ("pass", 0)


def test_a_failure_is_diagnosed_with_no_other_store_open():
    class Noting(MiscountsTwoEdits):
        def dispatch(self, method, params):
            if method != "hello":
                self.server.company.append((params["store"].partition("_")[0], len(self.server.stores)))
            return super().dispatch(method, params)

    with foreign(Noting) as server:
        server.company = []
        result = job_on(server.url, parallel=8)
    assert broken_rules(result)
    # Each port names its stores with a prefix of its own. Diagnosis opens the most.
    opened = [json.loads(body)["store"].partition("_")[0] for method, body in server.requests if method == "open"]
    own = max(opened, key=opened.count)
    assert max(count for prefix, count in server.company if prefix == own) == 1
    assert max(count for _, count in server.company) > 1


def test_a_wrong_reply_amid_other_stores_is_not_forgiven():
    count = itertools.count()

    class SeldomWrong(Handler):
        def dispatch(self, method, params):
            if method == "registry/snapshot" and len(self.server.stores) > 1 and next(count) % 50 == 0:
                return 200, super().dispatch(method, params)[1] | {"version": 999}
            return super().dispatch(method, params)

    (finding,) = job(SeldomWrong, 8)[0].findings
    assert "not deterministic" in finding.problem and "--parallel 1" in finding.problem


def test_a_job_that_ends_early_leaves_no_store():
    def stop(outcome):
        if next(count) == 10:
            raise SetupError("Stop.", "Here.")

    count = itertools.count()
    with foreign() as server:
        assert job_on(server.url, parallel=8, on_history=stop).report.verdict == "error"
    assert server.stores == {}


def test_a_backend_in_process_is_not_shared_between_threads():
    with pytest.raises(SetupError, match="--workers"):
        Connection(target="memory", timeout=1, parallel=2).resolve()


@pytest.mark.parametrize(
    ("place", "is_local"),
    [("", True), ("a:p@localhost:5/d", True), ("[::1]", True), ("%2Ftmp/d", True), ("localhost@db.example/d", False)],
)
def test_a_postgresql_url_tells_whether_a_pool_would_pay(place, is_local):
    assert is_on_this_machine(f"postgresql://{place}") == is_local


def test_each_store_of_a_durable_backend_gets_processes_of_its_own():
    plan = replace(BRIEF, aimed_kills=2)
    report = run_job(resolve_target("sqlite"), suites=["registry"], plan=plan, pace=0.05, timeout=60, parallel=2).report
    assert (report.verdict, report.stats.retries) == ("pass", 0), report
    assert report.stats.kills and report.stats.two_process_overlaps and report.stats.schedules


def test_a_certificate_from_many_stores_and_an_accident_verifies(tmp_path):
    count = itertools.count()

    class Gateway(Counting):
        def answer(self, method, body):
            return (502, "") if method == "registry/snapshot" and next(count) == 100 else super().answer(method, body)

    key, out = tmp_path / "key", tmp_path / "out"
    statecert("keygen", key)
    with foreign(Gateway) as server:
        run = with_a_small_plan("certify", server.url, "--key", key, "--out", out, "--timeout", "60s")
    assert run.returncode == 0, run.stdout + run.stderr
    assert server.most > 1
    assert (read_report(out)["stats"]["retries"], read_report(out)["stats"]["accidents"]) == (1, 1)
    verified = with_a_small_plan("verify", out, "--key", f"{key}.pub")
    assert verified.returncode == 0, verified.stdout + verified.stderr
    for text in (verified.stdout, (out / "certificate.html").read_text()):
        assert "made again on a new store: 1." in text


def with_a_small_plan(*arguments):
    command = [sys.executable, "-m", "tests.certification.small_plan", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)


def test_planned_work_waits_for_the_workers_and_does_not_look_stalled_meanwhile():
    seen = []

    def open_a_store(context):
        context.port.perform("open", "registry", {"content": {"agents": {}, "tools": {}}})
        context.port.perform("close")
        seen.append(context.port)

    with foreign() as server, LivePort(resolve_target(server.url), 60, parallel=2) as port, Pool(port) as pool:
        context = RunContext(SUITES["registry"], port, False, frozenset())
        pool.map(context, [open_a_store] * 3)
        with pool.planned_work():
            open_a_store(context)
        assert [one is port for one in seen] == [False, False, False, True]
        assert pool.calls_awaited > port.operations
