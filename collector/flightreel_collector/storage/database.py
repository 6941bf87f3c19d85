"""Transactions on either database, and what their failures mean to a caller."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from sqlalchemy import Connection, Table, exc, func, select
from sqlalchemy.dialects import postgresql, sqlite

from flightreel_collector.errors import Invalid, Unavailable
from flightreel_collector.storage.engines import WAIT_SECONDS, open_engine
from flightreel_collector.storage.failures import Failure, failure_of, reason_of

_REFUSAL_SECONDS = 15
"""Longer than a sender's pause between tries. It must end: no spans come to a collector that is not ready."""
# Compiling a query takes longer than any of ours runs. So does starting workers, for all but the largest.
# With the default memory, figures over 100,000 runs are sorted on disk.
_BEGIN_READING = (
    "BEGIN; SET LOCAL jit = off; SET LOCAL parallel_setup_cost = 100000; SET LOCAL work_mem = '32MB'"
)


class Database:
    def __init__(self, url: str) -> None:
        self.engine = open_engine(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._writer = threading.Lock()
        self._refusal = (0.0, "")

    @contextmanager
    def read(self) -> Iterator[Connection]:
        begin = "BEGIN" if self.is_sqlite else _BEGIN_READING
        with self._problems(), self._session(begin) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Commits at the end of the block. Do not nest: SQLite has one writer."""
        # On SQLite, a transaction that starts by reading cannot wait for the lock later: it fails.
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN"
        with self._problems(), self._turn_to_write(), self._session(begin) as connection:
            yield connection
            connection.commit()

    @contextmanager
    def write_alone(self, name: str) -> Iterator[Connection]:
        """As `write`, while no other collector writes under this name."""
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(f"flightreel {name}"))))
            yield connection

    @contextmanager
    def write_spans(self) -> Iterator[Connection]:
        """As `write`, but whatever is not a value's fault asks the sender to keep its spans and retry."""
        try:
            with self.write() as connection:
                yield connection
        except Exception as error:
            cause = (error.__cause__ or error) if isinstance(error, Unavailable) else error
            if self._failure(cause) not in (Failure.DISK, Failure.UNKNOWN):
                raise
            self._refusal = (time.monotonic() + _REFUSAL_SECONDS, reason_of(cause))
            raise Unavailable(f"The database does not take spans: {reason_of(cause)}.") from cause
        self._refusal = (0.0, "")

    def refusing_spans(self) -> str | None:
        """Why the latest spans were not stored, if that is recent and only a write would show it."""
        until, reason = self._refusal
        return reason if time.monotonic() < until else None

    @contextmanager
    def without_transaction(self) -> Iterator[Connection]:
        """For the few statements that refuse to run inside one."""
        with self._problems(), self._session("SELECT 1") as connection:
            yield connection

    def insert(self, table: Table) -> postgresql.Insert:
        """An INSERT that has `on_conflict_do_nothing`, `on_conflict_do_update` and `excluded`."""
        return cast(postgresql.Insert, sqlite.insert(table)) if self.is_sqlite else postgresql.insert(table)

    def maintain(self, script: str) -> None:
        """Runs SQLite statements to their end, each in a transaction of its own."""
        with self._problems(), self._turn_to_write(), self.engine.connect() as connection:
            cast(Any, connection.connection.driver_connection).executescript(script)

    def empty_log(self) -> None:
        """Moves SQLite's write-ahead log into the database, unless a long read still needs it."""
        with self._problems(), self._turn_to_write(), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 500")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _session(self, first_statement: str) -> Iterator[Connection]:
        """The first statement also shows whether the server has closed a pooled connection since."""
        with self.engine.connect() as connection:
            try:
                connection.exec_driver_sql(first_statement)
            except exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                connection.rollback()
                connection.exec_driver_sql(first_statement)
            yield connection

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """Threads queue here, since SQLite's own wait is a sleep and a retry that can starve one."""
        if not self.is_sqlite:
            yield
            return
        if not self._writer.acquire(timeout=WAIT_SECONDS):
            raise Unavailable("The database is busy with other writes. Try again shortly.")
        try:
            yield
        finally:
            self._writer.release()

    @contextmanager
    def _problems(self) -> Iterator[None]:
        try:
            yield
        except exc.TimeoutError as error:
            raise Unavailable("Every database connection is in use. Try again shortly.") from error
        except Exception as error:
            failure, reason = self._failure(error), reason_of(error)
            if failure in (Failure.OUTAGE, Failure.DISK):
                raise Unavailable(f"The database is unavailable: {reason}.") from error
            if failure is Failure.VALUE:
                raise Invalid(f"The database cannot take one of these values: {reason}.") from error
            raise

    def _failure(self, error: BaseException) -> Failure | None:
        return failure_of(error, self.engine.dialect.loaded_dbapi)
