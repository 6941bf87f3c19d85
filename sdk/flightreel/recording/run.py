"""One run while it is being recorded: turns its steps into frames, on the calling thread."""

from collections.abc import Sequence
from threading import RLock
from time import monotonic_ns
from typing import Any

from flightreel import values
from flightreel.core.spanformat import INCOMPLETE, Kind, Status
from flightreel.recording import clock, frames
from flightreel.recording.cache import ValueCache
from flightreel.recording.exporter import Exporter
from flightreel.recording.frames import Attributes, Event, frame
from flightreel.recording.spool import Journal


class LiveRun:
    """Without a journal, its steps are not recorded."""

    def __init__(
        self,
        run_id: str,
        journal: Journal | None,
        exporter: Exporter | None = None,
        *,
        is_replay: bool = False,
    ) -> None:
        self.id = run_id
        self.journal = journal
        self.root_id = ""
        self.active = True
        """The root step is open."""
        self.closed = False
        """Every step has ended."""
        self.is_replay = is_replay
        self._exporter = exporter
        self._holds = 0
        self._incomplete = False
        self._cache = ValueCache()
        # Re-entrant: the garbage collector can close a generator, and so end its step, at any point.
        self._lock = RLock()
        self._zero = clock.now_ns() - monotonic_ns()

    def now(self) -> int:
        """Never goes back within a run, whatever happens to the system's clock."""
        return self._zero + monotonic_ns()

    def begin(self, resource: Attributes, link: tuple[str, str] | None) -> None:
        self._cache.pending.append(frame(frames.RUN, (self.id, resource, link)))

    def keep(self) -> None:
        """Overrule sampling."""
        if self.journal:
            self.journal.withheld = False

    def hurry(self) -> None:
        if self._exporter:
            self._exporter.hurry()

    def hold(self) -> None:
        with self._lock:
            self._holds += 1

    def release(self) -> None:
        with self._lock:
            self._holds -= 1
            if self._holds or self.closed:
                return
            self.closed, self.active = True, False
            self._cache.clear()
            if journal := self.journal:
                self.journal = None
                journal.close()

    def abandon(self) -> None:
        """In a forked child: the run is the parent's, and its lock may be held by a thread that is gone."""
        self._lock = RLock()
        self.journal, self.closed, self.active = None, True, False

    def write_start(self, facts: tuple[Any, ...], input: Any, entry: Any) -> bool:
        """Whether the step is recorded."""
        with self._lock:
            journal, cache = self.journal, self._cache
            if journal is None:
                if self._exporter and not self.closed:
                    self._exporter.spool.drop()
                return False
            if not journal.has_room():
                if journal.size and not self._incomplete:
                    self._incomplete = True
                    self._write(frame(frames.ANNOTATE, (self.root_id, {INCOMPLETE: True})))
                return False
            cache.trim()
            self._write(
                frame(frames.START, facts, cache.payload(input), cache.payload(entry) if entry else b"")
            )
            return True

    def write_end(self, facts: tuple[Any, ...], output: Any, exit: Any) -> None:
        with self._lock:
            if self.journal:
                cache = self._cache
                self._write(
                    frame(frames.END, facts, cache.payload(output), cache.payload(exit) if exit else b"")
                )

    def write_input(self, step_id: str, input: Any) -> None:
        with self._lock:
            self._write(frame(frames.INPUT, (step_id,), self._cache.payload(input)))

    def write(self, kind: int, *facts: Any) -> None:
        with self._lock:
            self._write(frame(kind, facts))

    def write_copy(
        self,
        step_id: str,
        parent_id: str,
        name: str,
        start_ns: int,
        status: Status,
        attributes: Attributes,
        events: Sequence[Event],
    ) -> None:
        """A whole step at once, from a span of the host's that is already masked."""
        with self._lock:
            if self.journal and self.journal.has_room():
                self._write(
                    frame(frames.START, (step_id, parent_id, Kind.OTHER, name, start_ns, attributes))
                    + frame(frames.END, (step_id, status, self.now(), None, events))
                )

    def _write(self, last: bytes) -> None:
        if self.journal is None:
            return
        cache = self._cache
        if cache.pending:
            pending, cache.pending = cache.pending, []
            last = b"".join((*pending, last))
        self.journal.write(last)
        if self.is_replay:
            self.hurry()


def masked(attributes: Attributes | None) -> Attributes | None:
    """Our own attributes hold no text of the application's, or are masked where they are made."""
    return attributes and {
        key: values.mask_text(value)
        if isinstance(value, str) and not key.startswith("flightreel.")
        else value
        for key, value in attributes.items()
    }
