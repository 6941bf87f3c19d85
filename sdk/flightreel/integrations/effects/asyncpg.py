"""asyncpg, at its connections and prepared statements."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import asyncpg

from flightreel.integrations.effects import sql
from flightreel.integrations.effects.effect import guarding
from flightreel.integrations.hooks import Hook

_SINGLE = ("execute", "fetch", "fetchrow", "fetchval")
_MANY = {"executemany": "execute", "fetchmany": "fetch"}
"""And the method that stands in when one is answered."""


def _querying(name: str, plain: Any, *, prepared: bool) -> Callable[..., Any]:
    def wrapper(method: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not guarding():
            return method(owner, *args, **kwargs)
        options, given = dict(kwargs), list(args)
        if prepared:
            query, connection = owner.get_query(), owner._connection
        else:
            query = given.pop(0) if given else options.pop("command", None) or options.pop("query")
            connection = owner
        if name in _MANY:
            given = [list(given[0] if given else options.pop("args"))]

        def execute(statement: str, parameters: list[Any]) -> Any:
            if not prepared:
                return method(owner, statement, *parameters, **options)
            if statement is query:
                return method(owner, *parameters, **options)
            return getattr(connection, name)(statement, *parameters, **options)

        return sql.arun(query, given, execute, partial(plain, connection))

    return wrapper


def _copy_in(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not guarding():
        return method(connection, *args, **kwargs)
    table = args[0] if args else kwargs["table_name"]
    return sql.arun(f"COPY {table} FROM STDIN", None, lambda *_: method(connection, *args, **kwargs), None)


def _copy_out(method: Any, connection: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not guarding():
        return method(connection, *args, **kwargs)
    return sql.arun(
        args[0] if args else kwargs["query"], None, lambda *_: method(connection, *args, **kwargs), None
    )


def _cursor(method: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
    if guarding():
        query = owner.get_query() if hasattr(owner, "get_query") else args[0] if args else kwargs["query"]
        sql.run(query, None, lambda *_: None, None)
    return method(owner, *args, **kwargs)


def hooks() -> Iterator[Hook]:
    connection, statement = asyncpg.Connection, asyncpg.prepared_stmt.PreparedStatement
    plain = {name: getattr(connection, _MANY.get(name, name)) for name in (*_SINGLE, *_MANY)}
    for owner in (connection, statement):
        for name in filter(partial(hasattr, owner), plain):
            yield Hook(owner, name, _querying(name, plain[name], prepared=owner is statement))
        yield Hook(owner, "cursor", _cursor)
    yield Hook(connection, "copy_to_table", _copy_in)
    yield Hook(connection, "copy_records_to_table", _copy_in)
    yield Hook(connection, "copy_from_query", _copy_out)
