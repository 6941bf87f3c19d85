"""PyMongo's cursors. Each batch that the driver fetches is a call, so nothing is read ahead of it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flightreel import calls
from flightreel.core.spanformat import Json
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import StoreCall, drive, make
from flightreel.integrations.data.stores.methods import is_wanted

_READING = "_flightreel_reading"
_FIND_OPTIONS = ("projection", "skip", "limit", "hint", "collation", "let", "min", "max", "explain")
FIND_ATTRIBUTES = "_spec _ordering _retrieved _projection _skip _limit _collation _let _min _max _explain"


@dataclass
class Batch:
    documents: list[Any]
    more: bool

    @classmethod
    def of(cls, cursor: Any) -> Batch:
        return cls(list(cursor._data), not cursor._killed)

    @classmethod
    def recorded(cls, documents: Any, output: Json) -> Batch:
        if not isinstance(documents, list):
            raise ValueError("the answer must be a list of documents")
        return cls(documents, bool(output.get("more")))

    def marks(self) -> dict[str, Any]:
        return {"more": True} if self.more else {}


@dataclass
class Reading:
    """How far a cursor has come."""

    request: dict[str, Any]
    state: Any
    reopen: Callable[[Any], Steps[Any]]
    """Given the cursor, makes a live one for the same query."""
    count: int = 0
    served: bool = False
    twin: Any = None
    """The live cursor that carries on where the recording ends."""

    def attach(self, cursor: Any) -> Reading:
        vars(cursor)[_READING] = self
        return self


class BatchCall(StoreCall):
    uneditable = ("collection", "after")

    def __init__(self, refresh: Any, cursor: Any) -> None:
        # A cursor that was rewound starts again.
        self.first = hasattr(cursor, "_spec") and cursor._id is None and not cursor._retrieved
        self.reading = _finding(cursor).attach(cursor) if self.first else vars(cursor)[_READING]
        request = self.reading.request if self.first else self.reading.request | {"after": self.reading.count}
        super().__init__(
            "mongo find" if self.first else "mongo get_more", request, system="mongodb", read_only=True
        )
        self.state = self.reading.state
        self._refresh, self._cursor = refresh, cursor

    def send(self, request: dict[str, Any]) -> Steps[Batch]:
        cursor, reading = self._cursor, self.reading
        if self.edited:
            reading.request, cursor._spec = request, request.get("filter") or {}
            cursor._ordering = dict(request.get("sort") or ()) or None
            for name in _FIND_OPTIONS:
                setattr(cursor, f"_{name}", request.get(name, 0 if name in ("skip", "limit") else None))
        if not reading.served:
            yield self._refresh(cursor)
            return Batch.of(cursor)
        behind = 0
        if reading.twin is None:
            reading.twin, behind = (yield from reading.reopen(cursor)), reading.count
        twin = reading.twin
        while (yield twin._refresh()) and behind:
            for _ in range(min(behind, len(twin._data))):
                twin._data.popleft()
                behind -= 1
        batch = Batch.of(twin)
        twin._data.clear()
        return batch

    def fields(self, result: Batch) -> dict[str, Any]:
        return super().fields(result.documents) | result.marks()

    def to_request(self, edit: Json) -> Any:
        if not self.first:
            raise ValueError("only a query's first batch can be edited")
        return super().to_request(edit)

    def to_result(self, output: Json) -> Batch:
        return Batch.recorded(super().to_result(output), output)


def reading_options(owner: Any) -> dict[str, Any]:
    """What changes the documents that an equal query gives."""
    return {"tz_aware": True} if owner.codec_options.tz_aware else {}


def _finding(cursor: Any) -> Reading:
    request = {"collection": cursor._collection.name, "filter": cursor._spec}
    if cursor._ordering:
        request["sort"] = [list(pair) for pair in cursor._ordering.items()]
    request |= {name: value for name in _FIND_OPTIONS if (value := getattr(cursor, f"_{name}"))}

    def reopen(served: Any) -> Steps[Any]:
        return (yield served.clone())

    return Reading(request, reading_options(cursor._collection) or None, reopen)


def refreshing(is_async: bool, refresh: Any, cursor: Any) -> Any:
    reading = vars(cursor).get(_READING)
    known = reading or (hasattr(cursor, "_spec") and cursor._id is None)
    if not known or cursor._data or cursor._killed or not (is_wanted() or (reading and reading.served)):
        return refresh(cursor)
    call = calls.describe(BatchCall, refresh, cursor)
    return drive(_refreshed(call, cursor, is_async), is_async) if call else refresh(cursor)


def _refreshed(call: BatchCall, cursor: Any, is_async: bool) -> Steps[int]:
    try:
        batch = yield make(call, is_async)
    except Exception:
        cursor._killed |= not call.ran
        raise
    reading = call.reading
    reading.count += len(batch.documents)
    reading.served |= not call.ran
    if reading.served:
        cursor._data, cursor._killed = deque(batch.documents), not batch.more
        if hasattr(cursor, "_retrieved"):
            cursor._retrieved = reading.count
    return len(cursor._data)
