"""Each first-party store passes, or has just the findings that the docs list."""

import pytest

from tests.frameworks.listed import STORES
from tests.frameworks.running import assert_script_shows, need_store, run

pytestmark = pytest.mark.frameworks


@pytest.mark.parametrize("store", STORES, ids=lambda store: store.name)
def test_a_store_has_its_listed_findings_and_their_scripts_show_them(store, tmp_path):
    need_store(store)
    report, printed = run(store.target, tmp_path, *store.options, *["--disposable"] * bool(store.server))
    findings = [finding for finding in report["findings"] if finding["rule"] not in store.races]
    assert {finding["rule"] for finding in findings} == set(store.findings), printed
    if store.package.startswith("langgraph"):
        assert report["flavours"] and f", {' and '.join(report['flavours'])} methods" in printed
    for finding in findings:
        assert_script_shows(finding, tmp_path)
