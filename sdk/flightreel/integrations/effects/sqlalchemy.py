"""SQLAlchemy, over any driver that has no guard of its own."""

from typing import Any

import sqlalchemy

from flightreel.integrations.effects import sql
from flightreel.integrations.effects.effect import guarding
from flightreel.integrations.hooks import Hook

_GUARDED_DRIVERS = ("psycopg", "asyncpg", "pysqlite", "aiosqlite")


def _listener(method: str) -> Any:
    def listen(cursor: Any, statement: str, *rest: Any) -> bool | None:
        """Returns True if the statement has been dealt with."""
        *parameters, context = rest
        if context is None or context.dialect.driver in _GUARDED_DRIVERS or not guarding():
            return None
        execute = getattr(context.dialect, method)
        sql.run(
            statement, parameters, lambda text, given: execute(cursor, text, *given, context), cursor.execute
        )
        return True

    return listen


def hooks() -> list[Hook]:
    """SQLAlchemy has public events, so nothing is wrapped."""
    for method in ("do_execute", "do_executemany", "do_execute_no_params"):
        sqlalchemy.event.listen(sqlalchemy.engine.Dialect, method, _listener(method))
    return []
