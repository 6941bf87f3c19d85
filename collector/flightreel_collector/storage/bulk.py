"""Many values to the database, or many rows from it, in one piece."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Select, any_, column, func, result_tuple, select

from flightreel_collector.storage.rows import Row


def rows_of(connection: Connection, query: Select[*tuple[Any, ...]], values: Any = None) -> Sequence[Row]:
    """As `execute(...).all()`, but a truth may be 0 or 1. No column may hold bytes.

    SQLite's driver gives up the interpreter at every row, and then waits for ingest to give it back.
    """
    if connection.dialect.name != "sqlite":
        return connection.execute(query, values).all()
    columns = query.subquery().c
    whole = connection.execute(select(func.json_group_array(func.json_array(*columns))), values).scalar_one()
    return list(map(result_tuple(columns.keys()), map(tuple, orjson.loads(whole))))


def among(connection: Connection, key: ColumnElement[str], ids: Iterable[str]) -> ColumnElement[bool]:
    """As `key.in_(ids)`, for any number of ids."""
    if connection.dialect.name == "sqlite":
        listed = func.json_each(orjson.dumps(list(ids)).decode())
        return key.in_(select(column("value")).select_from(listed))
    return key == any_(func.string_to_array(",".join(ids), ","))  # far quicker to send than an array
