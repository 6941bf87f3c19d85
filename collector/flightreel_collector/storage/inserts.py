"""INSERT statements as text, in which `?` stands for a value."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sqlalchemy import TableClause

Values = Sequence[Any]

_WORTH_NARROWING = 16


class Target(NamedTuple):
    table: str
    columns: tuple[str, ...]
    ending: str = ""
    """What follows the values, such as ON CONFLICT."""

    @staticmethod
    def of(table: TableClause) -> "Target":
        return Target(table.name, tuple(table.columns.keys()))


def marks(count: int) -> str:
    return ", ".join("?" * count)


@lru_cache(maxsize=256)
def insert_statement(target: Target, rows: int) -> str:
    values = ", ".join([f"({marks(len(target.columns))})"] * rows)
    return f"INSERT INTO {target.table} ({', '.join(target.columns)}) VALUES {values} {target.ending}"


def narrowed(target: Target, rows: list[Values]) -> tuple[Target, Iterator[Values]]:
    """Most columns of a step are mostly empty, and a NULL is the dearest value to bind."""
    if len(rows) < _WORTH_NARROWING:
        return target, iter(rows)
    columns = zip(target.columns, zip(*rows, strict=True), strict=True)
    used = {name: values for name, values in columns if values.count(None) < len(rows)}
    return target._replace(columns=tuple(used)), zip(*used.values(), strict=True)
