import http.client
import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.registry import MemoryRegistry
from statecert.backends.sql.sqlite import SqliteBackend
from statecert.bugs import bank
from statecert.jobs.resolving import resolve_target
from statecert.protocol import openapi
from statecert.protocol.calls import MAX_MESSAGE_BYTES
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.factories import find_factory, make_backend
from statecert.transports.http.server import application
from statecert.transports.http.stores import Stores
from tests.support import SMALL_PLAN, broken_rules, read_report, run_job, statecert
from tests.transports.serving import BRIEF, PACE, serve_command, serving

EMPTY = {"content": {"agents": {}, "tools": {}}}


def request(url, path, body=None, verb="POST", **headers):
    with closing(http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection:
        connection.request(verb, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def call(url, method, store, **params):
    return request(url, f"/v1/{method}", {"store": store, **params})


def opened(url, store, **params):
    return call(url, "open", store, **{"suite": "registry", "config": EMPTY, "resume": False, **params})


@pytest.fixture(scope="module")
def url():
    with serving(application(Dispatcher(SqliteBackend()))) as url:
        yield url


class Watched(MemoryBackend):
    """Notes the threads and the closing of its stores. `snapshot` waits for `gate`."""

    def __init__(self):
        self.threads, self.closed = set(), {}
        self.gate, self.waiting, self.has_closed = threading.Event(), threading.Event(), threading.Event()

    def open(backend, store, suite, config, folder, resume):
        class Store(MemoryRegistry):
            def version(self):
                backend.threads.add(threading.get_ident())
                return super().version()

            def snapshot(self):
                backend.waiting.set()
                backend.gate.wait(60)
                raise SystemExit

            def close(self, discard):
                backend.closed[store] = discard
                backend.has_closed.set()

        backend.threads.add(threading.get_ident())
        return Store(config)


def test_the_document_is_served(url):
    assert request(url, "/openapi.json", verb="GET") == (200, openapi.document())


@pytest.mark.parametrize(
    ("verb", "path", "body", "status", "words"),
    [
        ("POST", "/v1/hello", "{", 400, "not JSON"),
        ("POST", "/v1/hello", b"\xff", 400, "not JSON"),
        ("POST", "/v1/hello", "[" * 100_000, 400, "nested more than 200"),
        ("POST", "/v1/hello", '{"protocol":1,"x":' + "[" * 200 + "]" * 200 + "}", 400, "nested more than 200"),
        ("POST", "/v1/close", {"store": "a", "discard": 1}, 400, "$.discard"),
        ("POST", "/v1/close", {"store": "../a", "discard": True}, 400, "$.store"),
        ("POST", "/v1/registry/update", {"store": "a", "fail": True, "edits": [0] * 500_000}, 400, "schema"),
        ("POST", "/v1/open", {"store": "a", "suite": "other", "config": {}, "resume": False}, 400, "no suite"),
        ("POST", "/v1/open", {"store": "a", "suite": "replay", "config": {}, "resume": True}, 404, "does not exist"),
        ("POST", "/v1/registry/version", {"store": "a"}, 404, "No store"),
        ("POST", "/v1/registry/other", "{", 404, "no method"),
        ("POST", "/hello", "{}", 404, "POST /v1/<method>"),
        ("GET", "/v1/hello", None, 405, "POST /v1/<method>"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(url, verb, path, body, status, words):
    got, said = request(url, path, body, verb)
    assert got == status
    assert words in said["error"]


def test_an_oversized_request_is_refused_however_it_is_framed(url):
    announced = request(url, "/v1/hello", "{}", **{"Content-Length": str(1 << 40)})
    sent = request(url, "/v1/hello", b" " * (MAX_MESSAGE_BYTES + 1))
    chunked = request(url, "/v1/hello", (b" " * (1 << 20) for _ in range(17)))
    assert (
        announced == sent == chunked == (413, {"error": "The body is past the limit of 16 MiB. Send less in one call"})
    )
    assert request(url, "/v1/hello", {"protocol": 1})[0] == 200


def test_a_store_can_be_resumed_and_lives_where_the_server_says(url, tmp_path):
    assert opened(url, "kept", dir=str(tmp_path)) == (200, {})
    assert opened(url, "kept")[0] == 400
    call(url, "registry/replace", "kept", **EMPTY)
    call(url, "close", "kept", discard=False)
    assert opened(url, "kept", resume=True) == (200, {})
    assert call(url, "registry/version", "kept") == (200, {"version": 2})
    assert list(tmp_path.iterdir()) == []


def test_a_store_keeps_to_one_thread():
    backend = Watched()
    with serving(application(Dispatcher(backend))) as url, ThreadPoolExecutor(4) as pool:
        opened(url, "a")
        assert {status for status, _ in pool.map(lambda _: call(url, "registry/version", "a"), range(20))} == {200}
    assert len(backend.threads) == 1


def test_a_hung_call_stops_neither_other_stores_nor_a_close_nor_the_server():
    backend = Watched()
    with serving(application(Dispatcher(backend))) as url, ThreadPoolExecutor(1) as pool:
        opened(url, "stuck")
        hung = pool.submit(call, url, "registry/snapshot", "stuck")
        assert backend.waiting.wait(60)
        opened(url, "other")
        assert call(url, "close", "stuck", discard=True) == (200, {})
        backend.gate.set()
        assert hung.result()[0] == 500
        assert call(url, "registry/version", "other") == (200, {"version": 1})
    assert backend.closed == {"stuck": True, "other": True}


def test_the_store_of_a_client_that_went_away_is_deleted(monkeypatch):
    monkeypatch.setattr(Stores, "idle_seconds", 0.1)
    backend = Watched()
    with serving(application(Dispatcher(backend))) as url:
        opened(url, "left")
        assert backend.has_closed.wait(60)
        assert backend.closed == {"left": True}


def test_serve_prints_its_url_and_cleans_up_when_it_is_stopped(tmp_path):
    with serve_command("sqlite", env={**os.environ, "TMPDIR": str(tmp_path)}) as server:
        assert server.url.startswith("http://127.0.0.1:")
        opened(server.url, "held")
        assert call(server.url, "registry/update", "held", edits=[], fail=False, hold=True)[1] == {"outcome": "held"}
        assert list(tmp_path.rglob("held.sqlite"))
        server.terminate()
        assert (server.wait(60), server.stderr.read()) == (0, "")
    assert list(tmp_path.iterdir()) == []


def test_serve_explains_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = statecert("serve", "memory", "--port", taken.getsockname()[1])
    assert run.returncode == 2
    assert "Address already in use.\nCheck --host, or choose another --port" in run.stderr


@pytest.mark.slow
def test_workers_share_a_server(tmp_path):
    options = ("--suite", "registry", "--workers", 2, "--header", "A: b", "--out", "out")
    with serve_command("memory") as server:
        run = statecert("run", server.url, *options, cwd=tmp_path, env=SMALL_PLAN)
    assert run.returncode == 0, run.stdout + run.stderr
    assert read_report(tmp_path / "out")["target"] == server.url


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule", ["registry.no-lost-update", "registry.readers-not-blocked", "permissions.restore-race"]
)
def test_a_planted_race_is_found_over_http(rule):
    bug = next(bug for bug in bank().values() if bug.rule == rule)
    with serving(application(Dispatcher(make_backend(find_factory(bug.target))))) as url:
        result = run_job(resolve_target(url), rules=[rule], plan=BRIEF, pace=PACE, timeout=2)
    assert broken_rules(result) == [rule]
