"""The Jinja environment of every page. A page extends `base.html.j2`, and needs no script and no network."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from statecert.reports.text import printable


def render(template: str, **values: Any) -> str:
    """Every value is escaped, and its control characters are spelled out."""
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("statecert.reports"),
        autoescape=True,
        finalize=_spelled_out,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment


def _spelled_out(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
