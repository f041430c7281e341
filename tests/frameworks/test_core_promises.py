"""A store that does only what its framework promises passes core. Strict fails it, and core what breaks a promise."""

import asyncio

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


class Orderly:
    """An OpenAI session whose calls each yield once, and then act at once. Each item is kept in a row of its own."""

    def __init__(self):
        self.rows = []

    async def get_items(self, limit=None):
        await asyncio.sleep(0)
        return [row[0] for row in self.rows[0 if limit is None else max(len(self.rows) - limit, 0) :]]

    async def add_items(self, items):
        await asyncio.sleep(0)
        self.rows += [[item] for item in items]

    async def pop_item(self):
        await asyncio.sleep(0)
        return self.rows.pop()[0] if self.rows else None

    async def clear_session(self):
        await asyncio.sleep(0)
        self.rows = []

    async def claim_the_latest(self):
        """Returns the latest row, and whether this call was the one that removed it."""
        row = self.rows[-1] if self.rows else [None]
        await asyncio.sleep(0)
        before, self.rows = self.rows, [other for other in self.rows if other is not row]
        return row, len(self.rows) < len(before)


class LosingPopGivesUp(Orderly):
    async def pop_item(self):
        row, is_ours = await self.claim_the_latest()
        return row[0] if is_ours else None


class ClearsRowByRow(Orderly):
    async def clear_session(self):
        while self.rows:
            del self.rows[0]
            await asyncio.sleep(0)


class PopsOneItemTwice(Orderly):
    async def pop_item(self):
        row, _ = await self.claim_the_latest()
        return row[0]


class InterleavesBatches(Orderly):
    async def add_items(self, items):
        for item in items:
            await super().add_items([item])


class LosesABatch(Orderly):
    async def add_items(self, items):
        rows = self.rows + [[item] for item in items]
        await asyncio.sleep(0)
        self.rows = rows


def session_service(refuses, checks_early=False):
    """Returns an ADK service that refuses an event through a superseded session object if `refuses(event)`."""
    from google.adk.sessions import InMemorySessionService

    class Service(InMemorySessionService):
        async def append_event(self, session, event):
            stored = self.sessions.get(session.app_name, {}).get(session.user_id, {}).get(session.id)
            if stored and not event.partial and stored.last_update_time != session.last_update_time and refuses(event):
                raise ValueError("stale")
            if checks_early:
                await asyncio.sleep(0)
            return await super().append_event(session, event)

    return Service()


def refuses_only_stale_state():
    return session_service(lambda event: event.actions.state_delta)


def checks_before_it_locks():
    return session_service(lambda event: True, checks_early=True)


def lists_the_newest_version_first():
    from google.adk.artifacts import InMemoryArtifactService

    class Service(InMemoryArtifactService):
        async def list_artifact_versions(self, **where):
            return (await super().list_artifact_versions(**where))[::-1]

    return Service()


def report_on(factory, level, rule, schedules=40):
    suite = rule.partition(".")[0]
    need_package("google-adk" if suite.startswith("adk") else "openai-agents")
    plan = replace(DEFAULT, examples=0, calls=0, share=0, overlaps=30, schedules=schedules, minimising_seconds=1)
    settings = Settings(label="", selection=select(Catalogue(), level, [suite], [rule]), plan=plan, seed=1)
    port = LivePort(resolve_target(f"{__name__}:{factory.__name__}", suites=Catalogue()), 60)
    return run_job(port, settings, until=lambda job: job.broken_rules).report


@pytest.mark.parametrize(
    ("factory", "rule"),
    [
        (LosingPopGivesUp, "openai-session.linearizable"),
        (ClearsRowByRow, "openai-session.linearizable"),
        (refuses_only_stale_state, "adk-session.stale-policy"),
        (lists_the_newest_version_first, "adk-artifact.version-info"),
    ],
)
def test_core_demands_nothing_that_is_not_promised(factory, rule):
    report = report_on(factory, "core", rule)
    assert (report.verdict, report.findings) == ("pass", [])


@pytest.mark.parametrize(
    ("factory", "level", "rule"),
    [
        (LosingPopGivesUp, "strict", "openai-session.linearizable"),
        (ClearsRowByRow, "strict", "openai-session.linearizable"),
        (refuses_only_stale_state, "strict", "adk-session.uniform-staleness"),
        (PopsOneItemTwice, "core", "openai-session.linearizable"),
        (InterleavesBatches, "core", "openai-session.linearizable"),
        (InterleavesBatches, "strict", "openai-session.cancel-safe"),
        (LosesABatch, "core", "openai-session.linearizable"),
        (checks_before_it_locks, "core", "adk-session.stale-policy"),
    ],
)
def test_a_fault_is_found_at_its_level(factory, level, rule):
    # A default run's schedules, of which the job uses only as many as it takes to find the fault.
    report = report_on(factory, level, rule, DEFAULT.schedules)
    assert [finding.rule for finding in report.findings] == [rule]
