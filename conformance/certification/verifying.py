"""Checking a certificate. The cheap checks come first, and nothing that is claimed is believed if it can be counted."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from msgspec import Struct
from msgspec.structs import asdict

from statecert.certification.archive import as_folder
from statecert.certification.bundle import check_plain_file, open_folder, read_part
from statecert.certification.demands import Demands
from statecert.certification.history import history_name
from statecert.certification.judging import Evidence, Judged, judge_histories
from statecert.certification.keys import fingerprint
from statecert.certification.plan import FixedPlan, Terms, not_bundled, stored_terms
from statecert.certification.verdict import Refusal, Verdict
from statecert.drive.port import Hello
from statecert.errors import SetupError
from statecert.models.rules import CONTRACT_VERSION
from statecert.reports.certificate import Certificate, Tally
from statecert.reports.result import BackendInfo, RuleResult, Stats
from statecert.reports.text import word

_FIRST_PLAN_FOR_ANY_SUITE = 2


class _ReportClaims(Struct, frozen=True):
    """The part of report.json that repeats the certificate."""

    verdict: str
    backend: BackendInfo
    level: str
    seed: int
    rules: list[RuleResult]
    stats: Stats


def verify_path(path: Path, key: Ed25519PublicKey, demands: Demands, current: FixedPlan) -> Verdict:
    """Returns the verdict on a certificate's folder or its archive."""
    ignored: list[str] = []
    try:
        with as_folder(path) as (folder, ignored):
            certificate, unchecked = verify_folder(folder, key, demands, current)
    except Refusal as refusal:
        return Verdict(verdict="refused", key=fingerprint(key), reasons=list(refusal.args), ignored=ignored)
    return Verdict(
        verdict="verified",
        key=fingerprint(key),
        ignored=ignored,
        notes=list(certificate.cautions()),
        not_tested=list(certificate.gaps()),
        not_checked=unchecked,
        certificate=certificate,
    )


def verify_folder(
    folder: Path, key: Ed25519PublicKey, demands: Demands, current: FixedPlan
) -> tuple[Certificate, list[str]]:
    """Returns the certificate, and what went unchecked because its plan is old. Raises `Refusal` if it is unsound."""
    certificate = open_folder(folder, key)
    terms = _terms_of(certificate, current)
    absent = _absent_calls(certificate, current, terms)
    _check_suites(certificate, terms, folder)
    demands.check(certificate, current)
    report = read_part(folder / "report.json", _ReportClaims)
    transport, declared = certificate.transport, {name: suite.declared for name, suite in certificate.suites.items()}
    hello = Hello("", "", declared, transport.killable, transport.probes, absent)
    judged = judge_histories(Evidence(folder, hello, terms, certificate.level, certificate.challenge), current)
    is_old = terms.version != current.version
    for suite, claim in certificate.suites.items():
        _check_tally(suite, claim.tally, judged[suite], is_old)
    _check_report(report, certificate)
    return certificate, list(_unchecked(certificate, terms, judged)) if is_old else []


def _terms_of(certificate: Certificate, current: FixedPlan) -> Terms:
    plans = stored_terms() | {current.version: current.terms()}
    versions: dict[str, tuple[object, Sequence[object]]] = {
        "contract": (certificate.versions.get("contract"), [str(CONTRACT_VERSION)]),
        "plan": (certificate.plan.version, sorted(plans)),
    }
    for name, (theirs, ours) in versions.items():
        if theirs not in ours:
            raise Refusal(
                f"The certificate is for {name} {word(theirs)}, and this statecert knows none past {name} {ours[-1]}. "
                f"It names statecert {word(certificate.versions.get('statecert'))}: verify it with that."
            )
    terms = plans[certificate.plan.version]
    if terms.version >= _FIRST_PLAN_FOR_ANY_SUITE:
        terms = terms.including(current.other_suites)
    fixed = asdict(terms.claim(certificate.challenge))
    for name, claimed in asdict(certificate.plan).items():
        if claimed != fixed[name]:
            raise Refusal(f"The certificate has {name} {claimed}, and its plan and challenge give {fixed[name]}.")
    return terms


def _absent_calls(certificate: Certificate, current: FixedPlan, terms: Terms) -> list[str]:
    """Returns the optional calls that the backend lacked. The buyer must have named each suite that is not bundled."""
    absent = []
    for name, claim in certificate.suites.items():
        suite, other = current.suites.get(name), claim.not_bundled
        if suite is None and other:
            raise SetupError(
                f"The certificate covers the suite {word(name)}, which is not a bundled contract.",
                "Get that suite from a source that you trust, and name it with --suite.",
            )
        if suite and name in terms.suites:
            absent += [suite.wire_name(call) for call in other.absent] if other else []
            if other != not_bundled(suite, terms.suites[name].optional, absent):
                raise Refusal(f"What the certificate says of {name} and its optional calls does not fit that suite.")
    return absent


def _check_suites(certificate: Certificate, terms: Terms, folder: Path) -> None:
    if not certificate.suites:
        raise Refusal("The certificate covers no suite.")
    for name, suite in certificate.suites.items():
        if name not in terms.suites:
            raise Refusal(f"The certificate covers the suite {word(name)}, which is no part of its plan.")
        known = [capability for capability in terms.suites[name].capabilities if capability in suite.declared]
        if suite.declared != known or suite.not_declared != terms.suites[name].all_but(known):
            raise Refusal(f"The capabilities declared and not declared for {name} are not those of that suite.")
        check_plain_file(folder / history_name(name))


def _check_tally(suite: str, claimed: Tally, judged: Judged, is_old: bool) -> None:
    """Refuses counts that the history does not bear out. An old plan's hits may differ, since models change."""
    counted = judged.tally
    for rule in claimed.hits | counted.hits:
        theirs, ours = claimed.hits.get(rule, 0), counted.hits.get(rule, 0)
        if theirs != ours and not (is_old and theirs and ours):
            raise Refusal(f"The certificate claims {theirs} hits for {word(rule)}, and the history gives {ours}.")
    for name, count in asdict(claimed).items():
        recount = getattr(counted, name)
        # These go uncounted in the rest of a trace that broke a later rule.
        is_partial = judged.later_rules and recount and name not in ("calls", "traces", "unsupported")
        if name != "hits" and count != recount and not is_partial:
            raise Refusal(
                f"The certificate claims {name} {word(count, 200)} for {suite}, "
                f"and the history gives {word(recount, 200)}."
            )


def _unchecked(certificate: Certificate, terms: Terms, judged: dict[str, Judged]) -> Iterator[str]:
    yield f"the choice of calls, since plan {terms.version} is an older plan. statecert {terms.release} can check it."
    if certificate.challenge:
        yield "that the run came after the challenge. The signature did, but the run may be older."
    for suite, one in judged.items():
        for rule in one.later_rules:
            yield f"the rest of each trace that breaks {suite}.{rule}, a rule that came after plan {terms.version}."


def _check_report(report: _ReportClaims, certificate: Certificate) -> None:
    hits = {rule: count for suite in certificate.suites.values() for rule, count in suite.tally.hits.items()}
    passed = {rule.id: rule.hits for rule in report.rules if rule.status == "passed"}
    pairs = {
        "verdict": (report.verdict, "pass"),
        "backend": (report.backend, certificate.backend),
        "level": (report.level, certificate.level),
        "seed": (report.seed, certificate.plan.seed),
        "hits": (passed, hits),
        "retries": (report.stats.retries, certificate.transport.retries),
        "accidents": (report.stats.accidents, certificate.transport.accidents),
    }
    counted = Stats(traces=sum(suite.tally.traces for suite in certificate.suites.values()))
    if certificate.transport.accidents > counted.allowed_accidents:
        raise Refusal(f"The certificate counts more accidents than the {counted.allowed_accidents:,} that are allowed.")
    for name, (reported, certified) in pairs.items():
        if reported != certified:
            raise Refusal(f"report.json and the certificate disagree about the {name}.")
