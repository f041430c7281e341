import pytest

from tests.docs.following import Terminal, follow
from tests.support import need


@pytest.mark.frameworks
@pytest.mark.other_stores
def test_both_faults_of_google_adk_are_found(tmp_path, monkeypatch):
    need("bash", "uv")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    terminal = Terminal(tmp_path / "work", tmp_path / "environment", small_plan=True)
    assert follow("docs/how-to/upgrades.md", terminal) == [1, 1]
