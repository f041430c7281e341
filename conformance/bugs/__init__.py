"""The bank: backends with one planted bug each. `statecert.bugs:<Name>` is a target like any other."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any

from statecert.bugs.planting import PLANTED, Bug


@cache
def bank() -> dict[str, Bug]:
    """Every module of this package plants its bugs when it is imported."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return PLANTED


def __getattr__(name: str) -> Callable[[], Any]:
    if not name[0].isupper() or name not in bank():
        raise AttributeError(f"There is no planted bug {name!r}; `statecert selftest --list` names them")
    return bank()[name].factory
