"""Which exports work, what is said of those that do not, and where a store may keep its data."""

import socket
from pathlib import Path

import pytest

from statecert.drive.executor import run_trace
from statecert.errors import SetupError
from statecert.jobs.resolving import Connection
from statecert.jobs.upgrading import Upgrade
from statecert.models.trace import Step, Trace
from statecert.suite.catalogue import Catalogue
from tests.frameworks.javascript.projects import context_of, target_of

pytestmark = [pytest.mark.frameworks, pytest.mark.usefixtures("project")]

_PUT = Trace({}, (Step("put", {"namespace": ["a"], "key": "k", "value": {"n": 1}}),))
_LOOKALIKE = "({ batch: async () => [null], listNamespaces() {} })"
"""Passes for a store, without the time that importing LangGraph takes."""


@pytest.mark.parametrize(
    ("name", "source"),
    [
        (
            "store.cjs:make",
            'const { InMemoryStore } = require("@langchain/langgraph-checkpoint");\n'
            'Object.assign(module.exports, { make: async () => (console.log("made"), new InMemoryStore()) });',
        ),
        (
            "store.ts",
            'import { InMemoryStore } from "@langchain/langgraph-checkpoint";\n'
            "export default ({ folder }: { folder: string }): InMemoryStore => new InMemoryStore();",
        ),
        (
            "shared.mjs:make",
            'import { InMemoryStore } from "@langchain/langgraph-checkpoint";\n'
            'const pool = { end() { throw new Error("The shared pool was closed."); } };\n'
            "export const make = () => Object.assign(new InMemoryStore(), { pool });",
        ),
    ],
)
def test_a_store_works_from_each_kind_of_module(name, source):
    Path(name.partition(":")[0]).write_text(source)
    with context_of(target_of(name)) as context:
        history = run_trace(context, _PUT, audited=True)
        assert context.port.hello.version == "(@langchain/langgraph-checkpoint 1.2.3)"
    assert history.failure is None
    assert "last-put" in history.hits


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("export const other = 1;", "has no export make. It exports other"),
        (f"export const make = {_LOOKALIKE};", "no class or function"),
        ("export const make = () => new Map();", "gave a Map, which is no store"),
        ("export function make() { throw new RangeError('no path'); }", r"threw RangeError: no path\n.*store.mjs:1"),
        ("import 'absent-package';", "could not be imported: .*absent-package"),
        ("export const make = (", "could not be imported: SyntaxError"),
        (
            "let isClosed; export const make = () => ({ listNamespaces() {}, close() { isClosed = true; },"
            "async batch() { if (isClosed) throw new Error('closed'); return [null]; } });",
            "They seem to share a client",
        ),
    ],
)
def test_a_wrong_export_gets_a_clear_error(source, said):
    Path("store.mjs").write_text(source)
    with pytest.raises(SetupError, match=said), context_of(target_of("./store.mjs:make")):
        pass


def test_typescript_without_a_loader_says_what_to_install(project):
    (project / "node_modules").unlink()
    # A newer Node has a loader of its own, and then finds no store here.
    Path("store.ts").write_text("export const make = (): number => 1;")
    with pytest.raises(SetupError, match=r"npm install --save-dev tsx|gave a Number"):  # noqa: SIM117
        with context_of(target_of("store.ts:make")):
            pass


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        ("fs.writeFileSync('data.json', '{}')", "writes to .*data.json"),
        ("await fs.promises.rm('data.json')", "deletes or replaces .*data.json"),
        ("fs.appendFileSync('new.jsonl', '1'); fs.readFileSync('new.jsonl')", "writes and reads .*new.jsonl"),
        ("execSync('rm data.json')", "runs rm"),
        ("try { connect(PORT, '127.0.0.1'); } catch {}", "connects to 127.0.0.1:"),
        ("await fetch('http://127.0.0.1:PORT/')", "connects to 127.0.0.1:"),
        ("proxy('redis://:secret@127.0.0.1:PORT')", r"connects to 127.0.0.1:\d+\.\n"),
    ],
)
def test_a_store_is_stopped_before_it_reaches_outside_its_folder(harm, said):
    Path("data.json").write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as server:
        Path("store.mjs").write_text(
            'import fs from "node:fs"; import { execSync } from "node:child_process"; import { connect } from "net";\n'
            f"export async function make({{ proxy }}) {{ {harm}; return {_LOOKALIKE}; }}".replace(
                "PORT", str(server.getsockname()[1])
            )
        )
        with pytest.raises(SetupError, match=f"(?s){said}.*--disposable"), context_of(target_of("store.mjs:make")):
            pass
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert Path("data.json").read_text() == "precious"


def test_the_old_release_of_an_upgrade_is_loaded_from_its_own_folder():
    Path("old").mkdir()
    Path("store.mjs").touch()
    Path("old/store.mjs").write_text("export const older = 1;")
    connection = Connection(target="./store.mjs:make", timeout=60)
    releases = Upgrade(old="old").resolve(connection, Catalogue())
    with pytest.raises(SetupError, match="It exports older"), context_of(releases.old):
        pass
    with pytest.raises(SetupError, match="names a folder"):
        Upgrade(old="@langchain/langgraph@1.0.0").resolve(connection, Catalogue())
