"""The `statecert` command. Each subcommand is the function of its name, in the module of its name."""

import importlib
import itertools
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable

import click

from statecert.deadlines import STOP_SIGNALS
from statecert.errors import SetupError
from statecert.jobs.leaked_threads import exit_despite_leaked_threads
from statecert.jobs.streams import outlast_readers
from statecert.reports.text import printable

COMMANDS = (
    "run",
    "fuzz",
    "repro",
    "rules",
    "selftest",
    "init",
    "serve",
    "merge",
    "baseline",
    "keygen",
    "certify",
    "verify",
)
_ECHO_SECONDS = 1.0


class _LazyGroup(click.Group):
    """Imports only the command that is run: `serve` is started again after every kill."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"statecert.cli.{cmd_name}"), cmd_name)
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="statecert")
def statecert() -> None:
    """Test the state behind an AI agent runtime against a contract.

    Exit codes: 0 pass, 1 fail, 2 error, 3 incomplete.
    """


def main() -> None:
    _interrupt_on_signals()
    outlast_readers()
    if _may_run_a_python_backend(sys.argv[1:]):
        from statecert.cli.supervisor import supervised

        code = _exit_code(lambda: supervised(lambda: _exit_code(_command)))
    else:
        code = _exit_code(_command)
    exit_despite_leaked_threads(code)
    sys.exit(code)


def _interrupt_on_signals() -> None:
    """A signal to the process group comes again through a supervisor, and must not cut the cleaning up short."""
    quiet_until = 0.0  # A Deadline would start a thread, and a process must have none when it forks.

    def interrupt(*_: object) -> None:
        nonlocal quiet_until
        if time.monotonic() >= quiet_until:
            quiet_until = time.monotonic() + _ECHO_SECONDS
            raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)


def _may_run_a_python_backend(arguments: list[str]) -> bool:
    """`serve` gives no verdict, and whoever kills it means the very process that holds the store."""
    own = itertools.takewhile("--".__ne__, arguments)
    return arguments[:1] != ["serve"] and any(re.fullmatch(r"[\w.]+:[\w.]+", word) for word in own)


def _command() -> int:
    return statecert.main(prog_name="statecert", standalone_mode=False) or 0


def _exit_code(command: Callable[[], int]) -> int:
    # Exit 1 means that a rule is broken, so nothing else may end with it.
    try:
        return command()
    except click.ClickException as error:
        error.show()
    except SetupError as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        return 3
    except Exception:
        traceback.print_exc()
        click.echo("statecert itself crashed, which says nothing about the backend. Please report it.", err=True)
    return 2
