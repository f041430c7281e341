"""What passes between a job and one of its workers, on a channel of their own.

The worker sends READY and gets its order. Then it sends bulletins, and may be sent STOP.
"""

from msgspec import Struct

from statecert.engine.job import versions
from statecert.nightly.shift import News

CHANNEL = "statecert"
"""The channel's key in xdist's `workerinput`."""
READY = "statecert {statecert}, contract {contract}".format_map(versions())
"""A worker of another version sends other words, and gets no order."""
STOP = "stop"


class Bulletin(Struct, frozen=True):
    news: News
    """Its traces are left out while the findings are those of the last bulletin."""
    is_last: bool
