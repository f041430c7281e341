"""A stdio adapter behind HTTP."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from statecert.cli import statecert as command
from statecert.cli.serve import _bridge
from statecert.errors import SetupError
from statecert.transports.http.bridge import Bridge
from tests.support import need
from tests.transports.bridging import post, serving_command
from tests.transports.serving import serving

FRAGILE = (sys.executable, "-S", str(Path(__file__).with_name("fragile_adapter.py")))
OK = (200, {})


def open_store(url, store, **more):
    config = {"content": {"agents": {}, "tools": {}}}
    return post(url, "open", **{"store": store, "suite": "registry", "config": config, "resume": False, **more})


def close(url, store, discard=True):
    return post(url, "close", store=store, discard=discard)


def tell(url, store, order, detail="x"):
    return post(url, "registry/ids", store=store, agent=order, tool=detail)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


@contextmanager
def fragile(home, processes=2):
    (home / "version").write_text("1")
    with serving(_bridge((*FRAGILE, str(home)), (), processes)) as url:
        yield url


@pytest.fixture
def url(tmp_path):
    with fragile(tmp_path) as url:
        assert open_store(url, "a") == OK
        yield url


def test_many_stores_of_the_node_starter_hold_and_wait_at_once(tmp_path):
    need("node")
    assert CliRunner().invoke(command, ["init", "node", str(tmp_path / "node")]).exit_code == 0
    stores = [f"s{number}" for number in range(24)]
    all_held = threading.Barrier(len(stores), timeout=120)

    def append(store, text, **more):
        edits = [{"op": "append_prompt", "id": "a", "text": text}]
        return post(url, "registry/update", store=store, edits=edits, fail=False, **more)[1]["outcome"]

    def trace(store):
        assert open_store(url, store) == OK
        assert append(store, store, hold=True) == "held"
        waiting = pool.submit(append, store, "!")
        all_held.wait()
        assert post(url, "registry/snapshot", store=store)[0] == 200
        assert post(url, "release", store=store)[1]["outcome"] == waiting.result() == "published"
        agents = post(url, "registry/snapshot", store=store)[1]["content"]["agents"]
        assert close(url, store) == OK
        return agents

    app = _bridge(("node", str(tmp_path / "node/adapter.mjs")), (), len(stores))
    with serving(app) as url, ThreadPoolExecutor(2 * len(stores)) as pool:
        assert list(pool.map(trace, stores)) == [{"a": f"{store}!"} for store in stores]


def test_a_process_serves_one_store_at_a_time_up_to_the_limit(url):
    assert open_store(url, "b") == OK
    first, second = tell(url, "a", "pid"), tell(url, "b", "pid")
    assert first != second and open_store(url, "c")[0] == 503
    assert close(url, "a") == open_store(url, "c") == OK
    assert tell(url, "c", "pid") == first and tell(url, "a", "pid")[0] == 404


@pytest.mark.parametrize(
    ("order", "status", "cause"),
    [("exit", 502, "exited with status 7"), ("log", 500, "[INFO] ready"), ("flood", 500, "limit of 16 MiB")],
)
def test_a_process_that_breaks_takes_only_its_own_store(url, tmp_path, order, status, cause):
    assert open_store(url, "b") == OK
    for said in (tell(url, "a", order), tell(url, "a", "pid")):
        assert said[0] == status and cause in said[1]["error"]
    assert tell(url, "b", "pid")[0] == 200
    assert close(url, "a") == open_store(url, "c") == OK
    eventually(lambda: not (tmp_path / "a").exists())


def test_a_death_between_calls_is_told_once_and_one_between_stores_is_no_fault_of_the_next(url):
    os.kill(tell(url, "a", "pid")[1], signal.SIGKILL)
    assert close(url, "a") == (502, {"error": "the adapter was killed by signal 9"})
    assert open_store(url, "b") == OK
    pid = tell(url, "b", "pid")[1]
    assert close(url, "b") == OK
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: is_gone(pid))
    assert open_store(url, "c") == OK


def test_a_close_gets_past_a_call_that_hangs(url, tmp_path):
    pid = tell(url, "a", "pid")[1]
    with ThreadPoolExecutor(1) as pool:
        hung = pool.submit(tell, url, "a", "hang")
        eventually((tmp_path / "hanging").exists)
        assert close(url, "a") == OK and hung.result()[0] == 502
    eventually(lambda: is_gone(pid) and not (tmp_path / "a").exists())


def test_an_idle_server_discards_its_stores_and_ends_its_processes(tmp_path, monkeypatch):
    monkeypatch.setattr(Bridge, "idle_seconds", 1.0)
    with fragile(tmp_path) as url:
        assert open_store(url, "a") == OK
        pid = tell(url, "a", "pid")[1]
        eventually(lambda: is_gone(pid) and not (tmp_path / "a").exists())


def test_errors_keep_their_meaning_and_the_store(url):
    assert [tell(url, "a", "fail", code)[0] for code in ("-32601", "-32602", "-32603")] == [501, 400, 500]
    assert post(url, "registry/ids", store="a")[0] == post(url, "fork/sessions", store="a")[0] == 400
    assert open_store(url, "a")[0] == 400 and open_store(url, "b", resume=True)[0] == 404
    assert tell(url, "a", "pid")[0] == 200


def test_a_store_is_resumed_in_its_own_folder_whatever_the_client_says(url, tmp_path):
    folder = (tmp_path / "a").read_text()
    assert close(url, "a", discard=False) == OK and tell(url, "a", "pid")[0] == 404
    assert open_store(url, "a", resume=True, dir=str(tmp_path)) == OK
    assert (tmp_path / "a").read_text() == folder != str(tmp_path)


def test_an_adapter_that_was_rebuilt_meanwhile(url, tmp_path):
    (tmp_path / "version").write_text("2")
    assert "has changed" in open_store(url, "b")[1]["setupError"]["cause"]


def test_the_command_leaves_nothing_behind(tmp_path):
    (tmp_path / "version").write_text("1")
    with serving_command(["serve", "--", *FRAGILE, tmp_path]) as server:
        assert server.url.startswith("http://127.0.0.1:") and open_store(server.url, "a") == OK
        pid, folder = tell(server.url, "a", "pid")[1], Path((tmp_path / "a").read_text())
    assert server.returncode == 0 and is_gone(pid) and not folder.exists() and not (tmp_path / "a").exists()


@pytest.mark.parametrize(
    ("adapter", "cause"),
    [
        (["./absent"], "could not be started"),
        (["false"], "exited with status 1"),
        (["sh", "-c", 'read line; echo \'{"id": 1, "result": {}}\''], "the result is wrong"),
    ],
)
def test_an_adapter_that_does_not_start_is_never_served(adapter, cause):
    error = CliRunner().invoke(command, ["serve", "--", *adapter]).exception
    assert isinstance(error, SetupError) and cause in str(error)


@pytest.mark.parametrize("arguments", ["", "memory -- x", "--stdio -- node x", "memory --port 0 --processes 2"])
def test_options_that_do_not_go_together(arguments):
    assert CliRunner().invoke(command, ["serve", *arguments.split()]).exit_code == 2
