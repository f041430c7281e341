from typing import Any

import click

from statecert.cli.job_options import job_options
from statecert.cli.jobs import do_job
from statecert.cli.options import TargetCommand, verbose_option
from statecert.generate.plan import DEFAULT


@click.command(cls=TargetCommand)
@job_options
@verbose_option
def run(**options: Any) -> int:
    """Test a backend, and show the shortest trace for each rule that it breaks.

    TARGET is memory (the default), sqlite, postgresql://..., http(s)://... or package.module:factory.
    A COMMAND after `--` is a stdio adapter.
    """
    return do_job(plan=DEFAULT, **options)
