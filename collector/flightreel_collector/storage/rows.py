"""What the control services share in reading their tables."""

import hashlib
import json
import secrets
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Connection, Select, Table, bindparam, select
from sqlalchemy import Row as TypedRow

from flightreel.schema.runs import Page
from flightreel_collector.errors import NotFound
from flightreel_collector.storage import cursors

Item = TypeVar("Item")
Row: TypeAlias = TypedRow[*tuple[Any, ...]]


def new_id() -> str:
    return secrets.token_hex(16)


def id_of(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


@cache
def _by_id(table: Table) -> Select[*tuple[Any, ...]]:
    return select(table).where(table.c.id == bindparam("row"))


def fetch(connection: Connection, table: Table, row_id: str, what: str) -> Row:
    row = connection.execute(_by_id(table), {"row": row_id}).first()
    if row is None:
        raise NotFound(f"There is no {what} {row_id!r}.")
    return row


def page_of_rows(
    connection: Connection,
    table: Table,
    query: Select[*tuple[Any, ...]],
    show: Callable[[Row], Item],
    limit: int,
    cursor: str | None,
    *,
    newest_first: bool = True,
) -> Page[Item]:
    created, row_id = table.c.created_at, table.c.id
    if cursor:
        last, last_id = cursors.read(cursor, float, str)
        beyond = created < last if newest_first else created > last
        query = query.where(beyond | ((created == last) & (row_id > last_id)))
    query = query.order_by(created.desc() if newest_first else created, row_id)
    rows = connection.execute(query.limit(limit + 1)).all()
    following = cursors.write(rows[limit - 1].created_at, rows[limit - 1].id) if len(rows) > limit else None
    return Page(items=[show(row) for row in rows[:limit]], next=following)


def page_of(items: Sequence[Item], limit: int, cursor: str | None) -> Page[Item]:
    """For lists that are short enough to be read whole."""
    [start] = cursors.read(cursor or "0", cursors.number)
    end = start + limit
    return Page(items=list(items[start:end]), next=str(end) if end < len(items) else None)
