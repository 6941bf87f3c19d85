"""Gives the room of deleted runs back to the disk. SQLite alone would only keep it for later runs."""

from typing import NamedTuple

from flightreel_collector.errors import Invalid
from flightreel_collector.storage.database import Database

_WORTH_IT_BYTES = 1 << 20
_STEP_BYTES = 4 << 20
_QUICK_REWRITE_BYTES = 64 << 20
_ROOM = """
    SELECT (page_count - freelist_count) * page_size, freelist_count * page_size, page_size, auto_vacuum
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size, pragma_auto_vacuum"""


class _Room(NamedTuple):
    used: int
    free: int
    page: int
    shrinks_in_steps: bool


def shrink(db: Database) -> bool:
    """One short step. Whether there is more to do. Room that new runs will soon fill is left alone."""
    if not db.is_sqlite or not _is_wasteful(room := _room(db)):
        return False
    if room.shrinks_in_steps:
        db.maintain(f"PRAGMA incremental_vacuum({_STEP_BYTES // room.page})")
        if _is_wasteful(_room(db)):
            return True
        db.empty_log()
    elif room.used <= _QUICK_REWRITE_BYTES:
        compact(db)
    return False


def compact(db: Database) -> int:
    """Rewrites the file while writers wait, and returns its size. From then on it can shrink in steps."""
    if not db.is_sqlite:
        raise Invalid("This command compacts SQLite databases. Compact Postgres with VACUUM FULL.")
    db.maintain("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
    db.empty_log()
    return _room(db).used


def _is_wasteful(room: _Room) -> bool:
    return room.free > max(room.used // 4, _WORTH_IT_BYTES)


def _room(db: Database) -> _Room:
    with db.read() as connection:
        return _Room(*connection.exec_driver_sql(_ROOM).one())
