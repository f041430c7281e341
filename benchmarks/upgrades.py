"""Runs `statecert upgrade` from each of a framework's last five minor releases to the next, for its durable stores.

It prints a row for each pair. uv builds each release's environment once. A pair whose report is in the output folder
is not run again, so the table can be filled in several sittings. The stores on PostgreSQL need
STATECERT_POSTGRESQL_URL and psql, and THIS DROPS EVERY TABLE OF THAT DATABASE, so they run only with --disposable.

Usage: python -m benchmarks.upgrades OUT [STORE...] [--latest N] [--disposable]
"""

import argparse
import itertools
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

STORES = "tests.frameworks.stores"
RESET = 'psql -q "$STATECERT_POSTGRESQL_URL" -c "DROP SCHEMA public CASCADE; CREATE SCHEMA public"'


class Package(NamedTuple):
    name: str
    releases: tuple[str, ...]
    """The last patch of each minor release."""
    beside: str = ""
    """Requirements for which uv picks the newest release that fits."""


class Store(NamedTuple):
    target: str
    package: Package
    is_on_a_server: bool = False


ADK = Package("google-adk", ("2.13.0", "2.14.1", "2.15.1", "2.16.1", "2.17.1"), "sqlalchemy[asyncio] aiosqlite")
OPENAI = Package("openai-agents", ("0.26.2", "0.27.0", "0.28.0", "0.29.0", "0.30.0"), "sqlalchemy[asyncio] aiosqlite")
# Its fifth last, 1.0, needs a LangGraph before 0.6.
SQLITE = Package("langgraph-checkpoint-sqlite", ("2.0.11", "3.0.3", "3.1.2", "3.2.0"), "langgraph orjson")
POSTGRES = Package(
    "langgraph-checkpoint-postgres", ("2.0.25", "3.0.5", "3.1.3", "3.2.0", "3.3.0"), "langgraph psycopg[binary]"
)
TABLE = {
    "SqliteSaver": Store(f"{STORES}.langgraph:sqlite_saver", SQLITE),
    "SqliteStore": Store(f"{STORES}.langgraph:sqlite_store", SQLITE),
    "PostgresSaver": Store(f"{STORES}.langgraph:postgres_saver", POSTGRES, is_on_a_server=True),
    "PostgresStore": Store(f"{STORES}.langgraph:postgres_store", POSTGRES, is_on_a_server=True),
    "SqliteSessionService": Store(f"{STORES}.adk:sqlite_sessions", ADK),
    "DatabaseSessionService": Store(f"{STORES}.adk:sqlalchemy_sessions", ADK),
    "FileArtifactService": Store(f"{STORES}.adk:file_artifacts", ADK),
    "SQLiteSession": Store(f"{STORES}.openai:sqlite", OPENAI),
    "AdvancedSQLiteSession": Store(f"{STORES}.openai:advanced_sqlite", OPENAI),
    "SQLAlchemySession": Store(f"{STORES}.openai:sqlalchemy_sqlite", OPENAI),
}


def run(store, old, new, out):
    sides = [f"{store.package.name}=={release} {store.package.beside}" for release in (old, new)]
    options = ["--from", sides[0], "--python", sides[1], "--seed", "1", "--timeout", "30s", "--out", out]
    options += ["--disposable", "--reset", RESET] * store.is_on_a_server
    subprocess.run([sys.executable, "-m", "statecert", "upgrade", store.target, *options], stdout=sys.stderr)


def outcome(out):
    if not (out / "report.json").exists():
        return "not run"
    report = json.loads((out / "report.json").read_text())
    broken = sorted({f"`{finding['rule'].partition('.')[2]}`" for finding in report["findings"]})
    return f"breaks {', '.join(broken)}" if broken else f"{report['verdict']}, {report['stats']['upgrades']} stores"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("stores", nargs="*", metavar="STORE", help=f"some of: {', '.join(TABLE)}")
    parser.add_argument("--latest", type=int, default=4, help="run only this many of each store's pairs")
    parser.add_argument("--disposable", action="store_true")
    args = parser.parse_args()
    if unknown := set(args.stores) - TABLE.keys():
        parser.error(f"there is no store {min(unknown)}")
    print("| Store | Package | From | To | Result |\n|---|---|---|---|---|")
    for name, store in TABLE.items():
        is_chosen = name in (args.stores or TABLE) and (args.disposable or not store.is_on_a_server)
        pairs = list(itertools.pairwise(store.package.releases))
        for old, new in pairs:
            out = args.out / f"{name}-{old}-{new}"
            if is_chosen and (old, new) in pairs[-args.latest :] and not (out / "report.json").exists():
                run(store, old, new, out)
            print(f"| `{name}` | {store.package.name} | {old} | {new} | {outcome(out)} |", flush=True)


if __name__ == "__main__":
    main()
