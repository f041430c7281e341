"""A registry's content: editing it, comparing it, and its content-addressed ids."""

import json
from hashlib import sha256
from typing import Any

from statecert.models.step import Json, same_json

MAX_SAFE_INTEGER = 2**53 - 1

# Python sorts keys by code point, and escapes exactly what the contract says once non-ASCII is left raw.
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def edited(content: Json, edits: list[Json]) -> Json:
    agents, tools = dict(content["agents"]), dict(content["tools"])
    for edit in edits:
        op, name = edit["op"], edit["id"]
        if op == "put_agent":
            agents[name] = edit["prompt"]
        elif op == "append_prompt":
            agents[name] = agents.get(name, "") + edit["text"]
        elif op == "put_tool":
            tools[name] = {"description": edit["description"], "parameters": edit["parameters"]}
        else:
            (agents if op == "remove_agent" else tools).pop(name, None)
    return {"agents": agents, "tools": tools}


def same_content(content: Json, shown: Json) -> bool:
    """Tells whether the contents are equal. Extra fields are ignored, except in the id maps and the parameters."""
    tools = shown["tools"]
    if content["agents"] != shown["agents"] or len(content["tools"]) != len(tools):
        return False
    for name, tool in content["tools"].items():
        other = tools.get(name)
        if other is None or other["description"] != tool["description"]:
            return False
        if not same_json(tool["parameters"], other["parameters"]):
            return False
    return True


def ids_of(content: Json, agent: str, tool: str) -> Json:
    hashed = hashed_texts(content, agent, tool)
    return {name: text and sha256(text.encode()).hexdigest()[:12] for name, text in hashed.items()}


def hashed_texts(content: Json, agent: str, tool: str) -> dict[str, str | None]:
    """Returns what each id is the hash of."""
    prompt, found = content["agents"].get(agent), content["tools"].get(tool)
    return {
        "promptId": None if prompt is None else f"{agent}\x1fsystem\x1f{prompt}",
        "toolId": None if found is None else f"{tool}\x1f{found['description']}\x1f{_canonical(found['parameters'])}",
    }


def is_sendable(content: Json) -> bool:
    tools = content["tools"]
    return "" not in content["agents"] and "" not in tools and all(is_portable(t["parameters"]) for t in tools.values())


def is_portable(value: Any) -> bool:
    """Tells whether every language spells these parameters alike: no floats, and no integer that a double rounds."""
    if isinstance(value, dict):
        return all(map(is_portable, value.values()))
    if isinstance(value, list):
        return all(map(is_portable, value))
    return abs(value) <= MAX_SAFE_INTEGER if isinstance(value, int) else not isinstance(value, float)
