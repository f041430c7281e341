"""Backends that make tutti's choices where the memory backend makes others. Core passes both."""

import pytest
from msgspec.structs import replace

from statecert.backends.memory.replay import MemoryReplay
from statecert.backends.replay_logic import RefusedError
from statecert.backends.replay_logic.capturing import Capturing
from statecert.backends.replay_logic.comparison import Comparison
from statecert.backends.replay_logic.validation import Validation
from statecert.bugs.replay_parts import logic_with
from tests.backends.replay_variants import backend_of
from tests.support import QUICK, broken_rules, run_job

STATUSES = {"pending_review", "in_progress", "accepted", "rejected", "completed", "failed", "canceled"}
DIRECTED = replace(QUICK, calls=0)


def run(store, level, plan=DIRECTED):
    return run_job(backend_of(store), suites=["replay"], level=level, plan=plan)


def sorting(workflows):
    return [workflow | {"issueIds": sorted(workflow["issueIds"])} for workflow in workflows]


class _SortedCapture(Capturing):
    def state(self, workspace, root_id):
        return super().state(workspace | {"workflows": sorting(workspace["workflows"])}, root_id)


class _LinksAsSets(Comparison):
    def __init__(self, *states):
        super().__init__(*(state | {"workflows": sorting(state["workflows"])} for state in states))


class _OneMessagePerCall(Validation):
    def check_cassette(self, cassette, registration):
        super().check_cassette(cassette, registration)
        for session in cassette["initial"]["sessions"] if cassette["mode"] == "continue" else ():
            calls = [(m["turnId"], m["payload"]["callId"]) for m in session["messages"] if "callId" in m["payload"]]
            if len(set(calls)) < len(calls):
                raise RefusedError("state_invalid", "a turn has one call twice")


class LikeTutti(MemoryReplay):
    """Sorts links as it captures them, refuses a call id twice in a turn, and can store only the seven statuses."""

    logic = logic_with(_SortedCapture, _OneMessagePerCall)

    def restore_products(self, plan):
        assert {workflow["status"] for workflow in plan.workflows} <= STATUSES
        super().restore_products(plan)

    def put_state(self, workspace_id, sessions, workflows, issues):
        assert {workflow["status"] for workflow in workflows} <= STATUSES
        super().put_state(workspace_id, sessions, workflows, issues)


class StoresLinksAsSets(MemoryReplay):
    logic = logic_with(_LinksAsSets)

    def restore_products(self, plan):
        super().restore_products(plan)
        self.workspaces[plan.workspace_id]["workflows"] = sorting(plan.workflows)

    def put_state(self, workspace_id, sessions, workflows, issues):
        super().put_state(workspace_id, sessions, sorting(workflows), issues)


@pytest.mark.parametrize("store", [MemoryReplay, LikeTutti, StoresLinksAsSets])
def test_core_passes_either_choice(store):
    assert run(store, "core", QUICK).report.verdict == "pass"


@pytest.mark.parametrize("store", [LikeTutti, StoresLinksAsSets])
def test_strict_minds_the_sorting_and_nothing_else(store):
    assert broken_rules(run(store, "strict")) == ["replay.verify-exact"]


class _CountsLinks(Comparison):
    def same_entity(self, expected, actual):
        return self._expected_places.get(expected, "x")[0] == "issues" or super().same_entity(expected, actual)


class _IgnoresExtraLinks(Comparison):
    def list_differences(self, path, key, expected, actual):
        return (
            iter(())
            if key == "issueIds" and {*expected} < {*actual}
            else super().list_differences(path, key, expected, actual)
        )


@pytest.mark.parametrize("comparison", [_CountsLinks, _IgnoresExtraLinks])
def test_core_still_minds_which_issues_are_linked(comparison):
    class Careless(LikeTutti):
        logic = logic_with(_SortedCapture, comparison)

    assert broken_rules(run(Careless, "core")) == ["replay.verify-detects"]
