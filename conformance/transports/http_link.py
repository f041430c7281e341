"""What the engine knows of HTTP. It is apart from the client, which other targets never load."""

from collections.abc import Callable

from statecert.errors import SetupError
from statecert.transports.link import CallError

POST = "post"
"""Posts any text, and gives `{status, body}` whatever they are. It is a method of an HTTP link, whose params are
`{method, body}`, and so an action of the port and an entry in a trace file's history."""

STORE = "$store"
"""In the body of such a post, this stands for the name of the open store."""


class HttpCallError(CallError):
    """Tells the first check which advice to give."""


class TransientError(HttpCallError):
    """A broken connection or a gateway's own answer. Unless it recurs, it says nothing about the backend."""

    is_new = True
    """False if it only shares in an outage that another call met first, or was answered by slowing down."""
    slow_down: Callable[[], None] | None = None
    """Set while the pace of the harness may be the cause."""
    is_crowding = False
    """Whether it refuses a store soon after another refusal, so that fewer stores at once may help."""
    limit: SetupError | None = None
    """What to tell the user, if the server said that it is asked too much, and no pace helps."""
    is_only_a_limit = False
    """Whether the status can mean nothing else."""
