"""The reads that follow each write to a checkpointer. They are few, and aimed at what it could have harmed."""

from statecert.frameworks.langgraph.checkpoint_state import SPECIAL_SLOTS, Args, Saver


def last_used(state: Saver, count: int) -> list[Args]:
    """The namespaces to read back: the last few that were written to, or all after what could harm any."""
    places = list(state.namespaces)[::-1][: None if state.cause or state.was_reopened else count]
    via = ("sync", "sync", "async")[len(state.homes) % 3]
    return [{"thread": thread, "ns": ns, "via": via} for thread, ns in places]


def older(state: Saver) -> list[Args]:
    """In the last namespace: the checkpoint before the latest, and the one that last got writes."""
    found = []
    for args in last_used(state, 1)[:1]:
        namespace = state.at(args["thread"], args["ns"])
        numbers = [*sorted(namespace.checkpoints)[-2:-1], *list(namespace.writes)[-1:]]
        found += [args | {"id": number} for number in numbers if number != namespace.latest]
    return found


def with_writes(state: Saver, least: int) -> list[Args]:
    """In the last namespace, the checkpoint that last got writes, if it has this many."""
    return [
        args | {"id": number}
        for args in last_used(state, 1)[:1]
        for number, writes in list(state.at(args["thread"], args["ns"]).writes.items())[-1:]
        if len(writes) >= least
    ]


def queries(state: Saver) -> list[Args]:
    """In the last namespace, if it has a few checkpoints: a filter on the latest's metadata, and a page."""
    found = []
    for args in last_used(state, 1)[:1]:
        checkpoints = state.at(args["thread"], args["ns"]).checkpoints
        numbers = sorted(checkpoints)
        whole: Args = args | {"filter": {}, "before": None, "limit": None}
        if numbers and not state.cause:
            metadata = checkpoints[numbers[-1]].metadata
            found += [whole | {"filter": {key: metadata[key]}} for key in metadata if key.startswith("my")][:1]
        if numbers[2:] and not state.cause:
            oldest = {"run_id": checkpoints[numbers[0]].metadata["run_id"]}
            found.append(
                whole | ({"filter": oldest} if len(state.homes) % 2 else {"before": numbers[-1]}) | {"limit": 1}
            )
    return found


def ancestry(state: Saver) -> list[Args]:
    """In the last namespace, if its latest checkpoint has a parent: the history of the channels in use."""
    found = []
    for args in last_used(state, 1)[:1]:
        namespace = state.at(args["thread"], args["ns"])
        if namespace.latest and (latest := namespace.checkpoints[namespace.latest]).parent:
            written = [write.channel for writes in namespace.writes.values() for write in writes.values()]
            channels = [one for one in dict.fromkeys([*written, *latest.versions]) if one not in SPECIAL_SLOTS]
            found.append(args | {"id": namespace.latest if len(channels) % 2 else None, "channels": channels[:3]})
    return found
