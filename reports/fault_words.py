"""A fault beneath the store, in words."""

from collections.abc import Sequence

from statecert.models.step import counted
from statecert.models.trace import Fault


def fault_in_words(fault: Fault, commands: Sequence[str] = ()) -> str:
    """`commands` are the well-known words of the request at which it came."""
    request = f"request {fault.at + 1}" + f" [{' '.join(commands)}]" * bool(commands)
    size = f"no file can be written past byte {fault.at:,}" if fault.at else "no byte can be written"
    return {
        "request-lost": f"the connection is cut before {request} reaches the server",
        "reply-lost": f"the connection is cut after the server has handled {request}, and before its reply",
        "reply-cut": f"the connection is cut in the middle of the reply to {request}",
        "reply-late": f"the reply to {request} is a second late",
        "reply-after-cancel": f"the call is cancelled, and only then does the reply to {request} come",
        "idle-closed": "the server has closed the idle connection",
        "server-down": "the server drops every connection for a moment",
        "disk-full": f"the disk is full: {size}",
        "no-descriptors": f"the process has {counted(fault.at, 'file descriptor')} left",
        "locked": "another process has locked the SQLite database for 6 s",
    }[fault.kind]
