"""Each first-party store passes, or has just the findings that the docs list."""

import pytest

from tests.frameworks.listed import STORES
from tests.frameworks.running import assert_script_shows, need_store, run

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize(
    "store", [pytest.param(one, id=one.name, marks=[] if one.in_ci else pytest.mark.other_stores) for one in STORES]
)
def test_a_store_has_its_listed_findings_and_their_scripts_show_them(store, tmp_path):
    need_store(store)
    report, printed = run(store.target, tmp_path, *store.flags)
    findings = [finding for finding in report["findings"] if not store.is_a_listed_race(finding)]
    assert {finding["rule"] for finding in findings} == set(store.findings), printed
    if store.package.startswith("langgraph"):
        assert report["flavours"] and f", {' and '.join(report['flavours'])} methods" in printed
    for finding in findings:
        assert_script_shows(finding, tmp_path)
