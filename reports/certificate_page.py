"""The certificate as a page to print."""

from collections.abc import Mapping

from statecert.reports.certificate import SELF_ATTESTATION, Certificate
from statecert.reports.templating import render


def certificate_page(certificate: Certificate, key: str, meanings: Mapping[str, str]) -> str:
    """`key` is the fingerprint of the key that signs it. `meanings` has the sentence of each rule, by its id."""
    return render("certificate.html.j2", certificate=certificate, key=key, meanings=meanings, trust=SELF_ATTESTATION)
