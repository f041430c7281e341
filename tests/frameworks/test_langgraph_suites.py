"""The LangGraph suites reach each of their rules, and judge the optional methods that no first-party saver has."""

import pytest

from statecert.drive.context import RunContext
from statecert.drive.executor import run_trace
from statecert.drive.live_port import LivePort
from statecert.frameworks.langgraph import checkpoint, checkpoint_rules, store, store_rules
from statecert.jobs.resolving import any_target
from statecert.models.step import Call
from statecert.strategies.awkward import SIZES
from statecert.strategies.generator import Limits
from statecert.suite.catalogue import Catalogue
from statecert.suite.simulation import situations
from tests.frameworks.running import need_package

pytestmark = pytest.mark.frameworks
PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id")


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("suite", "rules"), [(checkpoint.SUITE, checkpoint_rules), (store.SUITE, store_rules)])
def test_each_rule_has_a_scenario_so_that_no_seed_leaves_it_untested(suite, rules, strict):
    wanted = {*rules.CORE, *(rules.STRICT if strict else ())} - {"linearizable", "durable", "cancel-safe"}
    assert wanted - {rule for *_, rule in situations(suite.model, strict)} == set()


def whole_saver(fault):
    from langgraph.checkpoint.memory import InMemorySaver

    class WholeSaver(InMemorySaver):
        def put_writes(self, config, writes, task_id, task_path=""):
            held = self.writes.get(tuple(config["configurable"][key] for key in PLACE), {})
            if fault == "special-writes" and (task_id, -1) in held:
                writes = [write for write in writes if write[0] != "__error__"]
            super().put_writes(config, writes, task_id, task_path)

        def copy_thread(self, source, target):
            for ns, checkpoints in list(self.storage[source].items()):
                self.storage[target][ns] = dict(checkpoints)
            for table in (self.blobs, self.writes)[: 1 if fault == "copy-thread" else 2]:
                for (thread, *rest), held in list(table.items()):
                    if thread == source:
                        table[target, *rest] = dict(held) if table is self.writes else held

        def delete_for_runs(self, runs):
            for saved in list(self.list(None)):
                if (saved.metadata["run_id"] in runs) != (fault == "delete-for-runs"):
                    thread, ns, number = saved.config["configurable"].values()
                    del self.storage[thread][ns][number]
                    self.writes.pop((thread, ns, number), None)

    return WholeSaver


def rules_broken_in_scenarios(saver):
    suite = checkpoint.SUITE
    with LivePort(any_target(saver, Catalogue([suite.name]), in_process=True), timeout=60) as port:
        context = RunContext(suite, port, False, frozenset(), absent={"prune"}, answered=set())
        traces = suite.generator.scenarios(Limits(False, frozenset(), SIZES))
        outcomes = [run_trace(context, trace, audited=True) for trace in traces]
    return {outcome.failure.violation.rule for outcome in outcomes if outcome.failure}


@pytest.mark.parametrize("fault", [None, "copy-thread", "delete-for-runs", "special-writes"])
def test_a_fault_in_a_seldom_used_path_breaks_its_rule_and_no_other(fault):
    need_package("langgraph-checkpoint")
    assert rules_broken_in_scenarios(whole_saver(fault)) == {fault} - {None}


def test_a_nested_namespace_that_the_saver_has_taken_is_not_blamed_for_another_threads_checkpoint():
    model, place = checkpoint.SUITE.model, {"thread": "t", "ns": "a:1|b:2"}
    put = {**place, "id": 1, "parent": None, "values": {}, "emptied": [], "metadata": {}, "run": 1, "flavour": "sync"}
    read, leaked = Call("history", {**place, "thread": "T", "via": "sync"}), [["t", "a:1|b:2", 1]]
    empty = model.initial({}, False)
    written = model.step(empty, Call("put", put), {"outcome": "ok", "value": leaked[0]}, ()).state
    rules = [model.step(state, read, {"outcome": "ok", "value": leaked}, ()).rule for state in (empty, written)]
    assert rules == ["nested-namespaces", "isolation"]
