"""Behind a real nginx, and through restarts: whatever happens on the way to a correct backend, nobody is accused."""

import itertools
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from statecert.backends.memory import MemoryBackend
from statecert.drive.live_port import LivePort
from statecert.transports import http_client
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.http_server import application
from statecert.transports.targets import resolve_target
from tests.support import STATECERT, missing, read_report, statecert
from tests.transports.foreign_adapter import Handler, foreign
from tests.transports.serving import job_on, serve_command, serving

CONFIG = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
    limit_req_zone $binary_remote_addr zone=slow:1m rate=20r/s;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; {settings} }} }}
}}
"""


@contextmanager
def nginx(folder, upstream, settings=""):
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin") or missing("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, upstream=upstream, settings=settings))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as process:
        try:
            # It listens before it writes this.
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def memory():
    return serving(application(Dispatcher(MemoryBackend())))


def answering(status, is_time):
    class Troubled(Handler):
        def answer(self, method, body):
            return (status, "not now") if is_time(method, self.server) else super().answer(method, body)

    return foreign(Troubled)


@pytest.mark.parametrize(
    ("status", "fix"),
    [(413, "client_max_body_size"), (414, "URL"), (431, "headers"), (507, "space"), (503, "rate"), (504, "--timeout")],
)
def test_a_limit_is_an_error_with_its_fix(status, fix):
    with answering(status, lambda method, _: method == "registry/replace") as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("error", [])
    cause, next_step = report.error.split("\n")
    assert str(status) in cause and fix in next_step


@pytest.mark.parametrize(
    ("status", "method"),
    [
        (503, "registry/snapshot"),
        *(pytest.param(*one, marks=pytest.mark.slow) for one in [(502, "open"), (503, "close"), (504, "release")]),
    ],
)
def test_one_answer_of_a_gateway_is_an_incident(status, method):
    count = itertools.count()
    with answering(status, lambda called, _: called == method and next(count) == 10) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("incomplete", [])
    assert str(status) in report.incidents[0]


@pytest.mark.slow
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
    monkeypatch.setattr(http_client, "RESTART_SECONDS", 0.3)
    with answering(502, lambda _, server: len(server.requests) > 50) as server:
        report = job_on(server.url).report
    assert (report.verdict, report.findings) == ("error", [])
    assert "can no longer be reached" in report.error and "502" in report.error


@pytest.mark.slow
def test_a_default_nginx_is_an_error_whose_fix_works(tmp_path):
    with memory() as upstream, nginx(tmp_path, upstream) as url:
        run = statecert("run", url, "--suite", "replay", "--seed", 1, "--out", tmp_path / "out")
    report = read_report(tmp_path / "out")
    assert (run.returncode, report["findings"]) == (2, []), run.stdout
    cause, next_step = report["error"].split("\n")
    assert "413" in cause

    content = {"agents": {"a": "x" * 15_000_000}, "tools": {}}
    with (
        memory() as upstream,
        nginx(tmp_path, upstream, next_step.split("`")[1]) as url,
        LivePort(resolve_target(url), 60) as port,
    ):
        port.perform("open", "registry", {"content": content})
        assert port.perform("call", 0, "snapshot", {})["content"] == content


@pytest.mark.slow
def test_the_rate_limit_of_nginx_is_an_error(tmp_path):
    with memory() as upstream, nginx(tmp_path, upstream, "limit_req zone=slow burst=100 nodelay;") as url:
        report = job_on(url).report
    assert (report.verdict, report.findings) == ("error", [])
    assert "503" in report.error and "rate" in report.error


@pytest.mark.slow
@pytest.mark.parametrize("has_gateway", [False, True])
def test_a_server_that_restarts_is_an_incident(has_gateway, tmp_path):
    again, calls = [], []

    def restart_soon(outcome):
        calls.append(outcome)
        if len(calls) == 20:
            restarter.start()

    def restart():
        first.kill()
        time.sleep(2)
        command = [*STATECERT, "serve", "memory", "--port", first.url.rpartition(":")[2]]
        again.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))

    restarter = threading.Timer(0.01, restart)
    with serve_command("memory") as first:
        try:
            if has_gateway:
                with nginx(tmp_path, first.url) as url:
                    report = job_on(url, on_outcome=restart_soon).report
            else:
                report = job_on(first.url, on_outcome=restart_soon).report
        finally:
            restarter.join()
            again[0].terminate()
            again[0].wait()
    assert (report.verdict, report.findings, len(report.incidents)) == ("incomplete", [], 1), report.error
    assert len(calls) > 30
