import shutil

import pytest

from tests.certification.bundles import certified


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificate")
    certified(folder)
    return folder


@pytest.fixture
def bundle(original, tmp_path):
    """A certificate of the registry suite in memory, for a test to spoil."""
    return shutil.copytree(original, tmp_path / "certificate")
