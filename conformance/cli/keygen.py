from pathlib import Path

import click

from statecert.certification.keys import fingerprint, generate_pair, public_path
from statecert.reports.text import printable


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
def keygen(file: Path) -> None:
    """Make an Ed25519 key pair: FILE signs certificates, and FILE.pub verifies them.

    Only its owner can read FILE. Neither file is ever overwritten.
    """
    key = generate_pair(file)
    click.echo(printable(f"Private key: {file}\nPublic key:  {public_path(file)}"))
    click.echo(f"Fingerprint: sha256:{fingerprint(key)}")
