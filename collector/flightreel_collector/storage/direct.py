"""Ingest's statements, given straight to the driver: SQLAlchemy takes longer over one than the database does.

They run in the transaction of a SQLAlchemy connection. Values must be clean, since no column type sees them.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

from sqlalchemy import Connection

from flightreel_collector.storage.inserts import Target as Target
from flightreel_collector.storage.inserts import Values, insert_statement, marks, narrowed

_KEYS_PER_QUERY = 5000


class Direct(Protocol):
    def query(self, statement: str, values: Values = ()) -> list[tuple[Any, ...]]:
        """Each `?` in the statement stands for a value."""

    def add(self, target: Target, rows: Iterable[Values]) -> None:
        """Inserts them, at the latest in `flush`."""

    def flush(self) -> None: ...


def direct_of(connection: Connection) -> Direct:
    pooled = connection.connection
    if isinstance(driver := pooled.driver_connection, sqlite3.Connection):
        return _Sqlite(driver)
    from flightreel_collector.storage.direct_postgres import Postgres

    return Postgres(pooled)


def look_up(connection: Connection, query: str, keys: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """The rows of a query in which `{}` stands for the keys, however many they are."""
    direct = direct_of(connection)
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        portion = keys[start : start + _KEYS_PER_QUERY]
        yield from direct.query(query.format(marks(len(portion))), portion)


class _Sqlite:
    def __init__(self, driver: sqlite3.Connection) -> None:
        self._driver = driver

    def query(self, statement: str, values: Values = ()) -> list[tuple[Any, ...]]:
        return self._driver.execute(statement, values).fetchall()

    def add(self, target: Target, rows: Iterable[Values]) -> None:
        if rows := list(rows):
            target, rows = narrowed(target, rows)
            self._driver.executemany(insert_statement(target, 1), rows)

    def flush(self) -> None:
        pass
