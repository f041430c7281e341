"""A versioned registry in SQL."""

from typing import Any

from statecert.backends.contents import apply_edit, canonical, content_id
from statecert.backends.sql.database import Row, Transaction, from_json, key, to_json
from statecert.backends.sql.store import SqlStore
from statecert.protocol.backend import Json, Pause, refused

_AGENTS = "SELECT id, prompt FROM agents"
_TOOLS = "SELECT id, description, parameters FROM tools"


class UpdateFailed(Exception):
    """The caller's update function failed, which rolls its edits back."""


class SqlRegistry(SqlStore):
    tables = (
        "head (version BIGINT NOT NULL CHECK (version >= 1))",
        "agents (id_key BYTEA PRIMARY KEY, id TEXT NOT NULL, prompt TEXT NOT NULL, written_in BIGINT NOT NULL)",
        """tools (
            id_key BYTEA PRIMARY KEY, id TEXT NOT NULL, description TEXT NOT NULL, parameters TEXT NOT NULL,
            written_in BIGINT NOT NULL)""",
    )

    def create_tables(self, config: Json) -> None:
        super().create_tables(config)
        with self.database.writing() as transaction:
            transaction.insert("head", [(1,)])
            self.put(transaction, config["content"], 1)

    def version(self) -> Json:
        with self.database.reading() as transaction:
            return {"version": self.current_version(transaction)}

    def snapshot(self) -> Json:
        with self.database.reading() as transaction:
            return {"version": self.current_version(transaction), "content": self.content(transaction)}

    def ids(self, agent: str, tool: str, snapshot: Any = None) -> Json:
        if snapshot is None:
            with self.database.reading() as transaction:
                snapshot = {"content": self.entries(transaction, {key(agent)}, {key(tool)})}
        prompt, entry = snapshot["content"]["agents"].get(agent), snapshot["content"]["tools"].get(tool)
        return {
            "promptId": None if prompt is None else content_id(agent, "system", prompt),
            "toolId": None if entry is None else content_id(tool, entry["description"], canonical(entry["parameters"])),
        }

    def replace(self, content: Json) -> Json:
        with self.database.writing() as transaction:
            version = self.next_version(transaction)
            transaction.run("DELETE FROM agents")
            transaction.run("DELETE FROM tools")
            self.put(transaction, content, version)
        return {"outcome": "published", "version": version}

    def update(self, edits: list[Json], fail: bool, pause: Pause) -> Json:
        try:
            with self.database.writing() as transaction:
                version = self.next_version(transaction)
                self.edit(transaction, edits, version)
                pause()
                if fail:
                    raise UpdateFailed
        except UpdateFailed:
            return refused("update_failed")
        return {"outcome": "published", "version": version}

    def current_version(self, transaction: Transaction) -> int:
        return int(transaction.run("SELECT version FROM head")[0][0])

    def next_version(self, transaction: Transaction) -> int:
        transaction.run("UPDATE head SET version = version + 1")
        return self.current_version(transaction)

    def content(self, transaction: Transaction) -> Json:
        return _content(transaction.run(f"{_AGENTS} ORDER BY id_key"), transaction.run(f"{_TOOLS} ORDER BY id_key"))

    def entries(self, transaction: Transaction, agents: set[bytes], tools: set[bytes]) -> Json:
        return _content(
            transaction.run_for(f"{_AGENTS} WHERE id_key IN", agents),
            transaction.run_for(f"{_TOOLS} WHERE id_key IN", tools),
        )

    def edit(self, transaction: Transaction, edits: list[Json], version: int) -> None:
        """Reads and writes only the entries that the edits name."""
        agents = {key(edit["id"]) for edit in edits if not edit["op"].endswith("_tool")}
        tools = {key(edit["id"]) for edit in edits if edit["op"].endswith("_tool")}
        draft = self.entries(transaction, agents, tools)
        transaction.run_for("DELETE FROM agents WHERE id_key IN", map(key, draft["agents"]))
        transaction.run_for("DELETE FROM tools WHERE id_key IN", map(key, draft["tools"]))
        for edit in edits:
            apply_edit(draft, edit)
        self.put(transaction, draft, version)

    def put(self, transaction: Transaction, content: Json, version: int) -> None:
        agents, tools = content["agents"].items(), content["tools"].items()
        transaction.insert("agents", [(key(id), id, prompt, version) for id, prompt in agents])
        transaction.insert(
            "tools", [(key(id), id, tool["description"], to_json(tool["parameters"]), version) for id, tool in tools]
        )


def _content(agents: list[Row], tools: list[Row]) -> Json:
    return {
        "agents": dict(agents),
        "tools": {id: {"description": text, "parameters": from_json(parameters)} for id, text, parameters in tools},
    }
