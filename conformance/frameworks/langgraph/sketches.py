"""A program of either suite as a small script on LangGraph's own API, for a finding."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages import HumanMessage

from statecert.frameworks.langgraph.checkpoint_values import to_python
from statecert.frameworks.langgraph.graphs import FAILING, SNAPSHOT_FREQUENCIES, stages_of
from statecert.frameworks.langgraph.reference import PlainSaver
from statecert.frameworks.langgraph.runs import spelled_out
from statecert.scripts.outline import Outline, Role, Sketch
from statecert.scripts.values import named, quoted

Json = dict[str, Any]

_IMPORTS = (
    "import operator",
    *(f"from typing import {name}" for name in ("Annotated", "Any", "TypedDict")),
    "from langgraph.channels import DeltaChannel",
    "from langgraph.func import task",
    *(f"from langgraph.graph import {name}" for name in ("START", "StateGraph", "add_messages")),
    *(f"from langgraph.types import {name}" for name in ("Command", "Overwrite", "RetryPolicy", "Send", "interrupt")),
)
_QUESTIONS = {"ask": 1, "ask and fail": 1, "task and ask": 1, "ask twice": 2}
_LATEST = "Annotated[Any, lambda old, new: new]"
_JUST_EVENTS, _WITH_A_VALUE, _WITH_EFFECTS, _WITH_MESSAGES = _DETAILS = range(4)
"""How much of a program's graph a sketch has. Each has all that the one before it has."""


def graphs(program: Json, is_async: bool) -> Iterator[Outline]:
    """Yields the program's actions on a graph whose state is one list, and then on fuller graphs."""
    for flavour in ["async"] if is_async else dict.fromkeys([program["flavour"], "async"]):
        for detail in _DETAILS:
            with suppress(Exception):  # An action may make no sense on a plainer graph.
                yield _Actions(_Graph(program, detail), flavour == "async").outline()


def requests(program: Json, is_async: bool) -> Iterator[Outline]:
    """Yields the requests that the program's nodes make on a store, one by one and with no graph."""
    for start in ["await STORE.a"] if is_async else ["STORE.", "await STORE.a"]:
        sketch = Sketch()
        call = start.replace("STORE", sketch.store("store"))
        for turn in program["turns"]:
            for one in {(one["user"], one["key"]): one for one in turn["writes"]}.values():
                item = sketch.source(((Sketch.PREFIX, one["user"], "memories"), one["key"]))[1:-1]
                memory = sketch.source({"topic": one["topic"], "content": spelled_out(one["value"])})
                request = f"delete({item})" if one["do"] == "forget" else f"put({item}, {memory})"
                sketch.add(call + request, "result", "action")
            searches = [f"({quoted(Sketch.PREFIX)},), limit=100"]
            for one in turn["reads"]:
                namespace = Sketch.PREFIX, one["user"]
                if one["do"] == "get":
                    got = f"{call}get({sketch.source((*namespace, 'memories'))}, {quoted(one['key'])})"
                    sketch.add(f'getattr({got}, "value", None)', "value", "observation")
                else:
                    options = f", filter={sketch.source({'topic': one['topic']})}" * (one["do"] == "filter")
                    searches.append(sketch.source(namespace) + options)
            for search in searches:
                found = f'{{f"{{one.namespace[1]}}/{{one.key}}": one.value for one in {call}search({search})}}'
                sketch.add(found, "found", "observation")
        yield sketch.outline()


class _Graph:
    """The source of a program's graph: its `definitions`, and the `lines` that make its `builder`."""

    def __init__(self, program: Json, detail: int) -> None:
        self.program, self.detail, nodes = program, detail, program["nodes"]
        self.can_fail = any(node["does"] in FAILING for node in nodes)
        self.counts_runs = detail >= _WITH_EFFECTS or self.can_fail or any(node["does"] == "retry" for node in nodes)
        self.has_rounds = any(action["rounds"] for action in program["actions"])
        self.has_subgraphs = any(node["depth"] for node in nodes)
        self.definitions = [self._state(), *["runs = []"] * self.counts_runs]
        self.lines = ["builder = StateGraph(State)"]
        stages, previous = stages_of(nodes, ""), ["START"]
        if self.has_rounds or not stages or detail >= _WITH_EFFECTS:
            stages.insert(0, {"intake": {"does": "write", "depth": 0, "sends": 0}})
        for stage in stages:
            for name, node in stage.items():
                self.lines.append(f"builder.add_node({self._node(name, node)})")
                self.lines.append(f"builder.{_edge(previous, name, node['sends'])}")
            previous = list(map(quoted, stage))
        if self.has_rounds:
            self.lines.append(
                'builder.add_conditional_edges("intake", lambda state: ["intake"] * (state["rounds"] >= 0))'
            )
        self.first_node = next(iter(stages[0]))

    def _state(self) -> str:
        frequency = SNAPSHOT_FREQUENCIES.get(self.program["channels"])
        deltas = f"DeltaChannel(lambda events, writes: sum(writes, events), snapshot_frequency={frequency})"
        fields = [f"events: Annotated[list, {deltas if frequency else 'operator.add'}]"]
        fields += [f"value: {_LATEST}"] * (self.detail >= _WITH_A_VALUE) + [f"rounds: {_LATEST}"] * self.has_rounds
        fields += ["messages: Annotated[list, add_messages]"] * (self.detail >= _WITH_MESSAGES)
        return "\n    ".join(["class State(TypedDict):", *fields])

    def _node(self, name: str, node: Json) -> str:
        """Defines the node's function and its subgraphs, and returns the arguments of `add_node`."""
        runnable = self._function(name, node["does"])
        if node["does"] == "retry":
            runnable += ", retry_policy=RetryPolicy(initial_interval=0, retry_on=TimeoutError)"
        for level in range(node["depth"]):
            subgraph, entry = f"subgraph{len(self.definitions)}", "START"
            lines = [f"{subgraph} = StateGraph(State).add_node({quoted(name)}, {runnable})"]
            if self.detail >= _WITH_EFFECTS:
                lines.append(f'{subgraph}.add_node("intake", intake).add_edge(START, "intake")')
                entry = '"intake"'
            lines.append(f"{subgraph}.add_edge({entry}, {quoted(name)})")
            self.definitions.append("\n".join(lines))
            runnable = f"{subgraph}.compile({'checkpointer=True' * (node['remembers'] and not level)})"
        return f"{quoted(name)}, {runnable}"

    def _function(self, name: str, does: str) -> str:
        questions = _QUESTIONS.get(does, 0)
        answers = [f'interrupt("question {number + 1}")' for number in range(questions)]
        events, body = f"[{', '.join([quoted(name), *answers])}]", [f"runs.append({quoted(name)})"] * self.counts_runs
        if does == "task and ask" and self.counts_runs:
            body.append('task(lambda: runs.append("task"))().result()')
        if does in (*FAILING, "retry"):
            body += [
                f"events = {events}",
                f"if runs.count({quoted(name)}) == {1 + questions}:",
                "    raise TimeoutError",
            ]
            events = "events"
        fields = [f'"events": Overwrite({events})' if does == "overwrite" else f'"events": {events}']
        fields += ['"rounds": state["rounds"] - 1'] * (name == "intake" and self.has_rounds)
        update = "None" if does == "nothing" else f"{{{', '.join(fields)}}}"
        if not body:
            return f"lambda state: {update}"
        self.definitions.append("\n    ".join([f"def {name}(state):", *body, f"return {update}"]))
        return name


def _edge(previous: list[str], name: str, sends: int) -> str:
    if sends:
        return f"add_conditional_edges({previous[-1]}, lambda state: [Send({quoted(name)}, state)] * {sends})"
    start = f"[{', '.join(previous)}]" if previous[1:] else previous[0]
    return f"add_edge({start}, {quoted(name)})"


class _Actions(Sketch):
    """Takes each action on a plain saver as it writes it down, to learn what the thread is then waiting for.

    In a template, `<>` stands before a method of the graph, `<*>` before one that lists, and `<for>` goes with that.
    """

    def __init__(self, graph: _Graph, is_async: bool) -> None:
        super().__init__(*_IMPORTS)
        self.definitions, self._source, self._is_async = graph.definitions, graph, is_async
        self._saver, self._graph, self._configs = self.store("saver"), "", dict[str, str]()
        self._names: Json = {self._saver: PlainSaver()}
        self._run(*graph.definitions)
        for line in graph.lines:
            self._take(line)
        self._graph = self._take(f"builder.compile(checkpointer={self._saver})", "graph")
        for action in graph.program["actions"]:
            self._perform(action)

    def _perform(self, action: Json) -> None:
        do, config = action["do"], self._config(action["thread"])
        state = self._state_at(config)
        if do == "proceed":
            do = "invoke" if not state.tasks else "answer" if state.interrupts else "continue"
        if (do != "invoke" and not state.metadata) or (do.startswith("answer") and not state.interrupts):
            return
        if do == "history":
            self._observe_history(self._inside(config) if action["inside"] else config)
            return
        if do in ("prune", "copy", "delete"):
            self._maintain(do, action["thread"])
        elif do in ("edit", "clone"):
            is_inside = action["inside"] and self._source.has_subgraphs
            node = "__copy__" if do == "clone" else "intake" if is_inside else self._source.first_node
            given = self._update(action) if do == "edit" else "None"
            self._take(f"<>update_state({self._address(action, config)}, {given}, as_node={quoted(node)})", "edited")
        else:
            self._invoke(action | {"do": do, "inside": action["inside"] and do != "invoke"}, config)
        self._observe_state(config)

    def _invoke(self, action: Json, config: str) -> None:
        if action["do"].startswith("answer"):
            given = self._answer(action, config)
        else:
            given, config = self._update(action) if action["do"] == "invoke" else "None", self._address(action, config)
        options = f", durability={quoted(action['durability'])}" * (action["durability"] != "async")
        refusals = ((named(TimeoutError), "None"),) * self._source.can_fail
        self._take(f"<>invoke({given}, {config}{options})", "result", "action", refusals=refusals)

    def _update(self, action: Json) -> str:
        value = to_python(spelled_out(action["value"]))
        update: Json = {"events": [value]} if self._source.detail == _JUST_EVENTS else {"value": value}
        if self._source.detail >= _WITH_MESSAGES:
            message = HumanMessage(value if isinstance(value, str) else "", id=str(len(self.statements)))
            update |= {"events": [value], "messages": [message]}
        return self.source(update | ({"rounds": action["rounds"]} if self._source.has_rounds else {}))

    def _answer(self, action: Json, config: str) -> str:
        value = to_python(spelled_out(action["value"]))
        resume = self.source(value)
        # The runtime takes a bare None for no answer, and may take a bare dict for answers by id.
        if self._state_at(config).interrupts[1:] or value is None or isinstance(value, dict):
            asked = self._take(f"(<>get_state({config})).interrupts{'[:1]' * (action['do'] == 'answer one')}", "asked")
            resume = f"{{one.id: {resume} for one in {asked}}}"
        update = f", update={self._update(action)}" if action["do"] == "answer and edit" else ""
        return f"Command(resume={resume}{update})"

    def _maintain(self, do: str, thread: str) -> None:
        other = "u" if thread == "t" else "t"
        own, others = (quoted(f"{self.PREFIX}-{name}") for name in (thread, other))
        calls = {"prune": f"prune([{own}])", "copy": f"copy_thread({own}, {others})", "delete": f"delete_thread({own})"}
        self._take(f"<{self._saver}>{calls[do]}", "done")
        self._observe_state(self._config(other))

    def _observe_state(self, config: str) -> None:
        state = f"(<>get_state({config}{', subgraphs=True' * self._source.has_subgraphs}))"
        self._observe(
            **({"ran": "{name: runs.count(name) for name in runs}"} if self._source.counts_runs else {}),
            values=f"{state}.values",
            waiting=f"{state}.next",
            asked=f"[one.value for one in {state}.interrupts]",
            results=f"[one.result for one in {state}.tasks]",
            inner=f"[one.state and one.state.values for one in {state}.tasks]",
        )

    def _observe_history(self, config: str) -> None:
        each = f"<for> one in <*>get_state_history({config})"
        self._observe(
            steps=f'[one.metadata["step"] {each}]',
            history=f"[one.values {each}]",
            results=f"[[task.result for task in one.tasks] {each}]",
            has_parent=f"[one.parent_config is not None {each}]",
        )

    def _observe(self, **templates: str) -> None:
        for name, template in templates.items():
            self.add(self._spelled(template, self._is_async), name, "observation")

    def _address(self, action: Json, config: str) -> str:
        """Returns the config of the thread, or of the checkpoint that the action goes back to."""
        config = self._inside(config) if action["inside"] else config
        if not action["back"] or not self._state_at(config).metadata:
            return config
        history = f"[one <for> one in <*>get_state_history({config}, limit={action['back'] + 1})]"
        return self._take(f"{history}[-1].config", "earlier")

    def _inside(self, config: str) -> str:
        """Returns the config of the subgraph that is under way, if one is."""
        if not any(task.state for task in self._state_at(config).tasks[:1]):
            return config
        return self._take(f"(<>get_state({config}, subgraphs=True)).tasks[0].state.config", "inner")

    def _config(self, thread: str) -> str:
        if thread not in self._configs:
            config: Json = {"configurable": {"thread_id": f"{self.PREFIX}-{thread}"}}
            config |= {"recursion_limit": 1000} if self._source.has_rounds else {}
            # With too few threads, a graph with deltas may hang.
            config |= {"max_concurrency": 1000} if self._source.program["channels"] in SNAPSHOT_FREQUENCIES else {}
            self._configs[thread] = self._take(self.source(config), "config", "argument")
        return self._configs[thread]

    def _state_at(self, config: str) -> Any:
        return self._names[self._graph].get_state(self._names[config])

    def _take(self, template: str, name: str = "", role: Role = "verbatim", **fields: Any) -> str:
        variable = self.add(self._spelled(template, self._is_async), name, role, **fields)
        with suppress(TimeoutError):
            self._run(f"{variable} = " * bool(name) + self._spelled(template, False))
        return variable

    def _run(self, *lines: str) -> None:
        imports = [one for one in self.imports if any(one.split()[-1] in line for line in lines)]
        exec("\n".join([*imports, *lines]), self._names)

    def _spelled(self, template: str, is_async: bool) -> str:
        prefix = "a" * is_async
        template = template.replace("<for>", "async for" if is_async else "for").replace(
            "<*>", f"{self._graph}.{prefix}"
        )
        if not is_async:
            template = re.sub(r"\((<>get_state\([^)]*\))\)", r"\1", template)
        return re.sub(
            r"<(|saver_v\d+)>", lambda one: f"{'await ' * is_async}{one[1] or self._graph}.{prefix}", template
        )
