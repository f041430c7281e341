"""Editing a registry's content and naming its entries, whatever the storage."""

import hashlib
from typing import Any, TypeVar

import msgspec

from statecert.protocol.backend import Json

T = TypeVar("T")


def copied(value: T) -> T:
    """Returns a deep copy of JSON, many times quicker than `copy.deepcopy`."""
    return msgspec.to_builtins(value)  # type: ignore[no-any-return]


def apply_edit(draft: Json, edit: Json) -> None:
    agents, tools = draft["agents"], draft["tools"]
    match edit["op"]:
        case "put_agent":
            agents[edit["id"]] = edit["prompt"]
        case "append_prompt":
            agents[edit["id"]] = agents.get(edit["id"], "") + edit["text"]
        case "remove_agent":
            agents.pop(edit["id"], None)
        case "put_tool":
            tools[edit["id"]] = {"description": edit["description"], "parameters": copied(edit["parameters"])}
        case "remove_tool":
            tools.pop(edit["id"], None)


def canonical(parameters: Any) -> str:
    return msgspec.json.encode(parameters, order="sorted").decode()


def content_id(name: str, kind: str, body: str) -> str:
    return hashlib.sha256(f"{name}\x1f{kind}\x1f{body}".encode()).hexdigest()[:12]
