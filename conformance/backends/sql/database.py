"""What a store needs of a database: transactions of two kinds, in SQL that SQLite and PostgreSQL both take."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import msgspec

Row = tuple[Any, ...]

_KEYS_IN_A_STATEMENT = 500
"""Older SQLite takes 999 parameters at most."""


def key(*parts: str | int | None) -> bytes:
    """Returns what a row is indexed by. PostgreSQL cannot index an id over 2.7 kB, and bytes have no collation."""
    return hashlib.sha256(msgspec.json.encode(parts)).digest()


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


from_json = msgspec.json.Decoder().decode


def marks(count: int) -> str:
    return f"({', '.join('?' * count)})"


class Transaction(ABC):
    @abstractmethod
    def run(self, statement: str, *values: Any) -> list[Row]:
        """Returns the rows of a statement, in which each `?` stands for a value."""

    @abstractmethod
    def insert(self, table: str, rows: Sequence[Row]) -> None:
        """Inserts any number of whole rows, in one batch."""

    def one(self, statement: str, *values: Any) -> Row | None:
        return next(iter(self.run(statement, *values)), None)

    def run_for(self, statement: str, keys: Iterable[bytes]) -> list[Row]:
        """Returns the rows of a statement that ends in `IN`, for any number of keys."""
        listed = list(keys)
        batches = (listed[at : at + _KEYS_IN_A_STATEMENT] for at in range(0, len(listed), _KEYS_IN_A_STATEMENT))
        return [row for batch in batches for row in self.run(f"{statement} {marks(len(batch))}", *batch)]


class Database(ABC):
    """The tables of one store. Any number of threads and processes may use them at once."""

    @abstractmethod
    def create(self, tables: Sequence[str]) -> None:
        """Makes the store. Each table is what follows `CREATE TABLE`."""

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def reading(self) -> AbstractContextManager[Transaction]:
        """Sees the store as it was at one moment, and waits for no writer."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Transaction]:
        """Waits until it is the store's only writer. Commits at the end, or rolls back on any exception."""

    @abstractmethod
    def close(self, discard: bool) -> None: ...
