import pytest

from tests.docs.following import Terminal, follow
from tests.support import need


@pytest.mark.slow
def test_the_commands_of_the_page_work(tmp_path):
    need("bash")
    (tmp_path / "work").mkdir()
    terminal = Terminal(tmp_path / "work", tmp_path / "environment")
    # In CI, Hypothesis would ignore the seed and keep no database.
    terminal.run("unset CI GITHUB_ACTIONS")
    assert follow("docs/how-to/pytest.md", terminal) == [0, 0, 0, 0]
    terminal.run("pytest -q test_bug.py")  # With a seed, as on the page, Hypothesis saves nothing.
    assert [path for path in (tmp_path / "work/.hypothesis/examples").rglob("*") if path.is_file()]
