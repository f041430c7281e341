from pathlib import Path

import click

from statecert.certification.keys import fingerprint, generate_pair, public_path
from statecert.cli.passphrase import VARIABLE, passphrase_for
from statecert.reports.text import printable


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, readable=False, path_type=Path))
@click.option("--passphrase", is_flag=True, help=f"Encrypt FILE. The passphrase is asked for, or read from {VARIABLE}.")
def keygen(file: Path, passphrase: bool) -> None:
    """Make an Ed25519 key pair: FILE signs certificates, and FILE.pub verifies them.

    Only its owner can read FILE. Neither file is ever overwritten.
    """
    key = generate_pair(file, passphrase_for(file, is_new=True)() if passphrase else b"")
    click.echo(printable(f"Private key: {file}\nPublic key:  {public_path(file)}"))
    click.echo(f"Fingerprint: sha256:{fingerprint(key)}")
