"""How calls to data stores are shown, in the page, on the command line and over MCP."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema import store_results
from flightreel.schema.runs import Step, StepDetail

_MOST_COLUMNS = 40
MOST_IN_A_ROW = 8
"""More uneventful data calls than this, one after another, are shown as one."""


def gathered(rows: Iterable[tuple[Step, int]]) -> Iterator[list[tuple[Step, int]]]:
    """The rows of a tree, each alone or with the data calls that follow it."""
    rows = list(rows)
    parents = {step.parent_id for step, _ in rows}

    def likeness(row: tuple[Step, int]) -> object:
        step = row[0]
        uneventful = step.status is Status.OK and not (step.held or step.edited or step.id in parents)
        return (step.parent_id, step.origin) if step.kind is Kind.DATA and uneventful else step.id

    for _, alike in groupby(rows, likeness):
        group = list(alike)
        yield from [group] if len(group) > MOST_IN_A_ROW else ([row] for row in group)


@dataclass(frozen=True)
class Query:
    """A statement and its result, as text."""

    statement: str
    parameters: str
    columns: list[str]
    rows: list[list[str]]
    """The first of them."""
    summary: str

    @classmethod
    def of(cls, step: StepDetail, most_rows: int) -> "Query | None":
        asked, output = step.state.input, step.state.output
        if step.kind is Kind.DATA and step.name.partition(" ")[0] in store_results.FAMILIES:
            return cls._of_store(step, most_rows) if isinstance(asked, dict) else None
        if step.kind not in (Kind.DATA, Kind.OTHER) or not step.name.startswith("sql "):
            return None
        if not (isinstance(asked, dict) and isinstance(asked.get("statement"), str)):
            return None
        output = output if isinstance(output, dict) else {}
        found = output.get("rows")
        rows = [row for row in found if isinstance(row, dict)] if isinstance(found, list) else []
        named = output.get("columns")
        columns = list(rows[0]) if rows else list(map(str, named)) if isinstance(named, list) else []
        facts = [
            _count(len(rows)) + " read" * ("unread" in step.exit) if columns else "",
            f"the first {most_rows} shown" if len(rows) > most_rows else "",
            f"{_count(output['row_count'])} changed" if "row_count" in output and not columns else "",
            f"last row id {output['last_row_id']}" if "last_row_id" in output else "",
        ]
        summary = ", ".join(filter(None, facts))
        return cls(
            asked["statement"],
            _text(asked["parameters"]) if asked.get("parameters") else "",
            columns,
            [[_text(row.get(name)) for name in columns] for row in rows[:most_rows]],
            ". ".join(filter(None, (summary, str(output.get(spanformat.ROWS_MISSING, ""))))),
        )

    @classmethod
    def _of_store(cls, step: StepDetail, most_rows: int) -> "Query":
        output = step.state.output if isinstance(step.state.output, dict) else {}
        statement, parameters, rows, noun = store_results.describe(step.name, step.state.input, output)
        shown = rows[:most_rows]
        columns = list(dict.fromkeys(name for row in shown for name in row))[:_MOST_COLUMNS]
        facts = [
            f"{len(rows)} {noun}{'s' * (len(rows) != 1)}" if rows or noun == "document" else "",
            f"the first {most_rows} shown" if len(rows) > most_rows else "",
        ]
        summary = ", ".join(filter(None, facts)) if output else ""
        return cls(
            statement,
            parameters,
            columns,
            [[_text(row[name]) if name in row else "" for name in columns] for row in shown],
            ". ".join(filter(None, (summary, str(output.get(spanformat.ROWS_MISSING, ""))))),
        )


def _count(rows: Any) -> str:
    return "1 row" if rows == 1 else f"{rows} rows"


def _text(json: Json) -> str:
    value = values.untagged(json)
    return "NULL" if value is None else value if isinstance(value, str) else orjson.dumps(value).decode()
