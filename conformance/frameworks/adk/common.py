"""What both suites of the Agent Development Kit share: the names that they send, and a loose comparison."""

import json
import re
from typing import Any

from statecert import draw, expect
from statecert.frameworks.names import is_safe


def including(wanted: dict[str, Any]) -> Any:
    """These fields. A store may add others, at any depth."""
    return expect.such_that(lambda got: includes(got, wanted), f"at least {json.dumps(wanted)}")


def includes(got: Any, wanted: Any) -> bool:
    if isinstance(wanted, dict):
        return isinstance(got, dict) and all(key in got and includes(got[key], item) for key, item in wanted.items())
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(includes, got, wanted))
    return bool(got == wanted) and isinstance(got, bool) == isinstance(wanted, bool)


APP = draw.ids("app1", "app2", allowed=lambda name: re.fullmatch(r"[A-Za-z0-9_-]+", name) and is_safe(name))
"""What `App` accepts, once the run's prefix is before it."""
USER = draw.ids("u1", "u2", allowed=is_safe)
