"""PyMySQL."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pymysql
from pymysql.constants import SERVER_STATUS
from pymysql.cursors import Cursor, DictCursorMixin, SSCursor

from flightreel.integrations.data.sql import cursors, links, server, transactions
from flightreel.integrations.data.sql.callers import connects_lazily
from flightreel.integrations.data.sql.driver import Driver, Facts, Row, Steps, own_work, run
from flightreel.integrations.data.sql.results import Served
from flightreel.integrations.hooks import Hook, Replace

_Connection: Any = pymysql.connections.Connection
_READ_ONLY_TRANSACTION = 1792


class PyMySQL(Driver):
    system = "mysql"
    ddl_commits = True
    attributes = ("rowcount", "lastrowid", "_fields")

    def connection(self, cursor: Any) -> Any:
        return cursor.connection if cursor.connection and cursor.connection.open else None

    def cursor(self, connection: Any) -> Any:
        return Cursor(connection)

    def streams(self, cursor: Any) -> bool:
        return isinstance(cursor, SSCursor) and cursor.description is not None

    def unrecordable(self, cursor: Any) -> str:
        return "Several result sets are not recorded." if cursor._result and cursor._result.has_next else ""

    def values(self, row: Any) -> Row:
        return tuple(row.values()) if isinstance(row, dict) else row

    def row_maker(self, cursor: Any, served: Served | None) -> Callable[[Any], Any] | None:
        return cursor._conv_row if served else None

    def batch(self, cursor: Any, rows: list[Any], method: str) -> Any:
        """PyMySQL gives a tuple or a list, depending on the cursor and on what there is to give."""
        if cursor.description is None:
            return [] if method == "fetchall" else ()
        if isinstance(cursor, SSCursor):
            return rows if rows or method == "fetchall" else ()
        return rows if isinstance(cursor, DictCursorMixin) and cursor.rowcount else tuple(rows)

    def present(self, cursor: Any, served: Served) -> Any:
        facts = served.facts
        cursor._clear_result()
        cursor.description = facts["description"] and tuple(map(tuple, facts["description"]))
        cursor.rowcount, cursor.lastrowid = facts["rowcount"], facts.get("lastrowid")
        cursor._fields = facts.get("_fields") or [column[0] for column in cursor.description or ()]
        if link := links.by_connection.get(id(cursor.connection)):
            link.attributes.update(insert_id=cursor.lastrowid or 0, affected_rows=cursor.rowcount)
        return cursor.rowcount

    def server(self, connection: Any) -> Facts:
        return {"version": connection.server_version}

    def begin(self, connection: Any, verb: str) -> Steps[bool]:
        yield None
        return not connection.get_autocommit()

    def read_only(
        self, connection: Any, *, in_transaction: bool, has_written: bool
    ) -> tuple[list[str], list[str]] | None:
        return None if has_written else (["START TRANSACTION READ ONLY"], ["ROLLBACK"])

    def refused_write(self, error: Exception) -> bool:
        return error.args[:1] == (_READ_ONLY_TRANSACTION,)


DRIVER = PyMySQL()


def _connect(method: Any, connection: Any, /, sock: Any = None) -> None:
    if not connects_lazily():
        # What it says on connecting is the driver's, not the application's.
        run(transactions.attempt(DRIVER, "CONNECT", "", partial(_open, method, sock, connection, False)))
        return
    run(transactions.attempt(DRIVER, "CONNECT", "", lambda: None))
    links.Link.lazy(DRIVER, connection, partial(_open, method, sock)).closed = connection._closed = False
    connection.server_version = server.facts(DRIVER).get("version", "8.4.0")
    connection.server_thread_id = (0,)
    _set_autocommit(lambda _: None, connection)


def _open(connect: Any, sock: Any, connection: Any, writing: bool) -> None:
    with own_work():
        connect(connection, sock)


def _set_autocommit(method: Any, connection: Any, /) -> None:
    link = links.by_connection.get(id(connection))
    if link and link.in_transaction and connection.autocommit_mode:
        connection.commit()  # as the server does
    if links.waiting(connection):
        on = connection.autocommit_mode is not False
        connection.server_status = SERVER_STATUS.SERVER_STATUS_AUTOCOMMIT if on else 0
    else:
        _unasked(method, connection)


def _begin(method: Any, connection: Any, /) -> None:
    if link := links.by_connection.get(id(connection)):
        if link.in_transaction:
            connection.commit()  # as the server does
        link.note("BEGIN", "BEGIN")
    _unasked(method, connection)


def _unasked(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For what changes no data, and needs no doing before there is a server."""
    if id(connection) not in links.by_connection:
        return method(connection, *args, **kwargs)
    with own_work():
        return None if links.waiting(connection) else method(connection, *args, **kwargs)


def _close(method: Any, connection: Any, /) -> None:
    if (link := links.by_connection.get(id(connection))) is None:
        return method(connection)  # type: ignore[no-any-return]
    link.closed = True
    with own_work():
        return method(connection)  # type: ignore[no-any-return]


def _last(method: Any, connection: Any, /) -> Any:
    link = links.by_connection.get(id(connection))
    served = link and not link.has_written and method.__name__ in link.attributes
    return link.attributes[method.__name__] if link and served else method(connection)


def _is_open(connection: Any) -> bool:
    link = links.waiting(connection)
    return not link.closed if link else connection._sock is not None


HOOKS = [
    *cursors.hooks(DRIVER, Cursor, "execute executemany fetchone fetchmany fetchall scroll close"),
    *cursors.hooks(DRIVER, SSCursor, "fetchone fetchmany fetchall scroll close"),
    Hook(_Connection, "connect", _connect),
    Hook(_Connection, "close", _close),
    Hook(_Connection, "begin", _begin),
    Hook(_Connection, "commit", cursors.committing(DRIVER)),
    Hook(_Connection, "rollback", cursors.rolling_back(DRIVER)),
    Hook(_Connection, "_send_autocommit_mode", _set_autocommit),
    Hook(_Connection, "ping", _unasked),
    Hook(
        _Connection,
        "query",
        cursors.admitting(DRIVER, lambda own, sql, *_, **__: (own, DRIVER.text(None, sql))),
    ),
    *(Hook(_Connection, name, cursors.deferring) for name in ("select_db", "set_character_set")),
    *(Hook(_Connection, name, _last) for name in ("insert_id", "affected_rows")),
    Replace(_Connection, "open", property(_is_open)),
]
