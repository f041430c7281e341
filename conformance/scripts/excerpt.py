"""Cutting from modules' source what some of their names need, and no more."""

import ast
import importlib
import inspect
import re
from collections.abc import Collection, Mapping
from types import ModuleType


def excerpt(names: Mapping[ModuleType, Collection[str]]) -> tuple[list[str], list[str]]:
    """Returns the imports, and the other statements. What a module imports from one of ours is cut from that too."""
    imports: dict[str, None] = {}
    others: dict[tuple[ModuleType, int], str] = {}

    def cut(module: ModuleType, wanted: Collection[str]) -> None:
        source = inspect.getsource(module)
        for statement in _needed(ast.parse(source).body, set(wanted)):
            if isinstance(statement, ast.ImportFrom) and (statement.module or "").startswith("statecert."):
                cut(importlib.import_module(str(statement.module)), [alias.name for alias in statement.names])
            elif isinstance(statement, ast.Import | ast.ImportFrom):
                imports[ast.unparse(statement)] = None
            else:
                first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
                lines = source.splitlines()[first - 1 : statement.end_lineno]
                others[module, first] = re.sub(r"  # type: ignore.*", "", "\n".join(lines))

    for module, wanted in names.items():
        cut(module, wanted)
    # Each statement comes after all that it needs, since that was cut just before it.
    return list(imports), list(others.values())


def _needed(statements: list[ast.stmt], names: set[str]) -> list[ast.stmt]:
    """Returns the statements that define these names, and what those use. An import keeps only its needed names."""
    kept: set[int] = set()
    while more := [at for at, one in enumerate(statements) if at not in kept and _defined(one) & names]:
        kept.update(more)
        names.update(node.id for at in more for node in ast.walk(statements[at]) if isinstance(node, ast.Name))
    needed = [statements[at] for at in sorted(kept)]
    for statement in needed:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [alias for alias in statement.names if _bound_by(alias) in names]
    return needed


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
