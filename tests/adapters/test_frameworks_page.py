import importlib.util

import pytest

from tests.docs.following import Terminal, follow
from tests.support import missing


@pytest.mark.frameworks
def test_the_page_finds_the_fault_of_its_store(tmp_path):
    if not importlib.util.find_spec("langgraph"):
        missing("langgraph-checkpoint is not installed")
    (tmp_path / "work").mkdir()
    assert follow("docs/how-to/frameworks.md", Terminal(tmp_path / "work", tmp_path / "environment")) == [1, 0]
