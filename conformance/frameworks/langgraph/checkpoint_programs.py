"""Runs a program's graph on a checkpointer as an application would, and observes what the application sees."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph import channels, types
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.types import Command, Interrupt, StateSnapshot

from statecert.frameworks.langgraph.calling import Subject, call, call_only
from statecert.frameworks.langgraph.checkpoint_calls import COUNTERS, lacking, noted, thread_id, uuid_of
from statecert.frameworks.langgraph.checkpoint_values import current, to_json, to_python
from statecert.frameworks.langgraph.graphs import SNAPSHOT_FREQUENCIES, Declined, builder_of, logged, schemas, stages_of
from statecert.frameworks.langgraph.reference import PlainSaver
from statecert.frameworks.langgraph.runs import abridged, flavour_for, has, spelled_out, untraced, whole_flavours
from statecert.frameworks.playing import Run

WRITES = {"put", "aput", "put_writes", "aput_writes"}

Action = dict[str, Any]

DELTA_HISTORY_LIMIT = 12
"""Each checkpoint of a history rebuilds its delta channels from all before it."""


async def reference(subject: Subject) -> Subject:
    await untraced(lambda: find_abilities(subject))
    return replace(subject, store=PlainSaver(), answered=set())


async def play(run: Run, subject: Subject, program: dict[str, Any]) -> Any:
    if program["channels"] in SNAPSHOT_FREQUENCIES and not hasattr(channels, "DeltaChannel"):
        raise NotImplementedError("DeltaChannel")
    return await untraced(lambda: Application(run, subject, program).perform_all())


def find_abilities(subject: Subject) -> None:
    if subject.abilities:
        return
    source, target = (thread_id(subject, noted(subject, name)) for name in ("unused", "unused-too"))
    probes = {"prune": ([source],), "copy_thread": (source, target), "delete_thread": (source,)}
    subject.abilities |= whole_flavours(subject, lacking)
    subject.abilities |= {name for name, args in probes.items() if has(call, subject, "sync", name, *args)}
    inherited = getattr(BaseCheckpointSaver, "get_transcript", None)
    for flavour, name in (("sync", "get_transcript"), ("async", "aget_transcript")):
        if inherited and getattr(subject.store.__class__, name, None) not in (None, getattr(BaseCheckpointSaver, name)):
            with suppress(ImportError):
                schemas("transcript")
                subject.abilities.add(f"{flavour} transcripts")


@lru_cache(maxsize=4)
def compiled(nodes: str, kind: str, is_async: bool) -> Any:
    return builder_of(json.loads(nodes), schemas(kind), is_async).compile()


def config_in(snapshot: StateSnapshot) -> dict[str, Any]:
    """Returns just what names the checkpoint, since a saver may hand back all of the config that it was given."""
    named = ("thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint_map")
    return {key: one for key, one in snapshot.config["configurable"].items() if key in named}


def id_in(config: Any) -> Any:
    return config and config["configurable"].get("checkpoint_id")


def innermost(snapshot: StateSnapshot) -> StateSnapshot:
    """Returns the state of the deepest subgraph that is under way."""
    inner = (task.state for task in snapshot.tasks if isinstance(task.state, StateSnapshot) and task.state.next)
    return next(map(innermost, inner), snapshot)


class Application:
    """Takes a program's actions one by one. One that makes no sense where it stands does nothing."""

    def __init__(self, run: Run, subject: Subject, program: dict[str, Any]) -> None:
        self.run, self.subject, self.actions = run, subject, program["actions"]
        self.flavour, nodes, kind = flavour_for(subject, program["flavour"]), program["nodes"], program["channels"]
        self.has_transcript = kind == "transcript" and f"{self.flavour} transcripts" in subject.abilities
        # A transcript must look to the application like any list of messages, which is what the reference has.
        if kind == "transcript" and (not self.has_transcript or isinstance(subject.store, PlainSaver)):
            kind = "lists"
        graph = compiled(json.dumps(nodes), kind, self.flavour == "async")
        self.graph = replace(subject, store=graph.copy({"checkpointer": run.watched(subject.store)}), answered=set())
        self.has_deltas, self.has_subgraphs = kind in SNAPSHOT_FREQUENCIES, any(node["depth"] for node in nodes)
        stages = stages_of(nodes, "")
        self.is_parallel = any(len(stage) > 1 or node["sends"] for stage in stages for node in stage.values())
        # A node waits for its task, and a save for its deltas. With too few threads, langgraph 1.2 then hangs.
        may_wait = self.has_deltas or any(node["does"] == "task and ask" for node in nodes)
        self.limits = {"recursion_limit": 1000}
        if may_wait or program["serial"]:
            self.limits["max_concurrency"] = 1000 if may_wait else 1
        self.rule = "graph-deltas" if self.has_deltas else None
        """Answers for all that is seen from here on. One rule then covers a saver that keeps no history, or no NUL."""
        self.states: dict[str, StateSnapshot] = {}
        """The latest of each thread that has any."""
        self.pruned: set[str] = set()
        self.read_before: dict[tuple[str, str], Any] = {}
        """By thread and checkpoint id."""
        self.number = 0

    def perform_all(self) -> Any:
        memo = self.run.memo
        for number, action in list(enumerate(self.actions, 1))[memo.get("done", 0) :]:
            self.number, thread = number, noted(self.subject, action["thread"])
            do = self.after_a_restart(action["do"], thread) if "step" in memo else action["do"]
            memo["step"] = self.step_of(thread)
            self.perform(action | {"do": self.next_for(thread) if do == "proceed" else do})
            del memo["step"]
            memo["done"] = number
        return {thread: self.visible(state.values) for thread, state in self.states.items()}

    def after_a_restart(self, do: str, thread: str) -> str:
        """Returns the same action if nothing of it was stored, and else the one that carries it on."""
        self.look_at(thread, "the restart")
        is_answered = do == "answer" and self.next_for(thread) != "answer"
        return "continue" if is_answered or self.step_of(thread) != self.run.memo["step"] else do

    def next_for(self, thread: str) -> str:
        """Returns what the thread is waiting for."""
        state = self.states.get(thread)
        return "invoke" if not (state and state.tasks) else "answer" if state.interrupts else "continue"

    def step_of(self, thread: str) -> Any:
        return (self.states[thread].metadata or {}).get("step") if thread in self.states else None

    def perform(self, action: Action) -> None:
        do, thread, value = action["do"], action["thread"], to_python(spelled_out(action["value"]))
        if (do != "invoke" and thread not in self.states) or (do in ("clone", "history") and thread in self.pruned):
            return
        if isinstance(value, str) and "\0" in value:
            self.rule = "graph-nul"
        message = HumanMessage(value if isinstance(value, str) else "", id=f"input-{self.number}")
        events = [["input", value]]
        update = {"value": value, "messages": [message], **(logged(events) if self.has_deltas else {"events": events})}
        if do == "invoke":
            self.invoke(action, update | {"rounds": action["rounds"]}, self.address(action))
        elif do == "continue":
            self.invoke(action, None, self.address(action))
        elif do.startswith("answer"):
            self.answer(action, value, update)
        elif do == "edit":
            self.on_graph("update_state", self.config(self.address(action)), update | {"rounds": -1}, as_node="intake")
        elif do == "clone":
            self.rule = self.rule or "graph-history"
            self.on_graph("update_state", self.config(self.address(action)), None, as_node="__copy__")
        elif do == "history":
            self.read_history(action)
        else:
            self.maintain(do, thread)
        if do != "history":
            self.look_at(thread, f"action {self.number} ({do})")

    def invoke(self, action: Action, given: Any, address: dict[str, Any]) -> None:
        options = {"context": self.run.effect, "durability": action["durability"]}
        try:
            result = self.visible(self.on_graph("invoke", given, self.config(address), **options))
        except Declined as error:
            result = f"{error} failed"
        when, is_loaded = f"action {self.number} ({action['do']})", action["thread"] in self.states
        effects = dict(sorted(self.run.effects.items()))
        # An error of the saver's then breaks this rule, and a step that runs twice is named before what it leads to.
        self.observe("graph-result", f"the end of {when}", None, tests=False)
        self.observe("graph-effects", f"how often each node had run after {when}", effects, is_loaded)
        self.observe("graph-result", f"the result of {when}", result, is_loaded)

    def answer(self, action: Action, value: Any, update: dict[str, Any]) -> None:
        thread, state = action["thread"], self.states[action["thread"]]
        asked = state.interrupts[: 1 if action["do"] == "answer one" else None]
        if not asked:
            return
        # The runtime takes a bare None for no answer, and may take a bare dict for answers by id.
        by_id = self.is_parallel or value is None or isinstance(value, dict)
        resume = {one.id: value for one in asked} if by_id else value
        if action["do"] == "answer and edit":
            self.read_before.pop((thread, id_in(state.config)), None)  # The edit becomes part of that checkpoint.
        command: Any = Command(resume=resume, update=update if action["do"] == "answer and edit" else None)
        self.invoke(action, command, self.latest_of(thread))

    def maintain(self, do: str, thread: str) -> None:
        """Prunes, copies or deletes the thread, and looks at the other one."""
        other = noted(self.subject, "u" if thread == "t" else "t")
        own, others = thread_id(self.subject, thread), thread_id(self.subject, other)
        name = {"prune": "prune", "copy": "copy_thread", "delete": "delete_thread"}[do]
        # Nothing says what pruning or copying does to a transcript.
        if name not in self.subject.abilities or (self.has_transcript and do != "delete"):
            return
        if do == "delete":
            call(self.subject, self.flavour, name, own)
            self.pruned.discard(thread)
        elif do == "copy" and other not in self.states:
            call(self.subject, self.flavour, name, own, others)
            self.pruned |= {other} if thread in self.pruned else set()
        elif do == "prune" and not self.hides_deltas(thread):
            call(self.subject, self.flavour, name, [own], strategy="keep_latest")
            self.pruned.add(thread)
        self.look_at(other, f"action {self.number} ({do})")

    def hides_deltas(self, thread: str) -> bool:
        """A saver may leave threads with delta channels unpruned, and know them by their latest checkpoint."""
        has_counters = COUNTERS in (self.states[thread].metadata or {})
        return self.has_deltas and self.has_subgraphs and not has_counters

    def look_at(self, thread: str, when: str) -> None:
        state = self.on_graph("get_state", {"configurable": self.latest_of(thread)}, subgraphs=True)
        self.observe("graph-state", f"the state of thread {thread} after {when}", self.visible(state))
        self.states.pop(thread, None)
        if state.metadata:
            self.states[thread] = state
        if state.metadata and not state.tasks:
            self.read_before.setdefault((thread, id_in(state.config)), self.lasting_part(state))

    def read_history(self, action: Action) -> None:
        thread, what = action["thread"], f"the history that action {self.number} reads"
        self.rule = self.rule or "graph-history"
        place = self.namespace_of(action)
        history = self.history(place, limit=DELTA_HISTORY_LIMIT if self.has_deltas else None)
        places = {id_in(one.config): at for at, one in enumerate(history)}
        shown = [self.visible(one) | {"parent": places.get(id_in(one.parent_config))} for one in history]
        self.observe("graph-history", what, abridged(shown))
        now = {(thread, id_in(one.config)): self.lasting_part(one) for one in history}
        if again := [key for key in now if key in self.read_before]:
            # Clocks differ between runs, so only whether the time has changed is shown.
            values = [[now[key][0], now[key][1] == self.read_before[key][1]] for key in again]
            wanted = [[self.read_before[key][0], True] for key in again]
            self.run.observe(self.rule, f"each checkpoint that was read before {what}", values, wanted=wanted)
        self.read_before |= now
        if action["back"] and history:
            before = {"configurable": config_in(history[min(action["back"], len(history)) - 1])}
            page = self.history(place, before=before, limit=2, filter={"source": "loop"})
            self.observe("graph-history", f"a page of {what}", [self.visible(one) for one in page])

    def history(self, place: dict[str, Any], **options: Any) -> list[StateSnapshot]:
        found: list[StateSnapshot] = self.on_graph("get_state_history", {"configurable": place}, **options)
        return found

    def latest_of(self, thread: str) -> dict[str, Any]:
        return {"thread_id": thread_id(self.subject, thread)}

    def namespace_of(self, action: Action) -> dict[str, Any]:
        state = self.states[action["thread"]]
        inside = {"checkpoint_ns": config_in(innermost(state))["checkpoint_ns"]} if action["inside"] else {}
        return self.latest_of(action["thread"]) | inside

    def address(self, action: Action) -> dict[str, Any]:
        """Returns what names the thread, or the checkpoint that the action goes back to."""
        thread = action["thread"]
        # Only the outermost graph takes input.
        action = action | {"inside": action["inside"] and action["do"] != "invoke"}
        if thread not in self.states or thread in self.pruned or not (action["back"] or action["inside"]):
            return self.latest_of(thread)
        self.rule = self.rule or "graph-history"
        history = self.history(self.namespace_of(action), limit=action["back"] + 1)
        self.observe("graph-history", f"what action {self.number} can go back to", list(map(self.visible, history)))
        # A run that saves only at its exit leaves a placeholder before it, from which nothing can go on.
        return config_in([one for one in history if (one.metadata or {}).get("source")][-1])

    def config(self, address: dict[str, Any]) -> dict[str, Any]:
        metadata = {"run_id": uuid_of(self.subject, self.number), "user": "ann"}
        return {"configurable": address, "metadata": metadata, **self.limits}

    def on_graph(self, name: str, *args: Any, **options: Any) -> Any:
        return call_only(self.graph, self.flavour, name, *args, **options)

    def observe(self, rule: str, what: str, value: Any, tests: bool = True) -> None:
        self.run.observe(self.rule or rule, what, value, tests)

    def lasting_part(self, state: StateSnapshot) -> tuple[Any, Any]:
        return self.visible(state.values), state.created_at

    def visible(self, value: Any, key: str = "") -> Any:
        """Returns it as JSON, without the ids and times that differ from run to run."""
        if isinstance(value, StateSnapshot):
            metadata = {key: (value.metadata or {}).get(key) for key in ("source", "step")}
            tasks = [self.visible_task(task) for task in value.tasks]
            return {**metadata, "values": self.visible(value.values), "next": list(value.next), "tasks": tasks}
        if isinstance(value, BaseMessage):
            return self.visible(current(value).model_dump(exclude_defaults=True) | {"type": value.type})
        if isinstance(value, (Interrupt, getattr(types, "Overwrite", Interrupt))):
            return {type(value).__name__: self.visible(value.value)}
        if isinstance(value, dict):
            return self.visible_state(value)
        if type(value) not in (list, tuple):
            return abridged(to_json(value))
        items = [self.visible(one) for one in value]
        # Interrupts come as their tasks end. The rule write-order judges how parallel deltas are replayed.
        if key == "__interrupt__" or (key.endswith("events") and self.has_deltas and self.is_parallel):
            items.sort(key=lambda one: json.dumps(one, sort_keys=True))
        return abridged(items)

    def visible_state(self, state: dict[Any, Any]) -> Any:
        """Raises where the runtime itself gets a delta channel wrong, since savers may then differ."""
        shown = {str(key): self.visible(one, str(key)) for key, one in state.items()}
        plain = shown.pop("plain_events", shown.get("events"))
        if plain != shown.get("events") and isinstance(self.subject.store, PlainSaver):
            raise AssertionError("A DeltaChannel holds other values than a list with the same writes.")
        return shown

    def visible_task(self, task: Any) -> Any:
        """An error may come back as an exception or as its repr."""
        inside = task.state if isinstance(task.state, StateSnapshot) else None
        parts = {"failed": bool(task.error), "asks": task.interrupts, "result": task.result, "subgraph": inside}
        return {"name": task.name, **{key: self.visible(part) for key, part in parts.items() if part}}
