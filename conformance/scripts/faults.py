"""The parts of a script that bring on a lost connection or a disk fault."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from statecert.models.trace import DISK_KINDS
from statecert.scripts.excerpt import excerpt
from statecert.scripts.formatting import indented
from statecert.scripts.outline import Step
from statecert.scripts.values import quoted
from statecert.transports import disk_faults
from statecert.transports import relay as relays

NO_RELAY = "lambda *address: address if address[1:] else address[0]"
"""The `proxy` of a script that cuts no connection."""

_CANCELLED_AFTER_SECONDS = 0.4
_TRIES = 8


def cut_connections(steps: Sequence[Step]) -> bool:
    return any(step.fault and step.fault[0] not in DISK_KINDS for step in steps)


def through_the_relay(opening: str, steps: Sequence[Step]) -> str:
    return opening.replace(NO_RELAY, "relay.proxy") if cut_connections(steps) else opening


def definitions(steps: Sequence[Step]) -> tuple[list[str], list[str]]:
    """Returns the imports and the statements that the steps' faults need."""
    if cut_connections(steps):
        imports, statements = excerpt({relays: ["Relay"]})
        return imports, ["# The rest is a TCP relay that can cut a connection.", *statements, "relay = Relay()"]
    return excerpt({disk_faults: ["disk_fault"]}) if any(step.fault for step in steps) else ([], [])


def meeting(step: Step, lines: list[str]) -> list[str]:
    """Returns the step's lines inside its fault. If they gave a wrong result, an error in its place would be right."""
    kind, at = step.fault or ("", 0)
    if kind == "reply-after-cancel":
        lines = [f"async with asyncio.timeout({_CANCELLED_AFTER_SECONDS}):", *indented(lines)]
    fault = (
        f"disk_fault({quoted(kind)}, {at}, Path(folder))"
        if kind in DISK_KINDS
        else f"relay.fault({quoted(kind)}, {at})"
    )
    comment = f"# {step.fault_in_words[0].upper()}{step.fault_in_words[1:]}."
    if step.has_raised:
        return [comment, f"with suppress(Exception), {fault}:", *indented(lines)]
    return [
        comment,
        "try:",
        *indented([f"with {fault}:", *indented(lines)]),
        "except Exception:",
        "    return  # A store may raise here.",
    ]


def tried_again(lines: list[str], is_last: bool) -> list[str]:
    """Returns the lines of a step that raised after an earlier one's fault. A store may do that a few times."""
    if not is_last:
        return ["with suppress(Exception):", *indented(lines)]
    tries = [
        "with suppress(Exception):",
        *indented([*(line.partition("  # ")[0] for line in lines), "return"]),
        "time.sleep(0.2)",
    ]
    return [f"for _ in range({_TRIES}):  # A store may need a few calls to recover.", *indented(tries), *lines]


async def met(step: Step, call: Callable[[], Awaitable[Any]], relay: relays.Relay | None, folder: Path) -> Any:
    """Makes the step's call as a script would, with its fault if it has one."""
    if not step.fault:
        return await call()
    kind, at = step.fault
    with suppress(TimeoutError), relay.fault(kind, at) if relay else disk_faults.disk_fault(kind, at, folder):
        async with asyncio.timeout(_CANCELLED_AFTER_SECONDS if kind == "reply-after-cancel" else None):
            return await call()
    return None
