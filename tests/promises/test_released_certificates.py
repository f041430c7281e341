"""What a release signed goes on verifying."""

import re

import pytest

from tests.promises.samples import FORMAT_1, FORMAT_2, SUITES
from tests.support import statecert

SIGNED = FORMAT_1 / "certificates"


def verify(suite, *options):
    return statecert("verify", SIGNED / suite, "--key", SIGNED / "key.pub", *options)


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES)
def test_a_certificate_with_lost_replies_overlaps_and_kills(suite):
    required = f"{suite},strict,durable,{'faults' if suite == 'replay' else 'shared'}"
    run = verify(suite, "--require", required, "--challenge", "order 1042", "--artifact", SIGNED / "build.txt")
    assert run.returncode == 0 and run.stdout.startswith("VERIFIED"), run.stdout + run.stderr
    assert re.search(r"not checked +the choice of calls, .* statecert 0\.1\.0 can check it", run.stdout)


def test_a_certificate_of_the_core_level():
    options = ("--key", FORMAT_1 / "certificate.pub", "--require", "registry,core,shared", "--challenge", "sample")
    run = statecert("verify", FORMAT_1 / "certificate", *options)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.slow
def test_a_certificate_of_plan_2():
    demands = ("--require", "fork,strict,faults", "--challenge", "order 1042")
    run = statecert("verify", FORMAT_2 / "certificate", "--key", FORMAT_2 / "certificate.pub", *demands)
    assert run.returncode == 0 and "plan 2" in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "suite"), [("store", "langgraph-store"), ("session", "openai-session")])
def test_a_certificate_of_a_framework_suite_whose_rules_and_calls_have_changed_since(kind, suite):
    signed = FORMAT_2 / f"certificate-of-a-{kind}"
    run = statecert("verify", signed, "--key", signed.with_suffix(".pub"), "--suite", suite)
    assert run.returncode == 0 and "plan 2" in run.stdout, run.stdout + run.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("--challenge", "order 1043", "is for the challenge"),
        ("--artifact", SIGNED / "key.pub", "is for the artifact"),
        ("--require", "fork", "suite fork is required"),
        ("--require", "current-plan", "the certificate is for plan 1"),
    ],
)
def test_a_demand_that_it_does_not_meet(option, value, cause):
    run = verify("registry", option, value)
    assert run.returncode == 1 and cause in run.stdout, run.stdout + run.stderr
