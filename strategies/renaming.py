"""Replacing the values in a trace with plain ones, for the minimiser."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from statecert.models.step import Json
from statecert.models.trace import Trace


def map_objects(trace: Trace, change: Callable[[Json], Json]) -> Trace:
    """The trace with `change` applied to every JSON object in it, innermost first."""

    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return change({key: walk(item) for key, item in value.items()})
        return [walk(item) for item in value] if isinstance(value, list) else value

    return Trace(walk(trace.config), tuple(replace(step, args=walk(step.args)) for step in trace.steps))


def renamings(trace: Trace, plain: Mapping[tuple[str, ...], Sequence[Any]]) -> Iterator[Trace]:
    """Variants in which the values of a group of fields are swapped, consistently, for that group's plain ones.

    A field may hold one value, a list of them, or a map with them as its keys.
    All groups are tried at once, then each group, then each value. Last, plain values are put in order of first use.
    """
    used = {fields: _used(trace, fields, type(names[0])) for fields, names in plain.items()}
    tables = {fields: table for fields, names in plain.items() if (table := _table(used[fields], names))}
    if len(tables) > 1:
        yield _renamed(trace, tables)
    for fields, table in tables.items():
        yield _renamed(trace, {fields: table})
    for fields, table in tables.items():
        if 1 < len(table) <= 3:
            yield from (_renamed(trace, {fields: {old: new}}) for old, new in table.items())
    in_order = {
        fields: dict(zip(values, plain[fields], strict=False))
        for fields, values in used.items()
        if set(values) <= set(plain[fields]) and values != list(plain[fields][: len(values)])
    }
    if in_order:
        yield _renamed(trace, in_order)


def _used(trace: Trace, fields: tuple[str, ...], kind: type) -> list[Any]:
    used: dict[Any, None] = {}

    def note(found: Json) -> Json:
        for field in fields:
            value = found.get(field)
            values = value if isinstance(value, list | dict) else [value]
            used.update((item, None) for item in values if type(item) is kind and not _is_symbol(item))
        return found

    map_objects(trace, note)
    return list(used)


def _table(used: list[Any], names: Sequence[Any]) -> dict[Any, Any]:
    odd = [value for value in used if value not in names]
    free = [name for name in names if name not in used]
    return dict(zip(odd, free, strict=False))


def _is_symbol(key: Any) -> bool:
    return isinstance(key, str) and key.startswith("$")


def _renamed(trace: Trace, tables: Mapping[tuple[str, ...], Mapping[Any, Any]]) -> Trace:
    by_field = {field: table for fields, table in tables.items() for field in fields}

    def swap(value: Any, table: Mapping[Any, Any]) -> Any:
        if isinstance(value, dict):
            return {table.get(key, key): item for key, item in value.items()}
        if isinstance(value, list):
            return [item if isinstance(item, dict | list) else table.get(item, item) for item in value]
        return table.get(value, value)

    return map_objects(trace, lambda found: {k: swap(v, by_field[k]) if k in by_field else v for k, v in found.items()})
