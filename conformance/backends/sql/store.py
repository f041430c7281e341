"""What the SQL stores of every suite share."""

from statecert.backends.sql.database import Database
from statecert.protocol.backend import Json


class SqlStore:
    tables: tuple[str, ...]

    def __init__(self, database: Database, config: Json) -> None:
        self.database = database

    def create_tables(self, config: Json) -> None:
        self.database.create(self.tables)

    def resume(self) -> None:
        """Does nothing, since all state is in the tables."""

    def close(self, discard: bool) -> None:
        self.database.close(discard)
