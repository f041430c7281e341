"""`verify` generates the current plan's calls again, so they must not change while it keeps its version."""

import json

import pytest
from msgspec.structs import replace

from statecert.certification.plan import PLAN, stored_terms
from statecert.suite.catalogue import SUITES
from tests.certification.pinning import DIGESTS, digest, plan_digest, whole_terms

CHANGED = "This changes the plan. See 'What must keep working' in CONTRIBUTING.md."


@pytest.mark.slow
def test_the_terms_of_the_plan_are_stored():
    stored = stored_terms()[PLAN.version]
    assert replace(whole_terms(), release=stored.release) == stored, CHANGED


def test_the_size_of_the_plan_is_pinned():
    assert plan_digest() == json.loads(DIGESTS.read_text())["plan"], CHANGED


@pytest.mark.parametrize("depth", ["start", pytest.param("whole", marks=pytest.mark.slow)])
@pytest.mark.parametrize("suite", SUITES)
def test_the_calls_of_the_plan_are_pinned(suite, depth):
    assert digest(suite, depth) == json.loads(DIGESTS.read_text())[depth][suite], CHANGED
