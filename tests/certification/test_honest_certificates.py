"""What an honest run yields is accepted, here and by others, and says what was tested."""

import base64
import json
import re
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import CryptoSigner, SSlibKey

from statecert.backends.memory import MemoryBackend
from statecert.backends.memory.fork import MemoryForks
from statecert.backends.memory.registry import MemoryRegistry
from statecert.certification.bundle import ENVELOPE_NAME, resource_of
from statecert.certification.demands import Demands, requirements
from statecert.certification.keys import fingerprint
from statecert.certification.plan import capabilities_of
from statecert.certification.verdict import Refusal
from statecert.errors import SetupError
from statecert.reports.certificate import show_certificate
from statecert.reports.trace_file import Exchange, redacted_history
from statecert.suite.catalogue import SUITES
from tests.backends.contrary import CONTRARY, Embellishing, backend_of, unreliable
from tests.certification.bundles import KEY, certified, entries_of, statement_of, verified
from tests.certification.small_plan import SMALL

pytestmark = pytest.mark.slow

MARKUP = '<script>alert("x")</script>\x1b[2J\nVERIFIED'


class Talkative(Embellishing):
    def call(self, name, method, arguments):
        return {**(method(**arguments) or {}), "via": "postgresql://app:hunter2@db/state"}


class Awkward(MemoryBackend):
    name = MARKUP
    suites = {"registry": ["concurrent", "hold", "shiny"], "billing": []}
    stores = {"registry": lambda config: Talkative(MemoryRegistry(config))}


random_ids = CONTRARY["fork"]
lossy = unreliable("fork", MemoryForks, seed=1)
one_at_a_time = backend_of("registry", MemoryRegistry, ["hold"])


@pytest.fixture(scope="module")
def certificate(original):
    return verified(original)


def their_key():
    return SSlibKey.from_crypto(KEY.public_key(), keyid=fingerprint(KEY.public_key()))


def test_an_independent_dsse_implementation_accepts_the_envelope(original):
    envelope = Envelope.from_dict(json.loads((original / ENVELOPE_NAME).read_text()))
    assert list(envelope.verify([their_key()], threshold=1)) == [fingerprint(KEY.public_key())]
    envelope.payload += b" "
    with pytest.raises(VerificationError):
        envelope.verify([their_key()], threshold=1)


def test_its_envelope_is_accepted_here_in_either_alphabet(bundle, certificate):
    envelope = Envelope(json.dumps(statement_of(bundle) | {"x": "???>>>"}).encode(), "application/vnd.in-toto+json", {})
    envelope.sign(CryptoSigner(KEY, their_key()))
    saved = envelope.to_dict() | {"payload": base64.urlsafe_b64encode(envelope.payload).decode()}
    (bundle / ENVELOPE_NAME).write_text(json.dumps(saved, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert verified(bundle) == certificate


def test_the_statement_covers_every_other_file_and_the_run(original):
    statement = statement_of(original)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert {subject["name"] for subject in statement["subject"]} | {ENVELOPE_NAME} == {
        path.name for path in original.iterdir()
    }
    claim = statement["predicate"]["suites"]["registry"]
    assert (claim["declared"], claim["not_declared"]) == (["hold", "concurrent"], ["durable", "shared"])
    report = json.loads((original / "report.json").read_text())
    assert claim["tally"]["calls"] == report["stats"]["operations"]
    assert claim["tally"]["traces"] == sum(entry[0] == "open" for entry in entries_of(original))


def test_what_a_backend_says_stays_text_and_holds_no_credential(tmp_path):
    certificate = certified(tmp_path, f"{__name__}:Awkward", suites=(), challenge="<b>&")
    assert certificate == verified(tmp_path)
    assert {name: suite.declared for name, suite in certificate.suites.items()} == {"registry": ["hold", "concurrent"]}
    history = json.dumps(entries_of(tmp_path))
    assert "app:REDACTED@db" in history and "hunter2" not in history
    page = (tmp_path / "certificate.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;b&gt;&amp;" in page and "Self-attestation" in page
    assert not re.search("<script|<b>|\x1b", page)
    assert not re.search("\x1b|^VERIFIED", show_certificate(certificate, ""), re.MULTILINE)


def test_a_known_secret_is_blanked_unless_it_is_short_or_the_plan_sent_the_text(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", 's3cret"\\value')
    monkeypatch.setenv("API_TOKEN", "and")
    result = {"outcome": "landed", "notes": ['as s3cret"\\value'], "text": "token=abc"}
    (entry,) = redacted_history([Exchange("call", (0, "write", {"text": "token=abc"}), result)])
    assert entry.result == {"outcome": "landed", "notes": ["as REDACTED"], "text": "token=abc"}


def test_the_badge_names_the_level_the_suites_and_who_vouches(original):
    texts = ElementTree.parse(original / "badge.svg").iterfind(".//{*}text")
    assert [text.text for text in texts] == ["statecert", "core: registry", "self-attested"]


def test_each_suite_has_the_capabilities_that_the_sql_backend_declares():
    from statecert.backends.sql.backend import SqlBackend

    assert {name: capabilities_of(suite) for name, suite in SUITES.items()} == SqlBackend.suites


@pytest.mark.parametrize(
    ("required", "cause"),
    [
        ("registry, core,current-plan,hold,registry:concurrent", None),
        ("fork", "suite fork is required"),
        ("fork:hold", "suite fork is required"),
        ("strict", "level strict is required"),
        ("durable", "does not declare it for registry"),
        ("registry:shared", "does not declare it for registry"),
        ("faults", "is no part of registry"),
    ],
)
def test_requirements(certificate, required, cause):
    demands = Demands(requirements([required], SMALL))
    if cause is None:
        demands.check(certificate, SMALL)
        demands.check(replace(certificate, level="strict"), SMALL)
    else:
        with pytest.raises(Refusal, match=cause):
            demands.check(certificate, SMALL)


@pytest.mark.parametrize("name", ["", "forks", "replay:hold"])
def test_an_unknown_requirement_is_a_usage_error(name):
    with pytest.raises(SetupError, match="cannot be required"):
        requirements([name], SMALL)


def test_a_capability_that_the_transport_kept_from_being_tested(certificate):
    claim = replace(certificate.suites["registry"], declared=capabilities_of(SUITES["registry"]))
    remote = replace(certificate, suites={"registry": claim})
    assert re.search("not tested +registry: kills.*\n.*two processes", show_certificate(remote, ""))
    with pytest.raises(Refusal, match="no second process was tested"):
        Demands(["shared"]).check(remote, SMALL)


def test_the_challenge_and_the_artifact_must_match(tmp_path, certificate):
    build, other = tmp_path / "report.json", tmp_path / "other"
    build.write_text("build 1")
    other.write_text("build 2")
    certified(tmp_path / "out", challenge=None, artifact=resource_of(build))
    bound = verified(tmp_path / "out", artifact=replace(resource_of(build), name="renamed"))
    for demands, subject, cause in [
        (Demands(artifact=resource_of(other)), bound, "and other is sha256:"),
        (Demands(artifact=resource_of(build)), certificate, "names no artifact"),
        (Demands(challenge="ours"), bound, "for no challenge, not ours"),
        (Demands(challenge="theirs"), certificate, "for the challenge ours, not theirs"),
    ]:
        with pytest.raises(Refusal, match=cause):
            demands.check(subject, SMALL)
