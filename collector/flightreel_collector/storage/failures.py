"""What a database's error means: whose fault it is, and whether a later try can succeed."""

import sqlite3
from enum import Enum, auto
from typing import Any

from sqlalchemy import exc


class Failure(Enum):
    VALUE = auto()
    """The request holds something that the database cannot take."""
    OUTAGE = auto()
    """The database is down, busy, read-only or not set up for us."""
    DISK = auto()
    """Its disk is full or damaged, which may show only when something is written."""
    UNKNOWN = auto()


_SQLITE = {
    **dict.fromkeys(
        (
            sqlite3.SQLITE_BUSY,
            sqlite3.SQLITE_CANTOPEN,
            sqlite3.SQLITE_LOCKED,
            sqlite3.SQLITE_NOMEM,
            sqlite3.SQLITE_PROTOCOL,
        ),
        Failure.OUTAGE,
    ),
    **dict.fromkeys(
        (
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
            sqlite3.SQLITE_NOTADB,
            sqlite3.SQLITE_PERM,
            sqlite3.SQLITE_READONLY,
        ),
        Failure.DISK,
    ),
}
# By the start of the SQLSTATE. The first that fits counts.
_POSTGRES = (
    # Full, I/O, corrupt data or index.
    (("53100", "58", "XX001", "XX002"), Failure.DISK),
    # Connection lost, read-only after a failover, deadlock, out of resources, locked, stopping.
    (("08", "25006", "28", "3D", "40", "53", "55", "57"), Failure.OUTAGE),
    # A missing schema, grant or table, as during a restore.
    (("3F", "42501", "42P01"), Failure.OUTAGE),
    # Too large for a row or an index.
    (("54000",), Failure.VALUE),
)


def failure_of(error: BaseException, driver: Any) -> Failure | None:
    """None if the error is not the database's. `driver` is its DB-API module."""
    cause = _cause(error)
    if not isinstance(cause, driver.Error):
        return None
    if isinstance(cause, driver.DataError):
        return Failure.VALUE
    if isinstance(cause, sqlite3.Error):
        return _SQLITE.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF, Failure.UNKNOWN)
    if state := cause.sqlstate:
        return next((failure for starts, failure in _POSTGRES if state.startswith(starts)), Failure.UNKNOWN)
    return Failure.OUTAGE if isinstance(cause, driver.OperationalError) else Failure.UNKNOWN


def reason_of(error: BaseException) -> str:
    return str(_cause(error)).strip().partition("\n")[0].rstrip(".")


def _cause(error: BaseException) -> BaseException:
    """SQLAlchemy wraps the driver's errors, except those of a COPY."""
    return error.orig if isinstance(error, exc.DBAPIError) and error.orig else error
