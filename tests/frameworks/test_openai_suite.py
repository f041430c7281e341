"""The suite `openai-session` leaves alone what a session may do, and names the promise that a faulty one breaks."""

from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.resolving import resolve_target
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.suite.catalogue import Catalogue
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks

SUITE = "openai-session"
HELLO = {"role": "user", "content": "hello"}


@pytest.fixture(autouse=True)
def sdk():
    need_package("openai-agents")


class Plain:
    """It takes no session id."""

    def __init__(self):
        self.items = []

    async def get_items(self, limit=None):
        return self.items[0 if limit is None else max(len(self.items) - limit, 0) :]

    async def add_items(self, items):
        self.items += items

    async def pop_item(self):
        return self.items.pop() if self.items else None

    async def clear_session(self):
        self.items.clear()


class Choosy(Plain):
    """It refuses odd ids, and has a default limit."""

    def __init__(self, session_id):
        from agents import SessionSettings

        super().__init__()
        if not (session_id.isascii() and session_id.isidentifier()):
            raise ValueError(session_id)
        self.session_settings = SessionSettings(limit=2)

    async def get_items(self, limit=None):
        return await super().get_items(self.session_settings.limit if limit is None else limit)


class TakesZeroForAll(Plain):
    async def get_items(self, limit=None):
        return await super().get_items(limit or None)


class DropsRepeatedIds(Plain):
    async def add_items(self, items):
        for item in items:
            if "id" not in item or all(item["id"] != other.get("id") for other in self.items):
                self.items.append(item)


class PopsEveryEqualItem(Plain):
    async def pop_item(self):
        last = await super().pop_item()
        self.items = [item for item in self.items if item != last]
        return last


class ClearsOneBatch(Plain):
    async def clear_session(self):
        del self.items[:25]


class FoldsCase(Plain):
    histories = {}

    def __init__(self, session_id):
        self.items = self.histories.setdefault(session_id.lower(), [])


class GivesItsOwnList(Plain):
    async def get_items(self, limit=None):
        return self.items if limit is None else await super().get_items(limit)


class Traces(Plain):
    async def add_items(self, items):
        from agents import trace

        with trace("add_items"):
            await super().add_items(items)


USERS_OWN = Plain()


def users_own():
    return USERS_OWN


def port_on(factory):
    return LivePort(resolve_target(f"{__name__}:{factory.__name__}", suites=Catalogue()), 60)


def report_on(factory, level, pace=1, **options):
    plan = replace(DEFAULT, examples=0, minimising_seconds=2)
    settings = Settings(label="", selection=select(Catalogue(), level, [SUITE]), plan=plan, seed=1, pace=pace)
    return run_job(port_on(factory), settings, **options).report


@pytest.mark.parametrize(("factory", "isolation"), [(Plain, "unsupported"), (Choosy, "passed")])
def test_a_correct_session_is_not_accused(factory, isolation):
    report = report_on(factory, "strict", pace=0.05)
    statuses = {rule.id.partition(".")[2]: rule.status for rule in report.rules}
    assert report.findings == []
    assert (statuses["history"], statuses["isolation"], statuses["branch-pop"]) == ("passed", isolation, "unsupported")


@pytest.mark.parametrize(
    ("factory", "level", "rule"),
    [
        (TakesZeroForAll, "core", "zero-limit"),
        (DropsRepeatedIds, "core", "history"),
        (PopsEveryEqualItem, "core", "pop"),
        (ClearsOneBatch, "core", "clear"),
        (FoldsCase, "core", "isolation"),
        (GivesItsOwnList, "strict", "own-list"),
    ],
)
def test_a_fault_is_found_under_its_rule(factory, level, rule):
    report = report_on(factory, level, until=lambda job: job.broken_rules)
    assert [finding.rule for finding in report.findings] == [f"{SUITE}.{rule}"]


def test_a_session_that_has_items_of_its_own_keeps_them():
    USERS_OWN.items = [HELLO]
    with pytest.raises(Exception, match="Give the factory a session_id"), port_on(users_own) as port:
        port.perform("open", SUITE, {})
    assert USERS_OWN.items == [HELLO]


def test_no_trace_reaches_an_exporter():
    import agents

    processor = Mock(agents.TracingProcessor)
    agents.set_trace_processors([processor])
    agents.set_tracing_disabled(False)
    with agents.trace("before"):
        assert processor.on_trace_start.call_count == 1
    with port_on(Traces) as port:
        port.perform("open", SUITE, {})
        port.perform("call", 0, "add_items", {"session": "a", "items": [HELLO]})
        port.perform("close")
    assert processor.on_trace_start.call_count == 1
