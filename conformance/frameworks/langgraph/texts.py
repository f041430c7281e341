"""Text for the programs of both suites, as users type it and as tools return it."""

from typing import Any

from statecert import draw

CHAT = 'Gr\u00fc\u00dfe aus \u6771\u4eac \U0001f600\r\nIt\'s 100% "done": C:\\new '
REAL_TEXT = draw.choice(CHAT, "Refund order #1043, please.", '{"total": 12.50}')
WITH_NUL = "page 1\0page 2"
"""Text from a PDF or a terminal often has one."""
DOCUMENT = {"python": "document"}
"""Stands for a long text."""


def value_in_words(value: Any) -> str:
    return f"<{value['python']}>" if isinstance(value, dict) and "python" in value else ascii(value)
