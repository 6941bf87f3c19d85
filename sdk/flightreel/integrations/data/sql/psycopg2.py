"""psycopg2. Its classes cannot be changed, so `connect` hands out subclasses."""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import psycopg2
from psycopg2 import extensions

from flightreel.integrations.data.sql import cursors, links, server, transactions
from flightreel.integrations.data.sql.callers import connects_lazily
from flightreel.integrations.data.sql.driver import (
    POSTGRES_DEFAULTS,
    Facts,
    Postgres,
    Steps,
    WithRowFactory,
    postgres_version,
    run,
)
from flightreel.integrations.data.sql.results import Served
from flightreel.integrations.hooks import Hook

_Connection: Any = extensions.connection
_Cursor: Any = extensions.cursor


class Psycopg2(Postgres, WithRowFactory):
    needs_init_first = True
    attributes = ("rowcount", "statusmessage", "lastrowid")

    def connection(self, cursor: Any) -> Any:
        return None if cursor.closed or cursor.connection.closed else cursor.connection

    def text(self, cursor: Any, query: Any) -> str:
        return query.as_string(cursor) if hasattr(query, "as_string") else super().text(cursor, query)

    def cursor(self, connection: Any) -> Any:
        return _Cursor(connection)

    def streams(self, cursor: Any) -> bool:
        return cursor.name is not None

    def row_maker(self, cursor: Any, served: Served | None) -> Callable[[Any], Any] | None:
        def make(values: Any) -> Any:
            row = cursor.row_factory(cursor)
            for at, value in enumerate(values):
                row[at] = value
            return row

        return make if cursor.row_factory else None

    def check_rows(self, cursor: Any, served: Served) -> None:
        if served.facts["description"] is None and not served.exit.get("unread"):
            served.facts["rowcount"] = -1
            raise psycopg2.ProgrammingError("no results to fetch")

    def present(self, cursor: Any, served: Served) -> Any:
        return None

    def server(self, connection: Any) -> Facts:
        return {name: connection.get_parameter_status(name) for name in POSTGRES_DEFAULTS}

    def begin(self, connection: Any, verb: str) -> Steps[bool]:
        yield None
        return not connection.autocommit or connection._flightreel_entered


DRIVER = Psycopg2()


class cursor(_Cursor):  # type: ignore[misc]
    __module__ = "psycopg2.extensions"
    description = cursors.served_attribute(
        _Cursor,
        "description",
        lambda columns: columns and tuple(extensions.Column(*each) for each in columns),
    )
    rowcount = cursors.served_attribute(_Cursor, "rowcount")
    lastrowid = cursors.served_attribute(_Cursor, "lastrowid")
    rownumber = cursors.served_attribute(_Cursor, "rownumber")
    statusmessage = cursors.served_attribute(_Cursor, "statusmessage")

    def mogrify(self, query: Any, vars: Any = None) -> Any:
        if not (
            links.waiting(self.connection) and extensions.QuotedString("\\").getquoted().count(b"\\") == 2
        ):
            return super().mogrify(query, vars)
        # Before its first connection libpq doubles backslashes, which no server of today wants.
        doubled = DRIVER.text(self, query).replace("\\", "\\\\")
        return super().mogrify(doubled, vars).replace(b"\\\\", b"\\")


def _standing_in(name: str, answer: Callable[[links.Link], Any]) -> property:
    """An attribute that the connection has before it has a server."""
    own = getattr(_Connection, name)

    def read(connection: Any) -> Any:
        link = links.waiting(connection)
        return link.attributes.get(name, answer(link)) if link else own.__get__(connection)

    def write(connection: Any, value: Any) -> None:
        if link := links.waiting(connection):
            link.attributes[name] = value
        cursors.deferring(own.__set__, connection, value)

    return property(read, write)


def _told(name: str) -> Any:
    return (POSTGRES_DEFAULTS | server.facts(DRIVER)).get(name)


def _status(link: links.Link) -> Any:
    return (
        extensions.TRANSACTION_STATUS_INTRANS if link.in_transaction else extensions.TRANSACTION_STATUS_IDLE
    )


def _info(link: links.Link) -> Any:
    version = postgres_version(_told("server_version"))
    return SimpleNamespace(server_version=version, parameter_status=_told, transaction_status=_status(link))


class connection(_Connection):  # type: ignore[misc]
    __module__ = "psycopg2.extensions"
    _flightreel_entered = False
    autocommit = _standing_in("autocommit", lambda _: False)
    isolation_level = _standing_in("isolation_level", lambda _: None)
    readonly = _standing_in("readonly", lambda _: None)
    deferrable = _standing_in("deferrable", lambda _: None)
    closed = _standing_in("closed", lambda link: int(link.closed))
    encoding = _standing_in("encoding", lambda _: "UTF8")
    status = _standing_in("status", lambda link: extensions.STATUS_READY + link.in_transaction)
    info = _standing_in("info", _info)
    server_version = _standing_in("server_version", lambda link: _info(link).server_version)
    get_parameter_status = _standing_in("get_parameter_status", lambda _: _told)
    get_transaction_status = _standing_in("get_transaction_status", lambda link: partial(_status, link))

    def __init__(self, dsn: str, *args: Any, **kwargs: Any) -> None:
        if not connects_lazily():
            run(transactions.attempt(DRIVER, "CONNECT", "", partial(super().__init__, dsn, *args, **kwargs)))
            return
        run(transactions.attempt(DRIVER, "CONNECT", "", lambda: None))
        self.notices, self.notifies = [], []  # type: ignore[var-annotated]
        links.Link.lazy(DRIVER, self, partial(_open, dsn))

    def cursor(self, name: Any = None, cursor_factory: Any = None, *args: Any, **kwargs: Any) -> Any:
        factory = cursors.mixed(cursor, cursor_factory or self.cursor_factory or _Cursor)
        if not isinstance(factory, type):
            return _admit(
                lambda *_: _Connection.cursor(self, name, factory, *args, **kwargs), self, "EXECUTE"
            )
        if id(self) in links.by_connection:
            if self.closed:
                raise psycopg2.InterfaceError("connection already closed")
            return factory(self)  # a named one would need the server, also to be served
        return super().cursor(name, factory, *args, **kwargs)

    def set_session(
        self,
        isolation_level: Any = None,
        readonly: Any = None,
        deferrable: Any = None,
        autocommit: Any = None,
    ) -> None:
        cursors.deferring(_Connection.set_session, self, isolation_level, readonly, deferrable, autocommit)
        if autocommit is not None and links.waiting(self):
            self.autocommit = autocommit

    def set_isolation_level(self, level: Any) -> None:
        cursors.deferring(_Connection.set_isolation_level, self, level)
        if links.waiting(self):
            self.autocommit = level == extensions.ISOLATION_LEVEL_AUTOCOMMIT

    def __enter__(self) -> Any:
        self._flightreel_entered = True
        if link := links.waiting(self):
            link.defer("entered", _Connection.__enter__)
            return self
        return super().__enter__()

    def __exit__(self, kind: Any, error: Any, trace: Any) -> Any:
        self._flightreel_entered = False
        if link := links.waiting(self):
            link.deferred.pop("entered", None)
            return self.rollback() if kind else self.commit()
        return super().__exit__(kind, error, trace)

    def close(self) -> None:
        if link := links.waiting(self):
            link.closed = True
        else:
            super().close()


def _open(dsn: str, connection: Any, writing: bool) -> None:
    factory = connection.cursor_factory
    _Connection(dsn).close()  # an object that has once failed to connect stays closed
    _Connection.__init__(connection, dsn)
    connection.cursor_factory = factory


def _connect(connect: Any, dsn: str, /, connection_factory: Any = None, **kwargs: Any) -> Any:
    if not any(kwargs.values()):  # not in its asynchronous mode
        connection_factory = cursors.mixed(connection, connection_factory or _Connection)
    return connect(dsn, connection_factory=connection_factory, **kwargs)


def _register_type(register: Any, caster: Any, scope: Any = None, /) -> None:
    if isinstance(scope, _Connection):
        cursors.deferring(lambda connection, caster: register(caster, connection), scope, caster)
    else:
        register(caster, scope)


def _quote_ident(quote: Any, /, ident: Any, scope: Any) -> Any:
    if links.waiting(getattr(scope, "connection", scope)):
        return '"{}"'.format(ident.replace('"', '""'))
    return quote(ident, scope)


def _copying(describe: Callable[[Any], str]) -> cursors.Wrapper:
    return cursors.admitting(
        DRIVER, lambda own, first=None, *_, **kwargs: (own.connection, describe(first or kwargs.get("sql")))
    )


_admit = cursors.admitting(DRIVER, lambda own, sql: (own, sql))

HOOKS = [
    *cursors.hooks(DRIVER, cursor, "execute executemany fetchone fetchmany fetchall __next__ scroll close"),
    Hook(cursor, "callproc", _copying(lambda name: f"CALL {name}")),
    Hook(cursor, "copy_expert", _copying(str)),
    Hook(cursor, "copy_from", _copying(lambda _: "COPY FROM STDIN")),
    Hook(cursor, "copy_to", _copying(lambda _: "COPY a table TO STDOUT")),
    Hook(connection, "commit", cursors.committing(DRIVER)),
    *(Hook(connection, name, cursors.rolling_back(DRIVER)) for name in ("rollback", "reset")),
    Hook(connection, "set_client_encoding", cursors.deferring),
    Hook(
        connection, "lobject", cursors.admitting(DRIVER, lambda own, *_, **__: (own, "UPDATE a large object"))
    ),
    *cursors.two_phase_hooks(DRIVER, connection),
    Hook(psycopg2, "_connect", _connect),
    Hook(extensions, "quote_ident", _quote_ident),
    *(
        Hook(module, "register_type", _register_type)
        for module in (extensions, psycopg2._json, psycopg2._range)
    ),
]
