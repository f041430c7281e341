"""A framework's store is recognised from any kind of factory, and its findings come as scripts that stand alone."""

import gc
import importlib.util
import os
import subprocess
import sys

import pytest
from msgspec.structs import replace

from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.frameworks import interfaces
from statecert.frameworks.stores import find_backend
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.reports.result import with_scripts
from statecert.suite.catalogue import Catalogue
from statecert.transports.threads import settled, started
from tests.adapters import sessions
from tests.support import QUICK, ROOT, missing


@pytest.fixture
def agents():
    if not importlib.util.find_spec("agents"):
        missing("openai-agents is not installed")


def target_of(name, claims=()):
    catalogue = Catalogue()
    return catalogue, resolve_target(f"tests.adapters.sessions:{name}", suites=catalogue, claims=claims)


@pytest.mark.frameworks
@pytest.mark.parametrize("name", ["Correct", "awaited", "entered", "entered_async", "on_a_loop"])
def test_each_kind_of_factory_gives_a_store_that_answers(agents, name):
    item = {"role": "user", "content": "x"}
    with LivePort(target_of(name)[1], 60) as port:
        assert (port.hello.name, port.hello.suites) == ("Correct", {"openai-session": ["concurrent", "cancellable"]})
        port.perform("open", "openai-session", {})
        port.perform("call", 0, "add_items", {"session": "a", "items": [item]})
        assert port.perform("call", 0, "pop_item", {"session": "a"}) == {"outcome": "ok", "value": item}
        port.perform("close")


@pytest.mark.frameworks
def test_an_abandoned_store_is_closed_even_if_it_is_collected_on_the_event_loop(agents, tmp_path):
    backend = find_backend(sessions.entered_async, (), Catalogue()).backend
    stores = [backend.open("abandoned", "openai-session", {}, tmp_path, False)]
    settled(stores[0].get_items(session="a"))

    async def abandon():
        stores.clear()
        gc.collect()

    started(lambda: settled(abandon())).result(60)
    while "abandoned" not in sessions.LEFT.get(timeout=60):
        pass


@pytest.mark.frameworks
@pytest.mark.parametrize(
    ("name", "rule", "claims"),
    [
        ("KeepsTheOldest", "limit", []),
        ("entered_on_a_loop", "limit", []),
        ("entered_on_a_loop", "limit", ["durable"]),
        ("Raises", "well-formed", []),
        ("PopsTwice", "linearizable", []),
        ("SavesOnClosing", "durable", ["durable"]),
    ],
)
def test_a_script_fails_on_its_store_and_passes_once_that_is_mended(agents, name, rule, claims, tmp_path):
    catalogue, target = target_of(name, claims)
    plan = replace(QUICK, calls=0, overlaps=60, reopens=0, directed_kills=12, minimising_seconds=2)
    selection = select(catalogue, "core", ["openai-session"], [f"openai-session.{rule}"])
    settings = Settings(label=name, selection=selection, plan=plan, seed=1, pace=0.1 if claims else 1)
    result = run_job(LivePort(target, 60), settings, until=lambda job: job.broken_rules)
    text = next(iter(with_scripts(result, lambda traces: target.script(traces, False)).scripts.values()))
    assert "statecert" not in text and "connected(" not in text, text
    print(text)
    (tmp_path / "script.py").write_text(text)
    for environment, has_fault in (({}, True), ({"MENDED": "1"}, False)):
        command = [sys.executable, tmp_path / "script.py"]
        done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
        assert bool(done.returncode) == has_fault, done.stderr
    (tmp_path / "script.py").write_text(target.script([*result.traces.values()], True)[0].text)
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, "run this again with --disposable" in done.stderr) == (2, True)


def test_a_release_that_is_too_old_gets_the_command_that_upgrades_it(monkeypatch):
    monkeypatch.setattr(interfaces, "version", lambda name: "0.12.5")
    with pytest.raises(SetupError, match=r"(?s)openai-agents 0\.12\.5 is older.*--upgrade 'openai-agents>=0\.13'"):
        target_of("Correct")


def test_a_missing_framework_gets_the_command_that_installs_it(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("langgraph.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "langgraph", None)
    with pytest.raises(SetupError, match=r"pip install --upgrade 'langgraph-checkpoint>=4'"):
        resolve_target("langgraph:InMemorySaver", suites=Catalogue())


@pytest.mark.parametrize(
    ("target", "claims", "words"),
    [
        ("sqlite3:Row", [], "The backend's factory raised"),
        ("string:Template", [], "needs template, and a factory is given only these: folder, session_id, proxy"),
        ("collections:OrderedDict", [], "BaseCheckpointSaver"),
        ("memory", ["durable"], "--durable is for a framework's own store"),
        ("http://127.0.0.1:1", ["shared"], "--shared is for a framework's own store"),
    ],
)
def test_what_is_no_store_gets_a_cause_and_a_next_step(target, claims, words):
    with pytest.raises(SetupError, match=words):
        resolve_target(target, suites=Catalogue(), claims=claims)
