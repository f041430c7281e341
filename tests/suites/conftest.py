import shutil
from pathlib import Path

import pytest


@pytest.fixture
def project(tmp_path):
    """A copy of a user's project, to run commands in."""
    return Path(shutil.copytree(Path(__file__).parent / "project", tmp_path / "project"))
