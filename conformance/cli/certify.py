import os
import shlex
import tempfile
from contextlib import nullcontext
from pathlib import Path

import click
from msgspec.structs import replace

from statecert.certification.archive import folder_of, pack
from statecert.certification.bundle import ENVELOPE_NAME, ignored_files_in, resource_of
from statecert.certification.history import Recorder
from statecert.certification.issuing import Order, issue, known_part
from statecert.certification.keys import fingerprint, public_path, read_private_key
from statecert.certification.plan import PLAN, checked_challenge
from statecert.certification.verdict import Refusal
from statecert.cli.job_options import suite_options
from statecert.cli.jobs import hand_over
from statecert.cli.options import TargetCommand
from statecert.cli.passphrase import passphrase_for
from statecert.cli.progress import progress_display
from statecert.deadlines import Budget
from statecert.drive.live_port import LivePort
from statecert.errors import SetupError
from statecert.jobs.home import return_to, working_folder
from statecert.jobs.resolving import Connection
from statecert.jobs.runner import Progress, run_job
from statecert.jobs.wire import WireCheck
from statecert.models.rules import Level
from statecert.reports.certificate import Certificate, show_certificate
from statecert.reports.files import write_atomically
from statecert.reports.folder import make_folder, write_folder
from statecert.reports.result import EXIT_CODES, Report
from statecert.reports.terminal import show_report
from statecert.reports.text import printable
from statecert.suite.catalogue import Catalogue
from statecert.suite.suite import Suite
from statecert.transports.importing import reference_to
from statecert.transports.wire_log import check_wire_log

_NOT_FOR_A_FIXED_PLAN = ("--skip", "--rule", "--time", "--baseline", "--seed")


def _refuse(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        raise SetupError(
            f"certify does not take --{param.name}: a certificate stands for the whole of a fixed plan.",
            "Choose with --suite, --level and --challenge, or use `statecert run`.",
        )


@click.command(
    cls=TargetCommand,
    params=[click.Option([name], hidden=True, expose_value=False, callback=_refuse) for name in _NOT_FOR_A_FIXED_PLAN],
)
@click.option(
    "--key",
    "key_file",
    required=True,
    type=Path,
    metavar="FILE",
    help="The private key that signs.",
)
@click.option(
    "--out",
    required=True,
    type=Path,
    metavar="PATH",
    help="A new or empty folder. NAME.zip or NAME.tar.gz writes the folder NAME, and that archive of it.",
)
@suite_options
@click.option("--challenge", help="Text from the buyer. It decides the seed, so the run cannot be prepared.")
@click.option("--artifact", type=Path, metavar="FILE", help="The build under test. Its digest is signed too.")
def certify(
    connection: Connection,
    key_file: Path,
    out: Path,
    suites: tuple[str, ...],
    level: Level,
    challenge: str | None,
    artifact: Path | None,
) -> int:
    """Run the fixed, deep plan on a backend, and sign the evidence if it passes.

    TARGET is as for `run`, but there is no default: give one, or a COMMAND after `--`.
    """
    if not connection.target and not connection.command:
        raise SetupError("certify needs a TARGET.", "Name the backend, or give the command of its adapter after `--`.")
    build = resource_of(artifact) if artifact else None
    order = Order(read_private_key(key_file, passphrase_for(key_file)), PLAN, checked_challenge(challenge), build)
    catalogue = Catalogue(suites)
    folder = out if out.is_dir() else folder_of(out) or out
    report, certificate = run_order(order, connection, catalogue, level, folder, None if folder == out else out)
    if certificate is None:
        click.echo(printable(f"\nNo certificate: {_what_is_missing(report)}\nThe reports are in {folder}."))
        return EXIT_CODES[report.verdict]
    options = {"--key": public_path(key_file), "--challenge": challenge, "--artifact": artifact}
    words = [str(word) for option, value in options.items() if value for word in (option, value)]
    words += [word for name in certificate.other_suites for word in ("--suite", _name_of(catalogue[name]))]
    if connection.python and any(catalogue[name].reference for name in certificate.other_suites):
        words += ["--python", connection.python]
    command = shlex.join(["statecert", "verify", str(out), *words])
    click.echo(f"\nCERTIFIED\n{show_certificate(certificate, fingerprint(order.key.public_key()))}")
    click.echo(printable(f"\nCheck it: {command}"))
    return 0


def run_order(
    order: Order, connection: Connection, suites: Catalogue, level: Level, out: Path, archive: Path | None = None
) -> tuple[Report, Certificate | None]:
    """The evidence is gathered and signed elsewhere, so that a file that turns up in `out` is never signed."""
    home = working_folder()
    target = connection.resolve(suites)
    order = replace(order, plan=order.plan.including(suites))
    settings = replace(order.plan.settings(level, suites.named, order.challenge), label=target.label)
    if archive and os.path.lexists(home / archive):
        raise SetupError(f"{archive} exists, and a certificate is never overwritten.", "Choose another name.")
    _claim(home / out, connection.wire_log)
    wire_check = WireCheck(target, connection, settings.selection)
    with tempfile.TemporaryDirectory(prefix="statecert-") as name, wire_check:
        draft = Path(name)
        port = LivePort(target, connection.timeout, connection.wire_log, parallel=connection.parallel)
        with port, Budget(signals=True) as budget, Recorder(draft) as recorder, progress_display() as show:

            def tell(progress: Progress) -> None:
                show(progress)
                wire_check.prepare(progress)

            hello = port.hello = known_part(port.hello, order.plan)
            result = checked = run_job(
                nullcontext(port), settings, budget, on_progress=tell, on_history=recorder.record
            )
        return_to(home)
        if target.is_http:
            with Budget(signals=True) as budget:
                checked = wire_check.added_to(result, budget)
        if checked.report.verdict != "pass":
            hand_over(checked, out)
            return checked.report, None
        # The wire check leaves no history, so its hits do not count.
        result = replace(checked, report=replace(checked.report, rules=result.report.rules))
        click.echo(show_report(result.report, None))
        click.echo("Judging the histories again, before signing them.", err=True)
        try:
            certificate = issue(order, result, hello, target.is_http, draft)
        except Refusal as refusal:
            write_folder(result, out)
            raise SetupError(
                f"No certificate: the backend passed, but its evidence would not verify. {refusal}",
                "Keep credentials out of replies, and replies within the limits. If they are, please report this.",
            ) from None
        _deliver(draft, out)
        if archive:
            pack(draft, archive, out.name)
    return result.report, certificate


def _name_of(suite: Suite) -> str:
    """What `--suite` takes to load it."""
    return suite.reference or (suite.name if suite.name in Catalogue() else reference_to(suite) or "MODULE:NAME")


def _claim(out: Path, wire_log: Path | None) -> None:
    if wire_log and out.resolve() in wire_log.resolve().parents:
        raise SetupError("The wire log would be inside --out, which holds signed files only.", "Put it elsewhere.")
    if wire_log:
        check_wire_log(wire_log)
    make_folder(out)
    if _holds_files(out):
        raise SetupError(f"{out} is not empty, and a certificate covers every file in it.", "Name a new folder.")


def _holds_files(out: Path) -> bool:
    return out.is_dir() and bool({path.name for path in out.iterdir()}.difference(ignored_files_in(out)))


def _deliver(draft: Path, out: Path) -> None:
    """The envelope goes last, so a folder that has one is whole."""
    if _holds_files(out):
        click.echo(printable(f"Files turned up in {out} meanwhile. It will not verify until they are gone."), err=True)
    for path in sorted(draft.iterdir(), key=lambda path: path.name == ENVELOPE_NAME):
        write_atomically(out / path.name, path.read_bytes())


def _what_is_missing(report: Report) -> str:
    lines = [f"the verdict is {report.verdict}, and only a pass gets one."]
    for rule in report.rules:
        if rule.status == "failed":
            lines.append(f"{rule.id} is broken.")
        elif rule.status == "untested" and rule.needs:
            lines.append(f"{rule.id} needs the capability {rule.needs}.")
        elif rule.status == "untested":
            lines.append(f"{rule.id} has {rule.hits} of the {report.minimum_hits} hits that it needs.")
    return "\n  - ".join(lines + [incident.partition("\n")[0] for incident in report.incidents])
