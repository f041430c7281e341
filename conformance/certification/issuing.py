"""From a job that passed to a signed folder."""

from datetime import UTC, datetime
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct
from msgspec.structs import replace

from statecert.certification.bundle import sign_folder
from statecert.certification.judging import Evidence, judge_histories
from statecert.certification.keys import fingerprint
from statecert.certification.plan import FixedPlan, capabilities_of, not_bundled
from statecert.drive.port import Hello
from statecert.reports.badge import badge
from statecert.reports.certificate import Certificate, Resource, SuiteClaim, Transport
from statecert.reports.certificate_page import certificate_page
from statecert.reports.files import write_atomically
from statecert.reports.folder import write_folder
from statecert.reports.result import BackendInfo, Result

_JUDGING_PROCESSES = 2
"""The job's own process keeps the memory that it has used, and theirs comes on top."""


class Order(Struct, frozen=True):
    """What the certificate is to be for, and who signs it."""

    key: Ed25519PrivateKey
    plan: FixedPlan
    challenge: str | None
    artifact: Resource | None


def known_part(hello: Hello, plan: FixedPlan) -> Hello:
    """Drops the suites and capabilities that no plan tests, so that no certificate seems to vouch for them."""
    suites = {
        name: [capability for capability in capabilities_of(suite) if capability in hello.suites[name]]
        for name, suite in plan.suites.items()
        if name in hello.suites
    }
    return replace(hello, suites=suites)


def issue(order: Order, result: Result, hello: Hello, wire_checked: bool, folder: Path) -> Certificate:
    """Judges the histories in `folder` as `verify` will, then adds the reports and signs it."""
    report = result.report
    tested = {rule.id.partition(".")[0] for rule in report.rules}
    declared = {name: capabilities for name, capabilities in hello.suites.items() if name in tested}
    terms = order.plan.terms()
    evidence = Evidence(
        folder, replace(hello, suites=declared, absent=report.absent_calls), terms, report.level, order.challenge
    )
    suites = {
        name: SuiteClaim(
            declared[name],
            terms.suites[name].all_but(declared[name]),
            judged.tally,
            not_bundled(order.plan.suites[name], order.plan.suites[name].optional, report.absent_calls),
        )
        for name, judged in judge_histories(evidence, order.plan, _JUDGING_PROCESSES).items()
    }
    certificate = Certificate(
        format=1,
        attestation="self-attestation",
        versions=report.versions,
        plan=terms.claim(order.challenge),
        backend=BackendInfo(hello.name, hello.version),
        artifact=order.artifact,
        transport=Transport(hello.killable, hello.probes, wire_checked, report.stats.retries, report.stats.accidents),
        level=report.level,
        suites=suites,
        challenge=order.challenge,
        time=datetime.now(UTC).replace(microsecond=0),
    )
    write_folder(result, folder)
    meanings = {rule_id: rule.statement for name in suites for rule_id, rule in order.plan.suites[name].rules.items()}
    page = certificate_page(certificate, fingerprint(order.key.public_key()), meanings)
    write_atomically(folder / "certificate.html", page.encode())
    write_atomically(folder / "badge.svg", badge(certificate).encode())
    sign_folder(folder, certificate, order.key)
    return certificate
