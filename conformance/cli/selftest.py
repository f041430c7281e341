import statistics

import click

from statecert.bugs import bank
from statecert.bugs.planting import Bug
from statecert.errors import SetupError
from statecert.reports.result import EXIT_CODES
from statecert.reports.text import printable
from statecert.selftest import Catch, hunt, obstacle_to


@click.command()
@click.argument("names", nargs=-1)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@click.option("--stdio", is_flag=True, help="Serve each bug as a stdio adapter.")
@click.option("--list", "only_list", is_flag=True, help="Describe the bugs, and run nothing.")
def selftest(names: tuple[str, ...], seed: int, stdio: bool, only_list: bool) -> int:
    """Run the harness against backends with one planted bug each. NAMES are bugs, suites or rules.

    A bug that needs PostgreSQL is run only if STATECERT_POSTGRESQL_URL names a server. Without one it is listed as
    not run, and the exit code is 3 if it was asked for by name.
    """
    bugs = _chosen(names)
    if only_list:
        for bug in bugs:
            click.echo(
                f"{bug.target}  ({bug.rule})\n    {bug.summary}" + (f"\n    After {bug.credit}" if bug.credit else "")
            )
        return 0
    width = max(len(bug.name) for bug in bugs)
    click.echo(f"{'bug':<{width}}  {'result':<7}  {'calls':>6}  steps  rule named")
    catches, not_run = [], []
    for bug in bugs:
        if obstacle := obstacle_to(bug):
            not_run.append(bug.name)
            click.echo(f"{bug.name:<{width}}  not run  {printable(f'{obstacle.cause} {obstacle.next_step}')}")
        else:
            catches.append(hunt(bug, seed, stdio))
            click.echo(f"{bug.name:<{width}}  {_row(catches[-1])}")
    found = [catch.finding for catch in catches if catch.finding]
    click.echo(f"\nFound {len(found)} of {len(catches)}" + (f"; {len(not_run)} not run." if not_run else "."))
    if found:
        calls, steps, runs = (
            statistics.median(values)
            for values in zip(*((f.calls_until_found, f.steps, f.minimising_runs) for f in found), strict=True)
        )
        click.echo(f"Medians: {calls:g} calls until found, {steps:g} steps, {runs:g} runs to minimise.")
    if len(found) < len(catches):
        return EXIT_CODES["fail"]
    return EXIT_CODES["pass" if catches and set(names).isdisjoint(not_run) else "incomplete"]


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
        f" (also {others})" if others else ""
    )
