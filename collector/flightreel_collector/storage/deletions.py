"""Erases runs, and remembers what a person has deleted. Only hashes are kept, and not for ever."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from sqlalchemy import Connection, delete, select

from flightreel_collector.storage.database import Database
from flightreel_collector.storage.debugger_tables import deletions
from flightreel_collector.storage.direct import direct_of, look_up
from flightreel_collector.storage.index import index_of
from flightreel_collector.storage.rows import id_of
from flightreel_collector.storage.tables import PARTS_OF_A_RUN, aliases, runs

Subject = tuple[Literal["run", "thread", "user", "import", "alias"], str]
"""An `import` is a run that someone has brought back on purpose."""

KEPT_DAYS = 30


def erase(db: Database, connection: Connection, run_ids: Sequence[str]) -> None:
    index_of(db).remove(connection, run_ids)
    for table in PARTS_OF_A_RUN:
        connection.execute(delete(table).where(table.c.run_id.in_(run_ids)))
    connection.execute(delete(runs).where(runs.c.id.in_(run_ids)))


def remember_runs(db: Database, connection: Connection, run_ids: Sequence[str]) -> None:
    """Before they are erased. With their external ids, so that a late score is not kept either."""
    keys = connection.scalars(select(aliases.c.key).where(aliases.c.run_id.in_(run_ids)))
    remember(db, connection, [*(("run", each) for each in run_ids), *(("alias", key) for key in keys)])


def remember(db: Database, connection: Connection, subjects: Collection[Subject]) -> None:
    now_ns = time.time_ns()
    if rows := [{"id": key, "deleted_ns": now_ns} for key in sorted({id_of(*each) for each in subjects})]:
        latest = db.insert(deletions).on_conflict_do_update(
            index_elements=["id"], set_={"deleted_ns": now_ns}
        )
        connection.execute(latest, rows)


def forget_old(connection: Connection) -> None:
    cutoff_ns = time.time_ns() - KEPT_DAYS * 86_400 * 10**9
    connection.execute(delete(deletions).where(deletions.c.deleted_ns < cutoff_ns))


def any_remembered(connection: Connection) -> bool:
    return bool(direct_of(connection).query("SELECT 1 FROM deletions LIMIT 1"))


def times_of(connection: Connection, subjects: Iterable[Subject]) -> dict[Subject, int]:
    """When each was last deleted, for those that were."""
    by_key = {id_of(*subject): subject for subject in subjects}
    rows = look_up(connection, "SELECT id, deleted_ns FROM deletions WHERE id IN ({})", list(by_key))
    return {by_key[key]: deleted_ns for key, deleted_ns in rows}
