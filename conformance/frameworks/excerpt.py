"""Cutting from a module's source what some of its names need, and no more."""

import ast
import inspect
from collections.abc import Iterable
from types import ModuleType


def excerpt(module: ModuleType, names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The imports, and the other statements, in the module's own order."""
    source = inspect.getsource(module)
    statements, lines = ast.parse(source).body, source.splitlines()
    needed, kept = set(names), set[int]()
    while more := [at for at, one in enumerate(statements) if at not in kept and _defined(one) & needed]:
        kept.update(more)
        needed.update(node.id for at in more for node in ast.walk(statements[at]) if isinstance(node, ast.Name))
    imports, others = [], []
    for statement in (statements[at] for at in sorted(kept)):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [alias for alias in statement.names if _bound_by(alias) in needed]
            imports.append(ast.unparse(statement))
        else:
            first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
            others.append("\n".join(lines[first - 1 : statement.end_lineno]))
    return imports, others


def _defined(node: ast.AST) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {_bound_by(node)}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return set().union(*map(_defined, ast.iter_child_nodes(node)))


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]
