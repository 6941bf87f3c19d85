"""The words of SQL text, without its comments and strings. Each database ends those in its own way."""

import re
from collections.abc import Iterator

CONDITIONAL = "EXECUTE"
"""Stands for MySQL's `/*! ... */`, which is a comment on one server and runs on another."""

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_WORD = rf"(?P<word>@@|[;=(]|\d+(?:\.\d*)?(?:[eE]\d+)?|[{_LETTER}][{_LETTER}\d$]*+)"
_PLACEHOLDER = r"%\(\w+\)"
_STRING = r"'[^']*+'?"
_ESCAPING = r"'(?:[^'\\]++|\\.|'')*+'?"
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_LINE_BREAK = r"(?:[ \t\f]|--[^\n\r]*+)*+[\n\r](?:\s|--[^\n\r]*+)*+"


def _tokens(*kinds: str) -> re.Pattern[str]:
    return re.compile("|".join((*kinds, _PLACEHOLDER, _WORD)), re.DOTALL)


_POSTGRES = (
    r"--[^\n\r]*+",
    r"(?P<nesting>/\*)",
    rf"[eE]{_ESCAPING}(?:{_LINE_BREAK}{_ESCAPING})*+",  # a string may go on in the next line
    _STRING,
    rf"(?P<quote>\$(?:[{_LETTER}][{_LETTER}\d]*+)?\$).*?(?:(?P=quote)|\Z)",
)
_BY_SYSTEM = {
    "postgresql": _tokens(*_POSTGRES, r'(?P<name>"[^"]*+"?)'),
    "duckdb": _tokens(*_POSTGRES, r'(?P<name>"[^"]*+"?|`[^`]*+`?)'),
    "sqlite": _tokens(
        r"--[^\n]*+",
        _COMMENT,
        _STRING,
        r'(?P<name>"[^"]*+"?|`[^`]*+`?|\[[^\]]*+\]?)',
        rf"[$@:#](?:[{_LETTER}\d$]|::)++(?:\([^\s)]*+\)?)?",  # a parameter
    ),
    "mysql": _tokens(
        r"(?:--(?![!-~\x80-\U0010ffff])|#)[^\n]*+",
        r"(?P<conditional>/\*M?!)",
        _COMMENT,
        _ESCAPING,
        r'"(?:[^"\\]++|\\.)*+"?',
        r"(?P<name>`[^`]*+`?)",
    ),
}
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_WIDE_SPACE = re.compile(r"[\xa0\u2000-\u200f\u202f\u205f\u2060\u3000\ufeff]")
_NO_LETTER = re.compile(r"\W")


def words_of(sql: str, system: str) -> str:
    """In capitals, with `;`, `=` and `(` among them. A quoted name starts with `_`, so it is no keyword.

    An unknown system is read as DuckDB is, which has the most kinds of quotes.
    """
    if system == "duckdb":
        sql = _WIDE_SPACE.sub(" ", sql)
    return " ".join(_words(sql, _BY_SYSTEM.get(system) or _BY_SYSTEM["duckdb"])).upper()


def _words(sql: str, tokens: re.Pattern[str]) -> Iterator[str]:
    at = 0
    while found := tokens.search(sql, at):
        kind, text, at = found.lastgroup, found[0], found.end()
        if kind == "word":
            # SQLite takes a byte order mark for a space.
            yield from [text] if text.isascii() and "$" not in text else _apart(text.replace("$", "_"))
        elif kind == "name":
            yield "_" + _NO_LETTER.sub("_", text[1:-1])
        elif kind == "conditional":
            yield CONDITIONAL
        elif kind == "nesting":
            at = _end_of_comment(sql, at)


def _apart(text: str) -> Iterator[str]:
    return filter(None, _NO_LETTER.split(text))


def _end_of_comment(sql: str, start: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    return len(sql)
