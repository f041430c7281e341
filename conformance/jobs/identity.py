"""Tells one target from another, in a way that holds from one test run to the next."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from statecert.suite.binding import Binding
from statecert.suite.callbacks import Callback

_DEPTH = 8


def identity_of(target: Any, depth: int = _DEPTH) -> Any:
    """Returns plain data that describes the target. It has no address, and no code that a fix would change."""
    if target is None or isinstance(target, str | bytes | int | float):
        return target
    if not depth:
        return ""
    name = target if hasattr(target, "__qualname__") else type(target)
    return [name.__module__, name.__qualname__, *(identity_of(part, depth - 1) for part in _parts_of(target))]


def _parts_of(target: Any) -> list[Any]:
    """Returns what sets the target apart from others of its name."""
    if isinstance(target, Binding):
        return [
            target.name,
            target.version,
            *(part for part in vars(target).values() if isinstance(part, Callback | dict)),
        ]
    if isinstance(target, Callback):
        return [target.function]
    if isinstance(target, partial):
        return [target.func, target.args, target.keywords]
    if isinstance(target, Mapping):
        return [part for pair in target.items() for part in pair]
    if isinstance(target, list | tuple):
        return list(target)
    if inspect.ismethod(target):
        return [target.__self__]
    if inspect.isfunction(target):
        return _captured_by(target)
    if inspect.isclass(target):
        is_made_by_a_function = "<locals>" in target.__qualname__
        return [getattr(target, "name", None), *([target.__bases__, vars(target)] if is_made_by_a_function else [])]
    return [getattr(target, "__dict__", None)] if callable(target) else []


def _captured_by(function: Any) -> list[Any]:
    code = function.__code__
    parts = [function.__defaults__, function.__kwdefaults__]
    parts += [code.co_names, code.co_consts] if function.__name__ == "<lambda>" else []
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            parts.append(cell.cell_contents)
    return parts
