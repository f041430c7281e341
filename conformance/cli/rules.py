import textwrap

import click

from statecert.jobs.selection import matching
from statecert.reports.catalogue import marks
from statecert.suites import SUITES


@click.command()
@click.argument("rule", required=False)
def rules(rule: str | None) -> None:
    """List the rules, those of one suite, or explain one."""
    catalogue = {rule_id: found for suite in SUITES.values() for rule_id, found in suite.rules.items()}
    chosen = catalogue if rule is None else SUITES[rule].rules if rule in SUITES else matching(rule, catalogue)
    for rule_id, found in catalogue.items():
        if rule_id in chosen:
            click.echo(f"{rule_id}  ({marks(found)})")
            click.echo(textwrap.fill(found.statement, 100, initial_indent="    ", subsequent_indent="    "))
