"""A comparison as plain text, as Markdown and as one HTML page."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from statecert.reports import comparison_cells
from statecert.reports.comparison import Entry, Row, Table
from statecert.reports.comparison_cells import HEADINGS, LEGEND, RULE_WORDS, Mark, cells_of, rules_by_status
from statecert.reports.files import write_atomically
from statecert.reports.finding_text import show_finding
from statecert.reports.markdown import as_code, fenced
from statecert.reports.ownership import Kind, check_replaceable
from statecert.reports.templating import render
from statecert.reports.text import clipped, printable

_FILES: tuple[Kind, ...] = ("comparison.md", "comparison.html")
_LONGEST_NAME = 48


def write_comparison(tables: Sequence[Table], folder: Path) -> None:
    for name in _FILES:
        check_replaceable(folder / name, name)
    page = render("comparison.html.j2", tables=tables, cells=comparison_cells, show_finding=show_finding)
    write_atomically(folder / "comparison.md", comparison_markdown(tables, folder).encode())
    write_atomically(folder / "comparison.html", page.encode())


def show_comparison(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        rows = (_text_cells(table, row) for row in table.rows)
        blocks.append(_aligned([[[table.suite], *([one] for one in HEADINGS)], *rows]))
        blocks += ("\n".join(_findings_as_text(row)) for row in table.rows if row.entries or row.changes())
    return printable("\n\n".join(blocks))


def _text_cells(table: Table, row: Row) -> list[list[str]]:
    store = [clipped(part, _LONGEST_NAME) for part in (row.name, row.release) if part]
    return [store, *([mark.text for mark in cell] for cell in cells_of(table, row))]


def _aligned(rows: list[list[list[str]]]) -> str:
    """Returns a table of rows of cells, each of which may have several lines."""
    lines_of_rows = [list(itertools.zip_longest(*(map(_one_line, cell) for cell in row), fillvalue="")) for row in rows]
    widths = [max(map(len, column)) for column in zip(*itertools.chain(*lines_of_rows), strict=True)]
    rule = "\n" + "  ".join("-" * width for width in widths) + "\n"
    return rule.join(
        "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines) for lines in lines_of_rows
    )


def _one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")


def _findings_as_text(row: Row) -> Iterator[str]:
    yield row.title
    for entry in row.entries:
        yield _one_line(f"  {entry.finding.harm:<13}  {entry.finding.rule}  {_file_of(entry)}")
    for words, entries in row.changes().items():
        yield _one_line(f"  {words}: {', '.join(entry.finding.rule for entry in entries)}")


def _file_of(entry: Entry) -> Path:
    """Returns the path of a finding's script, or of its trace if it has none."""
    return entry.job.folder / (entry.finding.script if entry.script else entry.finding.trace)


def comparison_markdown(tables: Sequence[Table], folder: Path) -> str:
    """Returns the text of a file in `folder`, from which its links to scripts and traces start."""
    blocks = ["# statecert: stores side by side", LEGEND]
    for table in tables:
        blocks += [f"## {as_code(table.suite)}", markdown_table(table)]
        for row in table.rows:
            blocks += _row_as_markdown(table, row, folder)
    return "\n\n".join(blocks) + "\n"


def markdown_table(table: Table) -> str:
    """Returns a table whose links lead to the anchors of its rows and findings."""
    lines = [["Store", *HEADINGS], ["---"] * (1 + len(HEADINGS))]
    for row in table.rows:
        cells = ("<br>".join(map(_link, cell)) for cell in cells_of(table, row))
        lines.append([f"[{as_code(row.title)}](#{row.anchor})", *cells])
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _link(mark: Mark) -> str:
    is_plain = mark.text.isascii() and all(c.isalnum() or c in " :-" for c in mark.text)
    link = f"[{mark.text if is_plain else as_code(mark.text)}](#{mark.anchor})"
    return {"failed": f"**{link}**", "untested": f"*{link}*"}.get(mark.tone, link)


def _row_as_markdown(table: Table, row: Row, folder: Path) -> Iterator[str]:
    yield f'### <a id="{row.anchor}"></a>{as_code(row.title)}'
    facts = [f"Job: {as_code(job.report.target)}, level {job.report.level}, seed {job.report.seed}" for job in row.jobs]
    facts += (f"Incomplete: {as_code(trouble)}" for trouble in row.troubles)
    for status, rules in rules_by_status(table, row).items():
        facts += [f"{RULE_WORDS[status].capitalize()}: {', '.join(map(as_code, rules))}"] * bool(rules)
    for words, entries in row.changes().items():
        links = (f"[{as_code(entry.finding.rule)}](#{entry.anchor})" for entry in entries)
        facts.append(f"{words.capitalize()}: {', '.join(links)}")
    yield "\n".join(f"- {fact}" for fact in facts)
    for entry in row.entries:
        yield f'#### <a id="{entry.anchor}"></a>{entry.finding.harm.capitalize()}: {as_code(entry.finding.rule)}'
        yield fenced(show_finding(entry.finding), "text")
        if entry.finding.trace:
            path = quote(os.fsencode(os.path.relpath(_file_of(entry), folder)))
            yield f"[{'Script' if entry.script else 'Trace'}](./{path})"
