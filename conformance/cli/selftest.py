import statistics

import click

from statecert.bugs import bank
from statecert.bugs.planting import Bug
from statecert.errors import SetupError
from statecert.reports.result import EXIT_CODES
from statecert.selftest import Catch, hunt


@click.command()
@click.argument("names", nargs=-1)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--stdio", is_flag=True, help="Serve each bug as a stdio adapter.")
@click.option("--list", "only_list", is_flag=True, help="Describe the bugs, and run nothing.")
def selftest(names: tuple[str, ...], seed: int, stdio: bool, only_list: bool) -> int:
    """Run the harness against backends with one planted bug each. NAMES are bugs, suites or rules."""
    bugs = _chosen(names)
    if only_list:
        for bug in bugs:
            click.echo(
                f"{bug.target}  ({bug.rule})\n    {bug.summary}" + (f"\n    After {bug.credit}" if bug.credit else "")
            )
        return 0
    width = max(len(bug.name) for bug in bugs)
    click.echo(f"{'bug':<{width}}  {'result':<7}  {'calls':>6}  steps  rule named")
    catches = []
    for bug in bugs:
        try:
            catches.append(hunt(bug, seed, stdio))
            click.echo(f"{bug.name:<{width}}  {_row(catches[-1])}")
        except SetupError as error:
            click.echo(f"{bug.name:<{width}}  not run  {error.cause} {error.next_step}")
    found = [catch.finding for catch in catches if catch.finding]
    click.echo(
        f"\nFound {len(found)} of {len(catches)}"
        + (f"; {len(bugs) - len(catches)} not run." if len(catches) < len(bugs) else ".")
    )
    if found:
        calls, steps, runs = (
            statistics.median(values)
            for values in zip(*((f.calls_until_found, f.steps, f.minimising_runs) for f in found), strict=True)
        )
        click.echo(f"Medians: {calls:g} calls until found, {steps:g} steps, {runs:g} runs to minimise.")
    return EXIT_CODES["fail" if len(found) < len(catches) else "pass" if catches else "incomplete"]


def _chosen(names: tuple[str, ...]) -> list[Bug]:
    bugs = sorted(bank().values(), key=lambda bug: bug.rule)
    for name in names:
        if not any(name in (bug.name, bug.suite, bug.rule) for bug in bugs):
            raise SetupError(
                f"No planted bug, suite or rule is named {name!r}.", "`statecert selftest --list` names them."
            )
    return [bug for bug in bugs if not names or {bug.name, bug.suite, bug.rule} & set(names)]


def _row(catch: Catch) -> str:
    finding = catch.finding
    others = ", ".join(other.rule for other in catch.findings if other is not finding)
    if finding is None:
        return f"MISSED   {'':>6}  {'':>5}  {others or 'none'} (expected {catch.bug.rule})"
    return f"found    {finding.calls_until_found:>6}  {finding.steps:>5}  {finding.rule}" + (
        f" (after {others})" if others else ""
    )
