"""What all calls to a data store share: their kind, the setting that keeps rows out, and the size cut."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from flightreel import calls, values
from flightreel.core import settings, spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process

if TYPE_CHECKING:
    from flightreel.replay.session import Session

MAX_ROWS = 10_000
MAX_BYTES = 4 * 2**20
"""Of one call's rows, as JSON."""

_RECORDED_DATA: Slot[str] = Slot()


class DataCall(calls.Call):
    """Named by family and verb, such as `sql SELECT`. `allow` and `stubs` may also name the family.

    Its output is an object, of which `Rows.fields` gives the part that holds the data.
    """

    def __init__(self, name: str, request: Any, *, system: str, read_only: bool, kind: Kind = Kind.DATA):
        super().__init__(kind, name, request, read_only=read_only, attributes={spanformat.DB_SYSTEM: system})

    def aliases(self) -> tuple[str, ...]:
        return self.name, self.name.partition(" ")[0]

    def can_serve(self, output: Json) -> bool:
        return not (isinstance(output, dict) and spanformat.ROWS_MISSING in output)


class Rows:
    """Rows, documents or values as the application is given them, encoded at once, up to the limits."""

    __slots__ = ("_bytes", "_texts", "always", "count", "missing")

    def __init__(self) -> None:
        self.count = self._bytes = 0
        self._texts: list[bytes] = []
        self.always = False
        """They describe the server, not its data, so `record_rows` does not apply."""
        self.missing = ""
        """Why not all of them are kept. No more are taken once it is set."""

    def add(self, rows: list[Any]) -> None:
        """A row that is a dict is masked by its keys."""
        if rows and not (self.missing or self.always or keeps_rows()):
            self.missing = "Rows are not recorded: record_rows is off."
        start, size = 0, 128
        while start < len(rows) and not self.missing:
            batch = rows[start : start + min(size, MAX_ROWS - self.count)]
            text = values.dumps(batch) if batch else b""
            if text.startswith(b"[") and self._bytes + len(text) <= MAX_BYTES:
                self._texts.append(text[1:-1])
                self._bytes += len(text)
                self.count += len(batch)
                start += len(batch)
            elif len(batch) > 1:
                size = len(batch) // 4 or 1
            else:
                limits = f"{MAX_ROWS:,} rows or {MAX_BYTES >> 20} MB"
                self.missing = f"Cut after {self.count:,} rows: a result is recorded up to {limits}."

    def fields(self) -> dict[str, Any]:
        """For an output that is handed to the step as `Encoded`."""
        rows = {"rows": _json(b"[%b]" % b",".join(self._texts))}
        return {**rows, spanformat.ROWS_MISSING: self.missing} if self.missing else rows

    def only(self) -> Json:
        """The one row that was added."""
        return _json(self._texts[0])


def _json(text: bytes) -> Json:
    return orjson.loads(text) if this_process.replay else orjson.Fragment(text)


def keeps_rows() -> bool:
    """What was left out of a run is left out of its replays too."""
    session = this_process.replay
    return settings.current().record_rows and not (session and recorded_data(session) == "calls")


def recorded_data(session: Session) -> str:
    """What the recording holds of data calls: `rows`, `calls`, or nothing if it is older than they are."""
    if _RECORDED_DATA not in session.slots:
        run = session.recording
        session.slots[_RECORDED_DATA] = (
            run.detail(run.root).attributes.get(spanformat.DATA, "") if run else "rows"
        )
    return session.slots[_RECORDED_DATA]
