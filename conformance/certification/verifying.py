"""Checking a certificate. The cheap checks come first, and nothing that is claimed is believed if it can be counted."""

from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec import Struct
from msgspec.structs import asdict

from statecert.certification.bundle import check_plain_file, open_folder, read_part
from statecert.certification.capabilities import capabilities_of, not_declared
from statecert.certification.demands import Demands
from statecert.certification.history import history_name
from statecert.certification.plan import PLAN, FixedPlan
from statecert.certification.refusal import Refusal
from statecert.certification.rejudging import rejudge
from statecert.drive.port import Hello
from statecert.errors import SetupError
from statecert.models.rules import CONTRACT_VERSION
from statecert.reports.certificate import Certificate, Tally
from statecert.reports.result import BackendInfo, RuleResult
from statecert.reports.text import word
from statecert.suites import SUITES


class _ReportClaims(Struct, frozen=True):
    """The part of report.json that repeats the certificate."""

    verdict: str
    backend: BackendInfo
    level: str
    seed: int
    rules: list[RuleResult]


def verify_folder(folder: Path, key: Ed25519PublicKey, demands: Demands, plan: FixedPlan = PLAN) -> Certificate:
    """Raises `Refusal` unless everything holds."""
    try:
        certificate = open_folder(folder, key)
    except OSError as error:
        raise SetupError(f"{folder} could not be read: {error.strerror}.", "Check its permissions.") from None
    _check_plan(certificate, plan)
    _check_suites(certificate, folder)
    demands.check(certificate)
    report = read_part(folder / "report.json", _ReportClaims)
    transport, declared = certificate.transport, {name: suite.declared for name, suite in certificate.suites.items()}
    hello = Hello("", "", declared, transport.killable, transport.probes)
    for suite, counted in rejudge(folder, hello, plan, certificate.level, certificate.challenge).items():
        _check_tally(suite, certificate.suites[suite].tally, counted)
    _check_report(report, certificate)
    return certificate


def _check_plan(certificate: Certificate, plan: FixedPlan) -> None:
    versions = {
        "contract": (certificate.versions.get("contract"), str(CONTRACT_VERSION)),
        "plan": (certificate.plan.version, plan.version),
    }
    for name, (theirs, ours) in versions.items():
        if theirs != ours:
            raise Refusal(
                f"The certificate is for {name} {word(theirs)}, and this statecert knows {name} {ours}. "
                f"It names statecert {word(certificate.versions.get('statecert'))}: verify it with that."
            )
    fixed = asdict(plan.claim(certificate.challenge))
    for name, claimed in asdict(certificate.plan).items():
        if claimed != fixed[name]:
            raise Refusal(f"The certificate has {name} {claimed}, and its plan and challenge give {fixed[name]}.")


def _check_suites(certificate: Certificate, folder: Path) -> None:
    if not certificate.suites:
        raise Refusal("The certificate covers no suite.")
    for name, suite in certificate.suites.items():
        if name not in SUITES:
            raise Refusal(f"The certificate covers the suite {word(name)}, which is not known here.")
        known = [capability for capability in capabilities_of(name) if capability in suite.declared]
        if suite.declared != known or suite.not_declared != not_declared(name, known):
            raise Refusal(f"The capabilities declared and not declared for {name} are not those of that suite.")
        check_plain_file(folder / history_name(name))


def _check_tally(suite: str, claimed: Tally, counted: Tally) -> None:
    for rule in claimed.hits | counted.hits:
        theirs, ours = claimed.hits.get(rule), counted.hits.get(rule)
        if theirs != ours:
            raise Refusal(
                f"The certificate claims {theirs or 0} hits for {word(rule)}, and the history gives {ours or 0}."
            )
    for name, count in asdict(claimed).items():
        if count != getattr(counted, name):
            raise Refusal(
                f"The certificate claims {name} {word(count, 200)} for {suite}, "
                f"and the history gives {word(getattr(counted, name), 200)}."
            )


def _check_report(report: _ReportClaims, certificate: Certificate) -> None:
    hits = {rule: count for suite in certificate.suites.values() for rule, count in suite.tally.hits.items()}
    passed = {rule.id: rule.hits for rule in report.rules if rule.status == "passed"}
    pairs = {
        "verdict": (report.verdict, "pass"),
        "backend": (report.backend, certificate.backend),
        "level": (report.level, certificate.level),
        "seed": (report.seed, certificate.plan.seed),
        "hits": (passed, hits),
    }
    for name, (reported, certified) in pairs.items():
        if reported != certified:
            raise Refusal(f"report.json and the certificate disagree about the {name}.")
