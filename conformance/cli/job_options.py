"""The options that say what a job tests."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from statecert.cli.options import Duration

F = TypeVar("F", bound=Callable[..., Any])


def _stacked(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def suite_options(function: F) -> F:
    return _stacked(
        click.option(
            "--suite", "suites", multiple=True, help="Test this suite. [default: all that the target declares]"
        ),
        click.option("--level", type=click.Choice(["core", "strict"]), default="core", show_default=True),
    )(function)


def job_options(function: F) -> F:
    return _stacked(
        suite_options,
        click.option("--rule", "rules", multiple=True, help="Test only this rule, as in fork.durable or durable."),
        click.option("--skip", multiple=True, help="Leave this rule out."),
        click.option("--seed", type=click.IntRange(0, 2**53 - 1), help="[default: a random one]"),
        click.option("--time", "seconds", type=Duration(), help="Go on for this long, as in 30s or 8h."),
        click.option(
            "--out", type=click.Path(file_okay=False, path_type=Path), help="Write the reports and traces here."
        ),
    )(function)
