import os
import re

import pytest

from tests.backends.databases import server_url
from tests.docs.following import Terminal, blocks_of, copy_of_the_repository, follow
from tests.docs.generated import PAGES_FROM_THE_SUITES
from tests.support import ROOT, need

MANUAL = sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))
INSTALL = "python3 -m venv .venv\n. .venv/bin/activate\npip install ."
PAGES = [*ROOT.glob("*.md"), *(ROOT / page for page in MANUAL), *ROOT.glob("examples/*/README.md")]


@pytest.mark.parametrize("name", PAGES_FROM_THE_SUITES)
def test_a_generated_page_is_up_to_date(name):
    page, expected = ROOT / "docs/reference" / name, PAGES_FROM_THE_SUITES[name]()
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected)
    assert page.read_text() == expected, "Run this test with UPDATE_DOCS=1."


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    of_headings = {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return of_headings | set(re.findall(r'<a id="(.*?)">', page.read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL if f"({page})" not in readme] == []


def test_every_page_with_commands_is_followed_by_a_test():
    """A page counts as followed if a test module that uses `tests.docs.following` has its path as a string."""
    sources = (path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
    followers = "".join(source for source in sources if "tests.docs.following" in source)
    with_commands = [page for page in MANUAL if "```sh\n" in (ROOT / page).read_text()]
    assert with_commands
    assert [page for page in with_commands if f'"{page}"' not in followers] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "exit_codes"),
    [
        ("docs/how-to/concurrency.md", [1, 1, 1, 0]),
        ("docs/reference/command-line.md", [0]),
        ("docs/reference/python-api.md", [0]),
        ("docs/reference/replay.md", []),
        ("docs/explanation/detection.md", [0]),
    ],
)
def test_the_commands_of_a_page_work(page, exit_codes, tmp_path):
    need("bash")
    if "POSTGRESQL_URL" in (ROOT / page).read_text():
        server_url()
    (tmp_path / "work").mkdir()
    assert follow(page, Terminal(tmp_path / "work", tmp_path / "environment", small_plan=True)) == exit_codes


def readme_test_command():
    return next(block.body.strip() for block in blocks_of((ROOT / "README.md").read_text()) if "pytest" in block.body)


def test_ci_runs_the_test_command_of_the_readme():
    assert readme_test_command() in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.slow
def test_the_other_commands_of_the_readme_work_in_a_new_environment(tmp_path, monkeypatch):
    need("bash")
    monkeypatch.setenv("PIP_COMPILE", "0")  # Most of what the frameworks install is never imported.
    terminal = Terminal(copy_of_the_repository(tmp_path / "clone"), tmp_path / "environment")
    assert follow("README.md", terminal, left_out=readme_test_command()) == [0, 1]


@pytest.mark.slow
def test_the_tutorial_leads_from_a_pass_through_a_failure_to_its_fix(tmp_path):
    need("bash")
    (tmp_path / "work").mkdir()
    terminal = Terminal(tmp_path / "work", tmp_path / "environment", small_plan=True)
    # The README's test covers installing.
    assert follow("docs/tutorial/first-failure.md", terminal, left_out=INSTALL) == [0, 1, 1, 0]
