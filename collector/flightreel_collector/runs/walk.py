"""Runs in the order of their starts, fetched only as far as they are needed."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, Select, tuple_

from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import runs

POSITION = tuple_(runs.c.start_ns, runs.c.id)
_LARGEST_PORTION = 20_000


def walk(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    size: int,
    position: tuple[int, str] | None = None,
    newer: bool = False,
) -> Iterator[Row]:
    """Runs beyond a position, in portions that grow from `size`. The query selects `id` and `start_ns`."""
    query = query.order_by(*(column if newer else column.desc() for column in POSITION.clauses))
    while True:
        portion = query.limit(size)
        if position:
            portion = portion.where(position < POSITION if newer else position > POSITION)
        rows = rows_of(connection, portion)
        yield from rows
        if len(rows) < size:
            return
        position, size = (rows[-1].start_ns, rows[-1].id), min(2 * size, _LARGEST_PORTION)
