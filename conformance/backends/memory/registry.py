"""A versioned registry in memory."""

import threading
from typing import Any, NamedTuple

from statecert.backends.contents import apply_edit, canonical, content_id, copied
from statecert.protocol.backend import Json, Pause, refused


class Published(NamedTuple):
    version: int
    content: Json


class MemoryRegistry:
    def __init__(self, config: Json) -> None:
        self.writer = threading.Lock()
        self.current = Published(1, copied(config["content"]))
        """Replaced whole and never edited, so readers need no lock."""

    def version(self) -> Json:
        return {"version": self.current.version}

    def snapshot(self) -> Json:
        version, content = self.current
        return {"version": version, "content": copied(content)}

    def ids(self, agent: str, tool: str, snapshot: Any = None) -> Json:
        content = self.current.content if snapshot is None else snapshot["content"]
        return {
            "promptId": self.prompt_id(agent, content["agents"][agent]) if agent in content["agents"] else None,
            "toolId": self.tool_id(tool, content["tools"][tool]) if tool in content["tools"] else None,
        }

    def replace(self, content: Json) -> Json:
        with self.writer:
            return self.publish(copied(content))

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        with self.writer:
            draft = self.draft()
            for edit in edits:
                self.edit(draft, edit)
            pause()
            return refused("update_failed") if fail else self.publish(draft)

    def close(self, discard: bool) -> None:
        """Does nothing, since nothing outlives the object."""

    def draft(self) -> Json:
        return copied(self.current.content)

    def edit(self, draft: Json, edit: Json) -> None:
        apply_edit(draft, edit)

    def publish(self, content: Json) -> Json:
        self.current = Published(self.current.version + 1, content)
        return {"outcome": "published", "version": self.current.version}

    def prompt_id(self, agent: str, prompt: str) -> str:
        return content_id(agent, "system", prompt)

    def tool_id(self, name: str, tool: Json) -> str:
        return content_id(name, tool["description"], canonical(tool["parameters"]))
