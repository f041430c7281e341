"""The how-to, on the real Redis session that it names."""

import os

import pytest

from tests.docs.following import Terminal, follow
from tests.frameworks.running import need_package
from tests.support import missing, need


@pytest.mark.frameworks
def test_a_pop_that_redis_is_sent_twice_is_found_and_its_script_shows_it(tmp_path):
    need("bash")
    need_package("openai-agents")
    if not os.environ.get("STATECERT_REDIS_URL"):
        missing("STATECERT_REDIS_URL is not set")
    (tmp_path / "work").mkdir()
    terminal = Terminal(tmp_path / "work", tmp_path / "environment", small_plan=True)
    assert follow("docs/how-to/faults.md", terminal) == [1]
    ran = terminal.run("python out/scripts/openai-session.connection-loss.py --disposable")
    assert ran.returncode == 1 and "AssertionError" in ran.stderr
