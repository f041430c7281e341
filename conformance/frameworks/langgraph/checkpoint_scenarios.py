"""Traces of langgraph-checkpoint that every job runs. They reach what random calls seldom do."""

from collections.abc import Iterator
from typing import Any

from statecert.frameworks.langgraph.texts import CHAT

Call = tuple[str, dict[str, Any]]


def _put(id: int, flavour: str, **options: Any) -> Call:
    usual: dict[str, Any] = {"parent": None, "values": {"a": CHAT}, "emptied": [], "metadata": {}, "run": 1}
    return "put", {"thread": "t", "ns": "", "id": id, **usual, **options, "flavour": flavour}


def _put_writes(id: int, task: int, flavour: str, **values: Any) -> Call:
    writes = [{"channel": channel, "value": value} for channel, value in values.items()]
    return "put_writes", {"thread": "t", "ns": "", "id": id, "task": task, "writes": writes, "flavour": flavour}


def _scenarios(flavour: str) -> Iterator[list[Call]]:
    """Each write is followed by the suite's read-backs."""

    def read(name: str, **args: Any) -> Call:
        return name, {"thread": "t", "ns": "", **args, "via": flavour}

    def search(**args: Any) -> Call:
        return read("search", **{"filter": {}, "before": None, "limit": None, **args})

    first = _put(1, flavour, values={"a": "x", "b": CHAT}, metadata={"my_a": CHAT})
    batches = [_put_writes(1, 1, flavour, b="x", a=CHAT), _put_writes(1, 2, flavour, a="y", c=None)]
    steps = [first, *batches, _put(2, flavour, run=2), _put(3, flavour, run=2)]
    nested = [_put(4, flavour, ns="a:1"), _put(5, flavour, ns="a:1|b:2"), _put(6, flavour, thread="u")]
    whole_thread = "list_thread", {"thread": "t", "limit": None, "via": flavour}
    all_threads = "list_everything", {"limit": None, "via": flavour}

    yield [*steps, read("get_tuple", id=1), search(before=3), search(before=2), search(limit=2)]
    yield [first, _put(2, flavour), search(filter={"my_a": CHAT}), search(filter={"step": 0})]
    yield [*batches, first, _put_writes(1, 3, flavour, a="z")]
    yield [first, _put(2, flavour), _put(3, flavour, parent=1, values={"a": "y"}), read("get_tuple", id=2)]
    yield [first, read("get_latest", thread="u"), read("get_latest", ns="a"), *nested]
    yield [first, nested[-1], all_threads, nested[0], all_threads, nested[1], all_threads]
    yield [*steps[:3], _put(2, flavour, values={}, emptied=["a"]), read("delta_history", id=2, channels=["a", "c"])]
    yield [*steps, *nested, ("delete_thread", {"thread": "t", "flavour": flavour})]
    yield [
        *steps,
        nested[0],
        ("copy_thread", {"source": "t", "target": "u", "flavour": flavour}),
        read("get_tuple", thread="u", id=1),
    ]
    yield [*steps, *nested, ("prune", {"threads": ["t"], "strategy": "keep_latest", "flavour": flavour})]
    yield [*steps, ("delete_for_runs", {"runs": [2], "flavour": flavour})]
    for name in ("writes_after_deletion", "special_writes_twice", "pause_and_finish", "parallel_writes", "long_names"):
        yield [(name, {"via": flavour})]
    # What follows is for the strict level.
    yield [first, search(limit=0), *steps[1:], search(limit=0), read("list_by_id", id=2), read("list_by_id", id=1)]
    yield [first, nested[0], whole_thread, nested[1], whole_thread]
    yield [first, batches[0], _put_writes(1, 1, flavour, b="y")]
    yield [_put(2, flavour), _put(1, flavour)]
    yield [_put(1, flavour, metadata={"my_a": ["\u00e9"]}), search(filter={"my_a": ["\u00e9"]})]
    yield [first, ("put_again", {"thread": "t", "ns": "", "id": 1, "metadata": {"my_a": "y"}, "flavour": flavour})]


SCENARIOS: list[list[Call]] = [[("missing_methods", {})], *_scenarios("sync"), *_scenarios("async")]
