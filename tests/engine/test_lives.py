import json

import pytest
from msgspec.structs import replace

from statecert import Suite, bind, draw
from statecert.backends.memory import MemoryBackend
from statecert.bugs import bank, housekeeping, writes_counted
from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT, FUZZ
from statecert.generate.soak_tests import soak_runs
from statecert.jobs import runner
from statecert.jobs.job import Settings
from statecert.jobs.selection import select
from statecert.selftest import hunt
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import CONTRACTS, SUITES, Catalogue
from statecert.transports.targets import factory_target
from tests.support import QUICK, context_on

SOAK_TESTS_ALONE = replace(
    QUICK, calls=0, overlaps=0, reopens=0, schedules=0, line_kills=0, held_races=0, share=0.0, soak=DEFAULT.soak
)
PLANTED = [
    pytest.param(bug, id=name, marks=[pytest.mark.slow] * bug.rule.endswith("durable"))
    for name, bug in bank().items()
    if hasattr(writes_counted, name) or hasattr(housekeeping, name)
]
LIMITS = Limits(True, frozenset(), (6,))


@pytest.mark.parametrize("bug", PLANTED)
def test_each_planted_count_is_found_in_a_few_steps_that_repeat(bug):
    finding = hunt(bug, seed=1, plan=replace(SOAK_TESTS_ALONE, minimising_seconds=120)).finding
    assert finding.steps <= 5 and finding.reproduced == finding.attempts


@pytest.mark.parametrize("name", CONTRACTS)
def test_each_kind_of_write_lands_on_each_round_count(name):
    suite, kinds = SUITES[name], {count: set() for count in (32, 50, 64, 99, 100, 101, 128, 200)}
    with context_on(MemoryBackend, name) as context:
        for soak_run in soak_runs(suite, LIMITS, replace(DEFAULT, soak=200, soak_calls=9000), "1", 0, False, False):
            outcome = soak_run(context)
            calls = [(entry.arguments[1], entry.result) for entry in outcome.tape if entry.action == "call"]
            landed = [call for call, reply in calls if call in suite.model.writes and reply.get("outcome") != "refused"]
            assert not outcome.failure
            for count, found in kinds.items():
                found.add(landed[count - 1])
    # A `configure` sets what is kept only in memory.
    assert all(found == suite.model.writes - {"configure"} for found in kinds.values())


def test_later_rounds_of_fuzz_go_past_thousands():
    later = [one for number in range(1, 17) for one in soak_runs(SUITES["fork"], LIMITS, FUZZ, "1", number, True, True)]
    assert sorted(soak_run.counts[-1] for soak_run in later) == [1025, 1025, 2049, 4097]
    assert len({soak_run.template for soak_run in later}) == 4 and all(
        soak_run.kills and soak_run.restarts for soak_run in later
    )


def shelf_suite():
    suite, key = Suite("shelf", initial={}, rules={"last-write": "A read shows the last write."}), draw.ids()

    @suite.write("last-write", key=key, text=draw.texts())
    def put(state, key, text):
        return state | {key: text}, None

    @suite.write("last-write", key=key)
    def remove(state, key):
        return {other: text for other, text in state.items() if other != key}, None

    @suite.write("last-write")
    def clear(state):
        return {}, None

    @suite.read("last-write", key=key)
    def get(state, key):
        return state.get(key)

    return suite


class Shelf:
    """It drops its write of this number, if that is of the faulty kind."""

    def __init__(self, faulty, count):
        self.texts, self.writes, self.fault = {}, 0, (faulty, count)

    def write(self, method, texts):
        self.writes += 1
        if (method, self.writes) != self.fault:
            self.texts = texts


class SavedShelf(Shelf):
    """Each such write is left out of the file instead, until the next one. It counts from when it was opened."""

    def __init__(self, faulty, count, folder):
        super().__init__(faulty, count)
        self.file = folder / "texts"
        self.texts = json.loads(self.file.read_text()) if self.file.exists() else {}

    def write(self, method, texts):
        self.texts, self.writes = texts, self.writes + 1
        if (method, self.writes % self.fault[1]) != (self.fault[0], 0):
            self.file.write_text(json.dumps(texts))


def failing_trace(open_shelf, soak, capabilities=()):
    suite = shelf_suite()
    calls = {
        "put": lambda shelf, key, text: shelf.write("put", shelf.texts | {key: text}),
        "remove": lambda shelf, key: shelf.write("remove", {k: v for k, v in shelf.texts.items() if k != key}),
        "clear": lambda shelf: shelf.write("clear", {}),
        "get": lambda shelf, key: shelf.texts.get(key),
    }
    selection, plan = select(Catalogue([suite]), "core", ["shelf"]), replace(SOAK_TESTS_ALONE, soak=soak)
    port = LivePort(factory_target(bind(suite, calls, open=open_shelf, capabilities=capabilities), "shelf"))
    (saved,) = runner.run_job(port, Settings(label="shelf", selection=selection, plan=plan, seed=1)).traces.values()
    return [step for step in saved.trace.steps if step.call != "get"]


@pytest.mark.parametrize(("faulty", "count"), [("put", 99), ("remove", 128), ("clear", 50)])
def test_a_declared_suite_has_a_life_for_each_write(faulty, count):
    writes = failing_trace(lambda: Shelf(faulty, count), soak=128)
    assert len(writes) <= 3 and writes[-1].call == faulty and sum(step.times or 1 for step in writes) == count


@pytest.mark.slow
@pytest.mark.parametrize(("faulty", "count"), [("remove", 100), ("clear", 128)])
def test_a_declared_suite_is_restarted_right_after_a_count_that_began_at_its_opening(faulty, count):
    *_, write, restart = failing_trace(lambda folder: SavedShelf(faulty, count, folder), 200, ["durable"])
    assert (write.call, restart.call) == (faulty, "reopen")
