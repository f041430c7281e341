import sys

import click

from statecert.transports.factories import find_factory, make_backend
from statecert.transports.stdio_server import StdioServer, claim_stdout


@click.command()
@click.argument("target")
@click.option("--stdio", is_flag=True, help="Speak the protocol on stdin and stdout.")
def serve(target: str, stdio: bool) -> None:
    """Serve a Python backend as an adapter."""
    if not stdio:
        raise click.UsageError("Say how to serve: --stdio.")
    output = claim_stdout()
    StdioServer(make_backend(find_factory(target)), output).serve(sys.stdin.buffer)
