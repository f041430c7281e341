import re
from datetime import timedelta
from pathlib import Path

import click

from statecert.certification.bundle import resource_of
from statecert.certification.demands import Demands, requirements
from statecert.certification.keys import read_public_key
from statecert.certification.plan import PLAN, checked_challenge
from statecert.certification.verifying import verify_path
from statecert.cli.options import loaded_suites_option
from statecert.suite.catalogue import Catalogue

_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


def _age(ctx: click.Context, param: click.Parameter, value: str | None) -> timedelta | None:
    if value is None:
        return None
    if parts := re.fullmatch(r"([1-9][0-9]{0,5}) ?([hdw])", value.strip()):
        return timedelta(hours=int(parts[1]) * _HOURS[parts[2]])
    raise click.BadParameter(f"{value!r} is not an age in hours, days or weeks, such as 12h, 90d or 4w.")


@click.command()
@click.argument("certificate", type=click.Path(exists=True, path_type=Path))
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
@click.option("--max-age", metavar="AGE", callback=_age, help="Refuse one that is older, as in 12h, 90d or 4w.")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@loaded_suites_option
def verify(
    certificate: Path,
    key_file: Path,
    required: tuple[str, ...],
    suites: Catalogue,
    challenge: str | None,
    artifact: Path | None,
    max_age: timedelta | None,
    as_json: bool,
) -> int:
    """Check a certificate, with no backend and no network.

    CERTIFICATE is its folder, or a zip or tar file of that.

    It checks the signature and the hashes, judges every recorded call again, and counts the hits again.
    For the current plan, it also checks that the calls are the plan's.
    A suite that is not a bundled contract must be named with --suite.

    Exit codes: 0 everything holds, 1 the evidence is refused, 2 error.
    """
    key = read_public_key(key_file)
    build = resource_of(artifact) if artifact else None
    plan = PLAN.including(suites)
    demands = Demands(requirements([*required, *suites.named], plan), checked_challenge(challenge), build, max_age)
    verdict = verify_path(certificate, key, demands, plan)
    click.echo(verdict.as_json() if as_json else verdict.as_text())
    return 0 if verdict.certificate else 1
