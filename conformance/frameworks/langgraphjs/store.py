"""The suite langgraphjs-store: the model of langgraph-store, with what LangGraph.js promises and sends."""

from typing import Any

from statecert import Suite, draw
from statecert.frameworks.langgraph import store as model
from statecert.frameworks.langgraph.store import NAMESPACE, PAGE_SIZE, USED_KEY
from statecert.frameworks.langgraph.store_scenarios import SCENARIOS
from statecert.frameworks.langgraphjs.programs import NODES
from statecert.frameworks.langgraphjs.rules import STORE_CORE, STORE_HARMS, STORE_STRICT
from statecert.frameworks.langgraphjs.sharing import Args, audit_from, scenarios_from


def _is_sent(call: str, args: Args) -> bool:
    """JavaScript's interface has no time to live, and its `batch` checks no labels."""
    return call != "missing_methods" and args.get("option") != "expiring" and args.get("how") != "batch"


SUITE = Suite(
    "langgraphjs-store",
    # PostgresStore refuses a label with an underscore, on purpose.
    initial=model.Store(ordinary_name=r"[A-Za-z0-9-]*"),
    rules=STORE_CORE,
    strict_rules=STORE_STRICT,
    harms=STORE_HARMS,
    overlaps=model.overlaps,
    cost=8,
    shares_objects=True,
    scenarios=scenarios_from(SCENARIOS, _is_sent),
    programs=NODES,
)

_ITEM: dict[str, Any] = {"namespace": NAMESPACE, "key": USED_KEY}
_MAX_DEPTH = draw.by_level(draw.choice(None), model.MAX_DEPTH)

SUITE.write("last-put", namespace=model.PUT_NAMESPACE, key=model.PUT_KEY, value=model.VALUE)(model.put)
SUITE.write("delete", **_ITEM)(model.delete)
SUITE.read("last-put", audit=audit_from(model.last_item), **_ITEM)(model.get)
SUITE.read(
    "search-prefix",
    audit=audit_from(model.searches),
    prefix=model.PREFIX,
    filter=model.FILTER,
    limit=model.LIMIT,
    offset=model.OFFSET,
)(model.search)
SUITE.read("search-pages", size=PAGE_SIZE)(model.search_in_pages)
SUITE.read(
    "list-prefix",
    audit=audit_from(model.listings),
    prefix=model.LIST_PREFIX,
    suffix=model.LIST_SUFFIX,
    max_depth=_MAX_DEPTH,
)(model.list_namespaces)
SUITE.read("list-pages", size=PAGE_SIZE, max_depth=_MAX_DEPTH)(model.list_in_pages)
SUITE.write("batch", atomic=False, operations=draw.lists(model.OPERATION, least=1))(model.batch)
SUITE.write("created-at", atomic=False)(model.put_twice)
SUITE.read("put-options", option=draw.choice("unindexed", "indexed"))(model.put_with)
SUITE.read("isolation", read_back=0)(model.long_names)
SUITE.read("invalid-namespace", fault=draw.choice("period", "empty label", "reserved root"))(model.put_invalid)
SUITE.read("dotted-label", **_ITEM, how=draw.choice("get", "search"))(model.read_dotted)
SUITE.read("whole-store", scans=True)(model.find_without_prefix)
SUITE.read("idle-reads", read_back=0)(model.list_after_a_miss)
SUITE.read("copies", edited=draw.choice("put", "get", "search"))(model.edit_a_value)
