"""A parameter has no name of its own. One that is bound to a secret's column is given that name."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from flightreel import values

_TOKEN = re.compile(
    r"""'[^']*' | --[^\n]* | /\*[^%]*?(?:\*/|(?=%)|\Z) | ::\w+ | %%
    | %\((?P<key>[^()]+)\)[sbt] | [$?](?P<number>\d+) | (?P<next>\?|%[sbt])
    | [:@$](?P<name>\w+) | (?P<word>\w+) | (?P<mark>[(),=]|<>)""",
    re.VERBOSE,
)
_CLAUSES = frozenset({"AND", "OR", "WHERE", "LIMIT", "OFFSET", "FROM", "SET", "SELECT", "ON", "RETURNING"})
_COMPARISONS = frozenset({"LIKE", "ILIKE", "IN", "IS", "NOT"})
_LONGEST_CACHED = 10_000


def shown(sql: str, parameters: Any, *, many: bool) -> Any:
    """Lists and dicts, whatever kinds of sequence or mapping the driver was given."""
    columns = (_cached if len(sql) <= _LONGEST_CACHED else _columns)(sql) if parameters is not None else {}
    secret = {key: column for key, column in columns.items() if not values.is_ordinary_key(column)}
    return [_shown(each, secret) for each in parameters] if many else _shown(parameters, secret)


def given(sql: str, parameters: Any, *, many: bool) -> Any:
    """The reverse of `shown`, after an edit."""
    if many:
        return [given(sql, each, many=False) for each in parameters]
    if not isinstance(parameters, list | dict):
        return parameters
    plain: Any = parameters.copy()
    for key, column in _columns(sql).items():
        if _has(plain, key) and isinstance(plain[key], dict) and list(plain[key]) == [column]:
            plain[key] = plain[key][column]
    return plain


def copied(parameters: Any) -> Any:
    """A driver may be handed one object again and again, changed in between."""
    return parameters.copy() if isinstance(parameters, list | dict) else parameters


def _shown(parameters: Any, secret: dict[int | str, str]) -> Any:
    plain: Any
    if isinstance(parameters, tuple | list):
        plain = list(parameters)
    elif isinstance(parameters, Mapping):
        plain = dict(parameters)
    elif hasattr(parameters, "__getitem__") and not isinstance(parameters, str | bytes):
        plain = list(parameters)
    else:
        return parameters
    for key, column in secret.items():
        if key != column and _has(plain, key):
            plain[key] = {column: plain[key]}
    return plain


def _has(parameters: Any, key: int | str) -> bool:
    return key in parameters if isinstance(parameters, dict) else type(key) is int and key < len(parameters)


def _columns(sql: str) -> dict[int | str, str]:
    """By position or name: the column that a parameter is compared with, set to or inserted into."""
    found: dict[int | str, str] = {}
    listed: list[str] = []
    word = column = ""
    position = depth = place = 0
    listing = inserting = False
    row_depth = -1
    for token in _TOKEN.finditer(sql):
        kind, text = token.lastgroup, token[token.lastgroup or 0]
        if kind == "word":
            upper = text.upper()
            if upper in _COMPARISONS:
                column = word
                continue
            word = text
            if upper == "INTO":
                listing, listed = True, []
            elif upper == "VALUES":
                listing, inserting, row_depth = False, bool(listed), depth + 1
            elif listing and depth and upper not in _CLAUSES:
                listed.append(text)
            elif upper in _CLAUSES:
                column, inserting = "", inserting and depth >= row_depth
        elif kind == "mark":
            depth += (text == "(") - (text == ")")
            if text in ("=", "<>"):
                column = word
            elif depth == row_depth and text != ")":
                place = 0 if text == "(" else place + 1
            if text == ")" and not depth:
                listing = False
        elif kind:
            key = position if kind == "next" else int(text) - 1 if kind == "number" else text
            position += kind == "next"
            if name := listed[place] if inserting and not column and place < len(listed) else column:
                found.setdefault(key, name)
    return found


_cached = lru_cache(maxsize=2048)(_columns)
