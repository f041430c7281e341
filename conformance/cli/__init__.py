"""The `statecert` command. Each subcommand is the function of its name, in the module of its name."""

import faulthandler
import importlib
import sys
import traceback

import click

from statecert.deadlines import STOP_SIGNALS
from statecert.errors import SetupError
from statecert.jobs.streams import outlast_readers
from statecert.jobs.supervisor import exit_despite_leaked_threads, interrupt_on, settle, supervise
from statecert.reports.text import printable

COMMANDS = (
    "run",
    "fuzz",
    "upgrade",
    "repro",
    "measure",
    "rules",
    "selftest",
    "init",
    "serve",
    "merge",
    "compare",
    "baseline",
    "keygen",
    "certify",
    "verify",
)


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
    interrupt_on(STOP_SIGNALS)
    outlast_readers()
    code = _exit_code()
    settle(code)
    exit_despite_leaked_threads(code)
    sys.exit(code)


def _exit_code() -> int:
    # Exit 1 means that a rule is broken, so nothing else may end with it.
    try:
        # `serve` gives no verdict, and whoever kills it means the very process that holds the store.
        if sys.argv[1:2] != ["serve"]:
            supervise()
            faulthandler.enable(all_threads=False)
        return statecert.main(prog_name="statecert", standalone_mode=False) or 0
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
