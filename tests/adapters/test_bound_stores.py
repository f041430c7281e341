"""A bound store is made, called and deleted as its own callers would, and other people's rows stay out of sight."""

import asyncio
import contextlib
import sqlite3
import sys
import threading
import time

import pytest

from statecert.deadlines import renew_deadlines
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.reports.folder import write_folder
from statecert.reports.terminal import show_report
from statecert.suite.catalogue import Catalogue
from statecert.suite.foreign import ForeignData
from statecert.transports.link import CallError
from tests.adapters.shelves import SUITE, Shelf, round_trip, target_of
from tests.support import QUICK


class OnOneThread:
    """An async store whose connection works only on the thread that made it."""

    def __init__(self):
        asyncio.run(asyncio.sleep(0))
        self.connection = sqlite3.connect(":memory:")
        self.connection.execute("CREATE TABLE shelf (key TEXT PRIMARY KEY, text TEXT)")

    async def put(self, key, text):
        self.connection.execute("REPLACE INTO shelf VALUES (?, ?)", (key, text))

    async def rows(self):
        return self.connection.execute("SELECT * FROM shelf").fetchall()

    def close(self):
        self.connection.close()


@pytest.mark.parametrize(
    "calls", [{}, {"put": lambda store, **args: store.put(**args), "rows": lambda store: store.rows()}]
)
def test_an_async_store_is_made_and_closed_on_its_loops_thread(calls):
    assert round_trip(target_of(OnOneThread, **calls)) == [["bob", "x"]]


class Sharing(Shelf):
    def __init__(self, client):
        super().__init__(lambda: dict(client.execute("SELECT 1, 1 WHERE 0")))
        self.close = client.close


def test_the_error_for_a_shared_client_says_that_we_closed_it():
    client = sqlite3.connect(":memory:")
    with pytest.raises(SetupError, match=r"(?s)closed database.*then closes it.*nullcontext"):
        round_trip(target_of(lambda: Sharing(client)))


def test_the_advice_for_a_shared_client_works():
    with contextlib.closing(sqlite3.connect(":memory:")) as client:
        assert round_trip(target_of(lambda: contextlib.nullcontext(Sharing(client)))) == [["bob", "x"]]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from Python 3.14")
def test_an_annotation_may_name_what_is_not_imported():
    def make(folder: OnlyForTheTypeChecker):  # noqa: F821
        return Shelf()

    assert round_trip(target_of(make)) == [["bob", "x"]]


@pytest.mark.parametrize("fault", ["raises", "hangs"])
def test_a_store_that_is_abandoned_amid_overlapping_calls_is_deleted(fault):
    server, is_over = {}, threading.Event()

    def put(rows, key, text):
        if key == "alice":
            _ = is_over.wait() if fault == "hangs" else 1 / 0
        rows[key] = text

    target = target_of(
        lambda store: server.setdefault(store, {"name": store}),
        put=put,
        close=lambda rows, discard: discard and server.pop(rows["name"]),
    )
    with LivePort(target.as_disposable(), 0.5) as port:
        port.perform("open", "shelf", {})
        with pytest.raises(CallError):
            port.perform("overlap", [[(0, "put", {"key": key, "text": "x"})] for key in ("alice", "bob")])
        port.perform("close")
    is_over.set()
    assert server == {}


@pytest.mark.parametrize("action", ["call", "overlap", "schedule"])
def test_the_deadline_starts_again_with_each_call_on_the_store(action):
    def in_pages(shelf):
        for _ in range(150):
            renew_deadlines()
            time.sleep(0.01)
        return []

    arguments = {
        "call": (0, "rows", {}),
        "overlap": ([[(0, "rows", {})]],),
        "schedule": ("switch", [[("rows", {}, ())]]),
    }
    with LivePort(target_of(Shelf, rows=in_pages).as_disposable(), 0.5) as port:
        port.perform("open", "shelf", {})
        result = str(port.perform(action, *arguments[action]))
    assert "'outcome': 'ok'" in result and "hang" not in result


def shown_and_saved(open, tmp_path):
    """Returns all that a job on the store prints and writes, up to its first finding."""
    settings = Settings(label="", selection=select(Catalogue([SUITE]), "core", ["shelf"]), plan=QUICK, seed=1)
    port = LivePort(target_of(open), 60, tmp_path / "wire.log")
    result = run_job(port, settings, until=lambda job: job.broken_rules)
    write_folder(result, tmp_path)
    return show_report(result.report, tmp_path), "".join(path.read_text() for path in tmp_path.rglob("*.*"))


def test_rows_that_we_did_not_write_are_counted_and_never_shown(tmp_path):
    theirs = {"carol": {"diagnosis": "gout", "balance": 47113}, "dave": "his diary"}
    shown, saved = shown_and_saved(lambda: Shelf(lambda: theirs), tmp_path)
    assert "2 rows with text that may be someone else's" in shown
    assert [word for word in ("carol", "diagnosis", "gout", ":47113", "dave", "diary") if word in shown + saved] == []


def test_a_row_that_an_error_quotes_is_not_shown(tmp_path):
    class Chokes(Shelf):
        def clear(self):
            raise RuntimeError(f"cannot delete {' '.join(['his', 'diary'])!r}")

    shown, saved = shown_and_saved(Chokes, tmp_path)
    assert "RuntimeError: cannot delete" in shown
    assert "his diary" not in shown + saved


def test_our_own_text_is_shown_after_the_store_has_changed_it(tmp_path):
    class Shouts(Shelf):
        def put(self, key, text):
            super().put(key.upper()[:4], text)

    shown, saved = shown_and_saved(Shouts, tmp_path)
    assert "ALIC" in shown or "BOB" in shown
    assert "not ours" not in shown + saved


@pytest.mark.parametrize(
    "mangled", ["Gre aus Zrich", "Gr??e aus Z?rich", "Grüße aus Zürich".encode().decode("latin-1")]
)
def test_our_own_text_is_shown_after_a_store_has_encoded_it_wrongly(mangled):
    data = ForeignData(SUITE.model)
    data.learn("Grüße aus Zürich")
    assert (data.rows_in([mangled]), data.masked(mangled), data.masked("diary")) == (0, mangled, "<not ours 1>")


def test_a_quoted_path_in_an_error_does_not_put_the_prose_after_it_in_quotes():
    message = "it is one segment of a '/'-separated key, so 'Quarterly payroll' cannot be '..'"
    assert ForeignData(SUITE.model).masked_message(message) == message.replace("'Quarterly payroll'", "<not ours 1>")


def test_an_empty_field_of_a_stores_own_type_is_no_foreign_row():
    data = ForeignData(SUITE.model)
    assert data.rows_in([{"actions": {"agent_state": None}}]) == 0
    assert data.rows_in([{"actions": {"salary": 5}}]) == data.rows_in([{"ann@example.com": None}]) == 1
