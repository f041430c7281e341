"""Between portable paths, which start with a token, and paths under one machine's anchor."""

import posixpath
from collections.abc import Callable
from typing import Any

from statecert.backends.replay_logic.basics import RefusedError, trimmed
from statecert.protocol.backend import Json

TOKEN = "${REPLAY_CWD}"

Convert = Callable[[str], str]


class Paths:
    def checked_anchor(self, anchor: str) -> str:
        if not anchor.startswith("/"):
            raise RefusedError("anchor_invalid", "the anchor is not absolute")
        return posixpath.normpath(anchor)

    def resolved_session(self, session: Json, anchor: str) -> Json:
        return self.converted_session(session, lambda path: self.resolved(path, anchor))

    def portable_session(self, session: Json, root_cwd: str) -> Json:
        return self.converted_session(session, lambda path: self.portable(path, root_cwd))

    def resolved(self, path: str, anchor: str) -> str:
        path = trimmed(path)
        if path != TOKEN and not path.startswith(TOKEN + "/"):
            return path
        absolute = posixpath.normpath(anchor + path.removeprefix(TOKEN))
        if not self.contains(anchor, absolute):
            raise RefusedError("path_escapes", f"{path} leaves the anchor")
        return absolute

    def portable(self, path: str, root_cwd: str) -> str:
        return TOKEN + path.removeprefix(root_cwd) if self.contains(root_cwd, path) else path

    def contains(self, folder: str, path: str) -> bool:
        return path == folder or path.startswith(folder + "/")

    def converted_session(self, session: Json, convert: Convert) -> Json:
        messages = [
            {**message, "payload": self.converted_payload(message["payload"], convert)}
            if self.carries_paths(message)
            else message
            for message in session["messages"]
        ]
        return {**session, "cwd": convert(session["cwd"]), "messages": messages}

    def converted_payload(self, value: Any, convert: Convert) -> Any:
        if isinstance(value, dict):
            return {
                key: convert(child)
                if isinstance(child, str) and self.names_path(key)
                else self.converted_payload(child, convert)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [self.converted_payload(item, convert) for item in value]
        return value

    def carries_paths(self, message: Json) -> bool:
        return bool(message["kind"] == "tool_call")

    def names_path(self, key: str) -> bool:
        return "path" in key.lower()
