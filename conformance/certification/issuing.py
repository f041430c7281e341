"""From a job that passed to a signed folder."""

from datetime import UTC, datetime
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import Struct
from msgspec.structs import replace

from statecert.certification.bundle import sign_folder
from statecert.certification.capabilities import capabilities_of, not_declared
from statecert.certification.keys import fingerprint
from statecert.certification.plan import FixedPlan
from statecert.certification.rejudging import rejudge
from statecert.drive.port import Hello
from statecert.reports.badge import badge
from statecert.reports.certificate import Certificate, Resource, SuiteClaim, Transport
from statecert.reports.certificate_page import certificate_page
from statecert.reports.files import write_atomically
from statecert.reports.folder import write_folder
from statecert.reports.result import BackendInfo, Result
from statecert.suites import SUITES


class Order(Struct, frozen=True):
    """What the certificate is to be for, and who signs it."""

    key: Ed25519PrivateKey
    plan: FixedPlan
    challenge: str | None
    artifact: Resource | None


def known_part(hello: Hello) -> Hello:
    """Without the suites and capabilities that no plan tests, so that no certificate seems to vouch for them."""
    suites = {
        name: [capability for capability in capabilities_of(name) if capability in hello.suites[name]]
        for name in SUITES
        if name in hello.suites
    }
    return replace(hello, suites=suites)


def issue(order: Order, result: Result, hello: Hello, wire_checked: bool, folder: Path) -> Certificate:
    """`folder` holds the job's histories. They are judged as `verify` will judge them, before anything is signed."""
    report = result.report
    tested = {rule.id.partition(".")[0] for rule in report.rules}
    declared = {name: capabilities for name, capabilities in hello.suites.items() if name in tested}
    tallies = rejudge(folder, replace(hello, suites=declared), order.plan, report.level, order.challenge)
    certificate = Certificate(
        format=1,
        attestation="self-attestation",
        versions=report.versions,
        plan=order.plan.claim(order.challenge),
        backend=BackendInfo(hello.name, hello.version),
        artifact=order.artifact,
        transport=Transport(hello.killable, hello.probes, wire_checked),
        level=report.level,
        suites={name: SuiteClaim(can, not_declared(name, can), tallies[name]) for name, can in declared.items()},
        challenge=order.challenge,
        time=datetime.now(UTC).replace(microsecond=0),
    )
    write_folder(result, folder)
    page = certificate_page(certificate, fingerprint(order.key.public_key()))
    write_atomically(folder / "certificate.html", page.encode())
    write_atomically(folder / "badge.svg", badge(certificate).encode())
    sign_folder(folder, certificate, order.key)
    return certificate
