"""The `statecert` command. Each subcommand is the function of its name, in the module of its name."""

import importlib
import signal
import sys
import traceback

import click

from statecert.errors import SetupError

COMMANDS = ("run", "fuzz", "repro", "rules", "selftest", "init", "serve", "merge", "keygen", "certify", "verify")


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
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(_exit_code())


def _exit_code() -> int:
    # Exit 1 means that a rule is broken, so nothing else may end with it.
    try:
        return statecert.main(prog_name="statecert", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
    except SetupError as error:
        from statecert.reports.text import printable

        click.echo(f"Error: {printable(str(error))}", err=True)
    except (click.Abort, KeyboardInterrupt):
        click.echo("Stopped.", err=True)
        return 3
    except SystemExit as exit:
        # Click exits 1 when stdout is a closed pipe.
        return 2 if exit.code == 1 else int(exit.code or 0)
    except Exception:
        traceback.print_exc()
        click.echo("statecert itself crashed, which says nothing about the backend. Please report it.", err=True)
    return 2
