"""The order of a workflow's `issueIds`. A backend may give them as they were stored, or sorted."""

from statecert.models.step import Json


def with_sorted_links(state: Json) -> Json:
    return state | {"workflows": [one | {"issueIds": sorted(one["issueIds"])} for one in state["workflows"]]}


def sorted_as_in(shown: Json, stored: Json) -> Json:
    """Returns the stored content, with the links of a workflow sorted where `shown` has them so."""
    shown_links = {workflow["id"]: workflow["issueIds"] for workflow in shown["workflows"]}
    pairs = zip(stored["workflows"], with_sorted_links(stored)["workflows"], strict=True)
    workflows = [tidy if shown_links.get(kept["id"]) == tidy["issueIds"] else kept for kept, tidy in pairs]
    return stored | {"workflows": workflows}
