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
    insert = _Insert()
    word = column = before_case = previous = ""
    position = 0
    for token in _TOKEN.finditer(sql):
        kind, text = token.lastgroup, token[token.lastgroup or 0]
        upper = text.upper()
        if kind == "word":
            insert.word(text, upper)
            if upper in _COMPARISONS:
                column = word
                continue
            word = text
            if upper in _CLAUSES:
                column = ""
            elif upper == "CASE":
                before_case = column
            elif upper in ("THEN", "ELSE"):
                column = before_case
            elif upper == "IDENTIFIED":
                column = "password"
        elif kind == "mark":
            insert.mark(text)
            if text in ("=", "<>"):
                column = word
        elif kind:
            key = position if kind == "next" else int(text) - 1 if kind == "number" else text
            position += kind == "next"
            if name := "password" if previous == "PASSWORD" else column or insert.column():
                found.setdefault(key, name)
        previous = upper
    return found


class _Insert:
    """Follows the list of an INSERT's columns, and then the places in its rows."""

    def __init__(self) -> None:
        self._listed: list[str] = []
        self._listing = False
        self._depth = self._place = 0
        self._row_depth: int | None = None

    def word(self, text: str, upper: str) -> None:
        if upper in ("INSERT", "INTO"):
            self._listing, self._listed, self._row_depth = True, [], None
        elif self._listing and self._depth and upper not in _CLAUSES and upper != "VALUES":
            self._listed.append(text)
        elif upper == "VALUES" or (
            upper in ("VALUE", "UNNEST") and not self._depth and self._row_depth is None
        ):
            self._listing, self._row_depth = False, self._depth + 1
        elif upper == "SELECT" and not self._depth:
            self._listing, self._row_depth, self._place = False, 0, 0
        elif upper in _CLAUSES and self._depth < (self._row_depth or 1):
            self._row_depth = None

    def mark(self, text: str) -> None:
        self._depth += (text == "(") - (text == ")")
        if self._depth == self._row_depth and text in ("(", ","):
            self._place = 0 if text == "(" else self._place + 1
        if text == ")" and not self._depth:
            self._listing = False

    def column(self) -> str:
        is_in_row = self._row_depth is not None and self._place < len(self._listed)
        return self._listed[self._place] if is_in_row else ""


_cached = lru_cache(maxsize=2048)(_columns)
