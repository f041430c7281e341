"""Brings a baseline up to date with what jobs found. The user's other entries and comments are kept as written."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

import tomlkit
from msgspec.structs import asdict, replace
from tomlkit.container import Container
from tomlkit.items import AoT, Table

from statecert.errors import SetupError
from statecert.jobs.baseline import FORMAT, Baseline, Entry, read_baseline
from statecert.reports.files import read_text, write_atomically
from statecert.reports.folder import trace_bytes
from statecert.reports.merging import numbered_path
from statecert.reports.ownership import check_replaceable
from statecert.reports.result import Finding, Result
from statecert.reports.signature import NOT_DETERMINISTIC
from statecert.reports.trace_file import TraceFile
from statecert.suite.suite import Suite


def accept(
    path: Path,
    result: Result,
    suites: Mapping[str, Suite],
    reason: str | None,
    expires: date | None,
    only: Collection[str],
) -> list[str]:
    """Updates the file, and returns a line on each change. With fingerprints in `only`, it accepts no other finding."""
    baseline = read_baseline(path, suites) if path.exists() else Baseline()
    if unknown := set(only) - {finding.fingerprint for finding in result.report.findings}:
        raise SetupError(f"No finding has the fingerprint {min(unknown)}.", "Copy it from the job's report.")
    stale = baseline.stale(result)
    lines = [f"Removed {_label(entry)}: its bug is gone." for entry in stale]
    accepted: list[tuple[Entry, TraceFile]] = []
    for finding in result.report.findings:
        saved = result.traces.get(finding.trace)
        earlier = next((entry for entry in baseline.covering(finding, result) if entry not in stale), None)
        if earlier and earlier.trace:
            continue
        if not (saved and finding.attempts) or saved.signature == NOT_DETERMINISTIC:
            lines.append(f"Left out {_label(finding)}: it has no trace that is known to fail again.")
        elif only and finding.fingerprint not in only:
            lines.append(f"Left out {_label(finding)}.")
        elif earlier:
            accepted.append((earlier, replace(saved, fingerprint=finding.fingerprint)))
            lines.append(f"Renewed {_label(finding)}: {earlier.reason.strip()}")
        elif reason is None:
            advice = "Say why it is accepted with --reason, and choose among several with --fingerprint."
            raise SetupError(f"The finding {_label(finding)} is not in the baseline yet.", advice)
        else:
            accepted.append(
                (Entry(finding.rule, reason, None, expires), replace(saved, fingerprint=finding.fingerprint))
            )
            lines.append(f"Added {_label(finding)}.")
    if accepted or stale or not path.exists():
        _write(path, baseline, stale, accepted)
    return lines


def _label(one: Entry | Finding) -> str:
    return f"{one.rule} ({one.fingerprint})" if one.fingerprint else one.rule


def _write(path: Path, baseline: Baseline, stale: Collection[Entry], accepted: list[tuple[Entry, TraceFile]]) -> None:
    """Writes new traces first and deletes old ones last, so that the baseline never names one that is not there."""
    document = _Document(path, baseline.known)
    folder, taken = f"{path.stem}.traces", set(baseline.traces)
    for entry, saved in accepted:
        trace = numbered_path(f"{folder}/{entry.rule}.{saved.fingerprint}.json", taken)
        taken.add(trace)
        check_replaceable(path.parent / trace, "trace")
        write_atomically(path.parent / trace, trace_bytes(saved))
        document.put(entry, fingerprint=saved.fingerprint, trace=trace)
    write_atomically(path, document.text_without(stale).encode())
    named = {entry.trace for entry in baseline.known if entry not in stale}
    for entry in stale:
        if entry.trace and entry.trace not in named and Path(entry.trace).parent == Path(folder):
            with suppress(OSError):
                (path.parent / entry.trace).unlink()


class _Document:
    """The baseline's file as the user wrote it."""

    def __init__(self, path: Path, entries: list[Entry]) -> None:
        self._head = tomlkit.parse(read_text(path, "baseline") if path.exists() else "")
        tables = self._head.pop("known", None) or AoT([])
        if not isinstance(tables, AoT):
            raise SetupError(f"The baseline {path} cannot be edited.", "Write each entry as a [[known]] table.")
        self._entries, self._tables = list(entries), list(tables)
        # tomlkit counts the comments above a table as the end of what comes before it.
        *self._above, self._end = map(_cut_end, [self._head, *(table.value for table in tables)])
        self._head["format"] = FORMAT

    def put(self, entry: Entry, **keys: str | None) -> None:
        """Adds the keys to the entry's table. A new entry, or one that has been given its keys, gets a new table."""
        if entry not in self._entries:
            table = tomlkit.table()
            table.update({key: value for key, value in asdict(replace(entry, **keys)).items() if value})
            self._entries.append(entry)
            self._tables.append(table)
            self._above.append(self._end.rstrip() + "\n" * (1 + bool(self._end.strip())))
            self._end = ""
        index = self._entries.index(entry)
        self._tables[index].update(keys)
        self._entries[index] = replace(entry, **keys)

    def text_without(self, removed: Collection[Entry]) -> str:
        """Returns the file's text. The comments directly above a removed entry go with it."""
        parts = [self._head.as_string()]
        for entry, above, table in zip(self._entries, self._above, self._tables, strict=True):
            parts.append(above + _text_of(table) if entry not in removed else "".join(above.rpartition("\n\n")[:1]))
        return "".join(part.removesuffix("\n") + "\n" for part in [*parts, self._end] if part)


def _cut_end(container: Container) -> str:
    """Removes the comments and blank lines that follow the last key, and returns their text."""
    text = ""
    while container.body and container.body[-1][0] is None:
        text = container.body.pop()[1].as_string() + text
    return text


def _text_of(table: Table) -> str:
    return tomlkit.dumps({"known": AoT([table], parsed=True)})
