"""The single values that JSON lacks, each as a text that gives it back."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

_FOLD = "fold"
_MICROSECOND = timedelta(microseconds=1)
_known_zones = cache(available_timezones)


class Scalar(NamedTuple):
    types: Any
    to_text: Callable[[Any], str]
    from_text: Callable[[str], Any]


def _moment_to_text(moment: datetime | time) -> str:
    """Returns the ISO form, followed by what that lacks: the name of the zone, and whether the hour is a repeat."""
    return " ".join(filter(None, [moment.isoformat(), getattr(moment.tzinfo, "key", None), _FOLD * moment.fold]))


def _moment_from_text(kind: type[datetime] | type[time], text: str) -> datetime | time:
    iso, *extras = text.split()
    moment = kind.fromisoformat(iso).replace(fold=_FOLD in extras)
    # ZoneInfo would take any other name for a file to read, or a package to import.
    names = (name.removeprefix("posix/").removeprefix("right/") for name in extras if name != _FOLD)
    zones = [name for name in names if name in _known_zones()]
    return moment.replace(tzinfo=ZoneInfo(zones[0])) if zones else moment


SCALARS = {
    "bytes": Scalar(bytes | memoryview, lambda data: data.hex(), bytes.fromhex),
    "bytearray": Scalar(bytearray, bytearray.hex, bytearray.fromhex),
    "float": Scalar(float, float.__repr__, float),
    "complex": Scalar(complex, complex.__repr__, complex),
    "decimal": Scalar(Decimal, str, Decimal),
    "fraction": Scalar(Fraction, str, lambda text: Fraction(*map(int, text.split("/")))),
    # A datetime is a date too, so it comes first.
    "datetime": Scalar(datetime, _moment_to_text, lambda text: _moment_from_text(datetime, text)),
    "date": Scalar(date, date.isoformat, date.fromisoformat),
    "time": Scalar(time, _moment_to_text, lambda text: _moment_from_text(time, text)),
    "microseconds": Scalar(timedelta, lambda span: str(span // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
    "uuid": Scalar(UUID, str, UUID),
    "path": Scalar(PurePath, str, Path),
}
