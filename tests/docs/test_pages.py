import os
import re

import pytest

from statecert.reports.catalogue import markdown
from statecert.suites import SUITES
from tests.backends.databases import server_url
from tests.docs.following import Terminal, blocks_of, copy_of_the_repository, follow
from tests.support import ROOT, need

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def test_the_rule_reference_is_up_to_date():
    page, expected = ROOT / "docs/rules.md", markdown(suite.model for suite in SUITES.values())
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected)
    assert page.read_text() == expected, "Run this test with UPDATE_DOCS=1."


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        assert not anchor or anchor in anchors(linked), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "exit_codes"),
    [
        ("adapters", [0, 0]),
        ("running", []),
        ("replay", []),
        ("detection", [0]),
        ("concurrency", [1, 1]),
        ("databases", [0, 0]),
    ],
)
def test_the_commands_of_a_page_work(page, exit_codes, tmp_path):
    need("bash")
    if page == "databases":
        server_url()
    (tmp_path / "work").mkdir()
    assert follow(f"docs/{page}.md", Terminal(tmp_path / "work", tmp_path / "environment")) == exit_codes


def readme_test_command():
    return next(block.body.strip() for block in blocks_of((ROOT / "README.md").read_text()) if "pytest" in block.body)


def test_ci_runs_the_test_command_of_the_readme():
    assert readme_test_command() in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.slow
def test_the_other_commands_of_the_readme_work_in_a_new_environment(tmp_path):
    need("bash")
    terminal = Terminal(copy_of_the_repository(tmp_path / "clone"), tmp_path / "environment")
    assert follow("README.md", terminal, left_out=readme_test_command()) == [0, 1]


@pytest.mark.slow
def test_the_tutorial_leads_from_a_pass_through_a_failure_to_its_fix(tmp_path):
    need("bash")
    terminal = Terminal(copy_of_the_repository(tmp_path / "clone"), tmp_path / "environment")
    assert follow("docs/tutorial.md", terminal) == [0, 1, 1, 0, 0]
