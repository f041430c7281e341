from typing import Any

import click

from statecert.cli.job_options import job_options
from statecert.cli.jobs import do_job
from statecert.cli.options import TargetCommand, verbose_option
from statecert.generate.plan import FUZZ

_DEFAULT_SECONDS = 60.0


@click.command(cls=TargetCommand)
@job_options
@verbose_option
def fuzz(seconds: float | None, **options: Any) -> int:
    """Explore a backend for a given time (one minute by default), with larger inputs than `run` sends.

    It takes the targets and options of `run`. Ctrl-C or SIGTERM ends it early, with a report.
    """
    return do_job(plan=FUZZ, seconds=seconds or _DEFAULT_SECONDS, **options)
