from pathlib import Path

import click

from statecert.errors import SetupError
from statecert.frameworks.disposable import DataOutsideError
from statecert.frameworks.growth import growth_of
from statecert.frameworks.interfaces import interface_for
from statecert.frameworks.stores import find_backend
from statecert.reports.folder import make_folder
from statecert.reports.growth import check_growth_folder, show_growth, write_growth
from statecert.reports.text import printable
from statecert.suite.catalogue import Catalogue
from statecert.transports.factories import find_factory
from statecert.transports.importing import is_reference

_CALL_SECONDS = 5.0


@click.command()
@click.argument("target")
@click.option(
    "--turns",
    type=click.IntRange(1, 100_000),
    multiple=True,
    default=(10, 100, 1000),
    show_default=True,
    help="A length of conversation to measure. Give it once for each.",
)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write growth.json and growth.html here.")
def measure(target: str, turns: tuple[int, ...], out: Path | None) -> int:
    """Show how a framework's store grows with a conversation, beside the framework's own.

    TARGET is package.module:factory. The store must keep its data in memory, or in the `folder` that it is given.
    """
    # The factory may change the working folder.
    if out := out and out.absolute():
        make_folder(out)
        check_growth_folder(out)
    found = find_backend(target, (), Catalogue()) if is_reference(target) else None
    interface = interface_for(next(iter(found.backend.suites))) if found and found.script else None
    if not (found and found.bound and interface):
        raise SetupError(f"{target} is not a framework's store.", "Name a factory of one, as package.module:factory.")
    try:
        found.bound.check(_CALL_SECONDS)
        growth = growth_of(find_factory(target), interface, sorted(set(turns)), _say)
    except DataOutsideError as error:
        advice = "Only the folder is measured. Have the factory take `folder`, and keep its files there."
        raise SetupError(error.cause.partition("\n")[0], advice) from None
    click.echo(show_growth(growth))
    if out:
        write_growth(growth, out)
    return 0


def _say(line: str) -> None:
    click.echo(printable(line), err=True)
