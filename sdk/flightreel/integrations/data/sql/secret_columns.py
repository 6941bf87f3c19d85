"""Finds the columns of a result that hold a secret under another name."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from flightreel import values

_LONGEST_STATEMENT = 10_000
_MOST_PARAMETERS = 8
_ALIAS = re.compile(
    r"""(?:\bselect\s+(?:distinct\s+)?|\breturning\s+|,\s*)
    (?P<item>(?P<call>(?:coalesce|ifnull|trim|max|min)\(\s*)?(?:[\w"`]+\.)*["`]?(?P<column>\w+)["`]?
    (?:::\w+)?(?(call)[^()]{0,100}\)))
    (?:\s+(?:as\s+)?["`]?(?!from\b)(?P<alias>\w+))?""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOKUP = re.compile(r"""\b(?:key|name)["`]?\s*=\s*(?:'([\w.:-]{1,60})')?""", re.IGNORECASE)
_NAME = re.compile(r"[\w.:-]{1,60}")


def renamed(sql: str, parameters: Any) -> dict[str, str]:
    """By a result's column in lower case, the name to mask it by."""
    if len(sql) > _LONGEST_STATEMENT:
        return {}
    aliases, looked_up = _read(sql)
    found = {alias: column for alias, column in aliases if not values.is_ordinary_key(column)}
    if looked_up:  # as in a table of settings: `SELECT value FROM settings WHERE key = 'smtp_password'`
        given = list(parameters.values()) if isinstance(parameters, Mapping) else parameters
        for name in (*looked_up, *(given[:_MOST_PARAMETERS] if type(given) in (list, tuple) else ())):
            if type(name) is str and _NAME.fullmatch(name) and not values.is_ordinary_key(name):
                found["value"] = name
    return found


@lru_cache(maxsize=2048)
def _read(sql: str) -> tuple[list[tuple[str, str]], list[str]]:
    aliases = [
        (name.lower(), item["column"])
        for item in _ALIAS.finditer(sql)
        # Without an alias, SQLite names a column by its expression and Postgres by its function.
        for name in ([item["alias"]] if item["alias"] else [item["item"], item["item"].partition("(")[0]])
        if item["alias"] or item["call"]
    ]
    return aliases, _LOOKUP.findall(sql)
