"""The options that say what a job tests."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from statecert.cli.options import Duration
from statecert.jobs.gateways import MAX_WORKERS
from statecert.transports.targets import MAX_PARALLEL

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
_FILE, _FOLDER = click.Path(dir_okay=False, path_type=Path), click.Path(file_okay=False, path_type=Path)


def _stacked(*options: _Decorator) -> _Decorator:
    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


suite_options = _stacked(
    click.option(
        "--suite",
        "suites",
        multiple=True,
        help="Test this suite: a name, or MODULE:NAME. [default: all that the target declares]",
    ),
    click.option("--level", type=click.Choice(["core", "strict"]), default="core", show_default=True),
    # A TargetCommand makes this a part of its connection.
    click.option(
        "--parallel",
        type=click.IntRange(1, MAX_PARALLEL),
        metavar="N",
        help="Stores that each worker keeps in flight. [default: 32 in all over HTTP, 4 on a distant PostgreSQL]",
    ),
)


baseline_option = click.option(
    "--baseline", type=_FILE, help="A TOML file of known failures, which do not fail the job."
)

choice_options = _stacked(
    suite_options,
    click.option("--rule", "rules", multiple=True, help="Test only this rule, as in fork.durable or durable."),
    click.option("--skip", multiple=True, help="Leave this rule out."),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**53 - 1),
        envvar="STATECERT_SEED",
        help="It decides the random traces. [default: $STATECERT_SEED, or else a random one]",
    ),
    click.option("--out", type=_FOLDER, help="Write the reports and traces here."),
    baseline_option,
)

job_options = _stacked(
    choice_options,
    click.option("--time", "seconds", type=Duration(), help="Go on for this long, as in 30s or 8h."),
    click.option(
        "--workers",
        type=click.IntRange(1, MAX_WORKERS),
        help="Processes to use on this machine. [default: 1, which may fork; or none with --tx]",
    ),
    click.option("--tx", multiple=True, metavar="GATEWAY", help="Add a pytest-xdist gateway, as in 4*ssh=host."),
    click.option("--corpus", type=_FOLDER, help="Keep findings in this folder, and run those that it holds first."),
    click.option(
        "--words", type=_FILE, help="Also send the words in this file, one to a line, as ids, keys and texts."
    ),
)
