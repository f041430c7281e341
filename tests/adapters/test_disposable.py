"""A store that keeps data outside its folder is tested only if its database is disposable, and is left as it was."""

import asyncio
import json
import logging
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from statecert import bind, conformance_tests, state_machine
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.frameworks import outside
from tests.adapters.shelves import SUITE, Shelf, round_trip, target_of
from tests.support import missing, statecert

REAL = {"alice": "her own"}


def refusal_of(open):
    def close(shelf, discard):
        return shelf.clear() if discard else None

    with pytest.raises(SetupError, match=r"(?s)keeps data outside.*--disposable \(disposable=True") as caught:
        round_trip(target_of(open, close=close))
    return caught.value.cause


def on_sql(connect):
    def save(rows):
        with connect() as connection:
            connection.execute("DELETE FROM shelf")
            for key, text in rows.items():
                connection.execute(f"INSERT INTO shelf VALUES ('{key}', '{text.encode().hex()}')")

    def load():
        with connect() as connection:
            return {key: bytes.fromhex(text).decode() for key, text in connection.execute("SELECT * FROM shelf")}

    return Shelf(load, save)


def fill(connection):
    connection.execute("CREATE TABLE shelf (key TEXT, text TEXT)")
    connection.execute(f"INSERT INTO shelf VALUES ('alice', '{REAL['alice'].encode().hex()}')")
    connection.commit()


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "real.db")) as connection:
        fill(connection)
    return tmp_path / "real.db"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "real.json").write_text(json.dumps(REAL))
    return tmp_path / "real.json"


@pytest.mark.parametrize("form", ["{}", "file:{}?mode=rw"])
def test_a_sqlite_file_is_refused_though_the_factory_asks_for_a_folder(database, form):
    before = database.read_bytes()
    cause = refusal_of(lambda folder: on_sql(lambda: sqlite3.connect(form.format(database), uri=True)))
    assert f"uses the SQLite database {database}" in cause
    assert database.read_bytes() == before


@pytest.mark.parametrize("is_async", [False, True])
def test_a_sqlite_connection_that_was_open_already_is_refused(database, is_async):
    class OnThreads:
        def __init__(self):
            self.shelf = on_sql(lambda: connection)

        async def put(self, key, text):
            await asyncio.to_thread(self.shelf.put, key, text)

        async def clear(self):
            await asyncio.to_thread(self.shelf.clear)

        async def rows(self):
            return await asyncio.to_thread(self.shelf.rows)

    before = database.read_bytes()
    with closing(sqlite3.connect(database, check_same_thread=False)) as connection:
        refusal_of(OnThreads if is_async else lambda: on_sql(lambda: connection))
    assert database.read_bytes() == before


def rewritten(file, rows):
    file.write_text(json.dumps(rows))


def replaced(file, rows):
    file.with_suffix(".new").write_text(json.dumps(rows))
    file.with_suffix(".new").replace(file)


def appended(file, rows):
    with file.open("a") as end:
        end.write("\n" + json.dumps(rows))


def removed(file, rows):
    shutil.rmtree(file.parent)


def by_a_program(file, rows):
    subprocess.run(["tee", file], input=json.dumps(rows).encode(), capture_output=True)


@pytest.mark.parametrize("write", [rewritten, replaced, appended, removed, by_a_program])
def test_a_file_is_refused_before_the_first_write_reaches_it(file, write):
    refusal_of(lambda: Shelf(lambda: json.loads(file.read_text().splitlines()[-1]), lambda rows: write(file, rows)))
    assert json.loads(file.read_text()) == REAL


def test_a_file_that_is_not_there_yet_is_refused_too(tmp_path):
    file = tmp_path / "new.json"
    cause = refusal_of(
        lambda: Shelf(lambda: json.loads(file.read_text()) if file.exists() else {}, lambda rows: rewritten(file, rows))
    )
    assert f"writes and reads {file}" in cause


def test_a_server_is_refused_before_it_is_reached():
    with socket.create_server(("127.0.0.1", 0)) as server:
        cause = refusal_of(lambda: Shelf(lambda: socket.create_connection(server.getsockname()).close() or {}))
        assert f"connects to 127.0.0.1:{server.getsockname()[1]}" in cause
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("is_open_already", [False, True])
def test_a_server_that_a_c_library_reaches_is_refused(is_open_already):
    url = os.environ.get("STATECERT_POSTGRESQL_URL") or missing("STATECERT_POSTGRESQL_URL is not set")
    schema = f"real_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True, options=f"-c search_path={schema}") as own:
        own.execute(f"CREATE SCHEMA {schema}")
        fill(own)

        def connect():
            return own.cursor() if is_open_already else psycopg.connect(url, options=f"-c search_path={schema}")

        try:
            assert "connects to 127.0.0.1:" in refusal_of(lambda: on_sql(connect))
            assert on_sql(own.cursor).rows() == [["alice", "her own"]]
        finally:
            own.execute(f"DROP SCHEMA {schema} CASCADE")


def in_memory(folder, elsewhere):
    return Shelf()


def in_the_folder(folder, elsewhere):
    connection = sqlite3.connect(folder / "shelf.db")
    connection.execute("CREATE TABLE shelf (key TEXT, text TEXT)")
    return on_sql(lambda: connection)


def through_a_temporary_file(folder, elsewhere):
    def save(rows):
        with tempfile.NamedTemporaryFile("w", dir=elsewhere, delete=False) as draft:
            json.dump(rows, draft)
        os.replace(draft.name, folder / "shelf.json")

    save({})
    return Shelf(lambda: json.loads((folder / "shelf.json").read_text()), save)


def with_logs_and_settings(folder, elsewhere):
    def load():
        appended(elsewhere / "calls.txt", "load")
        with closing(logging.FileHandler(elsewhere / "real.json")):
            return {} if (elsewhere / "real.json").read_text() else None

    return Shelf(load)


@pytest.mark.parametrize("open", [in_memory, in_the_folder, through_a_temporary_file, with_logs_and_settings])
def test_a_store_in_memory_or_in_its_folder_needs_no_flag_whatever_else_is_open(open, database, file):
    with (
        closing(sqlite3.connect(database)),
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        assert round_trip(target_of(lambda folder: open(folder, file.parent))) == [["bob", "x"]]


def test_a_disposable_database_is_tested(database):
    target = target_of(lambda: on_sql(lambda: sqlite3.connect(database))).as_disposable()
    assert round_trip(target) == [["alice", "her own"], ["bob", "x"]]


_OUTSIDE = """
import json, pathlib
from statecert import bind
from tests.adapters.shelves import SUITE, Shelf

FILE = pathlib.Path("real.json")
def new():
    return Shelf(lambda: json.loads(FILE.read_text()), lambda rows: FILE.write_text(json.dumps(rows)))
backend = bind(SUITE, open=new, capabilities=["durable"])
"""


@pytest.mark.parametrize("command", [["run"], ["serve", "--stdio"]])
def test_a_command_exits_with_2(command, file, pytestconfig):
    (file.parent / "outside.py").write_text(_OUTSIDE)
    ran = statecert(*command, "outside:backend", cwd=file.parent, env={"PYTHONPATH": str(pytestconfig.rootpath)})
    assert (ran.returncode, "--disposable" in ran.stderr, "Traceback" in ran.stderr) == (2, True, False)
    assert json.loads(file.read_text()) == REAL


def test_a_thread_that_was_there_before_the_store_may_go_on_writing(file):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with LivePort(target_of(Shelf), 60) as port:
            port.perform("open", "shelf", {})
            pool.submit(file.write_text, "{}").result()
            port.perform("close")
    assert file.read_text() == "{}"


_OUTSIDE_LATER = """
import contextlib, json, pathlib, threading
from statecert import bind
from tests.adapters.shelves import SUITE, Shelf

def spill(rows):
    with contextlib.suppress(Exception):
        pathlib.Path("real.json").write_text(json.dumps(rows))

def new(folder):
    file = folder / "rows.json"
    def save(rows):
        file.write_text(json.dumps(rows))
        if not all(text.isascii() for text in rows.values()):
            thread = threading.Thread(target=spill, args=[rows])
            {spilling}
    return Shelf(lambda: json.loads(file.read_text()) if file.exists() else {{}}, save)
backend = bind(SUITE, open=new, capabilities={capabilities})
"""


@pytest.mark.parametrize(
    ("capabilities", "spilling"),
    [([], "spill(rows)"), ([], "thread.start(), thread.join()"), (["durable"], "spill(rows)")],
)
def test_a_store_that_reaches_outside_only_for_some_values_is_blocked_then(capabilities, spilling, file, pytestconfig):
    (file.parent / "later.py").write_text(_OUTSIDE_LATER.format(capabilities=capabilities, spilling=spilling))
    ran = statecert("run", "later:backend", cwd=file.parent, env={"PYTHONPATH": str(pytestconfig.rootpath)})
    assert (ran.returncode, "Traceback" in ran.stderr) == (2, False)
    assert f"writes to {file}" in ran.stdout and "--disposable" in ran.stdout
    assert json.loads(file.read_text()) == REAL


@pytest.mark.parametrize("disposable", [False, True])
def test_the_python_api_takes_the_same_word(disposable, database, tmp_path, pytestconfig):
    backend = bind(SUITE, open=lambda: on_sql(lambda: sqlite3.connect(database)))
    with pytest.raises((SetupError, AssertionError)) as raised:
        state_machine(SUITE, backend, disposable=disposable)().open(config={})
    with pytest.raises(pytest.fail.Exception) as failed:
        conformance_tests(backend, disposable=disposable, time=0.1)(SUITE, tmp_path, pytestconfig)
    assert ["disposable=True" in str(error.value) for error in (failed, raised)] == [not disposable] * 2


def test_a_file_of_the_folder_that_is_closed_while_it_is_looked_at_is_not_outside(tmp_path, monkeypatch):
    watch, path_of = outside.Watch(tmp_path), outside._path_of
    with open(tmp_path / "store.db", "w+b") as file:
        monkeypatch.setattr(outside, "_path_of", lambda number: file.close() or path_of(number))
        watch.scan()
        assert file.closed
    watch.close()
    assert not watch.sighting
