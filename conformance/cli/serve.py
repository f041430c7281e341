import contextlib
import sys
from typing import TYPE_CHECKING, cast

import click

from statecert.cli.claims import claim_options
from statecert.protocol.backend import Backend
from statecert.store_worker import load
from statecert.transports.dispatcher import Dispatcher
from statecert.transports.orders import Order, claims_of
from statecert.transports.stdio.server import StdioServer, claim_stdout, telling_the_client

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_PROCESSES = 128
_CHECK_SECONDS = 5.0


class _ServeCommand(click.Command):
    """A command whose callback gets the words after `--` as `command`."""

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["command"] = tuple(args[split + 1 :])
        return rest


@click.command(cls=_ServeCommand, params=claim_options())
@click.argument("target", required=False)
@click.option("--stdio", is_flag=True, help="Speak the protocol on stdin and stdout.")
@click.option("--port", type=click.IntRange(0, 65535), help="Speak it over HTTP on this port; 0 picks a free one.")
@click.option("--host", help="The address to listen on. There is no authentication.  [default: 127.0.0.1]")
@click.option(
    "--suite", "suites", multiple=True, metavar="MODULE:NAME", help="Load this suite, which is not installed."
)
@click.option(
    "--processes", type=click.IntRange(1), help=f"The most copies of COMMAND to run at once.  [default: {_PROCESSES}]"
)
def serve(
    target: str | None,
    command: tuple[str, ...],
    suites: tuple[str, ...],
    stdio: bool,
    port: int | None,
    host: str | None,
    processes: int | None,
    durable: bool,
    shared: bool,
    disposable: bool,
) -> None:
    """Serve a Python backend as an adapter, or put a stdio adapter behind HTTP.

    TARGET is memory, sqlite, postgresql://... or package.module:factory.
    COMMAND starts a stdio adapter. It runs once for each store that is open, and --port defaults to 0.
    """
    if bool(target) == bool(command):
        raise click.UsageError("Give either a TARGET, or the command of a stdio adapter after `--`.")
    order = Order(target or "", claims_of(durable, shared), suites, is_guarded=not disposable)
    if not target:
        if stdio or durable or shared:
            raise click.UsageError("--stdio, --durable and --shared go with a TARGET, and not with a command.")
        _serve_http(_bridge(command, suites, processes or _PROCESSES), host, port or 0)
    elif processes:
        raise click.UsageError("--processes goes with a command after `--`.")
    elif stdio == (port is not None):
        raise click.UsageError("Say how to serve: either --stdio or --port N.")
    elif port is not None:
        # HTTP is imported only where it is used, since a stdio adapter is started again after every kill.
        from statecert.transports.http.server import application

        _serve_http(application(_dispatcher(order)), host, port)
    elif host is not None:
        raise click.UsageError("--host goes with --port.")
    else:
        output = claim_stdout()
        with telling_the_client(output):
            dispatcher = _dispatcher(order)
        StdioServer(dispatcher, output).serve(sys.stdin.buffer)


def _dispatcher(order: Order) -> Dispatcher:
    found, dispatcher = load(order)
    if found.bound and order.is_guarded:
        found.bound.check(_CHECK_SECONDS)
        click.get_current_context().with_resource(found.bound.guard())
    return dispatcher


def _bridge(command: tuple[str, ...], suites: tuple[str, ...], processes: int) -> "ASGIApp":
    from statecert.suite.catalogue import Catalogue
    from statecert.transports.http.bridge import Bridge
    from statecert.transports.http.server import application

    catalogue = Catalogue(suites)
    bridge = Bridge(command, processes)
    # The dispatcher only checks requests here, for which it needs no more of a backend than its suites.
    declared = cast(Backend, bridge)
    return application(Dispatcher(declared, catalogue.interfaces_for(declared)), bridge)


def _serve_http(app: "ASGIApp", host: str | None, port: int) -> None:
    from statecert.transports.http.server import listen, server_for

    server = server_for(app)
    listener, url = listen(host or "127.0.0.1", port)
    # Being told to stop is how a server ends well.
    with listener, contextlib.suppress(KeyboardInterrupt):
        click.echo(f"Listening on {url}")
        server.run([listener])
