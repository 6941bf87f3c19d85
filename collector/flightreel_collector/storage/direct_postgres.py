"""Many rows go by COPY. Few, whatever their tables, go in one statement that is planned only once."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, islice
from typing import Any, cast

import psycopg
from psycopg import errors, pq
from psycopg.adapt import PyFormat, Transformer
from sqlalchemy import PoolProxiedConnection

from flightreel_collector.storage.inserts import Target, Values, insert_statement, narrowed

_FEW_ROWS = 16
_MAX_VALUES = 30_000
_MAX_PREPARED_VALUES = 256
_MAX_PREPARED = 64
_TEXT, _BINARY = PyFormat.TEXT, PyFormat.BINARY
# A prepared statement is gone, is there already, or no longer fits its table.
_STALE = (errors.InvalidSqlStatementName, errors.DuplicatePreparedStatement, errors.FeatureNotSupported)


class Postgres:
    def __init__(self, pooled: PoolProxiedConnection) -> None:
        self._driver = cast(psycopg.Connection[Any], pooled.driver_connection)
        if _Session not in pooled.info:
            pooled.info[_Session] = _Session(self._driver)
        self.query = cast(_Session, pooled.info[_Session]).query
        self._waiting: list[tuple[Target, int]] = []
        self._values: list[Any] = []

    def add(self, target: Target, rows: Iterable[Values]) -> None:
        rest = iter(rows)
        first = list(islice(rest, _FEW_ROWS))
        if len(first) < _FEW_ROWS:
            if first:
                self._waiting.append((target, len(first)))
                self._values += chain.from_iterable(first)
        elif not isinstance(rows, list) and not target.ending:
            self._copy(target, chain(first, rest))  # Postgres takes each while the next is made.
        elif not target.ending:
            self._copy(*narrowed(target, [*first, *rest]))
        else:
            target, rest = narrowed(target, [*first, *rest])
            while portion := list(islice(rest, _MAX_VALUES // len(target.columns))):
                self.query(insert_statement(target, len(portion)), list(chain.from_iterable(portion)))

    def flush(self) -> None:
        if self._waiting:
            self.query(_all_in_one(tuple(self._waiting)), self._values)
            self._waiting, self._values = [], []

    def _copy(self, target: Target, rows: Iterable[Values]) -> None:
        statement = f"COPY {target.table} ({', '.join(target.columns)}) FROM STDIN"
        with self._driver.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)


class _Session:
    """psycopg would prepare anew for each mix of NULLs and integer sizes, and after each rollback."""

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self._libpq, self._types = driver.pgconn, Transformer(driver)
        # A pooler swaps sessions between transactions, and so greets its clients with a made-up process id.
        self._may_prepare = driver.execute("SELECT pg_backend_pid()").fetchone() == (driver.info.backend_pid,)
        self._prepared: dict[str, bytes] = {}

    def query(self, statement: str, values: Values = ()) -> list[tuple[Any, ...]]:
        types = self._types
        dumped: Any = types.dump_sequence(
            values, [_BINARY if type(each) is bytes else _TEXT for each in values]
        )
        if self._may_prepare and len(values) <= _MAX_PREPARED_VALUES:
            name = self._prepared.get(statement) or self._prepare(statement)
            result = self._libpq.exec_prepared(name, dumped, types.formats)
        else:
            result = self._libpq.exec_params(_numbered(statement), dumped, None, types.formats)
        if not self._checked(result).ntuples:
            return []
        types.set_pgresult(result)
        return types.load_rows(0, result.ntuples, tuple)

    def _prepare(self, statement: str) -> bytes:
        if len(self._prepared) == _MAX_PREPARED:
            self._checked(self._libpq.exec_(b"DEALLOCATE ALL"))
            self._prepared.clear()
        name = b"flightreel_%d" % len(self._prepared)
        self._checked(self._libpq.prepare(name, _numbered(statement)))
        self._prepared[statement] = name
        return name

    def _checked(self, result: pq.abc.PGresult) -> pq.abc.PGresult:
        if result.status != pq.ExecStatus.FATAL_ERROR:
            return result
        if self._libpq.status == pq.ConnStatus.BAD:
            raise psycopg.OperationalError(result.get_error_message())
        error = errors.error_from_result(result)
        if isinstance(error, _STALE):
            self._may_prepare = False
        raise error


@lru_cache(maxsize=256)
def _all_in_one(inserts: tuple[tuple[Target, int], ...]) -> str:
    *others, last = (insert_statement(target, rows) for target, rows in inserts)
    parts = ", ".join(f"part_{number} AS ({each})" for number, each in enumerate(others))
    return f"WITH {parts} {last}" if others else last


@lru_cache(maxsize=64)
def _numbered(statement: str) -> bytes:
    first, *pieces = statement.split("?")
    return "".join([first, *(f"${number}{piece}" for number, piece in enumerate(pieces, 1))]).encode()
