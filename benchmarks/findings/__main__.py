"""Runs published stores, each in a cached environment, and rewrites the comparison on the findings page.

FOLDER keeps each row's output, so the work can be done in parts. The page gets every row that FOLDER has, and
FOLDER/comparison.html also has the scripts. A ROW is a key that --list prints. With --brief, a row gets the tests'
small plan and no kills, and the page says so.

Usage: python -m benchmarks.findings FOLDER [ROW... | --missing | --list] [--brief]
"""

import argparse
import os
import shutil
import subprocess
from pathlib import Path

from benchmarks.findings.page import BRIEF_MARK, write_pages
from benchmarks.findings.servers import servers
from benchmarks.findings.stores import ROWS
from statecert.jobs.environments import interpreter_of
from tests.support import ROOT, SMALL_PLAN, STATECERT


def run(row, out, urls, is_brief):
    print(f"== {row.name}", flush=True)
    options = [one for one in row.options if not (is_brief and one in ("--durable", "--shared"))]
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    if is_brief:
        (out / BRIEF_MARK).touch()
    command = [*STATECERT, "run", row.target, "--python", interpreter_of(row.requirements), *options]
    # A busy machine must not look like a store that hangs.
    command += ["--seed", "1", "--timeout", "60s", "--out", out]
    subprocess.run(command, cwd=ROOT, env=os.environ | urls | (SMALL_PLAN if is_brief else {}), check=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("keys", nargs="*", metavar="ROW")
    parser.add_argument("--missing", action="store_true", help="run each row that has no output, or only a brief one")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--brief", action="store_true")
    given = parser.parse_intermixed_args()
    rows, folder = {row.key: row for row in ROWS}, given.folder.absolute()
    if unknown := [key for key in given.keys if key not in rows]:
        parser.error(f"There is no row {unknown[0]}. --list prints them.")
    if given.list:
        print(*rows, sep="\n")
        return

    def is_missing(key):
        return not (folder / key / "report.json").exists() or (not given.brief and (folder / key / BRIEF_MARK).exists())

    if keys := given.keys or [key for key in rows if given.missing and is_missing(key)]:
        with servers() as urls:
            for key in keys:
                run(rows[key], folder / key, urls, given.brief)
    write_pages(folder)


if __name__ == "__main__":
    main()
