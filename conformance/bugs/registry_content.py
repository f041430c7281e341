"""Planted bugs in how a registry stores its content and computes its ids."""

import json
from typing import Any

from statecert.backends.contents import canonical, content_id
from statecert.backends.memory.registry import MemoryRegistry
from statecert.bugs.planting import planted
from statecert.protocol.backend import Json


def _sorted_by(value: Any, key: Any) -> Any:
    if isinstance(value, dict):
        return {name: _sorted_by(value[name], key) for name in sorted(value, key=key)}
    return [_sorted_by(item, key) for item in value] if isinstance(value, list) else value


class _Serialised(MemoryRegistry):
    def arranged(self, parameters: Json) -> Json:
        return parameters

    def tool_id(self, name: str, tool: Json) -> str:
        text = json.dumps(self.arranged(tool["parameters"]), separators=(",", ":"), ensure_ascii=False)
        return content_id(name, tool["description"], text)


@planted("registry.content-ids", "https://github.com/Rul1an/assay/issues/2245")
class IdDependsOnKeyOrder(_Serialised):
    """Parameters are hashed in the order in which they came."""


@planted("registry.content-ids")
class KeysSortedAsUtf16(_Serialised):
    """Keys are sorted as JavaScript and Java sort them, which differs above U+FFFF."""

    def arranged(self, parameters: Json) -> Json:
        return dict(_sorted_by(parameters, lambda name: name.encode("utf-16-be")))


@planted("registry.content-ids")
class IntegerKeysComeFirst(_Serialised):
    """Sorted keys are put in a JavaScript object, which moves the integers to the front."""

    def arranged(self, parameters: Json) -> Json:
        return dict(_sorted_by(parameters, lambda name: (0, int(name), "") if name.isdecimal() else (1, 0, name)))


@planted("registry.content-ids")
class LineSeparatorIsEscaped(MemoryRegistry):
    """U+2028 is escaped in the hashed JSON, as Go does."""

    def tool_id(self, name: str, tool: Json) -> str:
        return content_id(name, tool["description"], canonical(tool["parameters"]).replace("\u2028", "\\u2028"))


@planted("registry.content-ids")
class EmptyPromptHasNoId(MemoryRegistry):
    """An agent with an empty prompt is taken for an unknown one."""

    def prompt_id(self, agent: str, prompt: str) -> Any:
        return super().prompt_id(agent, prompt) if prompt else None


@planted("registry.content-ids")
class ToolIdCacheIgnoresParameters(MemoryRegistry):
    """A tool's id is cached under its name and description, and so outlives a change of its parameters."""

    def __init__(self, config: Json) -> None:
        super().__init__(config)
        self.known: dict[tuple[str, str], str] = {}

    def tool_id(self, name: str, tool: Json) -> str:
        return self.known.setdefault((name, tool["description"]), super().tool_id(name, tool))


@planted("registry.publishes-whole", "https://github.com/langchain-ai/langgraph/issues/8673")
class BooleansComeBackAsNumbers(MemoryRegistry):
    """A `true` in a tool's parameters is stored as 1."""

    def edit(self, draft: Json, edit: Json) -> None:
        plain = {
            key: int(value) if isinstance(value, bool) else value for key, value in edit.get("parameters", {}).items()
        }
        super().edit(draft, {**edit, "parameters": plain})


@planted("registry.publishes-whole")
class ProtoAgentIsLost(MemoryRegistry):
    """Agents are properties of a JavaScript object, where assigning to `__proto__` stores nothing."""

    def publish(self, content: Json) -> Json:
        content["agents"].pop("__proto__", None)
        return super().publish(content)


@planted("registry.publishes-whole")
class RemovalTakesBothKinds(MemoryRegistry):
    """Agents and tools share one table, so removing an agent removes the tool of that name."""

    def edit(self, draft: Json, edit: Json) -> None:
        super().edit(draft, edit)
        if edit["op"] == "remove_agent":
            draft["tools"].pop(edit["id"], None)


@planted("registry.publishes-whole")
class PromptCutAt64KiB(MemoryRegistry):
    """A prompt is stored in a column of 65,535 bytes."""

    def edit(self, draft: Json, edit: Json) -> None:
        if "prompt" in edit:
            edit = {**edit, "prompt": edit["prompt"].encode()[:65535].decode(errors="ignore")}
        super().edit(draft, edit)


@planted("registry.publishes-whole", "https://github.com/mastra-ai/mastra/pull/24238")
class UpdateReadsOnePageOfTools(MemoryRegistry):
    """An update builds on the first thousand tools."""

    def draft(self) -> Json:
        draft = super().draft()
        return {**draft, "tools": dict(list(draft["tools"].items())[:1000])}
