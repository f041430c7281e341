"""What a request must be answered, judged from its text and the state of its store."""

from typing import Any

from msgspec import Struct

from statecert.drive.context import RunContext
from statecert.protocol.backend import Json
from statecert.protocol.calls import Interface
from statecert.transports.codec import NOT_JSON, decode, encode
from statecert.transports.link import STORE
from statecert.wire_check import shapes

UNKNOWN_STORE = f"{STORE}_x"

_BROKEN = "A request that breaks its schema must get 400."
_NEVER_5XX = "No request may get a server error."
_UNKNOWN = "A call on an unknown store must get 404."
_FITTING = "A well-formed request must get 200 and a reply that fits its schema. Unknown fields are ignored."


class Demand(Struct, frozen=True):
    statuses: tuple[int, ...]
    statement: str


def demand_on(context: RunContext, state: Any, method: str, text: str) -> Demand | None:
    """Returns what a request must get, or None if it is never sent or adapters may fairly differ on it."""
    suite = context.suite.interface
    try:
        params = decode(text)
    except NOT_JSON:
        return None if method == "hello" else Demand((400,), _BROKEN)
    named = with_a_name(params)
    if shapes.fits(suite, method)(named):
        if "/" not in method or not may_send(context, state, method, params):
            return None
        return Demand((200,), _FITTING) if params["store"] == STORE else Demand((404,), _UNKNOWN)
    if not shapes.may_seem_to_fit(suite, method, context.capabilities)(named):
        if method == "hello":
            return Demand((200, 400), _NEVER_5XX)
        # An adapter may look for the store first, and find none.
        is_storeless = method != "open" and not (isinstance(params, dict) and params.get("store") == STORE)
        return Demand((400, 404) if is_storeless else (400,), _BROKEN)
    if (
        "/" in method
        and shapes.fits_but_for_counters(suite, method)(named)
        and may_send(context, state, method, params)
    ):
        # The backend may refuse it as malformed.
        return Demand((200, 400), _NEVER_5XX)
    return None


def may_send(context: RunContext, state: Any, method: str, params: Json) -> bool:
    arguments = {name: value for name, value in params.items() if name != "store"}
    if arguments.keys() & context.suite.interface.staging_params or b"\\u0000" in encode(arguments):
        return False
    known = shapes.params_schema(context.suite.interface, method)["properties"]
    arguments = {name: value for name, value in arguments.items() if name in known}
    return context.suite.model.resolve(state, method.partition("/")[2], arguments) is not None


def with_a_name(params: Any) -> Any:
    """Returns the params with a valid name in place of the stand-in for one."""
    is_named = isinstance(params, dict) and params.get("store") in (STORE, UNKNOWN_STORE)
    return params | {"store": "s"} if is_named else params


def fault_in_request(suite: Interface, method: str, text: str) -> str:
    try:
        params = with_a_name(decode(text))
    except NOT_JSON:
        return "The body is not JSON."
    interface, name = shapes.call_of(suite, method)
    name = f"{name}.params"
    if method == "open" and interface.validator(name)(params):
        return f"The config is wrong {suite.explain('config', params['config'])}"
    return "" if interface.validator(name)(params) else f"The body is wrong {interface.explain(name, params)}"


def fault_in_reply(suite: Interface, demand: Demand, method: str, reply: Json) -> str | None:
    """Returns what was expected, or None if the reply meets the demand."""
    if reply["status"] not in demand.statuses:
        return " or ".join(map(str, demand.statuses))
    if reply["status"] != 200:
        return None
    try:
        result = decode(reply["body"])
    except NOT_JSON:
        return "a body of JSON"
    interface, name = shapes.call_of(suite, method)
    if demand.statuses != (200,) or interface.validator(f"{name}.result")(result):
        return None
    return f"a reply that fits the schema; this one is wrong {interface.explain(f'{name}.result', result)}"
