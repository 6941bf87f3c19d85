"""A cursor's result: followed while the application reads it, or served in place of the driver's."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from flightreel import values
from flightreel.core import faults, spanformat
from flightreel.core.spanformat import Json
from flightreel.integrations.data.call import Rows
from flightreel.integrations.data.sql import secret_columns, statements
from flightreel.integrations.data.sql.driver import Facts, Row, Steps
from flightreel.values.markers import MASKED

if TYPE_CHECKING:
    from flightreel.integrations.data.sql.call import Statement

by_cursor: dict[int, Followed | Served] = {}
"""By the id of the cursor, for as long as that lives."""

_made_up_keys = count(1_000_000_001)
_POSTGRES_TYPES = {bool: 16, int: 20, float: 701, str: 25}
_NUMERIC = 1700
_MOST_CELLS = 50_000


def attach(cursor: Any, result: Followed | Served) -> None:
    key = id(cursor)
    result.cursor = weakref.ref(cursor, lambda _: detach(key))
    by_cursor[key] = result


def detach(key: int) -> None:
    if result := by_cursor.pop(key, None):
        result.cursor = None
        if isinstance(result, Followed):
            result.end()


def keys_of(facts: Facts) -> tuple[str, ...]:
    return _distinct(tuple([column[0] for column in facts["description"] or ()]))


@lru_cache(maxsize=1024)
def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    keys: dict[str, None] = {}
    for name in names:
        key, repeats = name, count(2)
        while key in keys:
            key = f"{name}_{next(repeats)}"
        keys[key] = None
    return tuple(keys)


class Passed(NamedTuple):
    """A statement that went straight through, and what `execute` returned."""

    returned: Any


class Followed:
    """Takes the rows that the application fetches, and no others."""

    def __init__(self, statement: Statement, returned: Any, *, about_server: bool = False) -> None:
        self.driver = driver = statement.driver
        cursor = statement.cursor
        self.returned = returned
        """What `execute` returned."""
        self.cursor: Callable[[], Any] | None = None
        self.rows = Rows()
        self.rows.always = about_server
        self.facts: Facts = {"description": None, "rowcount": -1}
        self.keys: tuple[str, ...] = ()
        self.error: Exception | None = None
        self.on_end: Callable[[Followed], None] | None = None
        self.busy = self.streams = self.complete = False
        self._given = 0
        self._frame: Json = None
        self._renamed: dict[str, str] = {}
        try:
            self._renamed = secret_columns.renamed(statement.sql, statement.parameters)
            self.rows.missing = driver.unrecordable(cursor)
            self.facts, self.streams = driver.facts(cursor), driver.streams(cursor)
            self.keys = keys_of(self.facts)
            if (rows := driver.at_once(cursor)) is not None:
                self.take(cursor, rows, exhausted=True)
            elif not self.keys:
                self.complete = not self.streams
            elif not self.streams and self.facts["rowcount"] == 0:
                self.complete = True
        except Exception:
            self._faulted()

    @property
    def is_open(self) -> bool:
        return not (self.complete or self.rows.missing)

    def take(self, cursor: Any, rows: list[Row], *, exhausted: bool) -> None:
        try:
            if self.streams and (exhausted or not self.keys):
                self.facts = self.driver.facts(cursor)
                self.keys = keys_of(self.facts)
            keys, to_values = self.keys, self.driver.values
            for start in range(0, len(rows), 1024):
                if not self.rows.missing:
                    batch = [
                        dict(zip(keys, to_values(row), strict=False)) for row in rows[start : start + 1024]
                    ]
                    self._add(batch)
            self._given += len(rows)
            self.complete = exhausted or (not self.streams and self._given == self.facts["rowcount"])
        except Exception:
            self._faulted()

    def take_frame(self, frame: Any, options: dict[str, Any]) -> None:
        """The whole result as a pandas frame. Its rows are only for display, since pandas converts them."""
        try:
            if self._given or frame.size > _MOST_CELLS:
                self.rows.missing = f"A data frame is recorded only whole, and up to {_MOST_CELLS:,} cells."
                return
            plain = frame.astype(object).where(frame.notna(), None)
            self._add([dict(zip(self.keys, row, strict=True)) for row in plain.to_numpy().tolist()])
            if not self.rows.missing:
                self._frame = {"options": values.encode(options), "value": values.encode(frame)}
        except Exception:
            self._faulted()

    def _add(self, rows: list[dict[str, Any]]) -> None:
        for key in self.keys if self._renamed else ():
            if name := self._renamed.get(key.lower()):
                for row in rows:
                    row[key] = values.Encoded(values.encode({name: row[key]})[name])
        self.rows.add(rows)

    def end(self) -> None:
        on_end, self.on_end = self.on_end, None
        if on_end:
            on_end(self)

    def output(self, *, writes: bool) -> Json:
        output: dict[str, Any] = {}
        if self.keys or self.rows.missing:
            ordinary = all(map(values.is_ordinary_key, self.keys))
            output = {"columns": list(self.keys) if ordinary else list(map(values.mask_text, self.keys))}
            output |= self.rows.fields()
        if (writes or not self.streams) and (self.facts["rowcount"] or 0) >= 0:
            output["row_count"] = self.facts["rowcount"]
        if writes and self.facts.get("lastrowid"):
            output["last_row_id"] = values.encode(self.facts["lastrowid"])
        return output

    def exit(self) -> dict[str, Any]:
        exit: dict[str, Any] = {"cursor": values.Encoded(_encoded(self.facts))}
        if not self.complete:
            exit["unread"] = True
        if self._frame:
            exit["frame"] = values.Encoded(self._frame)
        if self.error:
            exit["fetch_error"] = self.error
        return exit

    def _faulted(self) -> None:
        self.rows.missing = "Its rows could not be recorded."
        faults.report("recording a statement's rows")


_last_facts: dict[str, Json] = {}


def _encoded(facts: Facts) -> Json:
    """A statement's description is the same each time, and slow to mask."""
    key = repr(facts["description"])
    if key not in _last_facts:
        if len(_last_facts) > 1024:
            _last_facts.clear()
        # By field, so that a column named `password` does not look like the name of the type beside it.
        _last_facts[key] = facts["description"] and [
            list(map(values.encode, each)) for each in facts["description"]
        ]
    return {
        name: _last_facts[key] if name == "description" else values.encode(fact)
        for name, fact in facts.items()
    }


class Served:
    """Rows that stand in for the driver's."""

    def __init__(self, facts: Facts, rows: list[Row], output: Json = None, exit: Json = None) -> None:
        self.facts, self.rows = facts, rows
        self.output, self.exit = output, exit or {}
        self.cursor: Callable[[], Any] | None = None
        self.position = 0
        self.rest: Callable[[Any, int], Steps[Any]] | None = None
        """Gets the rows that the recorded run did not read, given the cursor and how many to skip."""
        self.answered = False

    @classmethod
    def empty(cls, verb: str) -> Served:
        return cls({"description": None, "rowcount": -1, "statusmessage": verb}, [])

    @classmethod
    def recorded(cls, output: Json, exit: Json) -> Served:
        fetched = [] if "frame" in exit else values.decode(output.get("rows", []))
        rows: list[Row] = [tuple(row.values()) for row in fetched]
        return cls(values.decode(exit["cursor"]), rows, output, exit)

    @classmethod
    def answer(cls, answer: Json, sql: str, verb: str, times: int) -> Served:
        """From rows, one row, one value, a count or a recorded output. Null is a plain success."""
        given, names = values.decode(answer), statements.returning(sql)
        changed = times * statements.rows_inserted(sql)
        key = next(_made_up_keys)
        if isinstance(given, dict) and given.keys() & {"rows", "row_count"} and given.keys() <= _OUTPUT_KEYS:
            changed, key = given.get("row_count", changed), given.get("last_row_id", key)
            names, given = given.get("columns", names), given.get("rows")
            if not (isinstance(changed, int) and isinstance(names, list)):
                raise ValueError("row_count must be a whole number, and columns a list")
        elif type(given) is int and not names and verb in ("INSERT", "UPDATE", "DELETE", "REPLACE"):
            changed, given = given, None
        if given is None:
            keyed = [not at or name.startswith("id") for at, name in enumerate(names)]
            keys = [next(_made_up_keys) for _ in range(changed if names else 0)]
            given = [[each if is_key else None for is_key in keyed] for each in keys]
        listed = given if isinstance(given, list) else [given]
        if listed and all(isinstance(row, dict) for row in listed):
            names = names if set(names) == set(listed[0]) else list(listed[0])
            listed = [[row.get(name) for name in names] for row in listed]
        rows: list[Row] = [tuple(row) if isinstance(row, list | tuple) else (row,) for row in listed]
        if rows and len(names) != len(rows[0]):
            names = [f"column{number}" for number in range(1, len(rows[0]) + 1)]
        if any(len(row) != len(names) for row in rows):
            raise ValueError("its rows must all have the same columns")
        first = rows[0] if rows else [None] * len(names)
        description = [
            [name, _POSTGRES_TYPES.get(type(value), _NUMERIC), *[None] * 5]
            for name, value in zip(names, first, strict=True)
        ]
        changed = len(rows) if names or verb == "SELECT" else changed
        status = f"{'INSERT 0' if verb == 'INSERT' else verb} {changed}"
        facts = {
            "description": description or None,
            "rowcount": changed,
            "lastrowid": key,
            "statusmessage": status,
        }
        output: dict[str, Any] = {"row_count": changed}
        if names:
            output |= {
                "columns": names,
                "rows": [dict(zip(keys_of(facts), row, strict=True)) for row in rows],
            }
        served = cls(facts, rows, values.encode(output), {"cursor": _encoded(facts)})
        served.answered = True
        return served

    def generated(self) -> list[Any]:
        return [self.facts.get("lastrowid"), *(value for row in self.rows for value in row)]

    def frame(self, options: dict[str, Any]) -> Any:
        """None unless the recorded run read a data frame in the same way, and it was kept whole."""
        kept = self.exit.get("frame")
        if not kept or kept["options"] != values.encode(options):
            return None
        lost = any(kind != MASKED for _, kind in values.lossy_paths(kept["value"]))
        return None if lost else values.decode(kept["value"])

    def lacks(self, wanted: int | None) -> bool:
        """Whether so many more rows, or all, reach past what the recorded run read."""
        return "unread" in self.exit and (wanted is None or self.position + wanted > len(self.rows))

    def take(self, wanted: int | None) -> list[Row]:
        if "fetch_error" in self.exit and self.lacks(wanted):
            raise values.decode(self.exit["fetch_error"])
        rows = self.rows[self.position : None if wanted is None else self.position + wanted]
        self.position += len(rows)
        return rows


_OUTPUT_KEYS = {"columns", "rows", "row_count", "last_row_id", spanformat.ROWS_MISSING}
