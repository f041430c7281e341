"""What the harness tells a worker, which is the child process that holds a Python target, and what it may ask of it."""

from statecert.structs import Struct

DESCRIBE = "statecert/describe"
"""Gives a `Description`. Its param `checkSeconds`, unless it is null, also has the store watched for data outside."""
MEASURE = "statecert/measure"
"""Gives the growth of a framework's store, for each number in its param `turns`."""


class Order(Struct, frozen=True):
    target: str
    claims: tuple[str, ...] = ()
    """The capabilities that the user claims for a framework's store."""
    suites: tuple[str, ...] = ()
    """The references of the suites to load, other than the target's own."""
    is_guarded: bool = True
    """Whether to block a bound store that reaches outside its folder."""
    checks_version: bool = True
    """Whether to refuse a release of a framework that is older than any that is supported."""
    is_elsewhere: bool = False
    """Whether the interpreter is another than the harness's, which an error should then say."""


class Description(Struct, frozen=True):
    """What the harness would learn by importing the target."""

    name: str
    version: str
    suites: list[str]
    bound_to: str | None = None
    """The name of its suite, for a framework's store or a backend from `bind`."""
    suite_reference: str | None = None
    """How to import that suite, if it is the user's own."""
    refusal: tuple[str, str] | None = None
    """The cause and the next step of the error, if the watched store must not be tested."""


def claims_of(durable: bool, shared: bool) -> tuple[str, ...]:
    """Returns the capabilities that the user claims for a framework's store, which cannot declare any itself."""
    return ("durable",) * durable + ("shared",) * shared
