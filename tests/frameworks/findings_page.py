"""Writes the docs' table of findings from the list that CI checks. Run it as a module."""

from tests.frameworks.listed import FAULTS, PINNED, STORES
from tests.support import ROOT

PAGE = ROOT / "docs/reference/framework-findings.md"

HEADING_OF_THE_LISTS = "## The frameworks' own stores\n"
"""What comes before it is written by `benchmarks.findings`."""

_TEXT = """\
`.ci/frameworks` and `.ci/other-stores` between them run these with the default plan and seed 1, on Python 3.11 and a
file system that tells upper from lower case. They fail if they find other rules broken than these, or if a
finding's script passes. A race depends on timing, so it is allowed without being demanded.
`python -m tests.frameworks.findings_page` writes this section from the lists in `tests/frameworks/stores/`, which also
have each store's factory.

| Store | Release | Options | Broken rule | Reading |
|---|---|---|---|---|
{current}

### Faults of old releases

A run of its rule, with the default plan or a part of it, must find each of these on the release that has it.
The finding's trace and script must pass on the next.

| Store | Fault | Package | Has it | Fixed | Broken rule |
|---|---|---|---|---|---|
{old}
"""


def _row(*cells):
    return "|" + "|".join(f" {cell} " if cell else " " for cell in (cell.replace("|", r"\|") for cell in cells)) + "|"


def _rows_of(store):
    found = [(f"`{rule}`", reading) for rule, reading in store.findings.items()]
    found += [(f"`{rule}` (a race)", race.reading) for rule, race in store.races.items()]
    options = f"`{' '.join(store.flags)}`" if store.flags else ""
    first, *others = found or [("None", "")]
    yield _row(store.name, f"{store.package} {PINNED[store.package]}", options, *first)
    yield from (_row("", "", "", *other) for other in others)


def markdown():
    current = (row for store in STORES for row in _rows_of(store))
    old = (
        _row(store.name, fault.summary, store.package, fault.broken_in, fault.fixed_in, f"`{fault.rule}`")
        for store, fault in FAULTS
    )
    comparison = PAGE.read_text().partition(HEADING_OF_THE_LISTS)[0]
    return f"{comparison}{HEADING_OF_THE_LISTS}\n" + _TEXT.format(current="\n".join(current), old="\n".join(old))


if __name__ == "__main__":
    PAGE.write_text(markdown())
