"""The suite langgraph-store: what LangGraph documents of a BaseStore."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from statecert import Suite, draw, expect, refused
from statecert.frameworks.langgraph import flavours
from statecert.frameworks.langgraph.harms import STORE_HARMS
from statecert.frameworks.langgraph.store_rules import CORE, STRICT
from statecert.frameworks.langgraph.store_runtime import PROGRAMS
from statecert.frameworks.langgraph.store_scenarios import SCENARIOS
from statecert.frameworks.langgraph.texts import CHAT

Args = dict[str, Any]
Labels = Sequence[str]
Items = Mapping[tuple[tuple[str, ...], str], Args]

_EQUALITIES = {"$eq": operator.eq, "$ne": operator.ne}
_RANGES = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_SINGLE_ITEM_CALLS = {"put", "get", "delete"}


class Store(NamedTuple):
    items: Items = {}
    """By namespace and key, in the order in which they were last put."""
    cause: str | None = None
    """The rule of the last write, unless that was a plain put. It answers for what a get then shows."""
    is_timed: bool = False
    """Whether the timestamps have been checked."""
    is_changed: bool = False
    """By the last write."""
    ordinary_name: str = r"[A-Za-z0-9_-]*"
    """The pattern of the labels and keys that no store may refuse."""

    def writing(self, namespace: Labels, key: str, value: Args | None, cause: str | None) -> "Store":
        items = {place: held for place, held in self.items.items() if place != (tuple(namespace), key)}
        if value is not None:
            items[tuple(namespace), key] = value
        return self._replace(items=items, cause=cause, is_changed=items != self.items)

    def under(self, prefix: Labels) -> list[list[Any]]:
        return [[*place, value] for place, value in self.items.items() if place[0][: len(prefix)] == tuple(prefix)]

    @property
    def namespaces(self) -> list[tuple[str, ...]]:
        """The last to be used comes first."""
        return list(dict.fromkeys(namespace for namespace, _ in reversed(list(self.items))))


def overlaps(first: tuple[str, Args], second: tuple[str, Args]) -> bool:
    """Nothing promises that a search or a batch is atomic, so neither meets a write that it could half see."""
    (one, these), (other, those) = first, second
    if one == "search" and other in ("put", "delete"):
        return bool(those["namespace"][: len(these["prefix"])] != these["prefix"])
    return {one, other} <= {*_SINGLE_ITEM_CALLS, "search"}


SUITE = Suite(
    "langgraph-store",
    initial=Store(),
    rules=CORE | flavours.RULE,
    strict_rules=STRICT,
    harms=STORE_HARMS,
    overlaps=overlaps,
    cost=8,
    shares_objects=True,
    scenarios=SCENARIOS,
    programs=PROGRAMS,
)


def _is_name(name: str) -> bool:
    return name.isprintable() and len(name) < 100


def _prefixes(state: Store) -> list[Labels]:
    return [namespace[:length] for namespace in state.namespaces for length in range(len(namespace) + 1)]


def _suffixes(state: Store) -> list[Labels]:
    return [namespace[start:] for namespace in state.namespaces for start in range(len(namespace))]


def _with_a_wildcard(paths: list[Labels]) -> list[Labels]:
    return [(*path[:at], "*", *path[at + 1 :]) for path in paths[:12] for at in range(len(path))]


def _filters(state: Store, prefix: Labels) -> list[Args]:
    """For each field of some items there: its value, bare and under each operator that suits it."""
    fields = [pair for *_, value in state.under(prefix)[-4:] for pair in value.items() if pair[0] in _FIELDS]
    return [
        {field: condition}
        for field, held in fields
        for condition in (held, held, *({name: held} for name in (*_EQUALITIES, *(_RANGES if field == "n" else ()))))
    ]


FLAVOUR = draw.choice("sync", "async")
"""Reads take it as `via`. No write has that argument, so only their `audit` makes read-backs, which keeps them few."""
LABEL = draw.ids("a", "b", "ab", allowed=lambda name: _is_name(name) and "." not in name and name != "*")
KEY = draw.ids("k", "l", "m", allowed=_is_name)
NEW_NAMESPACE = draw.lists(LABEL, least=1, most=3)
NAMESPACE = draw.known(lambda state: state.namespaces, NEW_NAMESPACE)
USED_KEY = draw.known(lambda state, namespace: [key for at, key in state.items if list(at) == namespace], KEY)
PREFIX = draw.known(_prefixes, draw.lists(LABEL, most=3))
PATTERN = draw.lists(draw.one_of(LABEL, draw.choice("*")), most=3)
NUMBER = draw.one_of(draw.choice(2, 1, 9, 10, 0, -1, -2, 2.5, 0.1), draw.choice(2, 10, 100), draw.integers())
_FIELDS = {
    "n": NUMBER,
    "text": draw.texts("x", "y", CHAT),
    "is_on": draw.choice(True, False),
    "tags": draw.choice([], ["x"], ["x", "y"], ["y", "x"]),
}
FREE_FIELD = draw.texts("a", "b", allowed=lambda name: name not in _FIELDS)
RECORD = draw.records(**_FIELDS)
VALUE = draw.one_of(RECORD, RECORD, RECORD, draw.records(n=NUMBER), draw.maps(FREE_FIELD, draw.values()))
COMPARISONS = draw.maps(draw.choice(*_RANGES, *_EQUALITIES), NUMBER, most=2)
ANY_FILTER = draw.one_of(
    draw.records(n=COMPARISONS),
    draw.records(n=draw.one_of(NUMBER, COMPARISONS), text=_FIELDS["text"]),
    draw.records(is_on=_FIELDS["is_on"], text=_FIELDS["text"]),
    draw.maps(draw.choice(*_FIELDS), draw.one_of(*_FIELDS.values()), most=1),
    draw.maps(draw.choice(*_FIELDS), draw.maps(draw.choice(*_EQUALITIES), draw.one_of(*_FIELDS.values()), 1), 1),
)
PUT_NAMESPACE = draw.one_of(NEW_NAMESPACE, NAMESPACE)
PUT_KEY = draw.one_of(KEY, USED_KEY)
FILTER = draw.one_of(draw.choice({}), draw.known(_filters, ANY_FILTER), draw.known(_filters, ANY_FILTER), ANY_FILTER)
LIMIT = draw.one_of(draw.choice(1000), draw.choice(1000), draw.choice(1, 2, 3, 0))
OFFSET = draw.one_of(draw.choice(0), draw.choice(0), draw.choice(0, 1, 2))
LIST_PREFIX = draw.one_of(
    PREFIX, draw.choice([]), draw.known(lambda state: _with_a_wildcard(_prefixes(state)), PATTERN)
)
LIST_SUFFIX = draw.one_of(
    draw.choice([]),
    draw.choice([]),
    draw.known(_suffixes, PATTERN),
    draw.known(lambda state: _with_a_wildcard(_suffixes(state)), PATTERN),
)
MAX_DEPTH = draw.maybe(draw.choice(1, 2, 3))
PAGE_SIZE = draw.choice(2, 1, 3, 10)
OPERATION = draw.records(
    kind=draw.choice("put", "get", "delete", "search"), namespace=NAMESPACE, key=KEY, value=draw.records(n=NUMBER)
)


def _may_be_refused(state: Store, namespace: Labels, key: str = "") -> bool:
    """A store may turn down an unusual name, unless it holds an item that has it."""
    unusual = {name for name in (*namespace, key) if not re.fullmatch(state.ordinary_name, name)}
    if not unusual:
        return False
    labels, keys = {label for at, _ in state.items for label in at}, {one for _, one in state.items}
    return bool(unusual.intersection(namespace) - labels) or key in unusual - keys


def _or_refused(state: Store, wanted: Any, namespace: Labels, key: str = "") -> Any:
    return expect.one_of(wanted, refused("invalid")) if _may_be_refused(state, namespace, key) else wanted


def _item(state: Store, namespace: Labels, key: str) -> list[Any] | None:
    value = state.items.get((tuple(namespace), key))
    return None if value is None else [namespace, key, value]


@SUITE.write("last-put", namespace=PUT_NAMESPACE, key=PUT_KEY, value=VALUE, flavour=FLAVOUR)
def put(state: Store, namespace: Labels, key: str, value: Args) -> Any:
    yield state.writing(namespace, key, value, None), expect.under("last-put", None, tests=False)
    if _may_be_refused(state, namespace, key):
        yield state, refused("invalid")


@SUITE.write("delete", namespace=NAMESPACE, key=USED_KEY, flavour=FLAVOUR)
def delete(state: Store, namespace: Labels, key: str) -> Any:
    reply = expect.under("delete", _or_refused(state, None, namespace, key), tests=False)
    return state.writing(namespace, key, None, "delete"), reply


def last_item(state: Store) -> list[Args]:
    return [{"namespace": at, "key": key, "via": _via(state)} for at, key in list(state.items)[-1:]]


def _recent_namespaces(state: Store) -> list[tuple[str, ...]]:
    """The last few, if the last has just been made. Lookalikes among them then show."""
    recent = state.namespaces[:3]
    is_new = recent and not state.cause and sum(at == recent[0] for at, _ in state.items) == 1
    return recent if is_new else []


def searches(state: Store) -> list[Args]:
    """The whole, which shows any damage, the recent namespaces, and the last value's fields as filters."""
    wanted: list[tuple[Labels, Args]] = [((), {}), *((at[:1], {}) for at in _recent_namespaces(state))]
    if state.items and not state.cause:
        (namespace, _), value = list(state.items.items())[-1]
        turn = len(repr(value)) + len(state.items)
        if "n" in value and len(state.items) > 1:
            condition = {[*_RANGES, *_EQUALITIES][turn % 6]: value["n"]}
            is_comparable = all("n" in other for other in state.items.values())
            wanted.append((() if is_comparable else namespace, {"n": condition}))
        if "text" in value and not value["text"].isalpha():
            wanted += [(namespace, {"text": one}) for one in (value["text"], {"$eq": value["text"]})]
    return [{"prefix": at, "filter": some, "limit": 1000, "offset": 0, "via": _via(state)} for at, some in wanted]


def listings(state: Store) -> list[Args]:
    recent = _recent_namespaces(state)[:2]
    patterns = [((), at[-1:]) if (turn + len(state.items)) % 2 else (at[:1], ()) for turn, at in enumerate(recent)]
    return [{"prefix": start, "suffix": end, "max_depth": None, "via": _via(state)} for start, end in patterns]


def _via(state: Store) -> str:
    return "async" if len(state.items) % 3 == 2 else "sync"


@SUITE.read("last-put", audit=last_item, namespace=NAMESPACE, key=USED_KEY, via=FLAVOUR)
def get(state: Store, namespace: Labels, key: str) -> Any:
    item = _item(state, namespace, key)
    rule = state.cause or ("isolation" if state.items and not item else "last-put")
    return expect.under(
        rule, _or_refused(state, item, namespace, key), state.is_changed if state.cause else state.items
    )


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _holds(value: Args, field: str, condition: Any) -> bool | None:
    """None where stores differ: on operators over an absent field, and on mixed types."""
    if not isinstance(condition, dict):
        return field in value and _holds(value, field, {"$eq": condition})
    if field not in value or not condition or any(_kind(one) != _kind(value[field]) for one in condition.values()):
        return None
    return all((_EQUALITIES | _RANGES)[name](value[field], operand) for name, operand in condition.items())


@SUITE.read("search-prefix", audit=searches, prefix=PREFIX, filter=FILTER, limit=LIMIT, offset=OFFSET, via=FLAVOUR)
def search(state: Store, prefix: Labels, filter: Args, limit: int, offset: int) -> Any:
    items = state.under(prefix)
    verdicts = [[_holds(value, *condition) for condition in filter.items()] for *_, value in items]
    if any(None in some for some in verdicts) or (filter and not items) or len(items) > 1000:
        return expect.never_sent
    found = [item for item, some in zip(items, verdicts, strict=True) if all(some)]
    is_paged = limit < 1000 or offset
    rules = {
        "zero-limit": limit == 0,
        "list-filter": "tags" in filter,
        "search-range": any(isinstance(one, dict) and one.keys() & _RANGES for one in filter.values()),
        "search-pages": is_paged,
        "search-equal": filter,
        state.cause or "search-prefix": not prefix,
    }
    rule = next((rule for rule, applies in rules.items() if applies), "search-prefix")
    page = expect.some_of(found, min(limit, max(len(found) - offset, 0)))
    # Most arguments must leave something out, and something in.
    tells = {
        "zero-limit": bool(found),
        "search-pages": len(found) > min(limit, max(len(found) - offset, 0)) > 0,
        "search-prefix": 0 < len(found) < len(state.items),
        state.cause: state.is_changed,
    }
    return expect.under(rule, _or_refused(state, page, prefix), tests=tells.get(rule, 0 < len(found) < len(items)))


@SUITE.read("search-pages", size=PAGE_SIZE, via=FLAVOUR)
def search_in_pages(state: Store, size: int) -> Any:
    """`search` with a rising `offset`, until a page is not full."""
    count = len(state.items)
    sizes = [min(size, count - start) for start in range(0, count + 1, size)]
    reply = expect.under("search-pages", {"sizes": sizes, "items": expect.any_order(state.items)}, tests=count > size)
    return reply if 0 < count < 50 * size else expect.never_sent


def _fits(labels: Labels, pattern: Labels) -> bool:
    return len(labels) >= len(pattern) and all(want in ("*", have) for have, want in zip(labels, pattern, strict=False))


@SUITE.read("list-prefix", audit=listings, prefix=LIST_PREFIX, suffix=LIST_SUFFIX, max_depth=MAX_DEPTH, via=FLAVOUR)
def list_namespaces(state: Store, prefix: Labels, suffix: Labels, max_depth: int | None) -> Any:
    """Namespaces that hold nothing are left out of the reply, since a store may list them or not."""
    # Every namespace has the binding's root before it, which a suffix's leading * can stand for.
    fitting = [at for at in state.namespaces if _fits(at, prefix) and _fits((*at[::-1], ""), suffix[::-1])]
    found = {at[:max_depth] for at in fitting}
    could_pass_for_full = {at[:max_depth] for at in state.namespaces if len(at) >= (max_depth or 0)} - found
    if max_depth and (suffix or len(prefix) > max_depth) and could_pass_for_full:
        return expect.never_sent
    rules = {"list-wildcard": "*" in (*prefix, *suffix), "list-depth": max_depth, "list-suffix": suffix}
    rule = next((rule for rule, applies in rules.items() if applies), "list-prefix")
    labels = [label for label in (*prefix, *suffix) if label != "*"]
    is_telling = found != set(fitting) if rule == "list-depth" else 0 < len(fitting) < len(state.namespaces)
    return expect.under(rule, _or_refused(state, expect.any_order(sorted(found)), labels), tests=is_telling)


@SUITE.read("list-pages", size=PAGE_SIZE, max_depth=draw.maybe(draw.choice(1, 2)), via=FLAVOUR)
def list_in_pages(state: Store, size: int, max_depth: int | None) -> Any:
    """`list_namespaces` with a rising `offset`, until a page is not full."""
    found = sorted({namespace[:max_depth] for namespace in state.namespaces})
    reply = {"overfull_pages": 0, "namespaces": expect.any_order(found)}
    return (
        expect.under("list-pages", reply, tests=len(found) > size) if 0 < len(found) < 50 * size else expect.never_sent
    )


@SUITE.write("batch", atomic=False, operations=draw.lists(OPERATION, least=1), flavour=FLAVOUR)
def batch(state: Store, operations: list[Args]) -> Any:
    """A read may or may not see the writes of its own batch."""
    if any(_may_be_refused(state, one["namespace"], one["key"]) for one in operations):
        return expect.never_sent
    written = [(one["namespace"], one["key"]) for one in operations if one["kind"] in ("put", "delete")]
    rule = "batch-last-put" if len({(*at, key) for at, key in written}) < len(written) else "batch"
    after, results = state, list[Any]()
    for one in operations:
        kind, namespace, key = one["kind"], one["namespace"], one["key"]
        if kind == "get":
            results.append(expect.anything if (namespace, key) in written else _item(state, namespace, key))
        elif kind == "search":
            is_touched = any(at[: len(namespace)] == namespace for at, _ in written)
            results.append(expect.anything if is_touched else expect.some_of(state.under(namespace), 1000))
        else:
            after = after.writing(namespace, key, one["value"] if kind == "put" else None, rule)
            results.append(None)
    # Results that are all None would be right in any order.
    return after, expect.under(rule, results, tests=rule == "batch" and None in results and any(results))


@SUITE.write("created-at", atomic=False)
def put_twice(state: Store) -> Any:
    """Two puts to an empty store, for their timestamps. With a coarse clock, it waits up to a second."""
    if state.is_timed or state.items or state.cause:
        return expect.never_sent
    return state._replace(is_timed=True), {"created_at": "same", "updated_at": "later"}


@SUITE.read("put-options", option=draw.choice("unindexed", "indexed", "expiring"), via=FLAVOUR)
def put_with(state: Store) -> Any:
    """A put with `index`, or with `ttl` if the store has `supports_ttl`, and then two gets and a search."""
    return [{"text": "x", "n": 1}] * 3


@SUITE.read("isolation", optional=True, via=FLAVOUR)
def long_names(state: Store) -> Any:
    """Labels and keys of 600 characters that differ in the last. A store may raise, but not confuse them."""
    return []


@SUITE.read("invalid-namespace", fault=draw.choice("period", "empty label", "reserved root"), via=FLAVOUR)
def put_invalid(state: Store) -> Any:
    """A put to a namespace that must be refused."""
    return refused("invalid")


@SUITE.read("dotted-label", namespace=NAMESPACE, key=USED_KEY, how=draw.choice("get", "search", "batch"), via=FLAVOUR)
def read_dotted(state: Store, namespace: Labels, key: str) -> Any:
    """A read of `("a.b",)` while `("a", "b")` has items."""
    is_telling = namespace[1:] and _item(state, namespace, key)
    return expect.one_of([], refused("invalid")) if is_telling else expect.never_sent


@SUITE.read("whole-store", scans=True, via=FLAVOUR)
def find_without_prefix(state: Store) -> Any:
    """A search of `()` with a filter, and a listing by suffix alone."""
    return {"searched": 1, "listed": 1}


@SUITE.read("idle-reads", via=FLAVOUR)
def list_after_a_miss(state: Store) -> Any:
    """A listing after a get that finds nothing."""
    return []


@SUITE.read("copies", edited=draw.choice("put", "get", "search"), via=FLAVOUR)
def edit_a_value(state: Store) -> Any:
    """A get after an edit to a value that was put or read."""
    return {"tags": ["x"]}


flavours.declare_flavours(SUITE)
SUITE.rests_on["whole-store"] = ["search-equal"]
