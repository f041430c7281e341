import importlib.util

import pytest

from tests.docs.following import Terminal, follow
from tests.support import ROOT, missing, need

pytestmark = pytest.mark.slow


def test_the_tutorial_leads_from_nothing_to_a_bug_and_its_fix(tmp_path):
    need("bash")
    (tmp_path / "work").mkdir()
    terminal = Terminal(tmp_path / "work", tmp_path / "environment", small_plan=True)
    assert follow("docs/tutorial/own-suite.md", terminal) == [1, 0, 0]


def test_diskcache_passes_its_suite_with_kills_and_two_processes(tmp_path):
    if not importlib.util.find_spec("diskcache"):
        missing("diskcache is not installed")
    terminal = Terminal(ROOT / "examples/diskcache", tmp_path / "environment", small_plan=True)
    assert follow("examples/diskcache/README.md", terminal) == [0]
