"""`statecert init`: write a starter adapter."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

import click

from statecert.errors import SetupError

TEMPLATE_SUFFIX = ".tmpl"

# Each starter's README gives the same commands.
NEXT_COMMANDS = {
    "python": ["statecert run -- python3 adapter.py"],
    "node": ["statecert run -- node adapter.mjs"],
    "go": ["go build -o adapter .", "statecert run -- ./adapter"],
    "rust": ["cargo build --target-dir target", "statecert run -- target/debug/adapter"],
}


@click.command()
@click.argument("language", type=click.Choice(list(NEXT_COMMANDS)))
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def init(language: str, directory: Path) -> None:
    """Write a starter adapter into DIR.

    The adapter runs at once against a sample registry. Its lines marked BACKEND show where
    your own code goes. DIR is created if need be, and no file is ever overwritten.
    """
    starter = dict(_templates(files("statecert") / "starters" / language, directory))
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
    for command in [_change_directory_command(directory), *NEXT_COMMANDS[language]]:
        click.echo(f"  {command}")


def _templates(source: Traversable, destination: Path) -> Iterator[tuple[Path, bytes]]:
    for entry in sorted(source.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _templates(entry, destination / entry.name)
        elif entry.name.endswith(TEMPLATE_SUFFIX):
            yield destination / entry.name.removesuffix(TEMPLATE_SUFFIX), entry.read_bytes()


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
