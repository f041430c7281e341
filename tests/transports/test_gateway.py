"""Behind a real nginx, and through restarts: whatever happens on the way to a correct backend, nobody is accused."""

import itertools
import json
import subprocess
import threading
import time
from email.utils import formatdate

import pytest

from statecert.backends.memory import MemoryBackend
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.resolving import resolve_target
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.http import client, traffic
from statecert.transports.http.server import application
from tests.support import STATECERT, broken_rules
from tests.transports.foreign_adapter import Handler, foreign
from tests.transports.gateways import nginx
from tests.transports.serving import job_on, serve_command, serving

pytestmark = pytest.mark.slow

DROP = "a dropped connection"


def memory():
    return serving(application(Dispatcher(MemoryBackend())))


def answering(status, is_time, retry_after="0"):
    """The call is carried out all the same, as it may have been behind a gateway."""

    class Troubled(Handler):
        def respond(self, method, body):
            self.server.moments = [*getattr(self.server, "moments", []), time.monotonic()]
            if not is_time(method, self.server):
                return super().respond(method, body)
            self.answer(method, body)
            self.server.troubled = len(self.server.requests) - 1
            self.close_connection = True
            return status == DROP or self.send(status, "not now", **{"Retry-After": retry_after})

    return foreign(Troubled)


def once(method, place=10):
    count = itertools.count()
    return lambda called, _: called == method and next(count) == place


@pytest.fixture
def quick_floor(monkeypatch):
    monkeypatch.setattr(traffic, "SLOWEST_RATE", 200)


@pytest.mark.parametrize(
    ("status", "fix"), [(413, "client_max_body_size"), (414, "URL"), (431, "headers"), (507, "space"), (429, "rate")]
)
def test_a_limit_is_an_error_with_its_fix(status, fix, quick_floor):
    with answering(status, lambda method, _: method == "registry/replace") as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("error", [])
    cause, next_step = report.error.split("\n")
    assert str(status) in cause and fix in next_step


@pytest.mark.parametrize(
    ("status", "method", "place", "parallel"),
    [
        (DROP, "registry/update", 10, 4),
        (503, "open", 0, 1),
        *(
            pytest.param(*one, marks=pytest.mark.slow)
            for one in [(429, "registry/replace", 10, 4), (502, "close", 10, 1), (504, "release", 10, 4)]
        ),
    ],
)
def test_one_accident_is_counted_and_its_trace_is_run_on_a_new_store(status, method, place, parallel):
    with answering(status, once(method, place)) as server:
        report = job_on(server.url, parallel=parallel).report
    assert (report.verdict, report.stats.retries, report.stats.accidents) == ("pass", 1, 1)
    assert any("on a new store: 1." in note for note in report.notes)
    assert server.stores == {}
    if parallel == 1:
        store = json.loads(server.requests[server.troubled][1])["store"]
        later = [one for one, body in server.requests[server.troubled + 1 :] if f'"{store}"'.encode() in body]
        assert later == ["close"]


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_nothing_is_sent_until_retry_after_has_passed(form):
    with answering(
        429, once("hello", 0), "1" if form == "seconds" else formatdate(time.time() + 3, usegmt=True)
    ) as server:
        began = time.monotonic()
        with LivePort(resolve_target(server.url), 30):
            assert server.moments[1] - began > 0.9


def test_a_wait_past_the_limit_is_an_error():
    with answering(503, once("registry/update"), "3600") as server:
        report = job_on(server.url).report
    assert report.verdict == "error" and "a wait of over 120 s" in report.error


@pytest.mark.parametrize(
    ("status", "parallel"), [(503, 1), *(pytest.param(one, 4, marks=pytest.mark.slow) for one in (502, 503))]
)
def test_what_recurs_on_one_trace_is_a_finding(status, parallel, quick_floor):
    with answering(status, lambda method, _: method == "registry/replace") as server:
        result = job_on(server.url, parallel=parallel)
    assert broken_rules(result) == ["registry.responsive"]
    assert str(status) in result.report.findings[0].problem


def test_accidents_that_are_not_rare_keep_a_job_from_passing():
    count = itertools.count(1)
    with answering(502, lambda method, _: method == "close" and next(count) % 5 == 0) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert report.stats.accidents > 5 and any("were not rare" in incident for incident in report.incidents)


def test_a_server_that_restarts_between_two_calls_is_an_incident():
    count = itertools.count()

    def forget_stores(method, server):
        if method == "registry/snapshot" and next(count) == 50:
            server.stores.clear()

    with answering(None, forget_stores) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert "404" in report.incidents[0]


def test_a_gateway_whose_server_stays_away_is_an_error(monkeypatch):
    monkeypatch.setattr(client, "RESTART_SECONDS", 0.3)
    with answering(502, lambda _, server: len(server.requests) > 50) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("error", [])
    assert "can no longer be reached" in report.error and "502" in report.error


def test_a_default_nginx_is_an_error_whose_fix_works(tmp_path):
    content = {"agents": {"a": "x" * 15_000_000}, "tools": {}}
    with (
        memory() as upstream,
        nginx(tmp_path, upstream) as url,
        LivePort(resolve_target(url), 60) as port,
        pytest.raises(SetupError, match="413") as raised,
    ):
        port.perform("open", "registry", {"content": content})
    with (
        memory() as upstream,
        nginx(tmp_path, upstream, raised.value.next_step.split("`")[1]) as url,
        LivePort(resolve_target(url), 60) as port,
    ):
        port.perform("open", "registry", {"content": content})
        assert port.perform("call", 0, "snapshot", {})["content"] == content


@pytest.mark.parametrize(("status", "rate"), [(429, 300), (503, 150)])
def test_a_job_slows_down_to_the_rate_limit_of_nginx(tmp_path, status, rate):
    settings = f"limit_req zone=rate burst=20 nodelay; limit_req_status {status};"
    with memory() as upstream, nginx(tmp_path, upstream, settings, rate=rate) as url:
        report = job_on(url, parallel=8).report
    assert report.verdict == "pass", report
    refused = (tmp_path / "sizes.log").read_text().count(f"{status} ")
    assert bool(refused) == bool(report.stats.retries) and refused < report.stats.operations / 10


def test_a_rate_limit_that_no_pace_meets_is_an_error(tmp_path, quick_floor):
    with memory() as upstream, nginx(tmp_path, upstream, "limit_req zone=rate burst=5 nodelay;", rate=10) as url:
        report = job_on(url).report
    assert (report.verdict, report.findings) == ("error", [])
    assert "503" in report.error and "rate" in report.error


@pytest.mark.parametrize(("has_gateway", "parallel"), [(False, 1), (True, 8)])
def test_a_server_that_restarts_is_one_accident(has_gateway, parallel, tmp_path):
    again, calls = [], []

    def restart_soon(outcome):
        calls.append(outcome)
        if len(calls) == 5:
            first.kill()
            restarter.start()

    def restart():
        time.sleep(2)
        command = [*STATECERT, "serve", "memory", "--port", first.url.rpartition(":")[2]]
        again.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))

    restarter = threading.Timer(0.01, restart)
    with serve_command("memory") as first:
        try:
            if has_gateway:
                with nginx(tmp_path, first.url) as url:
                    report = job_on(url, parallel=parallel, on_history=restart_soon).report
            else:
                report = job_on(first.url, on_history=restart_soon).report
        finally:
            restarter.join()
            again[0].terminate()
            again[0].wait()
    assert (report.verdict, report.stats.accidents) == ("pass", 1), report
    assert len(calls) > 30
