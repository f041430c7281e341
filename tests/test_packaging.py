import subprocess
import sys
import tomllib

import pytest

from tests.docs.following import PACKAGE_SOURCES, copy_of_the_repository
from tests.support import ROOT, need


def source_files():
    """Where each must be in an installed package."""
    for folder in PACKAGE_SOURCES:
        base = ROOT / folder if folder == "conformance" else ROOT
        paths = (path for path in (ROOT / folder).rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        yield from (path.relative_to(base) for path in paths)


def test_every_subpackage_is_listed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(("statecert", *path.parent.parts)) for path in source_files() if path.suffix == ".py"}
    assert set(listed) == found


@pytest.mark.slow
def test_an_install_from_a_git_url_has_every_file_in_one_package(tmp_path):
    need("git")
    clone, site = copy_of_the_repository(tmp_path / "clone"), tmp_path / "site"
    git = ["git", "-C", clone, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *arguments], check=True)
    install = ["install", "-q", "--no-deps", "--no-compile", "--target", site, f"git+{clone.as_uri()}"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    assert [path.name for path in site.iterdir() if path.name != "bin" and path.suffix != ".dist-info"] == ["statecert"]
    installed = {path.relative_to(site / "statecert") for path in (site / "statecert").rglob("*") if path.is_file()}
    assert installed == set(source_files())
