"""Runners, running replays and pauses each last only while their process keeps asking about them."""

import time
from dataclasses import dataclass

from sqlalchemy import Connection, Table, update

from flightreel.schema.replays import LEASE_SECONDS
from flightreel_collector.storage.database import Database

RECONNECT_SECONDS = 5


@dataclass(frozen=True)
class Lease:
    table: Table
    row_id: str
    until: float


def renew(connection: Connection, table: Table, row_id: str) -> Lease:
    lease = Lease(table, row_id, time.time() + LEASE_SECONDS)
    connection.execute(update(table).where(table.c.id == row_id).values(alive_until=lease.until))
    return lease


def cut_short(db: Database, lease: Lease) -> None:
    """The holder hung up. If it lives it asks again at once, and may have done so already."""
    table = lease.table
    unrenewed = (table.c.id == lease.row_id) & (table.c.alive_until == lease.until)
    with db.write() as connection:
        connection.execute(update(table).where(unrenewed).values(alive_until=time.time() + RECONNECT_SECONDS))
