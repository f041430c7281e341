from tests.frameworks.findings_page import PAGE, markdown
from tests.frameworks.listed import FAULTS, STORES


def test_the_page_of_findings_is_up_to_date():
    assert PAGE.read_text() == markdown(), "Run: python -m tests.frameworks.findings_page"


def test_no_two_stores_have_one_name():
    assert len({store.name for store in STORES}) == len(STORES)


def test_the_old_releases_cover_every_framework():
    assert {fault.rule.partition("-")[0] for _, fault in FAULTS} == {"adk", "langgraph", "openai"}
