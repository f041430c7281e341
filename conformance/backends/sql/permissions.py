"""Permission grants in SQL."""

from typing import NamedTuple

from statecert.backends.grants import Grant, as_rows, is_in_scope, is_well_formed, parse_grant
from statecert.backends.sql.database import Row, Transaction, key, marks
from statecert.backends.sql.store import SqlStore
from statecert.protocol.backend import Json, Pause, refused


class Standing(NamedTuple):
    sealed: bool = False
    epoch: int = 0
    """Counts the session's successful writes, so that a restore can tell whether it was overtaken."""


class SqlPermissions(SqlStore):
    tables = (
        "sessions (session_key BYTEA PRIMARY KEY, sealed BOOLEAN NOT NULL, epoch BIGINT NOT NULL)",
        # Never pruned: a dot stays bound after its grant is gone.
        "dots (dot_key BYTEA PRIMARY KEY, owner_key BYTEA NOT NULL)",
        """grants (
            session_key BYTEA NOT NULL, dot_key BYTEA NOT NULL REFERENCES dots, session TEXT NOT NULL,
            behavior TEXT NOT NULL CHECK (behavior IN ('allow', 'deny', 'ask')), rule TEXT NOT NULL,
            tool TEXT NOT NULL, match_kind TEXT NOT NULL, command TEXT NOT NULL,
            actor TEXT NOT NULL, counter BIGINT NOT NULL, origin TEXT NOT NULL, created_at TEXT NOT NULL,
            PRIMARY KEY (session_key, dot_key))""",
    )

    def apply(self, session: str, grant: Json, pause: Pause) -> Json:
        pause()
        parsed = parse_grant(session, grant, grant["add"])
        if not is_well_formed(parsed):
            return refused("malformed")
        dot, owner, row = key(*parsed.dot), key(*parsed.owner), _row(parsed)
        with self.database.writing() as transaction:
            if self.standing(transaction, session).sealed:
                return refused("session_ended")
            if transaction.one("SELECT 1 FROM dots WHERE dot_key = ? AND owner_key <> ?", dot, owner):
                return refused("dot_conflict")
            # A repeat counts too: it answers `landed`, so a restore that began earlier must not drop it.
            self.count_write(transaction, session)
            transaction.run("INSERT INTO dots VALUES (?, ?) ON CONFLICT DO NOTHING", dot, owner)
            transaction.run(f"INSERT INTO grants VALUES {marks(len(row))} ON CONFLICT DO NOTHING", *row)
        return {"outcome": "landed"}

    def read(self, session: str) -> Json:
        with self.database.reading() as transaction:
            found = transaction.run(
                """SELECT session, behavior, rule, tool, match_kind, command, actor, counter, origin, created_at
                FROM grants WHERE session_key = ? ORDER BY dot_key""",
                key(session),
            )
        return as_rows(map(Grant._make, found))

    def snapshot(self, session: str) -> Json:
        return self.read(session)

    def restore(self, session: str, rows: list[Json], pause: Pause) -> Json:
        with self.database.reading() as transaction:
            before = self.standing(transaction, session)
        pause()
        grants = [parse_grant(session, row, add) for row in rows for add in row["adds"]]
        if not all(is_in_scope(row, session) for row in rows):
            return refused("foreign_scope")
        if not all(row["adds"] for row in rows) or not all(map(is_well_formed, grants)):
            return refused("malformed")
        by_dot = {key(*grant.dot): grant for grant in grants}
        if len({(grant.dot, grant.owner) for grant in grants}) > len(by_dot):
            return refused("dot_conflict")
        with self.database.writing() as transaction:
            now = self.standing(transaction, session)
            if now.sealed:
                return refused("session_ended")
            if now.epoch != before.epoch:
                return refused("raced")
            return self.install(transaction, session, by_dot)

    def end(self, session: str) -> None:
        with self.database.writing() as transaction:
            self.seal(transaction, session)
            transaction.run("DELETE FROM grants WHERE session_key = ?", key(session))

    def standing(self, transaction: Transaction, session: str) -> Standing:
        return Standing(
            *transaction.one("SELECT sealed, epoch FROM sessions WHERE session_key = ?", key(session)) or ()
        )

    def seal(self, transaction: Transaction, session: str) -> None:
        transaction.run(
            "INSERT INTO sessions VALUES (?, TRUE, 0) ON CONFLICT (session_key) DO UPDATE SET sealed = TRUE",
            key(session),
        )

    def count_write(self, transaction: Transaction, session: str) -> None:
        transaction.run(
            """INSERT INTO sessions VALUES (?, FALSE, 1)
            ON CONFLICT (session_key) DO UPDATE SET epoch = sessions.epoch + 1""",
            key(session),
        )

    def install(self, transaction: Transaction, session: str, by_dot: dict[bytes, Grant]) -> Json:
        owners = {dot: key(*grant.owner) for dot, grant in by_dot.items()}
        bound: dict[bytes, bytes] = dict(
            transaction.run_for("SELECT dot_key, owner_key FROM dots WHERE dot_key IN", owners)
        )
        if any(owners[dot] != owner for dot, owner in bound.items()):
            return refused("dot_conflict")
        self.count_write(transaction, session)
        transaction.insert("dots", [(dot, owner) for dot, owner in owners.items() if dot not in bound])
        transaction.run("DELETE FROM grants WHERE session_key = ? AND behavior = 'allow'", key(session))
        restated = (dot for dot in bound if by_dot[dot].behavior != "allow")
        transaction.run_for("DELETE FROM grants WHERE dot_key IN", restated)
        transaction.insert("grants", [_row(grant) for grant in by_dot.values()])
        return {"outcome": "restored"}


def _row(grant: Grant) -> Row:
    return key(grant.session), key(*grant.dot), *grant
