"""What this process remembers of runs that are still arriving. All of it can be forgotten at any time."""

import threading
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select

from flightreel_collector.ingestion.tally import StepFacts, Tally
from flightreel_collector.storage.frames import Chain
from flightreel_collector.storage.tables import frames, large_values, steps
from flightreel_collector.storage.words import NewStrings

_BUDGET_BYTES = 48 << 20
_MAX_SEEN_BYTES = 8 << 20
_BYTES_PER_STEP = 700
_BYTES_PER_STRING = 250


@dataclass(slots=True)
class RunMemory:
    created_ns: int
    """Tells a run from one with the same id that was deleted."""
    version: int = 0
    next_frame: int = 0
    tally: Tally = field(default_factory=Tally)
    chain: Chain = field(default_factory=Chain)
    value_hashes: set[str] = field(default_factory=set)
    strings: NewStrings = field(default_factory=NewStrings)
    seen_bytes: int = 0

    def catch_up(self, connection: Connection, run_id: str, version: int) -> None:
        """Reads what other collectors stored before `version`, or this one before it forgot."""
        known, self.version = self.version, version
        if known == version - 1:
            return
        rows = select(steps).where(steps.c.run_id == run_id, steps.c.frame >= self.next_frame)
        for row in connection.execute(rows):
            self.tally.add(StepFacts(*row))
        self.tally.settle_tokens()
        hashes = select(large_values.c.hash).where(large_values.c.run_id == run_id)
        self.value_hashes.update(connection.scalars(hashes))
        last = connection.scalar(select(func.max(frames.c.number)).where(frames.c.run_id == run_id))
        self.next_frame = 0 if last is None else last + 1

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

    def take(self, run_id: str, created_ns: int) -> RunMemory:
        with self._lock:
            found = self._remove(run_id)
        return found if found and found.created_ns == created_ns else RunMemory(created_ns)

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
