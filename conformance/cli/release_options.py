"""The options that name two releases of a target, which `upgrade` and `repro` share."""

from typing import Any

import click

from statecert.cli.options import TargetCommand
from statecert.jobs.elsewhere import use_interpreter
from statecert.jobs.environments import interpreter_of
from statecert.transports.releases import NEW, in_release

_UNUSED_IN_AN_UPGRADE = ("headers", "ca_file", "client_cert", "client_key", "proxy", "parallel", "durable", "shared")


def release_options() -> list[click.Option]:
    return [
        click.Option(
            ["--from", "old"],
            metavar="OLD",
            help="The old release: an interpreter, a requirements file, or requirements such as google-adk==1.16.0.",
        ),
        click.Option(
            ["--migrate"],
            metavar="COMMAND",
            help="Run this shell command on each store between the releases. {folder} stands for the store's folder.",
        ),
        click.Option(
            ["--reset"],
            metavar="COMMAND",
            help="Run this shell command before each store, to empty a server's database.",
        ),
    ]


class ReleasesCommand(TargetCommand):
    """A TargetCommand whose --python names the new release, in any form that --from takes."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params[:0] = release_options()
        for param in self.params:
            if isinstance(param, click.Option):
                param.hidden |= param.name in _UNUSED_IN_AN_UPGRADE
                if param.name == "python":
                    param.metavar, param.callback = "NEW", _new_release
                    param.help = "The new release, in any form that --from takes. [default: this interpreter]"


def _new_release(ctx: click.Context, param: click.Parameter, release: str | None) -> str | None:
    with in_release(NEW):
        return None if release is None else use_interpreter(interpreter_of(release))
