"""What both of LangGraph's suites demand of the two flavours of a store's methods, sync and async."""

from typing import Any

from statecert import Suite

RULE = {
    "whole-flavour": "Either all the sync methods that a graph needs must be there, or all the async ones "
    "(langgraph.pregel calls only the first under invoke, and only the second under ainvoke).",
}


def declare_flavours(suite: Suite) -> None:
    """Adds the calls that use one flavour alone. Any other call falls back on the flavour that the store has."""

    @suite.read("whole-flavour", read_back=0)
    def missing_methods(state: Any) -> Any:
        """The methods that are lacking, if neither flavour is whole."""
        return []

    @suite.read("whole-flavour", read_back=0, optional="sync methods")
    def use_sync_methods(state: Any) -> None:
        """The calls that every graph needs, with sync methods alone."""

    @suite.read("whole-flavour", read_back=0, optional="async methods")
    def use_async_methods(state: Any) -> None:
        """The calls that every graph needs, with async methods alone."""

    suite.flavours = {"sync": use_sync_methods.__name__, "async": use_async_methods.__name__}
