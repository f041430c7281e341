"""The fallback for a store's process must read and write what msgspec does."""

import dataclasses
import datetime
import decimal
import http
import uuid
from types import MappingProxyType
from typing import Any

import msgspec
import pytest

from statecert import plain_structs
from statecert.transports.codec import _as_dict, encode

plain_encode = plain_structs.Encoder(enc_hook=_as_dict).encode
MOMENT = datetime.datetime(2026, 1, 2, 3, 4, 5, 6)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 2**70, -0.5, "é\n\0\U0001f600", (1,), {1: 2}, {3}, MappingProxyType({"a": 1})],
        [float("nan"), float("-inf"), "NaN"],
        [b"\xff", MOMENT, MOMENT.replace(tzinfo=datetime.UTC), MOMENT.date(), uuid.UUID(int=1), decimal.Decimal("1.0")],
        [http.HTTPStatus.OK, dataclasses.make_dataclass("Row", ["key"])("k")],
    ],
)
def test_a_reply_is_written_alike(value):
    assert plain_encode(value) == encode(value)


@pytest.mark.parametrize("write", [encode, plain_encode])
def test_what_is_not_json_is_refused_alike(write):
    endless = []
    endless.append(endless)
    for value, error in [(object(), TypeError), ("\ud800", UnicodeEncodeError), (endless, RecursionError)]:
        with pytest.raises(error):
            write(value)


@pytest.mark.parametrize(("library", "write"), [(msgspec, encode), (plain_structs, plain_encode)])
def test_structs_are_read_and_written_alike(library, write):
    class Pair(library.Struct, frozen=True, array_like=True):
        name: str
        numbers: tuple[int, ...]

    class Outer(library.Struct, omit_defaults=True):
        first: Pair | None
        pairs: list[Pair] = []
        anything: Any = 0
        renamed: str = library.field(default="", name="other")

    read = library.convert({"first": None, "pairs": [["a", [1]]], "anything": False, "other": "x"}, Outer)
    assert read == Outer(None, [Pair("a", (1,))], False, "x")
    assert write(read) == b'{"first":null,"pairs":[["a",[1]]],"anything":false,"other":"x"}'
    assert write(Outer(Pair("b", ()))) == b'{"first":["b",[]]}'
    assert Outer(None).pairs is not Outer(None).pairs
    assert len({Pair("a", ()), Pair("a", ())}) == 1
