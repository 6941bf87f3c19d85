"""SQLAlchemy, over any driver that is not recorded: its reads are labelled, and its writes held."""

import json
from typing import Any

import sqlalchemy

from flightreel import calls
from flightreel.integrations.data.sql import live
from flightreel.integrations.data.sql.statements import Access, classify
from flightreel.integrations.effects.effect import Answered, Effect, guarding
from flightreel.integrations.hooks import Hook

_RECORDED_DRIVERS = ("psycopg", "psycopg2", "asyncpg", "pymysql", "pysqlite", "aiosqlite", "duckdb_engine")


def _listener(method: str) -> Any:
    def listen(cursor: Any, statement: str, *rest: Any) -> bool | None:
        """Returns True if the statement has been dealt with."""
        *parameters, context = rest
        if context is None or context.dialect.driver in _RECORDED_DRIVERS or not guarding():
            return None
        meaning = classify(statement, context.dialect.name.replace("mariadb", "mysql"))
        if meaning.access is Access.READ:
            live.label(statement, meaning.verb)
        if meaning.access not in (Access.WRITE, Access.SCHEMA):
            return None
        execute = getattr(context.dialect, method)
        effect = Effect(
            f"sql {meaning.verb}", {"statement": statement, "parameters": parameters}, also=["sql"]
        )
        result = calls.run(
            effect, lambda asked: execute(cursor, asked["statement"], *asked["parameters"], context)
        )
        if isinstance(result, Answered):
            cursor.execute(_selecting(result.value))
        return True

    return listen


def _selecting(answer: Any) -> str:
    """A query that returns a person's answer: a list of rows, one row, one value, or nothing."""
    rows = [] if answer is None else answer if isinstance(answer, list) else [answer]
    return " UNION ALL ".join(map(_select, rows)) or "SELECT NULL WHERE 1 = 0"


def _select(row: Any) -> str:
    if not isinstance(row, dict):
        row = {f"column{n}": value for n, value in enumerate(row if isinstance(row, list) else [row], 1)}
    columns = (f"{_literal(value)} AS {_quoted(name, chr(34))}" for name, value in row.items())
    return f"SELECT {', '.join(columns) or 'NULL'}"


def _literal(value: Any) -> str:
    if value is None or isinstance(value, bool | int | float):
        return json.dumps(value)
    return _quoted(json.dumps(value) if isinstance(value, dict | list) else value, "'")


def _quoted(text: object, quote: str) -> str:
    return quote + str(text).replace(quote, quote * 2) + quote


def hooks() -> list[Hook]:
    """SQLAlchemy has public events, so nothing is wrapped."""
    for method in ("do_execute", "do_executemany", "do_execute_no_params"):
        sqlalchemy.event.listen(sqlalchemy.engine.Dialect, method, _listener(method))
    return []
