"""Mutates the memory backend, with the default strict run as the only test, and prints each survivor.

The mutants are Cosmic Ray's, from every operator that needs no arguments, plus the deletion of each simple statement.
Usage: python benchmarks/mutation.py [SUITE]...
"""

import ast
import difflib
import importlib
import importlib.machinery
import multiprocessing
import resource
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from msgspec.structs import replace

import statecert.backends
from statecert.drive.live_port import LivePort
from statecert.generate.plan import DEFAULT
from statecert.jobs.job import Settings
from statecert.jobs.runner import run_job
from statecert.jobs.selection import select
from statecert.suite.catalogue import SUITES
from statecert.transports.targets import factory_target

BACKENDS = Path(statecert.backends.__file__).parent
FILES = {
    "permissions": [BACKENDS / "memory/permissions.py", BACKENDS / "grants.py"],
    "registry": [BACKENDS / "memory/registry.py", BACKENDS / "contents.py"],
    "fork": [BACKENDS / "memory/fork.py", BACKENDS / "forking.py"],
    "replay": [BACKENDS / "memory/replay.py", *sorted((BACKENDS / "replay_logic").glob("*.py"))],
}
OUTCOMES = {10: "killed", 11: "survived", 12: "cannot be imported", 13: "incomplete"}
MAX_BYTES = 4 << 30


def mutants(source: str) -> Iterator[str]:
    nodes = list(ast_nodes(get_ast(source)))
    for name in sorted(plugins.operator_names()):
        kind = plugins.get_operator(name)
        if not kind.arguments():
            places = sum(len(list(kind().mutation_positions(node))) for node in nodes)
            yield from (mutate_code(source, kind(), occurrence) for occurrence in range(places))
    yield from without_each_statement(source)


def without_each_statement(source: str) -> Iterator[str]:
    lines = source.splitlines(keepends=True)
    functions = [
        node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    ]
    for node in (node for function in functions for node in ast.walk(function)):
        is_simple = isinstance(node, ast.Expr | ast.Assign | ast.AugAssign | ast.Delete | ast.Raise | ast.Return)
        if is_simple and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            yield "".join([*lines[: node.lineno - 1], " " * node.col_offset + "pass\n", *lines[node.end_lineno :]])


def judge(suite: str, path: Path, mutant: str) -> None:
    """Runs in a process of its own, and answers with its exit code."""
    resource.setrlimit(resource.RLIMIT_AS, (MAX_BYTES, MAX_BYTES))
    usual = importlib.machinery.SourceFileLoader.get_code

    def get_code(loader: Any, name: str) -> Any:
        return compile(mutant, path, "exec") if Path(loader.path) == path else usual(loader, name)

    importlib.machinery.SourceFileLoader.get_code = get_code
    for name in [name for name in sys.modules if name.startswith("statecert.backends.")]:
        del sys.modules[name]
    try:
        backend = importlib.import_module("statecert.backends.memory").MemoryBackend
    except Exception:
        sys.exit(12)
    plan = replace(DEFAULT, minimising_seconds=0)
    settings = Settings(label="mutant", selection=select(SUITES, "strict", [suite]), plan=plan, seed=1)
    port = LivePort(factory_target(backend, "mutant"), timeout=2)
    report = run_job(port, settings, until=lambda job: bool(job.broken_rules)).report
    sys.exit({"pass": 11, "incomplete": 13}.get(report.verdict, 10))


def change(path: Path, source: str, mutant: str) -> str:
    before, after = source.splitlines(), mutant.splitlines()
    _, line, _, new, _ = next(
        op for op in difflib.SequenceMatcher(None, before, after).get_opcodes() if op[0] != "equal"
    )
    return f"{path.relative_to(BACKENDS)}:{line + 1}  {before[line].strip()}  ->  {after[new].strip()}"


def main() -> None:
    warnings.simplefilter("ignore", SyntaxWarning)
    for suite in sys.argv[1:] or FILES:
        tally: Counter[str] = Counter()
        for path in FILES[suite]:
            source = path.read_text()
            for mutant in dict.fromkeys(mutants(source)):
                process = multiprocessing.get_context("fork").Process(target=judge, args=(suite, path, mutant))
                process.start()
                process.join()
                outcome = OUTCOMES.get(process.exitcode or 0, "crashed the harness")
                tally[outcome] += 1
                if outcome not in ("killed", "cannot be imported"):
                    print(f"{outcome}: {change(path, source, mutant)}", flush=True)
        print(f"{suite}: {dict(tally)}", flush=True)


if __name__ == "__main__":
    main()
