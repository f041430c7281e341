"""The requests to try. Each is a call that may be sent, here and now, with one thing changed.

So a fault is the only fault in its request, and an adapter that rightly chokes on what is never sent is not accused.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jsonschema

from statecert.protocol.backend import Json
from statecert.protocol.calls import Interface
from statecert.transports.codec import encode
from statecert.transports.link import STORE
from statecert.wire_check.shapes import fits, params_schema
from statecert.wire_check.verdicts import UNKNOWN_STORE, with_a_name

_FITTING = 10
"""For each method. Every one of them needs a new store."""
_NOT_VARIED = ("store", "hold", "fault")
_MISSING = object()


def broken_bodies(suite: Interface, method: str, base: Json, bodies: list[Any]) -> Iterator[str]:
    checker = jsonschema.Draft202012Validator(params_schema(suite, method))
    for body in bodies:
        if not fits(suite, method)(body):
            error = next(checker.iter_errors(body))
            path = list(error.absolute_path)
            if error.validator == "required":
                required: Any = error.validator_value
                path.append(next(name for name in required if name not in error.instance))
            # A store's name may become a file's, so no malformed one is sent.
            if error.validator != "pattern":
                yield _text(_grafted(base, body, path))
    yield _text(base)[:-1]
    yield ""


def fitting_bodies(
    suite: Interface, method: str, base: Json, bodies: list[Any], seed: int, may_send: Callable[[Json], bool]
) -> Iterator[str]:
    yield _text(base | {"store": UNKNOWN_STORE})
    yield _text(base | {"addedInALaterVersion": {"any": [1, None]}})
    if not params_schema(suite, method)["properties"].keys() - _NOT_VARIED:
        return
    varied = set()
    for body in bodies:
        params = base
        for name, value in body.items() if isinstance(body, dict) else ():
            changed = params | {name: value}
            if name not in _NOT_VARIED and fits(suite, method)(with_a_name(changed)) and may_send(changed):
                params = changed
        varied.add(_text(params))
    # The longest is there because most of the others differ from the base in little.
    by_length = sorted(varied, key=lambda text: (len(text), text))
    yield from random.Random(f"{seed}:{method}").sample(by_length[:-1], min(len(by_length), _FITTING) - 1)
    yield by_length[-1]


def _grafted(base: Any, body: Any, path: Sequence[str | int]) -> Any:
    """Returns `base` with what `body` has at the path, or with more of `body` where `base` has no such place."""
    if not path or type(base) is not type(body):
        return body
    step, rest = path[0], path[1:]
    if isinstance(base, list):
        return [_grafted(base[0], body[step], rest), *base[1:]] if base else body
    value = _grafted(base.get(step, _MISSING), body.get(step, _MISSING), rest)
    return {name: item for name, item in (base | {step: value}).items() if item is not _MISSING}


def _text(body: Any) -> str:
    return encode(body).decode()


def common_bases(suite: str, config: Json, capabilities: frozenset[str]) -> dict[str, Json]:
    """Returns valid params for the calls that all suites share, but for `release`, which needs a held call."""
    bases: dict[str, Json] = {
        "hello": {"protocol": 1},
        "open": {"store": UNKNOWN_STORE, "suite": suite, "config": config, "resume": False},
        "close": {"store": STORE, "discard": True},
    }
    return bases | ({"reopen": {"store": STORE}} if "durable" in capabilities else {})
