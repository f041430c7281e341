import textwrap

import click

from statecert.cli.options import loaded_suites_option
from statecert.jobs.selection import matching
from statecert.suite.catalogue import CONTRACTS, Catalogue
from statecert.suite.releases import every_rule_of
from statecert.transports.importing import is_reference


@click.command()
@click.argument("rule", required=False)
@loaded_suites_option
def rules(rule: str | None, suites: Catalogue) -> None:
    """List the rules, those of one suite, or explain one. A suite is a name, or package.module:NAME."""
    if rule and (rule in suites or is_reference(rule)):
        suites.add([rule])
        rule = None
    listed = [suites[name] for name in suites.named] or suites.mentioned_by([rule] if rule else [])
    # An upgrade's rules are the same for every suite, so they are explained but not listed.
    catalogue = {
        key: found for suite in listed for key, found in (every_rule_of(suite) if rule else suite.rules).items()
    }
    chosen = matching(rule, catalogue) if rule else catalogue
    for rule_id, found in catalogue.items():
        if rule_id in chosen:
            click.echo(f"{rule_id}  ({found.level}{f', needs {found.needs}' if found.needs else ''})")
            for text in filter(None, [found.statement, found.effect and f"If not ({found.harm}): {found.effect}"]):
                click.echo(textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    "))
    if not rule and not suites.named and (others := [name for name in suites if name not in CONTRACTS]):
        click.echo(f"\nOther suites are installed: {', '.join(others)}. `statecert rules NAME` lists the rules of one.")
