"""What the engine knows of HTTP. It is apart from the client, which other targets never load."""

from statecert.transports.link import Breakdown

POST = "post"
"""Posts any text, and gives `{status, body}` whatever they are. It is a method of an HTTP link, whose params are
`{method, body}`, and so an action of the port and an entry in a trace file's history."""

STORE = "$store"
"""In the body of such a post, this stands for the name of the open store."""


class HttpBreakdown(Breakdown):
    """Tells the first check which advice to give."""
