"""asyncpg. It has no cursors in the DB-API's sense, so each fetch gets one of ours."""

import asyncio
from collections.abc import Callable, Iterator, Sized
from functools import partial
from typing import Any

import asyncpg
from asyncpg import connect_utils
from asyncpg.cursor import BaseCursor
from asyncpg.prepared_stmt import PreparedStatement

from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql import cursors, execution, links, live, server, statements, transactions
from flightreel.integrations.data.sql.asyncpg_stand_ins import (
    Places,
    StandInProtocol,
    StandInState,
    record_of,
)
from flightreel.integrations.data.sql.call import Statement
from flightreel.integrations.data.sql.callers import connects_lazily
from flightreel.integrations.data.sql.driver import (
    POSTGRES_DEFAULTS,
    Facts,
    Postgres,
    Row,
    Steps,
    own_work,
    sending,
)
from flightreel.integrations.data.sql.results import Served
from flightreel.integrations.data.sql.statements import Access
from flightreel.integrations.hooks import Hook

_Connection: Any = asyncpg.Connection
_DESCRIBED: Slot[dict[str, Any]] = Slot()
_TAKEN_OVER = "_protocol _transport _loop _addr _params _server_version _server_caps _intro_query"


class _Fetch:
    """One statement's outcome, in the place of a cursor."""

    def __init__(self, record_class: Any = None) -> None:
        self.record_class = record_class
        self.rows: list[Any] = []
        self.status: str | None = None
        self.columns: list[list[Any]] | None = None

    def took(self, rows: Any, status: Any = None, state: Any = None) -> "_Fetch":
        self.rows, self.status = rows or [], status.decode() if isinstance(status, bytes) else status
        if state is not None:
            self.columns = [[each.name, *each.type] for each in state._get_attributes()]
        elif rows:
            self.columns = [[name] for name in rows[0].keys()]  # noqa: SIM118
        return self


class Asyncpg(Postgres):
    is_async = True

    def send(self, connection: Any, sql: str, parameters: Any = None, many: bool = False) -> Steps[list[Any]]:
        if many or not (parameters or statements.returning(sql)):
            yield connection.executemany(sql, parameters) if many else connection.execute(sql)
            return []
        return [None, *(value for row in (yield connection.fetch(sql, *parameters or ())) for value in row)]

    def facts(self, cursor: _Fetch) -> Facts:
        counted = (cursor.status or "").rpartition(" ")[2]
        rowcount = int(counted) if counted.isdigit() else -1
        return {"description": cursor.columns, "rowcount": rowcount, "statusmessage": cursor.status}

    def at_once(self, cursor: _Fetch) -> list[Row] | None:
        return cursor.rows

    def present(self, cursor: _Fetch, served: Served) -> _Fetch:
        places = Places([column[0] for column in served.facts["description"] or ()])
        cursor.rows = [record_of(places, tuple(row), cursor.record_class) for row in served.rows]
        cursor.status = served.facts.get("statusmessage") or ""
        return cursor

    def server(self, connection: Any) -> Facts:
        return {name: getattr(connection.get_settings(), name, None) for name in POSTGRES_DEFAULTS}


DRIVER = Asyncpg()


def _connect(method: Any, /, **kwargs: Any) -> Any:
    def stand_in() -> Any:
        given = {
            name: value
            for name, value in kwargs.items()
            if name not in ("loop", "connection_class", "record_class")
        }
        addresses, params, config = connect_utils._parse_connect_arguments(**given)
        protocol = StandInProtocol(kwargs["record_class"])
        connection = kwargs["connection_class"](
            protocol, None, asyncio.get_running_loop(), addresses[0], config, params
        )
        protocol.link = links.Link.lazy(DRIVER, connection, take_over)
        return connection

    async def take_over(connection: Any, writing: bool) -> None:
        donor = await method(**kwargs | {"loop": asyncio.get_running_loop()})
        for name in _TAKEN_OVER.split():
            setattr(connection, name, getattr(donor, name))
        connection._protocol.set_connection(connection)
        donor._aborted, donor._protocol = True, None

    opening = stand_in if connects_lazily() else partial(method, **kwargs)
    return DRIVER.drive(transactions.attempt(DRIVER, "CONNECT", "", opening))


def _is_watched(connection: Any, query: Any) -> bool:
    if sending.get() is not None or type(query) is not str or connection.is_closed():
        return False
    return execution.is_watching() or server.may_matter(query)


async def _run(
    connection: Any, query: str, args: Any, send: Callable[..., Any], record_class: Any = None, **detail: Any
) -> _Fetch:
    fetch, many = _Fetch(record_class or connection._protocol.get_record_class()), detail.pop("many", False)
    detail = {name: value for name, value in detail.items() if value}
    statement = Statement(
        DRIVER,
        connection,
        fetch,
        query,
        iter(args) if many and not isinstance(args, Sized) else args,
        send,
        many,
        detail,
    )
    await DRIVER.drive(execution.execute(statement))
    return fetch


async def _simple(method: Any, connection: Any, /, query: Any, *args: Any, **kwargs: Any) -> Any:
    if args or not _is_watched(connection, query):
        return await method(connection, query, *args, **kwargs)

    async def send(fetch: _Fetch, sql: str, _: Any) -> Any:
        return fetch.took([], await method(connection, sql, **kwargs))

    return (await _run(connection, query, (), send)).status


async def _extended(
    method: Any, connection: Any, /, query: Any, args: Any, limit: int, timeout: Any, **kwargs: Any
) -> Any:
    if not _is_watched(connection, query):
        return await method(connection, query, args, limit, timeout, **kwargs)

    async def send(fetch: _Fetch, sql: str, parameters: Any) -> Any:
        rows, status, _ = await method(
            connection, sql, parameters, limit, timeout, **kwargs | {"return_status": True}
        )
        return fetch.took(rows, status)

    fetch = await _run(connection, query, args, send, kwargs.get("record_class"), limit=limit)
    return (fetch.rows, (fetch.status or "").encode(), True) if kwargs.get("return_status") else fetch.rows


async def _many(method: Any, connection: Any, /, query: Any, args: Any, timeout: Any, **kwargs: Any) -> Any:
    if not _is_watched(connection, query):
        return await method(connection, query, args, timeout, **kwargs)

    async def send(fetch: _Fetch, sql: str, parameters: Any) -> Any:
        return fetch.took(await method(connection, sql, parameters, timeout, **kwargs))

    args = [each async for each in args] if hasattr(args, "__aiter__") else args
    fetch = await _run(connection, query, args, send, kwargs.get("record_class"), many=True)
    return fetch.rows if kwargs.get("return_rows") else None


def _prepare(method: Any, connection: Any, /, query: Any, **kwargs: Any) -> Any:
    def prepare() -> Steps[Any]:
        if not this_process.guarded() or not links.by_connection.get(id(connection)):
            return (yield method(connection, query, **kwargs))
        if (columns := _columns(query)) is not None:
            return PreparedStatement(
                connection, query, StandInState(query, columns, kwargs.get("record_class"))
            )
        yield from live.connect(links.Link.of(DRIVER, connection), connection)
        with own_work():
            return (yield method(connection, query, **kwargs))

    if sending.get() is not None or not execution.is_watching() or type(query) is not str:
        return method(connection, query, **kwargs)
    return DRIVER.drive(
        transactions.attempt(
            DRIVER, statements.classify(query, DRIVER.system).verb, query, lambda: DRIVER.drive(prepare())
        )
    )


def _columns(query: str) -> list[list[Any]] | None:
    """What a statement will give, if that can be told without the server."""
    session, access = this_process.replay, statements.classify(query, DRIVER.system).access
    if access is Access.SERVER:
        known = server.answer(DRIVER, query)
        return known.facts["description"] if known else None
    if session and session.recording:
        if _DESCRIBED not in session.slots:
            steps = [step for step in session.recording.with_continuations() if step.kind is Kind.DATA]
            session.slots[_DESCRIBED] = {
                step.state.input.get("statement"): step.exit["cursor"]["description"]
                for step in session.recording.details(steps)
                if "cursor" in step.exit and (step.exit["cursor"]["description"] or [[]])[0][1:]
            }
        if found := session.slots[_DESCRIBED].get(query):
            return found  # type: ignore[no-any-return]
    if access is Access.READ and not (session and session.offline):
        return None
    return [[name, 1700] for name in statements.returning(query)]


async def _real_state(owner: Any, sql: str, timeout: Any) -> None:
    if isinstance(owner._state, StandInState) or owner._state is None or sql != owner._query:
        record_class = owner._state.record_class if owner._state else owner._record_class
        owner._state = await owner._connection._get_statement(sql, timeout, record_class=record_class)
        owner._state.attach()


async def _prepared(method: Any, statement: Any, /, args: Any, limit: int, timeout: Any) -> Any:
    if not _is_watched(statement._connection, statement._query):
        await _real_state(statement, statement._query, timeout)
        return await method(statement, args, limit, timeout)

    async def send(fetch: _Fetch, sql: str, parameters: Any) -> Any:
        used = statement
        if sql != statement._query:  # an edit holds for this call alone
            used = await statement._connection.prepare(sql)
        await _real_state(used, sql, timeout)
        return fetch.took(await method(used, parameters, limit, timeout), used._last_status, used._state)

    fetch = await _run(
        statement._connection, statement._query, args, send, statement._state.record_class, limit=limit
    )
    statement._last_status = fetch.status.encode() if fetch.status else None
    return fetch.rows


def _prepared_many(method: Any, statement: Any, /, args: Any, **kwargs: Any) -> Any:
    if isinstance(statement._state, StandInState) or _is_watched(statement._connection, statement._query):
        return getattr(statement._connection, method.__name__)(statement._query, args, **kwargs)
    return method(statement, args, **kwargs)


async def _portal(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A cursor's rows are not recorded. It is a live read, or a held write."""
    if live.is_replaying() and cursor._portal_name is None and not cursor._exhausted:
        await DRIVER.drive(live.admit(DRIVER, cursor._connection, cursor._query))
    if id(cursor._connection) not in links.by_connection:
        return await method(cursor, *args, **kwargs)
    with own_work():
        if isinstance(cursor._state, StandInState):
            await _real_state(cursor, cursor._query, None)
        return await method(cursor, *args, **kwargs)


async def _setting_up(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> None:
    """A codec needs its type looked up, which is the driver's business."""
    if links.waiting(connection):
        cursors.deferring(method, connection, *args, **kwargs)
        return
    with own_work():
        await method(connection, *args, **kwargs)


async def _closing(method: Any, connection: Any, /, **kwargs: Any) -> None:
    with own_work():
        await method(connection, **kwargs)


def _admitting(describe: Callable[[Any], str]) -> cursors.Wrapper:
    return cursors.admitting(
        DRIVER, lambda own, *args, **kwargs: (own, describe((*args, *kwargs.values())[0]))
    )


def hooks() -> Iterator[Hook]:
    yield Hook(connect_utils, "_connect", _connect)
    yield Hook(_Connection, "execute", _simple)
    yield Hook(_Connection, "_execute", _extended, "query args limit timeout return_status")
    yield Hook(_Connection, "_executemany", _many, "query args timeout")
    yield Hook(_Connection, "_prepare", _prepare)
    yield Hook(_Connection, "close", _closing)
    yield Hook(PreparedStatement, "_PreparedStatement__bind_execute", _prepared, "args limit timeout")
    for name in ("executemany", "fetchmany"):
        if hasattr(PreparedStatement, name):
            yield Hook(PreparedStatement, name, _prepared_many)
    for name in ("set_type_codec", "reset_type_codec", "set_builtin_type_codec"):
        yield Hook(_Connection, name, _setting_up)
    yield from (Hook(asyncpg.cursor.Cursor, name, _portal) for name in ("_init", "forward"))
    yield Hook(asyncpg.cursor.CursorIterator, "__anext__", _portal)
    yield Hook(BaseCursor, "_exec", _portal)
    for name in ("copy_to_table", "copy_records_to_table"):
        yield Hook(_Connection, name, _admitting(lambda table: f"COPY {table} FROM STDIN"))
    yield Hook(_Connection, "copy_from_table", _admitting(lambda table: f"COPY {table} TO STDOUT"))
    yield Hook(_Connection, "copy_from_query", _admitting(str))
