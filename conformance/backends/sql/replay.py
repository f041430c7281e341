"""Replay workspaces in SQL."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from statecert.backends.replay_logic import Plan, RefusedError, ReplayLogic
from statecert.backends.sql.database import Row, Transaction, from_json, key, to_json
from statecert.backends.sql.store import SqlStore
from statecert.protocol.backend import Json

_IN_A_WORKSPACE = "workspace_key BYTEA NOT NULL REFERENCES workspaces, id_key BYTEA NOT NULL, id TEXT NOT NULL"


class SqlReplay(SqlStore):
    logic = ReplayLogic()
    tables = (
        # A document, since a cassette is kept as it came, valid or not.
        "cassettes (cassette_key BYTEA PRIMARY KEY, document TEXT NOT NULL)",
        "workspaces (workspace_key BYTEA PRIMARY KEY, id TEXT NOT NULL, runtime TEXT NOT NULL)",
        f"""sessions (
            {_IN_A_WORKSPACE}, parent_id TEXT, user_id TEXT NOT NULL, agent_target_id TEXT NOT NULL,
            cwd TEXT NOT NULL, title TEXT NOT NULL, settings TEXT NOT NULL, turns TEXT NOT NULL,
            PRIMARY KEY (workspace_key, id_key))""",
        """messages (
            workspace_key BYTEA NOT NULL, session_key BYTEA NOT NULL, place BIGINT NOT NULL,
            id TEXT NOT NULL, turn_id TEXT, kind TEXT NOT NULL, payload TEXT NOT NULL,
            PRIMARY KEY (workspace_key, session_key, place),
            FOREIGN KEY (workspace_key, session_key) REFERENCES sessions ON DELETE CASCADE)""",
        f"""workflows (
            {_IN_A_WORKSPACE}, source_session_id TEXT NOT NULL, status TEXT NOT NULL, issue_ids TEXT NOT NULL,
            PRIMARY KEY (workspace_key, id_key))""",
        f"issues ({_IN_A_WORKSPACE}, title TEXT NOT NULL, PRIMARY KEY (workspace_key, id_key))",
    )

    def put_cassette(self, cassette_id: str, cassette: Json) -> None:
        with self.database.writing() as transaction:
            transaction.run(
                """INSERT INTO cassettes VALUES (?, ?)
                ON CONFLICT (cassette_key) DO UPDATE SET document = excluded.document""",
                key(cassette_id),
                to_json(cassette),
            )

    def prepare(self, registrations: list[Json], anchor: str, fault: int | None = None) -> Json:
        try:
            if registrations:
                with self.database.reading() as transaction:
                    plan = self.logic.plan(registrations, anchor, partial(self.cassette, transaction))
                self.write(plan, fault)
        except RefusedError as refusal:
            return refusal.reply
        return {"outcome": "prepared"}

    def put_state(self, workspace_id: str, sessions: list[Json], workflows: list[Json], issues: list[Json]) -> None:
        workspace = key(workspace_id)
        with self.database.writing() as transaction:
            self.empty(transaction, workspace)
            self.save_sessions(workspace, sessions, transaction)
            self.save_products(workspace, workflows, issues, transaction)

    def capture(self, workspace_id: str, root_session_id: str) -> Json:
        with self.database.reading() as transaction:
            exists = self.runtime(transaction, workspace_id) is not None
            workspace = self.load(transaction, workspace_id) if exists else None
        return self.logic.capture(workspace, root_session_id)

    def verify(self, workspace_id: str, cassette_id: str) -> Json:
        with self.database.reading() as transaction:
            runtime = self.runtime(transaction, workspace_id)
            workspace = None if runtime is None else self.load(transaction, workspace_id)
        return self.logic.verify(workspace, runtime, cassette_id)

    def dump(self) -> Json:
        with self.database.reading() as transaction:
            ids = transaction.run("SELECT id FROM workspaces ORDER BY workspace_key")
            return {"workspaces": [self.load(transaction, id) for (id,) in ids]}

    def write(self, plan: Plan, fault: int | None) -> None:
        with self.database.writing() as transaction:
            for write in self.writes(plan, fault):
                write(transaction)

    def writes(self, plan: Plan, fault: int | None) -> Iterator[Callable[[Transaction], None]]:
        workspace = key(plan.workspace_id)
        graphs = (partial(self.save_sessions, workspace, graph) for graph in plan.graphs)
        products = partial(self.save_products, workspace, plan.workflows, plan.issues)
        for number, write in enumerate((partial(self.create_workspace, plan), *graphs, products), start=1):
            if number == fault:
                raise RefusedError("storage_failed", f"write {number} failed")
            yield write

    def create_workspace(self, plan: Plan, transaction: Transaction) -> None:
        if self.runtime(transaction, plan.workspace_id) is not None:
            raise RefusedError("workspace_exists", "a replay needs a new workspace")
        transaction.insert("workspaces", [(key(plan.workspace_id), plan.workspace_id, to_json(plan.runtime))])

    def save_sessions(self, workspace: bytes, sessions: list[Json], transaction: Transaction) -> None:
        rows, messages = [], []
        for session in sessions:
            texts = (session[name] for name in ("id", "parentId", "userId", "agentTargetId", "cwd", "title"))
            owner = (workspace, key(session["id"]))
            rows.append((*owner, *texts, to_json(session["settings"]), to_json(session["turns"])))
            for place, message in enumerate(session["messages"]):
                messages.append(
                    (*owner, place, message["id"], message["turnId"], message["kind"], to_json(message["payload"]))
                )
        transaction.insert("sessions", rows)
        transaction.insert("messages", messages)

    def save_products(
        self, workspace: bytes, workflows: list[Json], issues: list[Json], transaction: Transaction
    ) -> None:
        transaction.insert(
            "workflows",
            [
                (workspace, key(w["id"]), w["id"], w["sourceSessionId"], w["status"], to_json(w["issueIds"]))
                for w in workflows
            ],
        )
        transaction.insert("issues", [(workspace, key(issue["id"]), issue["id"], issue["title"]) for issue in issues])

    def empty(self, transaction: Transaction, workspace: bytes) -> None:
        for table in ("sessions", "workflows", "issues"):
            transaction.run(f"DELETE FROM {table} WHERE workspace_key = ?", workspace)

    def cassette(self, transaction: Transaction, cassette_id: str) -> Json | None:
        row = transaction.one("SELECT document FROM cassettes WHERE cassette_key = ?", key(cassette_id))
        return from_json(row[0]) if row else None

    def runtime(self, transaction: Transaction, workspace_id: str) -> Json | None:
        row = transaction.one("SELECT runtime FROM workspaces WHERE workspace_key = ?", key(workspace_id))
        return from_json(row[0]) if row else None

    def load(self, transaction: Transaction, workspace_id: str) -> Json:
        def select(columns: str, table: str, order: str = "id_key") -> list[Row]:
            return transaction.run(
                f"SELECT {columns} FROM {table} WHERE workspace_key = ? ORDER BY {order}", key(workspace_id)
            )

        messages = defaultdict(list)
        for session, id, turn, kind, payload in select("session_key, id, turn_id, kind, payload", "messages", "place"):
            messages[session].append({"id": id, "turnId": turn, "kind": kind, "payload": from_json(payload)})
        sessions = select("id, parent_id, user_id, agent_target_id, cwd, title, settings, turns", "sessions")
        return {
            "id": workspace_id,
            "sessions": [
                {"id": id, "parentId": parent, "userId": user, "agentTargetId": target, "cwd": cwd, "title": title}
                | {"settings": from_json(settings), "turns": from_json(turns), "messages": messages[key(id)]}
                for id, parent, user, target, cwd, title, settings, turns in sessions
            ],
            "workflows": [
                {"id": id, "sourceSessionId": source, "status": status, "issueIds": from_json(issues)}
                for id, source, status, issues in select("id, source_session_id, status, issue_ids", "workflows")
            ],
            "issues": [{"id": id, "title": title} for id, title in select("id, title", "issues")],
        }
