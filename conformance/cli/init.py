"""`statecert init`: write a starter adapter."""

from __future__ import annotations

import os
import shlex
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from statecert.errors import SetupError
from statecert.frameworks.interfaces import interface_for
from statecert.reports.text import printable
from statecert.scaffold.starter import LANGUAGES, starter_files
from statecert.suite.catalogue import find_suite
from statecert.transports.importing import is_reference


@click.command()
@click.argument("language", type=click.Choice(list(LANGUAGES)))
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--suite", "suites", metavar="SUITE", multiple=True, help="Start on this suite: a name, or MODULE:NAME.")
def init(language: str, directory: Path, suites: tuple[str, ...]) -> None:
    """Write a starter adapter into DIR.

    With --suite, it has each call of that suite, typed, and answering "not implemented" until you
    write it. Without, it runs at once against a sample registry, and its lines marked BACKEND show
    where your own code goes. DIR is created if need be, and no file is ever overwritten.
    """
    if len(suites) > 1:
        raise SetupError("A starter is for one suite.", "Run init once for each, with a folder of its own.")
    suite = find_suite(suites[0]) if suites else None
    run = _run_command(suites[0], directory) if suites else "statecert run"
    commands = [*LANGUAGES[language].build, f"{run} -- {LANGUAGES[language].adapter_command}"]
    starter = {directory / path: content for path, content in starter_files(language, suite, commands).items()}
    _refuse_conflicts(list(starter))
    try:
        _write_all_or_nothing(starter)
    except OSError as error:
        raise SetupError(
            f"Cannot write {error.filename or directory}: {error.strerror}.",
            "Choose a folder that you can write to.",
        ) from error

    for path in starter:
        click.echo(f"wrote {click.format_filename(path)}")
    click.echo("\nNext:")
    for command in [_change_directory_command(directory), *commands]:
        click.echo(f"  {command}")
    if suite and (interface := interface_for(suite.name)):
        click.echo(f"\nA {interface.name} in Python needs no adapter: statecert run my_package:make_store")


def _run_command(suite: str, directory: Path) -> str:
    """Returns the command to run from `directory`, where a suite of the working folder has another name."""
    if not is_reference(suite):
        return "statecert run"
    place, _, name = suite.rpartition(":")
    back, setting = os.path.relpath(Path.cwd(), os.path.realpath(directory)), ""
    if place.endswith(".py") and os.path.isfile(place):
        place = os.path.relpath(os.path.realpath(place), os.path.realpath(directory))
    elif back != "." and (file := _in_working_folder(place)):
        if all((folder / "__init__.py").exists() for folder in file.parents[:-1]):
            place = os.path.join(back, file)
        else:  # A path does not say where a namespace package begins.
            setting = f"PYTHONPATH={shlex.quote(back)} "
    return printable(f"{setting}statecert run --suite {shlex.quote(f'{place}:{name}')}")


def _in_working_folder(module: str) -> Path | None:
    stem = Path(*module.split("."))
    files = (stem.with_suffix(".py"), stem / "__init__.py")
    return next((file for file in files if str(file.absolute()) == sys.modules[module].__file__), None)


def _refuse_conflicts(paths: list[Path]) -> None:
    # lexists, because a dangling link is in the way too.
    folders = {folder for path in paths for folder in path.parents}
    conflicts = [path for path in paths if os.path.lexists(path)]
    conflicts += [path for path in folders if os.path.lexists(path) and not os.path.isdir(path)]
    if conflicts:
        raise SetupError(
            f"Nothing was written. In the way: {', '.join(sorted(map(str, conflicts)))}.",
            "Choose a new or empty folder.",
        )


def _write_all_or_nothing(contents: dict[Path, bytes]) -> None:
    with ExitStack() as undo:
        for path, content in contents.items():
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir()
                    undo.callback(_remove_if_empty, folder)
            # "x" also spares a file that appeared after the check.
            with path.open("xb") as file:
                undo.callback(path.unlink, missing_ok=True)
                file.write(content)
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _change_directory_command(directory: Path) -> str:
    name = click.format_filename(directory)
    # `cd` would read a leading dash as an option.
    return shlex.join(["cd", f"./{name}" if name.startswith("-") else name])
