"""What a buyer reads: the verdict of `verify`, and the certificate's page."""

import html
import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from statecert.certification.keys import fingerprint
from statecert.cli import verify as module
from statecert.suite.catalogue import SUITES
from tests.certification.bundles import KEY, signed_again, statement_of
from tests.certification.small_plan import SMALL


@pytest.fixture
def verify(bundle, monkeypatch):
    monkeypatch.setattr(module, "PLAN", SMALL)
    key = bundle.parent / "key.pub"
    key.write_bytes(KEY.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))
    return lambda *options: CliRunner().invoke(
        module.verify, [str(bundle), "--key", str(key), *options], standalone_mode=False
    )


def test_a_verified_certificate_as_json(verify, bundle):
    (bundle / ".DS_Store").touch()
    run = verify("--json", "--max-age", "1w")
    verdict = json.loads(run.stdout)
    assert run.return_value == 0 and verdict.pop("certificate") == statement_of(bundle)["predicate"]
    assert "registry.durable" in verdict.pop("not_tested")[0]
    assert verdict == {
        "format": 1,
        "verdict": "verified",
        "key": fingerprint(KEY.public_key()),
        "ignored": [".DS_Store"],
        "reasons": [],
        "notes": [],
        "not_checked": [],
    }


def test_every_unmet_demand_is_listed(verify, bundle):
    (bundle / "Thumbs.db").touch()
    demands = ("--require", "strict,fork,registry,durable", "--require", "replay:faults", "--challenge", "theirs")
    run = verify("--json", *demands)
    verdict = json.loads(run.stdout)
    assert (run.return_value, verdict["verdict"], verdict["certificate"]) == (1, "refused", None)
    causes = ["challenge", "strict", "suite fork", "durable is required for fork", "declare it for registry"]
    causes += ["suite replay", "faults is required for replay"]
    assert all(cause in reason for cause, reason in zip(causes, verdict["reasons"], strict=True))
    *lines, ignored = verify(*demands).stdout.splitlines()
    assert lines == [f"REFUSED: {reason}" for reason in verdict["reasons"]] and ignored.endswith(": Thumbs.db")


@pytest.mark.parametrize(
    ("days", "age", "said"),
    [(29, "30d", "VERIFIED"), (31, "30d", "than 30 days ago"), (2, "36h", "than 36 hours ago"), (-2, "1w", "future")],
)
def test_the_age(verify, bundle, days, age, said):
    with signed_again(bundle) as statement:
        statement["predicate"]["time"] = (datetime.now(UTC) - timedelta(days)).isoformat()
    assert said in verify("--max-age", age).stdout


@pytest.mark.parametrize("age", ["", "30", "3m", "0d", "-1d", "9" * 20 + "d"])
def test_an_age_needs_a_unit_that_cannot_be_misread(verify, age):
    assert "is not an age" in str(verify("--max-age", age).exception)


def test_the_page_says_what_each_rule_means(original):
    page = html.unescape((original / "certificate.html").read_text())
    for rule in SUITES["registry"].rules.values():
        assert (f"{rule.name}</td><td>{rule.statement}</td>" in page) == (rule.level == "core")
