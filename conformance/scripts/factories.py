"""Writes the user's own functions as source: the factory of a store, and the functions of a bound backend."""

import ast
import asyncio
import builtins
import contextlib
import importlib
import inspect
import os
import sys
import sysconfig
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from statecert.reports.redaction import redact
from statecert.scripts.faults import NO_RELAY
from statecert.scripts.opening import settled
from statecert.scripts.outline import Factory
from statecert.scripts.values import Node, named, quoted
from statecert.transports.proxy import asks_for_a_proxy

OFFERED = {
    "folder": "Path(folder)",
    "session_id": "SESSION_ID",
    "store": "PREFIX",
    "resume": "RESUME",
    "proxy": NO_RELAY,
}
"""The source of each argument that a factory may ask for."""


def located(reference: str) -> tuple[str, str, str | None]:
    """Returns the module and the name in a reference, and the folder to look in, unless the module is installed."""
    place, _, name = reference.rpartition(":")
    if not (place.endswith(".py") and os.path.isfile(place)):
        top = place.partition(".")[0]
        return place, name, "" if os.path.isdir(top) or os.path.isfile(f"{top}.py") else None
    root = next(folder for folder in Path(place).absolute().parents if not (folder / "__init__.py").exists())
    module = ".".join(Path(place).absolute().relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    return module, name, os.path.relpath(root).removeprefix(".") if root.is_relative_to(Path.cwd()) else str(root)


def imported(reference: str) -> Any:
    module, name, folder = located(reference)
    if folder is not None and folder not in sys.path:
        sys.path.insert(0, folder)
    return reduce(getattr, name.split("."), importlib.import_module(module))


def factory_of(reference: str) -> Factory:
    """Returns how a script uses the factory of a framework's store. This makes a store."""
    module, name, folder = located(reference)
    parameters = inspect.signature(imported(reference)).parameters
    arguments = [f"{one}={OFFERED[one]}" for one in ("folder", "session_id") if one in parameters]
    arguments += [f"proxy={NO_RELAY}"] * asks_for_a_proxy(imported(reference))
    imports = (f"from {module} import {name.partition('.')[0]}",)
    needs_a_proxy = "proxy" in parameters and parameters["proxy"].default is inspect.Parameter.empty
    return examined(Factory(f"{name}({', '.join(arguments)})", imports, folder, needs_a_proxy=needs_a_proxy))[0]


def examined(factory: Factory, calls: Sequence[Node] = ()) -> tuple[Factory, list[bool]]:
    """Makes a store, and returns what that showed of the factory, and which of these calls on it must be awaited."""
    names = {"Path": Path, "folder": tempfile.mkdtemp(), "RESUME": False, "DISCARD": True}
    names |= dict.fromkeys(("SESSION_ID", "PREFIX"), f"sc{os.urandom(6).hex()}_0")
    exec("\n".join({*factory.imports}.union(*(call.all_imports() for call in calls))), names)

    def is_awaitable(source: object) -> bool:
        with contextlib.suppress(Exception):
            return inspect.isawaitable(eval(str(source), names))
        return False

    async def examine(found: Factory) -> tuple[Factory, list[bool]]:
        try:
            made = eval(found.call, names)
        except RuntimeError:
            made, found = await asyncio.to_thread(eval, found.call, names), replace(found, needs_a_thread=True)
        if inspect.isawaitable(made):
            made, found = await made, replace(found, is_awaited=True)
        async with contextlib.AsyncExitStack() as stack:
            inside = made
            if isinstance(made, contextlib.AbstractContextManager):
                with contextlib.suppress(TypeError):  # It may only point to `async with`.
                    inside, found = await settled(lambda: stack.enter_context(made)), replace(found, entered="with")
            if isinstance(made, contextlib.AbstractAsyncContextManager) and not found.entered:
                inside, found = await stack.enter_async_context(made), replace(found, entered="async with")
            closers = [name for name in ("aclose", "close") if hasattr(made, name)]
            if closers and not (found.entered or found.closer):
                found = replace(found, closer=f"STORE.{closers[0]}()")
            names["STORE"] = made if inside is None else inside
            awaited = [is_awaitable(call) for call in calls]
            closing = eval(found.closer or "None", names)
            if inspect.isawaitable(closing):
                await closing
        return replace(found, gives_itself=inside is None, closes_async=inspect.isawaitable(closing)), awaited

    return asyncio.run(examine(factory))


def call_of(function: Any, arguments: Mapping[str, Node], first: str = "") -> Node | None:
    """Returns a call of one of the user's functions, or its body if that is one expression. None if it has no name.

    It gets `first`, and those of the arguments that it asks for.
    """
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # Some built-in classes have no signature.
        parameters = []
    takes_all = bool(first) and any(one.kind is one.VAR_KEYWORD for one in parameters)
    wanted = {one.name for one in parameters[bool(first) :]}
    given = {name: node for name, node in arguments.items() if takes_all or name in wanted}
    imports = set[str]().union(*(node.all_imports() for node in given.values()))
    values = {name: str(node) for name, node in given.items()} | (
        {parameters[0].name: first} if first and parameters else {}
    )
    if values.keys() == {one.name for one in parameters} and (body := _body_of(function, values)):
        return replace(body, imports=(*imports, *body.imports))
    home = sys.modules.get(getattr(function, "__module__", ""))
    if getattr(home, getattr(function, "__qualname__", ""), None) is not function:
        return None
    listed = [first] * bool(first) + [f"{name}={node}" for name, node in given.items()]
    return Node(f"{named(function)}({', '.join(listed)})", imports=(*imports, *named(function).imports))


def is_installed(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None) or sysconfig.get_path("stdlib")
    return file.startswith(tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))


def _body_of(function: Any, values: Mapping[str, str]) -> Node | None:
    """Returns the one expression of a plain function, with these values for its parameters, unless it has a secret."""
    expression = _expression_of(function)
    if expression is None or any(isinstance(node, ast.JoinedStr | ast.Yield) for node in ast.walk(expression)):
        return None
    if redact(ast.unparse(expression)) != ast.unparse(expression):
        return None
    local = {node.id for node in ast.walk(expression) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
    imports = []

    class Substitution(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.AST:
            if node.id not in values and node.id not in local and node.id in function.__globals__:
                imports.append(_import_of(node.id, function))
            return ast.Name(values.get(node.id, node.id))

        def visit_Constant(self, node: ast.Constant) -> ast.AST:
            return ast.Name(quoted(node.value)) if isinstance(node.value, str) else node

    return Node(ast.unparse(Substitution().visit(expression)), imports=tuple(imports))


def _expression_of(function: Any) -> ast.expr | None:
    if not inspect.isfunction(function) or function.__closure__ or hasattr(function, "__wrapped__"):
        return None
    code, found = function.__code__, []
    with contextlib.suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse(Path(code.co_filename).read_bytes())):
            if isinstance(node, ast.Lambda | ast.FunctionDef) and node.lineno == code.co_firstlineno:
                statements = [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body
                if [one.arg for one in node.args.args] == list(code.co_varnames[: code.co_argcount]):
                    found.append(statements)
    is_one = len(found) == 1 and len(found[0]) == 1
    return found[0][0].value if is_one and isinstance(found[0][0], ast.Return) else None


def _import_of(name: str, function: Any) -> str:
    """Returns the import of a global that the function uses, from where that was defined if it can be."""
    thing = function.__globals__[name]
    if isinstance(thing, ModuleType):
        return f"import {name}" if thing.__name__ == name else f"import {thing.__name__} as {name}"
    if getattr(thing, "__qualname__", None) == name and not hasattr(builtins, name) and named(thing).imports:
        return named(thing).imports[0]
    return f"from {function.__module__} import {name}"
