"""What the programs of both suites share: the flavour that a graph runs in, and how long values are sent and shown."""

import asyncio
import json
import zlib
from collections.abc import Callable
from typing import Any

from langsmith import tracing_context

from statecert.frameworks.langgraph.calling import Subject

DOCUMENT = "Gr\u00fc\u00dfe aus \u6771\u4eac \U0001f600\n" * 3000
"""What a program sends for {"python": "document"}. It is past 64 KiB."""
LONGEST_TEXT, LONGEST_LIST = 200, 30


async def untraced(work: Callable[[], Any]) -> Any:
    """Does it on a thread, and sends nothing to LangSmith, whatever the environment says."""
    with tracing_context(enabled=False):
        return await asyncio.to_thread(work)


def whole_flavours(subject: Subject, lacking: Callable[[Subject, str], list[str]]) -> set[str]:
    return {flavour for flavour in ("sync", "async") if has(lambda one: not lacking(subject, one), flavour)}


def has(probe: Callable[..., Any], *args: Any) -> bool:
    """Tells whether the store has what the probe tries. One that fails at it has it, and a program will show that."""
    try:
        return probe(*args) is not False
    except NotImplementedError:
        return False
    except Exception:
        return True


def flavour_for(subject: Subject, wanted: str) -> str:
    for flavour in (wanted, "sync", "async"):
        if flavour in subject.abilities:
            return flavour
    raise NotImplementedError("a whole flavour")


def spelled_out(value: Any) -> Any:
    return DOCUMENT if value == {"python": "document"} else value


def abridged(value: Any) -> Any:
    """Returns a long text or list with a checksum in place of its middle."""
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return f"{value[:40]}<{len(value)} characters, checksum {checksum(value)}>{value[-40:]}"
    if isinstance(value, list) and len(value) > LONGEST_LIST:
        return [*value[:5], f"<{len(value)} items, checksum {checksum(value)}>", *value[-5:]]
    return value


def checksum(value: Any) -> str:
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"
