"""Where a list left off, as text that a client hands back for the next page."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from flightreel_collector.errors import Invalid
from flightreel_collector.storage.columns import MAX_NS


def write(*parts: object) -> str:
    return "_".join(map(str, parts))


def read(cursor: str, *parsers: Callable[[str], Any]) -> tuple[Any, ...]:
    """One parser for each part. Any of them may raise `ValueError`."""
    with suppress(ValueError):
        if cursor.isascii() and cursor.isprintable():
            parts = cursor.split("_", len(parsers) - 1)
            return tuple(parse(part) for parse, part in zip(parsers, parts, strict=True))
    raise Invalid("The cursor is not one that this list gave out. Start again without it.")


def number(text: str) -> int:
    """A whole number that the database can compare."""
    if not (text.isdecimal() and int(text) <= MAX_NS):
        raise ValueError(text)
    return int(text)
