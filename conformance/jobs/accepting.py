"""Brings a baseline up to date with what jobs found. The user's other entries and comments are kept as written."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path

from msgspec.structs import replace

from statecert.errors import SetupError
from statecert.jobs.baseline import FORMAT, Baseline, Entry, read_baseline
from statecert.reports.files import read_text, write_atomically
from statecert.reports.folder import trace_bytes
from statecert.reports.merging import numbered_path
from statecert.reports.result import Finding, Result
from statecert.reports.signature import NOT_DETERMINISTIC
from statecert.suite.suite import Suite

_TABLE = re.compile(r"((?:^[ \t]*#.*\n)*^[ \t]*\[\[ *known *\]\])", re.MULTILINE)
"""The start of an entry, with the comments just above it."""
_VERSION = re.compile(r"""^[ \t]*["']?format["']?[ \t]*=[ \t]*\d+""", re.MULTILINE)


def accept(
    path: Path,
    result: Result,
    suites: Mapping[str, Suite],
    reason: str | None,
    expires: date | None,
    only: Collection[str],
) -> list[str]:
    """Gives a line on each change. `only` are fingerprints: with any, no other new finding is added."""
    baseline = read_baseline(path, suites) if path.exists() else Baseline()
    if unknown := set(only) - {finding.fingerprint for finding in result.report.findings}:
        raise SetupError(f"No finding has the fingerprint {min(unknown)}.", "Copy it from the job's report.")
    stale = baseline.stale(result)
    lines = [f"Removed {_label(entry)}: its bug is gone." for entry in stale]
    added: list[tuple[Entry, bytes]] = []
    renewed, needed = set[Entry](), set[Entry]()
    for finding in result.report.findings:
        saved = result.traces.get(finding.trace)
        earlier = next((entry for entry in baseline.covering(finding, result) if entry not in stale), None)
        if earlier and earlier.trace:
            continue
        if not (saved and finding.attempts) or saved.signature == NOT_DETERMINISTIC:
            needed.update(filter(None, [earlier]))
            lines.append(f"Left out {_label(finding)}: it has no trace that is known to fail again.")
        elif earlier:
            renewed.add(earlier)
            added.append((replace(earlier, fingerprint=finding.fingerprint), trace_bytes(saved)))
            lines.append(f"Renewed {_label(finding)}: {earlier.reason.strip()}")
        elif only and finding.fingerprint not in only:
            lines.append(f"Left out {_label(finding)}.")
        elif reason is None:
            advice = "Say why it is accepted with --reason, and choose among several with --fingerprint."
            raise SetupError(f"The finding {_label(finding)} is not in the baseline yet.", advice)
        else:
            added.append((Entry(finding.rule, reason, finding.fingerprint, expires), trace_bytes(saved)))
            lines.append(f"Added {_label(finding)}.")
    if added or stale or not path.exists():
        _write(path, baseline, {*stale, *(renewed - needed)}, added)
    return lines


def _label(one: Entry | Finding) -> str:
    return f"{one.rule} ({one.fingerprint})" if one.fingerprint else one.rule


def _write(path: Path, baseline: Baseline, removed: Collection[Entry], added: list[tuple[Entry, bytes]]) -> None:
    """New traces are written first and old ones deleted last, so the baseline never names one that is not there."""
    head, *parts = _TABLE.split(read_text(path, "baseline") if path.exists() else "")
    tables = [start + rest for start, rest in zip(parts[::2], parts[1::2], strict=True)]
    if len(tables) != len(baseline.known) or re.search(r"(?m)^[ \t]*known\b", head):
        raise SetupError(f"The baseline {path} cannot be edited.", "Write each of its entries as a [[known]] table.")
    head, versions = _VERSION.subn(f"format = {FORMAT}", head)
    blocks = [head if versions else f"format = {FORMAT}\n{head}"]
    blocks += [table for table, entry in zip(tables, baseline.known, strict=True) if entry not in removed]
    folder, taken = f"{path.stem}.traces", set(baseline.traces)
    for entry, content in added:
        trace = numbered_path(f"{folder}/{entry.rule}.{entry.fingerprint}.json", taken)
        taken.add(trace)
        write_atomically(path.parent / trace, content)
        blocks.append(_table(replace(entry, trace=trace)))
    write_atomically(path, ("\n\n".join(block.strip() for block in blocks) + "\n").encode())
    named = {entry.trace for entry in baseline.known if entry not in removed}
    for entry in removed:
        if entry.trace and entry.trace not in named and Path(entry.trace).parent == Path(folder):
            with suppress(OSError):
                (path.parent / entry.trace).unlink()


def _table(entry: Entry) -> str:
    """A JSON string is a TOML string, once DEL is escaped too."""
    lines = ["[[known]]"]
    for name in ("rule", "fingerprint", "reason", "trace"):
        lines.append(f"{name} = " + json.dumps(getattr(entry, name), ensure_ascii=False).replace("\x7f", r"\u007f"))
    return "\n".join(lines + [f"expires = {entry.expires}"] * bool(entry.expires))
