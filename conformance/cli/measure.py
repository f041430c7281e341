import math
from pathlib import Path

import click
from msgspec import convert

from statecert.cli.options import python_option
from statecert.frameworks.growth import growth_of_target
from statecert.frameworks.stores import find_backend
from statecert.jobs.elsewhere import checked_reference
from statecert.reports.folder import make_folder
from statecert.reports.growth import check_growth_folder, show_growth, write_growth
from statecert.reports.growth_data import Growth
from statecert.suite.catalogue import Catalogue
from statecert.transports.importing import is_reference
from statecert.transports.launchers import Interpreter
from statecert.transports.orders import MEASURE


@click.command(params=[python_option()])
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
def measure(target: str, turns: tuple[int, ...], out: Path | None, python: str | None) -> int:
    """Show how a framework's store grows with a conversation, beside the framework's own.

    TARGET is package.module:factory. The store must keep its data in memory, or in the `folder` that it is given.
    """
    # The factory may change the working folder.
    if out := out and out.absolute():
        make_folder(out)
        check_growth_folder(out)
    lengths = sorted(set(turns))
    if python:
        launcher = Interpreter(checked_reference(target), python=python)
        growth = convert(launcher.ask(MEASURE, {"turns": lengths}, math.inf, keeps_log=False), Growth)
    else:
        found = find_backend(target, (), Catalogue()) if is_reference(target) else None
        growth = growth_of_target(target, found, lengths)
    click.echo(show_growth(growth))
    if out:
        write_growth(growth, out)
    return 0
