"""psycopg 3, sync and async."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.rows import tuple_row

from flightreel import fence
from flightreel.integrations.data.sql import cursors, execution, links, live, results, transactions
from flightreel.integrations.data.sql.driver import (
    OURS,
    POSTGRES_DEFAULTS,
    Facts,
    Postgres,
    Steps,
    sending,
)
from flightreel.integrations.data.sql.psycopg_stand_ins import ServedResult, StandIn, connecting
from flightreel.integrations.data.sql.results import Served
from flightreel.integrations.data.sql.statements import Access, classify
from flightreel.integrations.hooks import Hook, Needs


class Psycopg(Postgres):
    def connection(self, cursor: Any) -> Any:
        return None if cursor.closed or cursor.connection.closed else cursor.connection

    def text(self, cursor: Any, query: Any) -> str:
        if isinstance(query, sql.Composable):
            return query.as_string(cursor)
        if hasattr(query, "interpolations"):  # a template string, which holds its parameters
            return str(sql.as_string(query, cursor))  # type: ignore[attr-defined,unused-ignore]
        return super().text(cursor, query)

    def opening(self, query: Any) -> str:
        while isinstance(query, sql.Composed | sql.SQL) and query._obj:
            query = query._obj[0] if isinstance(query, sql.Composed) else query._obj
        return query if isinstance(query, str) else ""

    def send(self, connection: Any, sql: str, parameters: Any = None, many: bool = False) -> Steps[list[Any]]:
        # The application's own BEGIN is among what is sent.
        autocommit, connection._autocommit = connection._autocommit, True
        threshold, connection.prepare_threshold = connection.prepare_threshold, None
        try:
            return (yield from super().send(connection, sql, parameters, many))
        finally:
            connection._autocommit, connection.prepare_threshold = autocommit, threshold

    def cursor(self, connection: Any) -> Any:
        return connection.cursor(row_factory=tuple_row)

    def facts(self, cursor: Any) -> Facts:
        found, description = cursor.pgresult, None
        if found and (found.nfields or found.status == pq.ExecStatus.TUPLES_OK):
            encoding = cursor._encoding
            description = [
                [(found.fname(at) or b"").decode(encoding), found.ftype(at), found.fmod(at), found.fsize(at)]
                for at in range(found.nfields)
            ]
        return {
            "description": description,
            "rowcount": cursor.rowcount,
            "statusmessage": cursor.statusmessage,
        }

    def streams(self, cursor: Any) -> bool:
        return hasattr(cursor, "itersize")

    def unrecordable(self, cursor: Any) -> str:
        if cursor.connection._pipeline:
            return "The results of a pipeline are not recorded."
        return "Several result sets are not recorded." if len(cursor._results) > 1 else ""

    def fetch(self, cursor: Any, read: Callable[[], Any]) -> Any:
        make_row, cursor._make_row = cursor._make_row, tuple
        try:
            return read()
        finally:
            cursor._make_row = make_row

    def row_maker(self, cursor: Any, served: Served | None) -> Callable[[Any], Any] | None:
        return None if cursor._make_row is tuple else cursor._make_row

    def check_rows(self, cursor: Any, served: Served) -> None:
        if served.facts["description"] is None:
            cursor._check_result_for_fetch()

    def present(self, cursor: Any, served: Served) -> Any:
        cursor._reset()
        cursor.pgresult = ServedResult(served.facts, cursor._encoding)
        cursor._rowcount = served.facts["rowcount"]
        if hasattr(cursor, "_statusmessage"):
            cursor._statusmessage = cursor.pgresult.command_status
        cursor._make_row = cursor._make_row_maker()
        return cursor

    def server(self, connection: Any) -> dict[str, Any]:
        return {name: connection.info.parameter_status(name) for name in POSTGRES_DEFAULTS}

    def begin(self, connection: Any, verb: str) -> Steps[bool]:
        """psycopg says BEGIN through `_exec_command`, where the link sees it."""
        if sending.get() is not OURS and not links.Link.of(self, connection).in_transaction:
            yield connection.lock.acquire()
            try:
                yield connection.wait(connection._start_query())
            finally:
                connection.lock.release()
        return False

    def read_only(
        self, connection: Any, *, in_transaction: bool, has_written: bool
    ) -> tuple[list[str], list[str]] | None:
        if connection._pipeline:
            return None
        return super().read_only(connection, in_transaction=in_transaction, has_written=has_written)


class AsyncPsycopg(Psycopg):
    is_async = True

    async def fetch(self, cursor: Any, read: Callable[[], Any]) -> Any:
        make_row, cursor._make_row = cursor._make_row, tuple
        try:
            return await read()
        finally:
            cursor._make_row = make_row


def _start_query(method: Any, cursor: Any, /, *args: Any) -> Any:
    if cursor._pgconn is not cursor._conn.pgconn:  # it was made while its connection stood in
        cursor._pgconn, cursor._last_query = cursor._conn.pgconn, None
    return method(cursor, *args)


def _command(method: Any, connection: Any, /, command: Any, *args: Any, **kwargs: Any) -> Any:
    """BEGIN, savepoints and their ends, as psycopg itself says them."""
    link = links.by_connection.get(id(connection))
    if link is None or link.closed:
        return method(connection, command, *args, **kwargs)
    text = link.driver.text(connection, command)
    meaning = classify(text, link.driver.system)
    if meaning.access is Access.TRANSACTION:
        link.note(text, meaning.words)
    elif meaning.access is Access.COMMIT:
        link.end()
    return iter(()) if link.opener else method(connection, command, *args, **kwargs)


def _wait(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    """psycopg's one way to its socket. The other hooks have judged what is sent, also between calls."""
    if id(connection) not in links.by_connection:
        return method(connection, *args, **kwargs)
    with fence.passing():
        return method(connection, *args, **kwargs)


def _async_wait(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    async def passing() -> Any:
        with fence.passing():
            return await waiting

    waiting = method(connection, *args, **kwargs)
    return passing() if id(connection) in links.by_connection else waiting


def _ending(driver: Psycopg) -> cursors.Wrapper:
    def steps(method: Any, block: Any, *failure: Any) -> Steps[Any]:
        connection, end = block.connection, partial(method, block, *failure)
        if not block._outer_transaction:
            return (yield end())
        if links.waiting(connection):
            ended = yield end()  # psycopg has its own count of blocks to keep
            end = partial(bool, ended)
        else:
            ended = None
        if failure[1] or block.force_rollback:
            return (yield from transactions.rollback(connection, end)) or ended
        return (yield from transactions.commit(driver, connection, end))

    def end(method: Any, block: Any, /, *failure: Any) -> Any:
        return (
            driver.drive(steps(method, block, *failure))
            if execution.is_watching()
            else method(block, *failure)
        )

    return end


def _quoting(method: Any, composable: Any, /, context: Any = None) -> Any:
    """libpq quotes only for a real connection. psycopg can without one."""
    if (
        context is not None
        and links.by_connection
        and isinstance(getattr(context.connection, "pgconn", None), StandIn)
    ):
        context = context.adapters
    return method(composable, context)


def _mogrify(method: Any, cursor: Any, /, query: Any, params: Any = None) -> Any:
    if not links.waiting(cursor.connection):
        return method(cursor, query, params)
    cursor._tx = psycopg.adapt.Transformer(cursor.adapters)
    return cursor._convert_query(query, params).query.decode()


def _described(cursor: Any, *args: Any, **kwargs: Any) -> tuple[Any, str]:
    results.detach(id(cursor))
    return cursor.connection, SYNC.text(
        cursor, args[0] if args else kwargs.get("statement", kwargs.get("query"))
    )


def _async_copy(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
    @asynccontextmanager
    async def copy() -> AsyncIterator[Any]:
        await ASYNC.drive(live.admit(ASYNC, *_described(cursor, *args, **kwargs)))
        async with method(cursor, *args, **kwargs) as copying:
            yield copying

    return copy() if live.is_replaying() else method(cursor, *args, **kwargs)


async def _async_stream(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
    if live.is_replaying():
        await ASYNC.drive(live.admit(ASYNC, *_described(cursor, *args, **kwargs)))
    async with aclosing(method(cursor, *args, **kwargs)) as rows:
        async for row in rows:
            yield row


def _pipeline(method: Any, connection: Any, /) -> Any:
    @asynccontextmanager
    async def later(link: links.Link) -> AsyncIterator[Any]:
        await ASYNC.drive(live.connect(link, connection))
        async with method(connection) as pipeline:
            yield pipeline

    if (link := links.waiting(connection)) and link.driver.is_async:
        return later(link)
    if link:
        SYNC.drive(live.connect(link, connection))
    return method(connection)


def _close_named(method: Any, cursor: Any, /) -> Any:
    """A served cursor was never declared."""
    served = isinstance(results.by_cursor.get(id(cursor)), Served) or links.waiting(cursor.connection)
    results.detach(id(cursor))
    if served:
        cursor._close()
    return method(cursor)


SYNC, ASYNC = Psycopg(), AsyncPsycopg()


def hooks() -> Iterator[Hook | Needs]:
    base: Any = psycopg.Cursor.__mro__[1]
    yield Needs(
        base, "_make_row _results _rowcount _pgconn _last_query _reset _close _check_result_for_fetch"
    )
    yield Hook(base, "_start_query", _start_query)
    yield Hook(psycopg.BaseConnection, "_exec_command", _command)
    yield from (Hook(owner, "as_bytes", _quoting) for owner in (sql.Identifier, sql.Literal))
    yield from (
        Hook(owner, "mogrify", _mogrify) for owner in (psycopg.ClientCursor, psycopg.AsyncClientCursor)
    )
    for driver, connection, cursor, named, block, following in (
        (SYNC, psycopg.Connection, psycopg.Cursor, psycopg.ServerCursor, psycopg.Transaction, "__next__"),
        (
            ASYNC,
            psycopg.AsyncConnection,
            psycopg.AsyncCursor,
            psycopg.AsyncServerCursor,
            psycopg.AsyncTransaction,
            "__anext__",
        ),
    ):
        reading = "execute fetchone fetchmany fetchall scroll"
        yield from cursors.hooks(driver, cursor, f"{reading} executemany close")
        yield from cursors.hooks(driver, named, reading)
        for owner in (cursor, named):
            if following in vars(owner):
                yield from cursors.hooks(driver, owner, following)
            else:  # before psycopg 3.3, a generator that fetches on its own
                yield Hook(owner, *(("__aiter__", _rows_later) if driver.is_async else ("__iter__", _rows)))
        yield Hook(named, "close", _close_named)
        yield Hook(connection, "connect", connecting(driver))
        yield Hook(connection, "commit", cursors.committing(driver))
        yield Hook(connection, "rollback", cursors.rolling_back(driver))
        yield Hook(connection, "pipeline", _pipeline)
        yield Hook(connection, "wait", _async_wait if driver.is_async else _wait)
        yield from cursors.two_phase_hooks(driver, connection)
        yield Hook(block, "__aexit__" if driver.is_async else "__exit__", _ending(driver))
    yield Hook(psycopg, "connect", lambda _, *args, **kwargs: psycopg.Connection.connect(*args, **kwargs))
    yield Hook(
        psycopg.Connection,
        "notifies",
        cursors.admitting(SYNC, lambda own, **_: (own, "SELECT notifications")),
    )
    yield from (
        Hook(psycopg.Cursor, name, cursors.admitting(SYNC, _described)) for name in ("copy", "stream")
    )
    yield Hook(psycopg.AsyncCursor, "copy", _async_copy)
    yield Hook(psycopg.AsyncCursor, "stream", _async_stream)


def _rows(method: Any, cursor: Any, /) -> Iterator[Any]:
    while id(cursor) in results.by_cursor:
        if not (rows := cursor.fetchmany(getattr(cursor, "itersize", 1))):
            return
        yield from rows
    yield from method(cursor)


async def _rows_later(method: Any, cursor: Any, /) -> AsyncIterator[Any]:
    while id(cursor) in results.by_cursor:
        if not (rows := await cursor.fetchmany(getattr(cursor, "itersize", 1))):
            return
        for row in rows:
            yield row
    async for row in method(cursor):
        yield row
