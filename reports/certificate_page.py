"""The certificate as a page to print."""

from statecert.reports.certificate import SELF_ATTESTATION, Certificate
from statecert.reports.templating import render


def certificate_page(certificate: Certificate, key: str) -> str:
    """`key` is the fingerprint of the key that signs it."""
    return render("certificate.html.j2", certificate=certificate, key=key, trust=SELF_ATTESTATION)
