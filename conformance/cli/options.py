"""The arguments that name a target, which several commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from statecert.cli.claims import claim_options
from statecert.jobs.elsewhere import use_interpreter
from statecert.jobs.resolving import Connection
from statecert.suite.catalogue import Catalogue

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
_MAX_SECONDS = 30 * 24 * 3600


class Duration(click.ParamType):  # type: ignore[type-arg]  # It is generic only from Click 8.4.
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        parts = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|s|m|h|)", str(value).strip(), re.ASCII)
        if not parts or not 0 < float(parts[1]) * _UNITS[parts[2]] <= _MAX_SECONDS:
            self.fail(f"{value!r} is not a duration such as 500ms, 30s, 10m or 8h.", param, ctx)
        return float(parts[1]) * _UNITS[parts[2]]


verbose_option = click.option("--verbose", "-v", is_flag=True, help="Show the status and the hits of each rule.")


def _use_python(ctx: click.Context, param: click.Parameter, python: str | None) -> str | None:
    if python is not None:
        use_interpreter(python)
    return python


def python_option() -> click.Option:
    purpose = "Run the target in this interpreter, which needs the store and its framework, but not statecert."
    # It is eager, since --suite imports a module that may need that interpreter's libraries.
    return click.Option(["--python"], metavar="PATH", is_eager=True, callback=_use_python, help=purpose)


suites_option = click.option(
    "--suite",
    "suites",
    multiple=True,
    metavar="MODULE:NAME",
    callback=lambda ctx, param, named: Catalogue(named),
    help="Load this suite, which is not installed.",
)
_libraries_option = click.option(
    "--python",
    metavar="PATH",
    is_eager=True,
    expose_value=False,
    callback=_use_python,
    help="Let the module of a suite import the libraries of this interpreter.",
)


def loaded_suites_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --suite and --python to a command that has no target."""
    return suites_option(_libraries_option(command))


class TargetCommand(click.Command):
    """A command whose callback gets `connection` in place of TARGET, the adapter after `--` and their options."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params += [
            click.Argument(["target"], required=False),
            click.Option(
                ["--timeout"], type=Duration(), default="5s", show_default=True, help="The deadline of a call."
            ),
            click.Option(
                ["--wire-log"],
                type=click.Path(dir_okay=False, path_type=Path),
                help="Write every request and reply to this file.",
            ),
            click.Option(
                ["--header", "headers"],
                multiple=True,
                metavar="'NAME: VALUE'",
                help="Send this header to an HTTP target. STATECERT_HEADERS holds more, one to a line.",
            ),
            click.Option(["--ca-file"], metavar="FILE", help="Trust these certificates, and no others, for HTTPS."),
            click.Option(["--client-cert"], metavar="FILE", help="Show this certificate to an HTTPS target."),
            click.Option(["--client-key"], metavar="FILE", help="Its private key, unless that is in the same file."),
            click.Option(["--proxy"], metavar="URL", help="Reach an HTTP target through this proxy."),
            python_option(),
            *claim_options(),
        ]

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        if split == len(args) - 1:
            raise click.UsageError("No command follows `--`. Give the one that starts the adapter.", ctx)
        try:
            rest = super().parse_args(ctx, args[:split])
        except click.UsageError as error:
            if "unexpected extra argument" in error.message:
                hint = "There are too many arguments. The command of a stdio adapter goes after `--`."
                raise click.UsageError(hint, ctx) from None
            raise
        own = {name: ctx.params.pop(name) for name in Connection.__struct_fields__ if name in ctx.params}
        # A Python backend may change the working folder before the log is opened.
        own["wire_log"] = own["wire_log"] and own["wire_log"].absolute()
        ctx.params["connection"] = Connection(command=tuple(args[split + 1 :]), **own)
        return rest
