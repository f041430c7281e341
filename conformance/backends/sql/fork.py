"""Sessions and their forks in SQL."""

import os
from collections import defaultdict
from typing import NamedTuple

from statecert.backends.contents import copied
from statecert.backends.forking import is_valid_metadata, narrowed, reference_fault, settled_prefix, source_fault
from statecert.backends.sql.database import Database, Row, Transaction, from_json, key, to_json
from statecert.backends.sql.store import SqlStore
from statecert.protocol.backend import Json, Pause, refused

_SESSIONS = """SELECT id, revision, parent, title, labels, workspace, access, request_permissions, tools, managed, busy
    FROM sessions"""


class Request(NamedTuple):
    operation: str
    source: str
    revision: int
    turn: str | None
    title: str
    labels: list[str]
    cancelled: bool

    @property
    def identity(self) -> bytes:
        return key(self.source, self.revision, self.turn)


class Settled(Exception):
    """The call has its answer, and whatever it wrote is rolled back."""

    def __init__(self, reply: Json) -> None:
        self.reply = reply


class SqlForks(SqlStore):
    tables = (
        """sessions (
            session_key BYTEA PRIMARY KEY, id TEXT NOT NULL, revision BIGINT NOT NULL, parent TEXT,
            title TEXT NOT NULL, labels TEXT NOT NULL, workspace TEXT NOT NULL, access TEXT NOT NULL,
            request_permissions BOOLEAN NOT NULL, tools TEXT NOT NULL, managed BOOLEAN NOT NULL,
            busy BOOLEAN NOT NULL)""",
        """events (
            session_key BYTEA NOT NULL REFERENCES sessions ON DELETE CASCADE, place BIGINT NOT NULL,
            turn TEXT NOT NULL, body TEXT NOT NULL, ends_turn BOOLEAN NOT NULL,
            PRIMARY KEY (session_key, place))""",
        # No foreign key: a receipt outlives its fork, so that a late repeat cannot bring the fork back.
        "receipts (operation_key BYTEA PRIMARY KEY, identity_key BYTEA NOT NULL, session_key BYTEA NOT NULL)",
    )

    def __init__(self, database: Database, config: Json) -> None:
        super().__init__(database, config)
        self.host: Json = copied(config["host"])

    def create(
        self,
        id: str,
        title: str,
        labels: list[str],
        workspace: str,
        access: str,
        request_permissions: bool,
        tools: list[str] | None,
        managed: bool,
    ) -> Json:
        values = (id, 1, None, title, to_json(labels), workspace, access, request_permissions, to_json(tools), managed)
        with self.database.writing() as transaction:
            transaction.insert("sessions", [(key(id), *values, False)])
        return {"session": {**_session((*values, False)), "history": []}}

    def append(self, id: str, events: list[Json]) -> Json:
        session = key(id)
        with self.database.writing() as transaction:
            transaction.run("UPDATE sessions SET revision = revision + 1 WHERE session_key = ?", session)
            ((revision, length),) = transaction.run(
                """SELECT revision, (SELECT count(*) FROM events WHERE session_key = ?)
                FROM sessions WHERE session_key = ?""",
                session,
                session,
            )
            transaction.insert("events", _event_rows(session, events, length))
        return {"revision": revision}

    def mark(self, id: str, busy: bool) -> None:
        with self.database.writing() as transaction:
            transaction.run("UPDATE sessions SET busy = ? WHERE session_key = ?", busy, key(id))

    def delete(self, id: str) -> None:
        with self.database.writing() as transaction:
            transaction.run("DELETE FROM sessions WHERE session_key = ?", key(id))

    def configure(self, host: Json) -> None:
        self.host = copied(host)

    def sessions(self) -> Json:
        with self.database.reading() as transaction:
            sessions = transaction.run(f"{_SESSIONS} ORDER BY session_key")
            events = transaction.run(
                "SELECT session_key, turn, body, ends_turn FROM events ORDER BY session_key, place"
            )
        histories = defaultdict(list)
        for session, *event in events:
            histories[session].append(_event(*event))
        return {"sessions": [{**_session(row), "history": histories[key(row[0])]} for row in sessions]}

    def fork(
        self,
        reference: Json,
        source: str,
        expected_revision: int,
        turn: str | None,
        title: str,
        labels: list[str],
        pause: Pause,
        cancelled: bool = False,
        fault: str | None = None,
    ) -> Json:
        request = Request(reference["id"], source, expected_revision, turn, title, list(labels), cancelled)
        try:
            self.check(request)
            pause()
            child = self.commit(request, fault)
        except Settled as settled:
            return settled.reply
        return {"outcome": "unknown"} if fault == "lost_after_commit" else {"outcome": "forked", "session": child}

    def receipt(self, reference: Json) -> Json:
        reason = reference_fault(reference)
        if reason:
            return refused(reason)
        with self.database.reading() as transaction:
            receipt = self.find_receipt(transaction, reference["id"])
            return {"outcome": "answered", "session": self.load(transaction, receipt[1]) if receipt else None}

    def check(self, request: Request) -> None:
        with self.database.reading() as transaction:
            self.draft(transaction, request)

    def commit(self, request: Request, fault: str | None) -> Json:
        with self.database.writing() as transaction:
            # Drafted again: since the first check a twin may have committed, and the source may have changed.
            child = self.draft(transaction, request)
            self.save_fork(transaction, child)
            self.save_receipt(transaction, request, child)
            if fault == "lost_before_commit":
                raise Settled({"outcome": "unknown"})
        return child

    def draft(self, transaction: Transaction, request: Request) -> Json:
        """Returns the session that the request would create. Raises Settled for a repeat or a refusal."""
        self.settle_from_receipt(transaction, request)
        if not all(map(is_valid_metadata, [request.title, *request.labels])):
            raise Settled(refused("metadata_invalid"))
        if self.host["closing"] or request.cancelled:
            raise Settled(refused("cancelled" if request.cancelled else "closed"))
        source = self.load(transaction, key(request.source))
        if source is None:
            raise Settled(refused("session_unavailable"))
        if source["revision"] != request.revision:
            raise Settled(refused("revision_conflict", expected=request.revision, actual=source["revision"]))
        reason, history = source_fault(source, self.host), settled_prefix(source["history"], request.turn)
        if reason or history is None:
            raise Settled(refused(reason or "history_unavailable"))
        own = {"id": f"fork-{os.urandom(8).hex()}", "revision": 1, "title": request.title, "labels": request.labels}
        return {**source, **own, **narrowed(source, self.host), "parent": source["id"], "history": history}

    def settle_from_receipt(self, transaction: Transaction, request: Request) -> None:
        receipt = self.find_receipt(transaction, request.operation)
        if receipt is None:
            return
        if receipt[0] != request.identity:
            raise Settled(refused("operation_conflict"))
        session = self.load(transaction, receipt[1])
        raise Settled({"outcome": "forked", "session": session} if session else refused("fork_deleted"))

    def find_receipt(self, transaction: Transaction, operation: str) -> Row | None:
        return transaction.one("SELECT identity_key, session_key FROM receipts WHERE operation_key = ?", key(operation))

    def save_receipt(self, transaction: Transaction, request: Request, child: Json) -> None:
        transaction.insert("receipts", [(key(request.operation), request.identity, key(child["id"]))])

    def save_fork(self, transaction: Transaction, child: Json) -> None:
        names = (child["id"], child["revision"], child["parent"], child["title"], to_json(child["labels"]))
        rights = (child["workspace"], child["access"], child["requestPermissions"], to_json(child["tools"]))
        transaction.insert("sessions", [(key(child["id"]), *names, *rights, child["managed"], child["busy"])])
        transaction.insert("events", _event_rows(key(child["id"]), child["history"], 0))

    def load(self, transaction: Transaction, session: bytes) -> Json | None:
        row = transaction.one(f"{_SESSIONS} WHERE session_key = ?", session)
        if row is None:
            return None
        events = transaction.run(
            "SELECT turn, body, ends_turn FROM events WHERE session_key = ? ORDER BY place", session
        )
        return {**_session(row), "history": [_event(*event) for event in events]}


def _session(row: Row) -> Json:
    id, revision, parent, title, labels, workspace, access, request_permissions, tools, managed, busy = row
    session = {"id": id, "revision": revision, "parent": parent, "title": title, "labels": from_json(labels)}
    session |= {"workspace": workspace, "access": access, "requestPermissions": bool(request_permissions)}
    return session | {"tools": from_json(tools), "managed": bool(managed), "busy": bool(busy)}


def _event(turn: str, body: str, ends_turn: int) -> Json:
    return {"turn": turn, "text": body, "end": bool(ends_turn)}


def _event_rows(session: bytes, events: list[Json], first: int) -> list[Row]:
    return [(session, place, event["turn"], event["text"], event["end"]) for place, event in enumerate(events, first)]
