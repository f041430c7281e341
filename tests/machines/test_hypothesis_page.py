import pytest

from tests.docs.following import Terminal, follow
from tests.support import need


@pytest.mark.slow
def test_the_commands_of_the_page_work(tmp_path):
    need("bash")
    (tmp_path / "work").mkdir()
    terminal = Terminal(tmp_path / "work", tmp_path / "environment")
    # In CI, Hypothesis would ignore the seed.
    terminal.run("unset CI GITHUB_ACTIONS")
    assert follow("docs/how-to/pytest.md", terminal) == [0, 0, 0, 0]
