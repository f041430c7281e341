"""The frameworks' stores are made and called as their runtimes would, and rows that are not ours are left alone."""

import asyncio
import sqlite3
import time
from contextlib import nullcontext

import pytest

from statecert.diagnose.diagnosis import Diagnosis
from statecert.diagnose.findings import finding_of, trace_file_of
from statecert.drive.context import RunContext
from statecert.drive.first_check import first_check
from statecert.drive.live_port import LivePort
from statecert.drive.port import Timing
from statecert.errors import SetupError
from statecert.jobs.resolving import any_target
from statecert.suite.catalogue import Catalogue
from statecert.transports.link import Absent
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks
THEIRS = "somebody else's diary"


@pytest.fixture(autouse=True)
def frameworks():
    for package in ("langgraph-checkpoint", "google-adk", "openai-agents"):
        need_package(package)


def toured(factory):
    """Returns the suite, the calls that the store lacks, and the outcome of making every call once."""
    catalogue = Catalogue()
    with LivePort(any_target(factory, catalogue), 60) as port:
        (name,) = port.hello.suites
        context = RunContext(catalogue[name], port, False, frozenset())
        outcome = first_check(context)
    return context.suite, context.absent, outcome


def saver_without(*names):
    from langgraph.checkpoint.memory import InMemorySaver

    class Saver(InMemorySaver):
        def __getattribute__(self, name):
            if name in names:
                raise AttributeError(name)
            if name in ("aget_tuple", "aput", "aput_writes"):
                return lambda *args: asyncio.to_thread(getattr(InMemorySaver, name[1:]), self, *args)
            return super().__getattribute__(name)

    return Saver


@pytest.mark.parametrize(
    ("lacking", "absent", "rule"),
    [
        ((), set(), None),
        (("aput",), {"use_async_methods"}, None),
        (("get_tuple", "aput"), {"use_async_methods", "use_sync_methods"}, "whole-flavour"),
    ],
)
def test_one_flavour_must_be_whole(lacking, absent, rule):
    class Saver(saver_without(*lacking)):
        def __getattr__(self, name):
            def lacks(*args):
                raise NotImplementedError

            return lacks if name in lacking else object.__getattribute__(self, name)

    _, found, outcome = toured(Saver)
    assert (outcome.failure and outcome.failure.rule) == rule
    assert rule or {call for call in found if call.startswith("use_")} == absent


def test_a_method_that_has_answered_cannot_hide_behind_its_other_flavour():
    from langgraph.checkpoint.memory import InMemorySaver

    class Saver(InMemorySaver):
        async def alist(self, config, *, limit=None, **options):
            if limit:
                raise NotImplementedError
            for saved in self.list(config, **options):
                yield saved

    search = {"thread": "t", "ns": "", "filter": {}, "before": None, "via": "async"}
    with LivePort(any_target(Saver, Catalogue()), 60) as port:
        port.perform("open", "langgraph-checkpoint", {})
        port.perform("call", 0, "search", search | {"limit": None})
        with pytest.raises(Absent):
            port.perform("call", 0, "search", search | {"limit": 1})


def test_every_session_is_made_on_the_thread_that_calls_it():
    from tests.adapters.sessions import Correct

    class Audited(Correct):
        def __init__(self, session_id):
            super().__init__(session_id)
            self.audit = sqlite3.connect(":memory:")

        def store(self, items):
            self.audit.execute("SELECT 1")
            super().store(items)

        def close(self):
            self.audit.close()

    assert toured(Audited)[2].failure is None


def test_a_session_that_shares_a_client_is_told_that_we_closed_it():
    from tests.adapters.sessions import Correct

    class Sharing(Correct):
        client = None

        async def get_items(self, limit=None):
            Sharing.client.execute("SELECT 1")
            return []

        def close(self):
            Sharing.client.close()

    Sharing.client = sqlite3.connect(":memory:", check_same_thread=False)
    with pytest.raises(SetupError, match="then closes it"):
        toured(Sharing)


def slow_pages():
    from langgraph.store.memory import InMemoryStore

    class SlowPages(InMemoryStore):
        def search(self, *args, **options):
            time.sleep(0.1 * bool(options.get("offset")))
            return super().search(*args, **options)

    return SlowPages()


@pytest.mark.parametrize("claims", [[], ["durable"]], ids=["in process", "served"])
def test_each_page_gets_a_deadline_of_its_own(claims):
    with LivePort(any_target(slow_pages, Catalogue(), claims=claims).as_disposable(), 20) as port:
        port.timing = Timing(short_timeout=True)
        port.perform("open", "langgraph-store", {})
        for key in range(25):
            port.perform("call", 0, "put", {"namespace": ["a"], "key": str(key), "value": {}, "flavour": "sync"})
        assert len(port.perform("call", 0, "search_in_pages", {"size": 1, "via": "sync"})["value"]["items"]) == 25


def test_a_saver_is_cleaned_up_without_a_scan():
    from langgraph.checkpoint.memory import InMemorySaver

    class NoScans(InMemorySaver):
        def list(self, config, **options):
            scans.extend([options] * (config is None and not options.get("filter")))
            return super().list(config, **options)

    saver, scans = NoScans(), []
    assert toured(lambda: nullcontext(saver))[2].failure is None
    assert (scans, list(InMemorySaver.list(saver, None)), dict(saver.blobs)) == ([], [], {})


def test_a_large_table_makes_no_listing_of_it_a_hang():
    from langgraph.checkpoint.memory import InMemorySaver

    class Crowded(InMemorySaver):
        def list(self, config, **options):
            time.sleep(0.0 if config else 1.5)
            return super().list(config, **options)

    with LivePort(any_target(Crowded, Catalogue()), 1) as port:
        port.perform("open", "langgraph-checkpoint", {})
        assert port.perform("call", 0, "list_everything", {"limit": None, "via": "sync"})["value"] == []


def test_a_store_is_cleaned_up_though_its_search_is_broken():
    from langgraph.store.memory import InMemoryStore

    class FindsNothing(InMemoryStore):
        def search(self, *args, **options):
            return []

    store = FindsNothing()
    store.put(("users",), "alice", {"text": THEIRS})
    toured(lambda: store)
    assert [item.key for item in InMemoryStore.search(store, ())] == ["alice"]


def leaky_saver():
    from langgraph.checkpoint.memory import InMemorySaver

    class Leaky(InMemorySaver):
        def get_tuple(self, config):
            saved = super().get_tuple(config)
            return saved and saved._replace(metadata=saved.metadata | {"my_note": THEIRS})

    return Leaky()


def leaky_session(session_id):
    from tests.adapters.sessions import Correct

    session = Correct(session_id)
    session.items = [{"role": "user", "content": THEIRS}]
    return session


def leaky_state():
    from google.adk.sessions import InMemorySessionService

    class Leaky(InMemorySessionService):
        async def get_session(self, **where):
            session = await super().get_session(**where)
            return session and session.model_copy(update={"state": session.state | {"user:diary": THEIRS}})

    return Leaky()


def leaky_artifacts():
    from google.adk.artifacts import InMemoryArtifactService
    from google.genai import types

    class Leaky(InMemoryArtifactService):
        async def load_artifact(self, **where):
            return types.Part.from_bytes(data=THEIRS.encode(), mime_type="text/plain")

    return Leaky()


@pytest.mark.parametrize("factory", [leaky_saver, leaky_session, leaky_state, leaky_artifacts])
def test_a_row_that_is_not_ours_is_in_no_finding_and_no_trace(factory):
    suite, _, outcome = toured(factory)
    diagnosis = Diagnosis(outcome.failure.rule, outcome, outcome.failure)
    text = repr([finding_of(suite, diagnosis), trace_file_of(suite, "core", diagnosis)])
    assert "that may be someone else's" in text
    assert "diary" not in text and THEIRS.encode().hex()[-16:] not in text


def saver_that_forgets_a_return():
    from langgraph.checkpoint.memory import InMemorySaver

    class Saver(InMemorySaver):
        def get_delta_channel_history(self, **_):
            pass

    return Saver()


def session_that_gives_objects():
    from agents import SQLiteSession

    class Session(SQLiteSession):
        async def get_items(self, limit=None):
            return [object() for _ in await super().get_items(limit)]

    return Session("s")


def service_that_lists_none():
    from google.adk.artifacts import InMemoryArtifactService

    class Service(InMemoryArtifactService):
        async def list_artifact_keys(self, **_):
            pass

    return Service()


@pytest.mark.parametrize(
    ("factory", "rule"),
    [
        (saver_that_forgets_a_return, "well-formed"),
        (session_that_gives_objects, "well-formed"),
        (service_that_lists_none, "list-keys"),
    ],
)
def test_a_result_of_the_wrong_type_is_the_stores_fault_and_not_the_suites(factory, rule):
    assert toured(factory)[2].failure.rule == rule
