from pathlib import Path

import click

from statecert.certification.bundle import resource_of
from statecert.certification.demands import Demands, requirements
from statecert.certification.keys import fingerprint, read_public_key
from statecert.certification.plan import PLAN, checked_challenge
from statecert.certification.refusal import Refusal
from statecert.certification.verifying import verify_folder
from statecert.cli.options import loaded_suites_option
from statecert.reports.certificate import show_certificate
from statecert.reports.text import printable
from statecert.suites import Catalogue


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--key", "key_file", required=True, type=Path, metavar="FILE.pub", help="The signer's public key.")
@click.option(
    "--require",
    "required",
    multiple=True,
    metavar="NAME,...",
    help="A suite, a level or a capability that the certificate must cover, as in fork,strict,durable. "
    "With current-plan, one of an older plan is refused.",
)
@click.option("--challenge", help="The challenge that the certificate must be for.")
@click.option("--artifact", type=Path, metavar="FILE", help="The build that the certificate must be for.")
@loaded_suites_option
def verify(
    folder: Path,
    key_file: Path,
    required: tuple[str, ...],
    suites: Catalogue,
    challenge: str | None,
    artifact: Path | None,
) -> int:
    """Check a certificate, with no backend and no network.

    It checks the signature and the hashes, judges every recorded call again, and counts the hits again.
    For the current plan, it also checks that the calls are the plan's.
    A suite that is not a bundled contract must be named with --suite.

    Exit codes: 0 everything holds, 1 the evidence is refused, 2 error.
    """
    key = read_public_key(key_file)
    build = resource_of(artifact) if artifact else None
    plan = PLAN.including(suites)
    demands = Demands(requirements([*required, *suites.named], plan), checked_challenge(challenge), build)
    try:
        certificate, unchecked = verify_folder(folder, key, demands, plan)
    except Refusal as refusal:
        click.echo(printable(f"REFUSED: {refusal}"))
        return 1
    click.echo(f"VERIFIED\n{show_certificate(certificate, fingerprint(key), unchecked)}")
    return 0
