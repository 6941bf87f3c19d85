"""psycopg 3, at its cursors."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg

from flightreel.integrations.effects import sql
from flightreel.integrations.effects.effect import guarding
from flightreel.integrations.hooks import Hook


def _text(cursor: Any, query: Any) -> str:
    if isinstance(query, bytes):
        return query.decode(errors="replace")
    if isinstance(query, str):
        return query
    if hasattr(query, "as_string"):
        return str(query.as_string(cursor))
    return " ? ".join(query.strings)  # a template string


def _executing(run: Callable[..., Any], plain_execute: Any, *, many: bool = False) -> Callable[..., Any]:
    def wrapper(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
        def execute(query: Any, params: Any = None, *, params_seq: Any = None, **options: Any) -> Any:
            text = _text(cursor, query)
            return run(
                text,
                list(params_seq if params is None else params) if many else params,
                lambda statement, parameters: method(
                    cursor, query if statement is text else statement, parameters, **options
                ),
                plain_execute and (lambda select: plain_execute(cursor, select)),
            )

        return execute(*args, **kwargs) if guarding() else method(cursor, *args, **kwargs)

    return wrapper


def _statement(cursor: Any, args: Any, kwargs: Any) -> str:
    return _text(cursor, args[0] if args else kwargs.get("statement", kwargs.get("query")))


def _gate(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For `copy` and `stream`, which do their work after they return."""
    if guarding():
        sql.run(_statement(cursor, args, kwargs), None, lambda *_: None, None)
    return method(cursor, *args, **kwargs)


def _async_copy(method: Any, cursor: Any, /, *args: Any, **kwargs: Any) -> Any:
    async def nothing(*_: Any) -> None:
        pass

    @asynccontextmanager
    async def copy() -> AsyncIterator[Any]:
        await sql.arun(_statement(cursor, args, kwargs), None, nothing, None)
        async with method(cursor, *args, **kwargs) as copying:
            yield copying

    return copy() if guarding() else method(cursor, *args, **kwargs)


def hooks() -> Iterator[Hook]:
    for cursor, named, run, copy in (
        (psycopg.Cursor, psycopg.ServerCursor, sql.run, _gate),
        (psycopg.AsyncCursor, psycopg.AsyncServerCursor, sql.arun, _async_copy),
    ):
        plain_execute = cursor.execute
        yield Hook(cursor, "execute", _executing(run, plain_execute))
        yield Hook(cursor, "executemany", _executing(run, plain_execute, many=True))
        yield Hook(named, "execute", _executing(run, None))
        yield Hook(cursor, "stream", _gate)
        yield Hook(cursor, "copy", copy)
