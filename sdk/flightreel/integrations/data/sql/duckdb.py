"""DuckDB, for databases in files. A connection is its own cursor."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any
from weakref import WeakSet

import duckdb

from flightreel.core import faults
from flightreel.integrations.data.sql import (
    cursors,
    duckdb_frames,
    execution,
    imported_names,
    links,
    results,
    transactions,
)
from flightreel.integrations.data.sql.call import Statement
from flightreel.integrations.data.sql.callers import connects_lazily
from flightreel.integrations.data.sql.driver import Driver, Facts, own_work, run, sending
from flightreel.integrations.data.sql.results import Followed, Served
from flightreel.integrations.data.sql.statements import Access, classify
from flightreel.integrations.hooks import Hook, Replace

_Connection: Any = duckdb.DuckDBPyConnection
_CALL = compile("_flightreel_call()", "<flightreel>", "eval")
_FRAMES = "df fetchdf fetch_df"
_TABLES = (
    "fetch_df_chunk fetchnumpy pl arrow fetch_arrow_table to_arrow_table "
    "to_arrow_reader fetch_record_batch torch tf"
)
_FUNCTIONS = (
    "execute executemany fetchone fetchmany fetchall sql query from_query query_df append appender "
    "query_appender cursor duplicate begin commit rollback table view fetchdf fetch_df fetchnumpy pl"
)

_on_disk: WeakSet[Any] = WeakSet()


class DuckDB(Driver):
    system = "duckdb"
    embedded = needs_init_first = True

    def connection(self, cursor: Any) -> Any:
        return cursor if cursor in _on_disk else None

    def text(self, cursor: Any, query: Any) -> str:
        return str(getattr(query, "query", query))

    def cursor(self, connection: Any) -> Any:
        return connection

    def columns(self, connection: Any, table: str) -> list[str]:
        asked = "SELECT column_name FROM duckdb_columns WHERE lower(table_name) = ?"
        asked += " ORDER BY table_oid, column_index"
        return [name for (name,) in connection.execute(asked, [table.lower()]).fetchall()]

    def inputs(self, statement: Statement) -> dict[str, Any] | None:
        with faults.guard("recording the data frames that a statement reads"):
            if execution.is_watching() and (frames := duckdb_frames.read_by(statement)):
                return {"frames": frames}
        return None

    def facts(self, cursor: Any) -> Facts:
        description = [
            [name, kind if isinstance(kind, str) else {"type": str(kind)}, *rest]
            for name, kind, *rest in cursor.description or ()
        ]
        return {"description": description or None, "rowcount": cursor.rowcount}

    def streams(self, cursor: Any) -> bool:
        return cursor.description is not None


DRIVER = DuckDB()


def _in_scope(frame: FrameType, method: Any, /, *args: Any, **kwargs: Any) -> Any:
    """DuckDB looks for tables among the variables of the frame that calls it."""
    call = partial(method, *args, **kwargs)
    return eval(_CALL, frame.f_globals, {**frame.f_locals, "_flightreel_call": call})


def _from_caller(wrapper: cursors.Wrapper) -> cursors.Wrapper:
    def scoped(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        token = duckdb_frames.calling.set(frame := sys._getframe(2))
        try:
            return wrapper(partial(_in_scope, frame, method), connection, *args, **kwargs)
        finally:
            duckdb_frames.calling.reset(token)

    return scoped


def _relation(method: Any, connection: Any, /, query: Any, *args: Any, **kwargs: Any) -> Any:
    """`sql` runs a write at once. For a read it gives a relation, which is not recorded."""
    if connection not in _on_disk or not execution.is_watching() or sending.get() is not None:
        return method(connection, query, *args, **kwargs)
    sql = DRIVER.text(connection, query)
    if classify(sql, DRIVER.system).access in (Access.READ, Access.SERVER) or "RETURNING" in sql.upper():
        return _admit(lambda *_: method(connection, query, *args, **kwargs), connection, sql)
    _execute(lambda *_: method(connection, query, *args, **kwargs), connection, sql, kwargs.get("params"))
    results.detach(id(connection))
    return None


def _table(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = results.by_cursor.get(id(connection))
    if isinstance(result, Served) and result.rest:
        run(result.rest(connection, result.position))
    cursors.lose(connection, "A result that is read in chunks, with polars or as an array is not recorded.")
    return method(connection, *args, **kwargs)


def _frame(method: Any, connection: Any, /, **options: Any) -> Any:
    result = results.by_cursor.get(id(connection))
    if isinstance(result, Served):
        if (frame := result.frame(options)) is not None:
            results.detach(id(connection))
            return frame
        if result.rest:
            run(result.rest(connection, result.position))
            result = results.by_cursor.get(id(connection))
    if not isinstance(result, Followed):
        return method(connection, **options)
    try:
        frame = method(connection, **options)
    except Exception:
        cursors.lose(connection, "Its data frame could not be read.")
        raise
    result.take_frame(frame, options)
    results.detach(id(connection))
    return frame


def _connect(connect: Any, /, *args: Any, **kwargs: Any) -> Any:
    database = args[0] if args else kwargs.get("database", "")
    name = os.fsdecode(database) if isinstance(database, str | os.PathLike) else ""
    if not name or name.startswith((":memory:", ":default:")):
        return connect(*args, **kwargs)
    opening: Callable[[], Any] = partial(connect, *args, **kwargs)
    if connects_lazily():
        opening = partial(_for_replay, connect, name, opening)
    connection = run(transactions.attempt(DRIVER, "CONNECT", "", opening))
    _on_disk.add(connection)
    return connection


def _for_replay(connect: Any, name: str, opening: Callable[[], Any]) -> Any:
    """A connection cannot be pointed elsewhere later, so a file that can be opened is opened at once."""
    try:
        if ":" not in name[2:] and not os.path.exists(name):
            raise duckdb.IOException(f'Cannot open database "{name}" in a replay: it does not exist')
        with own_work():
            connection, opener = opening(), None
            # That would write the file outside any call. What was committed is safe in the log.
            connection.execute("PRAGMA disable_checkpoint_on_shutdown")
    except duckdb.Error as error:
        connection, opener = connect(":memory:"), partial(_fail, error)
    links.Link.lazy(DRIVER, connection, opener)
    return connection


def _fail(error: Exception, connection: Any, writing: bool) -> None:
    raise error


def _duplicate(method: Any, connection: Any, /) -> Any:
    made = method(connection)
    if connection in _on_disk:
        _on_disk.add(made)
    if link := links.by_connection.get(id(connection)):
        links.Link.lazy(DRIVER, made, link.opener).early = link.early
    return made


def _naming(method: Any, connection: Any, /, view_name: Any, *given: Any, **named: Any) -> Any:
    """`register`, or without an object, `unregister`."""
    result = method(connection, view_name, *given, **named)
    if connection in _on_disk:
        duckdb_frames.register(connection, str(view_name), *given, *named.values())
    return result


def _saying(sql: str) -> cursors.Wrapper:
    def say(method: Any, connection: Any, /) -> Any:
        if connection not in _on_disk or not execution.is_watching():
            return method(connection)
        _execute(lambda *_: method(connection), connection, sql)
        return connection

    return say


def _columns(description: Any) -> Any:
    return description and [(name, _type(kind), *rest) for name, kind, *rest in description]


def _type(kind: Any) -> Any:
    """Older releases describe a type by a word, and newer ones by an object."""
    try:
        return duckdb.sqltype(kind["type"]) if isinstance(kind, dict) else kind
    except duckdb.Error:  # a type of the database's own
        return kind["type"]


def _owner(own: Any) -> Any:
    """Before DuckDB 2, a relation does not tell its connection, so it may belong to any."""
    connection = own if isinstance(own, _Connection) else getattr(own, "_con", None)
    return DRIVER.connection(connection) if connection else next(iter(_on_disk), None)


def _writing(own: Any, *_: Any, **__: Any) -> tuple[Any, str]:
    return _owner(own), "INSERT from a relation or a data frame"


def _querying(relation: Any, virtual_table_name: Any, sql_query: Any) -> tuple[Any, str]:
    return _owner(relation), DRIVER.text(relation, sql_query)


def _as_method(name: str) -> cursors.Wrapper:
    """The module's functions act on a connection without going through its methods."""

    def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        connection = kwargs.get("connection") or (_on_disk and _default_connection())
        if isinstance(connection, _Connection) and connection in _on_disk:
            kwargs.pop("connection", None)
            function = partial(_query_frame, connection) if name == "query_df" else getattr(connection, name)
        return _in_scope(sys._getframe(2), function, *args, **kwargs)

    return call


def _default_connection() -> Any:
    default = duckdb.default_connection
    return default() if callable(default) else default  # before DuckDB 1.2


def _query_frame(connection: Any, df: Any, virtual_table_name: str, sql_query: str) -> Any:
    return connection.from_df(df).query(virtual_table_name, sql_query)


_execute = cursors.wrapper(DRIVER, "execute")
_admit = cursors.admitting(DRIVER, lambda own, sql: (own, sql))


def hooks() -> Iterator[Hook | Replace]:
    yield Hook(duckdb, "connect", _connect)
    yield from imported_names.hooks(duckdb.connect, _connect)
    yield from cursors.hooks(DRIVER, _Connection, "fetchone fetchmany fetchall close")
    yield from (
        Hook(_Connection, name, _from_caller(cursors.wrapper(DRIVER, name)))
        for name in ("execute", "executemany")
    )
    yield from (Hook(_Connection, name, _from_caller(_relation)) for name in ("sql", "query", "from_query"))
    yield from (Hook(_Connection, name, _frame) for name in _FRAMES.split())
    yield from (Hook(_Connection, name, _table) for name in _TABLES.split() if hasattr(_Connection, name))
    yield from (Hook(_Connection, name, _duplicate) for name in ("cursor", "duplicate"))
    yield from (Hook(_Connection, name, _naming) for name in ("register", "unregister"))
    yield from (Hook(_Connection, name, _saying(name.upper())) for name in ("begin", "commit", "rollback"))
    for name in ("table", "view"):
        yield Hook(
            _Connection,
            name,
            cursors.admitting(DRIVER, lambda own, *_, **__: (DRIVER.connection(own), "FROM a table")),
        )
    for owner, names in (
        (_Connection, "append appender query_appender"),
        (duckdb.DuckDBPyRelation, "create create_view insert insert_into to_table to_view update"),
    ):
        yield from (
            Hook(owner, name, cursors.admitting(DRIVER, _writing))
            for name in names.split()
            if hasattr(owner, name)
        )
    yield Hook(duckdb.DuckDBPyRelation, "query", _from_caller(cursors.admitting(DRIVER, _querying)))
    yield from (Hook(duckdb, name, _as_method(name)) for name in _FUNCTIONS.split() if hasattr(duckdb, name))
    yield Replace(_Connection, "rowcount", cursors.served_attribute(_Connection, "rowcount"))
    yield Replace(_Connection, "description", cursors.served_attribute(_Connection, "description", _columns))
