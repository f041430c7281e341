"""Certificates that have been issued must go on verifying."""

import json

import pytest

from statecert.suites import SUITES
from tests.certification.pinning import DIGESTS, SAMPLE, SAMPLE_KEY, digest, plan_digest
from tests.support import statecert

ORPHANS = "This change orphans every certificate of the plan. See 'Versions' in docs/how-to/certify.md."


def test_the_sample_certificate_verifies():
    required = ("--require", "registry,core,durable,shared", "--challenge", "sample")
    run = statecert("verify", SAMPLE, "--key", SAMPLE_KEY, *required)
    assert run.returncode == 0, f"{run.stdout}{run.stderr}{ORPHANS}"


def test_the_size_of_the_plan_is_pinned():
    assert plan_digest() == json.loads(DIGESTS.read_text())["plan"], ORPHANS


@pytest.mark.parametrize("depth", ["start", pytest.param("whole", marks=pytest.mark.slow)])
@pytest.mark.parametrize("suite", SUITES)
def test_the_calls_of_the_plan_are_pinned(suite, depth):
    assert digest(suite, depth) == json.loads(DIGESTS.read_text())[depth][suite], ORPHANS
