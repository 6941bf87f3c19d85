"""What this process remembers of runs that are still arriving. All of it can be forgotten at any time."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, func, select

from flightreel_collector.ingestion.tally import StepFacts, Tally
from flightreel_collector.storage.frames import Chain
from flightreel_collector.storage.tables import frames, large_values, steps
from flightreel_collector.storage.words import NewStrings

_BUDGET_BYTES = 48 << 20
_MAX_SEEN_BYTES = 8 << 20
_BYTES_PER_STEP = 700
_BYTES_PER_STRING = 250
ENDING_BYTES = 8
"""A frame ends with the checksum of its content, which tells it from another of the same number."""
_ENDING = func.substr(frames.c.data, func.length(frames.c.data) - (ENDING_BYTES - 1))


@dataclass(slots=True)
class RunMemory:
    created_ns: int
    """Tells a run from one with the same id that was deleted."""
    version: int = 0
    seen_ns: int = 0
    """Tells a version from one with the same number that a failover or a restore has undone."""
    next_frame: int = 0
    last_ending: bytes = b""
    tally: Tally = field(default_factory=Tally)
    chain: Chain = field(default_factory=Chain)
    value_hashes: set[str] = field(default_factory=set)
    strings: NewStrings = field(default_factory=NewStrings)
    seen_bytes: int = 0

    def is_undone(self, connection: Connection, run_id: str) -> bool:
        """Whether the database has lost a frame that this process knows of."""
        return self.next_frame > 0 and self._stored_ending(connection, run_id) != self.last_ending

    def catch_up(self, connection: Connection, run_id: str) -> None:
        """Reads what other collectors have stored, or this one before it forgot."""
        rows = select(steps).where(steps.c.run_id == run_id, steps.c.frame >= self.next_frame)
        for row in connection.execute(rows):
            self.tally.add(StepFacts(*row))
        self.tally.settle_tokens()
        hashes = select(large_values.c.hash).where(large_values.c.run_id == run_id)
        self.value_hashes.update(connection.scalars(hashes))
        last = connection.scalar(select(func.max(frames.c.number)).where(frames.c.run_id == run_id))
        self.next_frame = 0 if last is None else last + 1
        self.last_ending = self._stored_ending(connection, run_id)

    def _stored_ending(self, connection: Connection, run_id: str) -> bytes:
        last = select(_ENDING).where(frames.c.run_id == run_id, frames.c.number == self.next_frame - 1)
        return connection.scalar(last) or b""

    def note_indexed(self, strings: int, characters: int) -> None:
        self.seen_bytes += _BYTES_PER_STRING * strings + 3 * characters
        if self.seen_bytes > _MAX_SEEN_BYTES:
            self.strings, self.seen_bytes = NewStrings(), 0

    @property
    def size(self) -> int:
        return 2000 + 2 * len(self.chain.base) + self.seen_bytes + _BYTES_PER_STEP * len(self.tally.steps)


class Memory:
    """A run is taken out while a transaction changes it, and put back only if that commits."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: dict[str, RunMemory] = {}
        self._size = 0

    def take(self, connection: Connection, row: Mapping[str, Any]) -> RunMemory:
        """Up to date with the run's row, which the caller has just locked and given its next version."""
        run_id = row["id"]
        with self._lock:
            run = self._remove(run_id)
        if run is None or run.created_ns != row["created_ns"]:
            run = RunMemory(row["created_ns"])
        if (run.version + 1, run.seen_ns) != (row["version"], row["seen_ns"]):
            if run.is_undone(connection, run_id):
                run = RunMemory(row["created_ns"])
            run.catch_up(connection, run_id)
        run.version = row["version"]
        return run

    def put(self, run_id: str, run: RunMemory) -> None:
        with self._lock:
            self._remove(run_id)
            self._runs[run_id] = run
            self._size += run.size
            while self._size > _BUDGET_BYTES and len(self._runs) > 1:
                self._remove(next(iter(self._runs)))

    def _remove(self, run_id: str) -> RunMemory | None:
        if found := self._runs.pop(run_id, None):
            self._size -= found.size
        return found
