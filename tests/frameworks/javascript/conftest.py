import os

import pytest

from tests.frameworks.javascript.projects import VARIABLE, make_project
from tests.support import missing, need


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Is the working folder too."""
    need("node")
    if not os.environ.get(VARIABLE):
        missing(f"{VARIABLE} does not name the packages of project/package.json; .ci/frameworks installs them")
    monkeypatch.chdir(make_project(tmp_path / "project"))
    return tmp_path / "project"
