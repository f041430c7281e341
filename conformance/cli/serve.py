import contextlib
import sys

import click

from statecert.cli.claims import claim_options
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.factories import find_factory, make_backend
from statecert.transports.importing import is_reference
from statecert.transports.stdio_server import StdioServer, claim_stdout, telling_the_client


@click.command(params=claim_options())
@click.argument("target")
@click.option("--stdio", is_flag=True, help="Speak the protocol on stdin and stdout.")
@click.option("--port", type=click.IntRange(0, 65535), help="Speak it over HTTP on this port; 0 picks a free one.")
@click.option("--host", help="The address to listen on. There is no authentication.  [default: 127.0.0.1]")
@click.option(
    "--suite", "suites", multiple=True, metavar="MODULE:NAME", help="Load this suite, which is not installed."
)
def serve(
    target: str, suites: tuple[str, ...], stdio: bool, port: int | None, host: str | None, durable: bool, shared: bool
) -> None:
    """Serve a Python backend as an adapter.

    TARGET is memory, sqlite, postgresql://... or package.module:factory.
    """
    if stdio == (port is not None):
        raise click.UsageError("Say how to serve: either --stdio or --port N.")
    if port is not None:
        _serve_http(_dispatcher(target, suites, durable, shared), host or "127.0.0.1", port)
    elif host is not None:
        raise click.UsageError("--host goes with --port.")
    else:
        output = claim_stdout()
        with telling_the_client(output):
            dispatcher = _dispatcher(target, suites, durable, shared)
        StdioServer(dispatcher, output).serve(sys.stdin.buffer)


def _dispatcher(target: str, suites: tuple[str, ...], durable: bool, shared: bool) -> Dispatcher:
    is_bundled = not is_reference(target) or target.startswith("statecert.bugs:")
    if is_bundled and not (suites or durable or shared):
        return Dispatcher(make_backend(find_factory(target)))
    # Imported here, since they would slow the start that follows every kill.
    from statecert.suites import Catalogue
    from statecert.transports.targets import claims_of

    catalogue = Catalogue(suites)
    backend = catalogue.find_backend(target, claims_of(durable, shared)).backend
    return Dispatcher(backend, catalogue.interfaces_for(backend))


def _serve_http(dispatcher: Dispatcher, host: str, port: int) -> None:
    # Imported here, since a stdio adapter is started again after every kill.
    from statecert.transports.http_server import application, listen, server_for

    server = server_for(application(dispatcher))
    listener, url = listen(host, port)
    # Being told to stop is how a server ends well.
    with listener, contextlib.suppress(KeyboardInterrupt):
        click.echo(f"Listening on {url}")
        server.run([listener])
