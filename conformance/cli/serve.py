import contextlib
import sys

import click

from statecert.transports.dispatcher import Dispatcher
from statecert.transports.factories import find_factory, make_backend
from statecert.transports.stdio_server import StdioServer, claim_stdout


@click.command()
@click.argument("target")
@click.option("--stdio", is_flag=True, help="Speak the protocol on stdin and stdout.")
@click.option("--port", type=click.IntRange(0, 65535), help="Speak it over HTTP on this port; 0 picks a free one.")
@click.option("--host", help="The address to listen on. There is no authentication.  [default: 127.0.0.1]")
def serve(target: str, stdio: bool, port: int | None, host: str | None) -> None:
    """Serve a Python backend as an adapter.

    TARGET is memory, sqlite, postgresql://... or package.module:factory.
    """
    if stdio == (port is not None):
        raise click.UsageError("Say how to serve: either --stdio or --port N.")
    if port is not None:
        _serve_http(target, host or "127.0.0.1", port)
    elif host is not None:
        raise click.UsageError("--host goes with --port.")
    else:
        output = claim_stdout()
        StdioServer(Dispatcher(make_backend(find_factory(target))), output).serve(sys.stdin.buffer)


def _serve_http(target: str, host: str, port: int) -> None:
    # Imported here, since a stdio adapter is started again after every kill.
    from statecert.transports.http_server import application, listen, server_for

    server = server_for(application(Dispatcher(make_backend(find_factory(target)))))
    listener, url = listen(host, port)
    # Being told to stop is how a server ends well.
    with listener, contextlib.suppress(KeyboardInterrupt):
        click.echo(f"Listening on {url}")
        server.run([listener])
