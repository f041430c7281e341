"""The folder in which jobs keep their findings for later jobs.

    format                                the version of this layout
    findings/<rule>.<fingerprint>.json    trace files that failed when they were last run
    fixed/<rule>.<fingerprint>.json       trace files that have passed since, and guard against a relapse
    hypothesis/                           Hypothesis's example database

An entry is one file, which is replaced atomically, so jobs can share the folder without a lock.
No trace is replaced by one of another bug: should two get one name, the second has a digest added to it.
Nothing leaves fixed/, so two jobs that disagree about a trace cannot lose it between them.
"""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path

from msgspec.structs import replace

from statecert.diagnose.findings import fingerprint_of, is_about_the_wire
from statecert.diagnose.reproduction import load_trace
from statecert.errors import SetupError
from statecert.jobs.job import Settings
from statecert.reports.files import write_atomically
from statecert.reports.folder import trace_bytes
from statecert.reports.merging import bounded
from statecert.reports.ownership import check_replaceable
from statecert.reports.result import Finding, Fixed, Result, revised
from statecert.reports.text import clipped
from statecert.reports.trace_file import TraceFile
from statecert.suite.suite import Suite
from statecert.transports.codec import encode

_FORMAT = 1


class Corpus:
    def __init__(self, folder: Path, suites: Mapping[str, Suite]) -> None:
        self.damaged: list[str] = []
        """A sentence on each entry that is skipped."""
        self._folder, self._suites = folder, suites
        _stamp(folder)
        self._open = self._read("findings")
        self._fixed = self._read("fixed")
        self._known = {(saved.rule, fingerprint_of(saved)) for saved in self._open.values()}
        self._written: dict[Path, TraceFile] = {}
        """The files that this job added."""

    def applied_to(self, settings: Settings) -> Settings:
        saved = [*settings.saved, *self._open.values(), *self._fixed.values()]
        return replace(settings, saved=saved, database=self._folder.absolute() / "hypothesis")

    def marked(self, result: Result) -> Result:
        """Marks each finding as new or known. One that was fixed before this job is new if it is back."""
        report = result.report
        tested = {rule.id for rule in report.rules if rule.status != "skipped"}
        old = [
            f"The corpus's trace {path.name} has no signature yet. A job that tests its rule renews it."
            for path, saved in self._open.items()
            if not (saved.signature or saved.rule in tested or is_about_the_wire(saved)) and saved.rule
        ]
        return revised(
            result,
            findings=[replace(one, novelty="known" if self._knows(one) else "new") for one in report.findings],
            fixed=[one for one in report.fixed if self._knows(one)],
            notes=report.notes + bounded(self.damaged + old),
        )

    def keep(self, result: Result) -> None:
        """Saves the findings, and files the fixed ones as such.

        A finding is saved before it is minimised. What this job saved earlier, and has since improved on, goes.
        """
        findings = [(one, saved) for one in result.report.findings if (saved := result.traces.get(one.trace))]
        kept = {self._save(f"{one.rule}.{one.fingerprint}", saved) for one, saved in findings}
        for path in self._written.keys() - kept:
            if self._held_at(path) == trace_bytes(self._written.pop(path)):
                with suppress(OSError):
                    path.unlink()
        for path, saved in self._open.items():
            fixed = Fixed(saved.rule or "", fingerprint_of(saved))
            if fixed in result.report.fixed:
                check_replaceable(self._folder / "fixed" / path.name, "trace")
                write_atomically(self._folder / "fixed" / path.name, trace_bytes(saved))
                with suppress(OSError):
                    path.unlink()

    def _save(self, name: str, saved: TraceFile) -> Path:
        path, content = self._folder / "findings" / f"{name}.json", trace_bytes(saved)
        held, earlier = self._held_at(path), self._open.get(path)
        if held == content:
            return path
        is_own = held is None or (path in self._written and held == trace_bytes(self._written[path]))
        if not is_own and earlier and not earlier.signature and saved.signature:
            # The job gave it this name because the earlier trace led to it.
            write_atomically(path, content)
        elif is_own:
            write_atomically(path, content)
            self._written[path] = saved
        elif not self._is_of_the_same_bug(path, saved):
            return self._save(f"{name}.{blake2b(encode(saved.trace), digest_size=4).hexdigest()}", saved)
        return path

    def _is_of_the_same_bug(self, path: Path, saved: TraceFile) -> bool:
        try:
            held = load_trace(path, self._suites)
        except SetupError:
            return False
        if held.signature and saved.signature:
            return held.signature.covers(saved.signature) or held.trace == saved.trace
        return held.trace == saved.trace or (is_about_the_wire(held) and is_about_the_wire(saved))

    def _held_at(self, path: Path) -> bytes | None:
        try:
            return path.read_bytes()
        except OSError:
            return None

    def _knows(self, one: Finding | Fixed) -> bool:
        rules = one.rules if isinstance(one, Finding) else [one.rule]
        return any((rule, one.fingerprint) in self._known for rule in rules)

    def _read(self, part: str) -> dict[Path, TraceFile]:
        entries = {}
        for path in sorted((self._folder / part).glob("*.json")):
            try:
                entries[path] = load_trace(path, self._suites)
            except SetupError as error:
                # If it is gone, another job has just moved it.
                if not isinstance(error.__context__, FileNotFoundError):
                    self.damaged.append(f"A corpus entry was skipped. {clipped(error.cause, 600)}")
        return entries


def _stamp(folder: Path) -> None:
    """Writes the format's version, and so finds out before the job whether the folder can be written."""
    with suppress(OSError, ValueError):
        if int((folder / "format").read_text(encoding="utf-8-sig")) > _FORMAT:
            raise SetupError(f"The corpus {folder} is in a format that is not known here.", "Upgrade statecert.")
    check_replaceable(folder / "format", "corpus format")
    write_atomically(folder / "format", b"%d\n" % _FORMAT)
