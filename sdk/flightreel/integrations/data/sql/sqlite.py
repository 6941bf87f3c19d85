"""sqlite3. Its classes cannot be changed, so subclasses take their place."""

import os
import sqlite3
from abc import ABCMeta
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache, partial
from typing import Any
from urllib.parse import unquote, urlsplit

from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql import cursors, execution, imported_names, links, transactions
from flightreel.integrations.data.sql.callers import connects_lazily
from flightreel.integrations.data.sql.driver import Steps, WithRowFactory, own_work, run
from flightreel.integrations.data.sql.results import Served
from flightreel.integrations.data.sql.statements import Access, classify
from flightreel.integrations.hooks import Hook, Replace

_Connection: Any = sqlite3.Connection
_Cursor: Any = sqlite3.Cursor
_FACTORY_POSITION = 5
_SET_UP = (
    "create_function create_aggregate create_window_function create_collation enable_load_extension "
    "load_extension set_authorizer set_progress_handler set_trace_callback setlimit setconfig"
)


class SQLite(WithRowFactory):
    system = "sqlite"
    embedded = needs_init_first = True
    attributes = ("rowcount", "lastrowid")

    def connection(self, cursor: Any) -> Any:
        return cursor.connection if getattr(cursor.connection, "_flightreel_on_disk", False) else None

    def text(self, cursor: Any, query: Any) -> str:
        return str.__str__(query)

    def cursor(self, connection: Any) -> Any:
        return _Cursor(connection)

    def send(self, connection: Any, sql: str, parameters: Any = None, many: bool = False) -> Steps[list[Any]]:
        """A script goes piece by piece, because `executescript` would commit."""
        pieces, generated = _pieces(sql), []
        for piece in pieces:
            if len(pieces) == 1 or classify(piece, SQLite.system).access not in (
                Access.TRANSACTION,
                Access.COMMIT,
            ):
                generated = yield from super().send(connection, piece, parameters, many)
        return generated

    def columns(self, connection: Any, table: str) -> list[str]:
        rows = _Cursor(connection).execute("SELECT CAST(name AS BLOB) FROM pragma_table_info(?)", [table])
        return [name.decode() for (name,) in rows]

    def streams(self, cursor: Any) -> bool:
        return cursor.description is not None

    def row_maker(self, cursor: Any, served: Served | None) -> Callable[[Any], Any] | None:
        factory = cursor.row_factory
        if served and isinstance(factory, type) and issubclass(factory, sqlite3.Row):
            cursor = _describing(tuple(column[0] for column in cursor.description or ()))
        return factory and partial(factory, cursor)

    def begin(self, connection: Any, verb: str) -> Steps[bool]:
        yield None
        if isinstance(mode := getattr(connection, "autocommit", None), bool):
            return not mode
        return connection.isolation_level is not None and verb in ("INSERT", "UPDATE", "DELETE", "REPLACE")


DRIVER = SQLite()


def _pieces(script: str) -> list[str]:
    pieces = [""]
    for part in script.split(";"):
        pieces[-1] += f"{part};"
        if sqlite3.complete_statement(pieces[-1]):
            pieces.append("")
    return [piece for piece in pieces if classify(piece, SQLite.system).verb]


@lru_cache(maxsize=256)
def _describing(names: tuple[str, ...]) -> Any:
    """`sqlite3.Row` takes its names from a real cursor."""
    columns = ", ".join('NULL AS "{}"'.format(name.replace('"', '""')) for name in names)
    with closing(_Connection(":memory:")) as connection:
        return connection.execute(f"SELECT {columns or 'NULL'} WHERE 0")


class _Standing(metaclass=ABCMeta):  # noqa: B024
    """Objects of the class that it replaces still pass `isinstance`."""

    __slots__ = ()

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        return cls.__base__ in other.__mro__ if cls in (Cursor, Connection) else NotImplemented


class Cursor(_Cursor, _Standing):  # type: ignore[misc]
    __module__ = "sqlite3"
    description = cursors.served_attribute(
        _Cursor, "description", lambda columns: columns and tuple((each[0], *[None] * 6) for each in columns)
    )
    rowcount = cursors.served_attribute(_Cursor, "rowcount")
    lastrowid = cursors.served_attribute(_Cursor, "lastrowid")

    def executescript(self, script: str, /) -> Any:
        link = links.by_connection.get(id(self.connection))
        if (
            link
            and link.in_transaction
            and not isinstance(getattr(self.connection, "autocommit", None), bool)
        ):
            self.connection.commit()  # as sqlite3 does first
        return _execute_script(_Cursor.executescript, self, script)


class Connection(_Connection, _Standing):  # type: ignore[misc]
    __module__ = "sqlite3"

    def __init__(self, database: Any, *args: Any, **kwargs: Any) -> None:
        self._flightreel_on_disk = _is_on_disk(database)
        if not self._flightreel_on_disk:
            super().__init__(database, *args, **kwargs)
        elif connects_lazily():
            run(
                transactions.attempt(
                    DRIVER, "CONNECT", "", partial(super().__init__, ":memory:", *args, **kwargs)
                )
            )
            name = os.fsdecode(database)
            links.Link.lazy(
                DRIVER,
                self,
                partial(_open, name if name.startswith("file:") else os.path.abspath(name), args, kwargs),
            )
        else:
            run(
                transactions.attempt(
                    DRIVER, "CONNECT", "", partial(super().__init__, database, *args, **kwargs)
                )
            )

    def cursor(self, factory: Any = _Cursor) -> Any:
        return super().cursor(cursors.mixed(Cursor, factory))

    def execute(self, *args: Any) -> Any:
        return Connection.cursor(self).execute(*args)

    def executemany(self, *args: Any) -> Any:
        return Connection.cursor(self).executemany(*args)

    def executescript(self, *args: Any) -> Any:
        return Connection.cursor(self).executescript(*args)

    @property
    def in_transaction(self) -> bool:
        link = links.by_connection.get(id(self))
        return link.in_transaction if link else super().in_transaction

    def __exit__(self, kind: Any, error: Any, trace: Any) -> Any:
        end = partial(_Connection.__exit__, self, kind, error, trace)
        if not execution.is_watching():
            return end()
        run(transactions.rollback(self, end) if kind else transactions.commit(DRIVER, self, end))
        return False

    def close(self) -> None:
        if link := links.by_connection.get(id(self)):
            link.closed = True
            link.end()
            with own_work():
                return super().close()  # type: ignore[no-any-return]
        return super().close()  # type: ignore[no-any-return]


def _open(database: str, args: Any, kwargs: Any, connection: Any, writing: bool) -> bool:
    from flightreel.fence.disk import disk, unhooked

    if not database.startswith("file:") and this_process.guarded():
        with unhooked():  # the replay may have copied or downloaded it
            database = disk().scratch.locate(disk().resolve(database))
    path = unquote(urlsplit(database).path) if database.startswith("file:") else database
    if not writing and not os.path.exists(path):
        return False  # a read must not create the file
    names = ("row_factory", "text_factory", "isolation_level", "autocommit")
    kept = {name: getattr(connection, name) for name in names if hasattr(connection, name)}
    own = dict(vars(connection))
    try:
        _Connection.__init__(connection, database, *args, **kwargs)
    finally:
        vars(connection).update(own)  # opening it again clears them
    for name, value in kept.items():
        setattr(connection, name, value)
    Connection.__del__ = _close_dropped  # here, so that only a replay has it
    return True


def _close_dropped(connection: Any) -> None:
    """Closing the last connection to a database in WAL mode writes to its file."""
    with own_work(), suppress(sqlite3.ProgrammingError):
        _Connection.close(connection)


def _set_up(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    if links.waiting(connection):
        cursors.deferring(method, connection, *args, **kwargs)
    return method(connection, *args, **kwargs)


def _backup(method: Any, source: Any, /, target: Any, **kwargs: Any) -> Any:
    _admit(lambda *_: None, source, "SELECT everything, for a backup")
    return _admit(lambda *_: method(source, target, **kwargs), target, "RESTORE from a backup")


def _is_on_disk(database: Any) -> bool:
    name = os.fsdecode(database)
    return not (name == "" or ":memory:" in name or "mode=memory" in name)


def _connect(connect: Any, /, *args: Any, **kwargs: Any) -> Any:
    database = args[0] if args else kwargs.get("database")
    if not isinstance(database, str | bytes | os.PathLike) or not _is_on_disk(database):
        return connect(*args, **kwargs)
    if len(args) > _FACTORY_POSITION:
        factory = cursors.mixed(Connection, args[_FACTORY_POSITION])
        return connect(*args[:_FACTORY_POSITION], factory, *args[_FACTORY_POSITION + 1 :], **kwargs)
    return connect(
        *args, **{**kwargs, "factory": cursors.mixed(Connection, kwargs.get("factory", _Connection))}
    )


def _on_disk(connection: Any) -> Any:
    return connection if getattr(connection, "_flightreel_on_disk", False) else None


_execute_script = cursors.wrapper(DRIVER, "execute")
_admit = cursors.admitting(DRIVER, lambda connection, sql: (_on_disk(connection), sql))
_OWN_HOOKS = [
    *cursors.hooks(DRIVER, Cursor, "execute executemany fetchone fetchmany fetchall __next__ close"),
    *(Hook(Connection, name, _set_up) for name in _SET_UP.split() if hasattr(Connection, name)),
    Hook(Connection, "commit", cursors.committing(DRIVER)),
    Hook(Connection, "rollback", cursors.rolling_back(DRIVER)),
    Hook(Connection, "backup", _backup),
    Hook(
        Connection,
        "serialize",
        cursors.admitting(DRIVER, lambda own, **_: (_on_disk(own), "SELECT everything")),
    ),
    Hook(
        Connection,
        "blobopen",
        cursors.admitting(
            DRIVER,
            lambda own, *_, readonly=False, **__: (
                _on_disk(own),
                f"{'SELECT' if readonly else 'UPDATE'} a blob",
            ),
        ),
    ),
]

HOOKS = [
    *(hook for hook in _OWN_HOOKS if hasattr(hook.owner, hook.name)),
    *(Hook(module, "connect", _connect) for module in (sqlite3, sqlite3.dbapi2)),
    *imported_names.hooks(sqlite3.connect, _connect),
    *(
        Replace(module, own.__name__, own)
        for module in (sqlite3, sqlite3.dbapi2)
        for own in (Connection, Cursor)
    ),
]
