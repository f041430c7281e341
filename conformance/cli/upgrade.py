from typing import Any

import click

from statecert.cli.job_options import choice_options
from statecert.cli.jobs import do_job
from statecert.cli.options import verbose_option
from statecert.cli.release_options import ReleasesCommand
from statecert.generate.plan import DEFAULT
from statecert.jobs.upgrading import Upgrade


@click.command(cls=ReleasesCommand)
@click.option("--rollback", is_flag=True, help="Also go back to the old release after the upgrade.")
@click.option("--mixed", is_flag=True, help="Also have both releases serve one store in turns.")
@choice_options
@verbose_option
def upgrade(
    old: str | None, migrate: str | None, reset: str | None, rollback: bool, mixed: bool, **options: Any
) -> int:
    """Test that what an old release of a store wrote is all there in the new one.

    TARGET is package.module:factory, sqlite or postgresql://..., and must work in both releases.
    """
    if old is None:
        raise click.UsageError("Name the old release with --from, as in --from google-adk==1.16.0.")
    asked = Upgrade(old=old, migrate=migrate, reset=reset, rollback=rollback, mixed=mixed)
    return do_job(plan=DEFAULT, upgrade=asked, seconds=None, workers=None, tx=(), **options)
