"""Tells SQL that reads from SQL that writes. What it does not know to be a read is a write."""

import json
import re
from enum import IntEnum
from typing import Any


class Access(IntEnum):
    NONE = 0  # transactions, session settings, and a driver's questions about the server
    READ = 1
    PREPARE = 2  # CREATE ... IF NOT EXISTS
    WRITE = 3


_TOKEN = re.compile(
    r"""--[^\n]* | /\*.*?\*/ | \b[eE]'(?:[^'\\]|\\.)*' | '[^']*' | "[^"]*" | `[^`]*`
    | (?P<quote>\$(?:[^\W\d]\w*)?\$).*?(?P=quote) | (?P<word>\w+|[;=(])""",
    re.DOTALL | re.VERBOSE,
)
_SESSION = re.compile(
    r"(BEGIN|START|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT|RELEASE|SET|RESET|SHOW|CLOSE|DISCARD|DEALLOCATE"
    r"|LISTEN|UNLISTEN|USE)\b(?! (GLOBAL|PERSIST|PREPARED))"
    r"|PRAGMA\b(?! (\w+ )?(USER_VERSION|APPLICATION_ID|SCHEMA_VERSION|WRITABLE_SCHEMA) [=(])"
    r"|SELECT (1|(PG_CATALOG )?(VERSION|CURRENT_SCHEMA|PG_ADVISORY_UNLOCK_ALL) \()$"
)
_QUERY = re.compile(r"(SELECT|WITH|VALUES|TABLE|EXPLAIN|DESCRIBE|DECLARE|FETCH|MOVE)\b|COPY .* TO STDOUT\b")
_CHANGE = re.compile(
    r"\b(INTO|DELETE|CREATE|EXECUTE|(?<!FOR )(?<!FOR NO KEY )UPDATE"
    r"|(NEXTVAL|SETVAL|PG_NOTIFY|PG_TERMINATE_BACKEND|PG_CANCEL_BACKEND|DBLINK_EXEC|LO_UNLINK)(?= \())\b"
)
_IDEMPOTENT = re.compile(
    r"CREATE (UNIQUE |VIRTUAL |UNLOGGED )?(TABLE|INDEX|SCHEMA|EXTENSION|VIEW|SEQUENCE) "
    r"(CONCURRENTLY )?IF NOT EXISTS\b"
)


def classify(sql: str) -> tuple[Access, str]:
    """The most that any of its statements does, and that statement's verb."""
    words = " ".join(found["word"] for found in _TOKEN.finditer(sql) if found["word"]).upper()
    statements = filter(None, (statement.lstrip("( ").strip() for statement in words.split(";")))
    verdicts = [(_access(statement), statement.partition(" ")[0]) for statement in statements]
    access, verb = max(verdicts, key=lambda verdict: verdict[0], default=(Access.NONE, ""))
    # Allowing `sql INSERT` must not let a DELETE through behind it.
    writes = dict.fromkeys(verb for access, verb in verdicts if access is Access.WRITE)
    return access, "+".join(writes) or verb


def _access(statement: str) -> Access:
    if _SESSION.match(statement):
        return Access.NONE
    if _QUERY.match(statement) and not _CHANGE.search(statement):
        return Access.NONE if " FROM PG_TYPE " in statement else Access.READ
    return Access.PREPARE if _IDEMPOTENT.match(statement) else Access.WRITE


def selecting(answer: Any) -> str:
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
