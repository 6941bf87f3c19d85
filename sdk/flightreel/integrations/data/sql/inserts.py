"""An INSERT that lists no columns does not show which of its values are secrets, but its table does."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from flightreel import values
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql import links, server
from flightreel.integrations.data.sql.driver import own_work, run
from flightreel.integrations.data.sql.results import Served
from flightreel.integrations.data.sql.statements import Access

if TYPE_CHECKING:
    from flightreel.integrations.data.sql.call import Statement

_NAME = r"""(?:\w++|"[^"]++"|`[^`]++`|\[[^\[\]]++\])"""
_UNLISTED = re.compile(rf"\bINTO\s+(?:{_NAME}\.){{0,2}}({_NAME})\s*+(?=VALUES\b)", re.IGNORECASE)

_known: WeakKeyDictionary[Any, dict[str, tuple[str, ...]]] = WeakKeyDictionary()
"""By connection and table."""


def with_columns(statement: Statement) -> str:
    """Its text, with the columns that it leaves out. From here on, the run masks the secrets in that text."""
    meaning = statement.meaning
    # A server is asked nothing, since a question that fails would end the application's transaction.
    if not statement.driver.embedded or meaning.access is not Access.WRITE:
        return statement.sql
    if meaning.verb not in ("INSERT", "REPLACE", "UPDATE", "DELETE"):
        _known.clear()  # it may change a table

    def listed(insert: re.Match[str]) -> str:
        tables, table = _known.setdefault(statement.connection, {}), insert[1].strip('"`[]')
        tables[table] = tables.get(table) or columns_of(statement, table)
        has_secret = not all(map(values.is_ordinary_key, tables[table]))
        return f"INTO a ({', '.join(tables[table])}) " if has_secret else insert[0]

    if (sql := _UNLISTED.sub(listed, statement.sql)) != statement.sql:
        values.mask_text(sql)
    return sql


def columns_of(statement: Statement, table: str) -> tuple[str, ...]:
    """The run carries the answer, because its replay must mask the same parameters with no database."""
    driver, connection, asked = statement.driver, statement.connection, f"columns of {table}"
    if this_process.guarded() and (recorded := server.answer(driver, asked)):
        return tuple(name for (name,) in recorded.rows)
    names: list[str] = []
    with suppress(Exception), own_work():  # the INSERT will meet the same fault
        if link := links.waiting(connection):
            run(link.connect(connection))
        names = [re.sub(r"\W", "_", name) for name in driver.columns(connection, table)]
    server.remember(driver, server.question(asked, None), Served.answer(names, "", "SELECT", 1))
    return tuple(names)
