"""Each first-party store passes, or has just the findings that the docs list."""

import pytest

from tests.frameworks.listed import STORES
from tests.frameworks.running import assert_script_shows, need_store, run
from tests.support import SMALL_PLAN

pytestmark = pytest.mark.frameworks


def runs_of(store):
    """The default plan takes minutes on a database, so there CI has the small one, with all the scenarios."""
    is_whole_in_ci = store.in_ci and (store.name.startswith("InMemory") or "--rule" in store.options)
    yield pytest.param(store, {}, id=store.name, marks=[] if is_whole_in_ci else pytest.mark.other_stores)
    if store.in_ci and not is_whole_in_ci:
        yield pytest.param(store, SMALL_PLAN, id=f"{store.name}, briefly")


@pytest.mark.parametrize(("store", "plan"), [one for store in STORES for one in runs_of(store)])
def test_a_store_has_its_listed_findings_and_their_scripts_show_them(store, plan, tmp_path):
    need_store(store)
    report, printed = run(store.target, tmp_path, *store.flags, env=plan)
    findings = [finding for finding in report["findings"] if not store.is_a_listed_race(finding)]
    assert {finding["rule"] for finding in findings} == set(store.findings), printed
    if store.package.startswith("langgraph"):
        assert report["flavours"] and f", {' and '.join(report['flavours'])} methods" in printed
    for finding in findings:
        assert_script_shows(finding, tmp_path)
