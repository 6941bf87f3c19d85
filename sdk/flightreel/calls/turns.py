"""Served calls that were under way together end in their recorded order."""

from __future__ import annotations

import bisect
import threading
from collections.abc import Iterator
from concurrent.futures import Future

from flightreel.core.slots import Slot
from flightreel.core.spanformat import CALL_KINDS, Status
from flightreel.debugging.drive import Until, Waits
from flightreel.replay.session import Session
from flightreel.schema.runs import Step

_TURNS: Slot[Turns] = Slot()
_PATIENCE = 0.5
"""Seconds to wait for a call that today's code may never make."""
_MOST_ABSENT = 3
_HEAD_START = 0.01
"""At most this many seconds for the caller of the earlier call to act on its result."""


class Turn:
    def __init__(self, turns: Turns, recorded: Step) -> None:
        self._turns, self.recorded = turns, recorded
        self.begun: Future[None] = Future()
        self.ended: Future[None] = Future()
        self._waited = False

    def wait(self) -> Waits[None]:
        """For the call that ended last before this one did. That one waits for those before it."""
        if self._waited:
            return
        self._waited, turns, recorded = True, self._turns, self.recorded
        for earlier in turns.before(recorded):
            if not earlier.begun.done() and earlier not in turns.absent and len(turns.absent) < _MOST_ABSENT:
                yield Until(_PATIENCE, earlier.begun)
                if not earlier.begun.done():
                    turns.absent.add(earlier)
            if earlier.begun.done():
                yield Until(max(_seconds(recorded.start_ns, recorded.end_ns), 4 * _PATIENCE), earlier.ended)
                yield Until(min(_seconds(earlier.recorded.end_ns, recorded.end_ns), _HEAD_START))
                return

    def begin(self) -> None:
        self._settle(self.begun)

    def done(self) -> None:
        self._settle(self.ended)

    def _settle(self, moment: Future[None]) -> None:
        with self._turns.lock:
            if not moment.done():
                moment.set_result(None)


class Turns:
    def __init__(self, session: Session) -> None:
        assert session.recording
        self._session, self._recording = session, session.recording
        calls = (step for step in session.recording.steps if step.kind in CALL_KINDS and step.end_ns)
        self._by_end = sorted(calls, key=_end)
        self._turns: dict[str, Turn] = {}
        self.absent: set[Turn] = set()
        self.lock = threading.Lock()

    @classmethod
    def of(cls, session: Session) -> Turns:
        return session.slots.get(_TURNS) or session.slots.setdefault(_TURNS, cls(session))

    def turn(self, recorded: Step) -> Turn:
        return self._turns.get(recorded.id) or self._turns.setdefault(recorded.id, Turn(self, recorded))

    def before(self, recorded: Step) -> Iterator[Turn]:
        """The calls that ended while this one was under way, latest first."""
        for at in reversed(range(bisect.bisect_left(self._by_end, _end(recorded), key=_end))):
            other = self._by_end[at]
            if _end(other) <= recorded.start_ns:
                return
            if other.status is not Status.PAUSED and self._runs_beside(other, recorded):
                yield self.turn(other)

    def _runs_beside(self, other: Step, recorded: Step) -> bool:
        """Whether a replay makes it too: it is not in a call that is served whole, or before the start."""
        session = self._session
        if other.parent_id == recorded.parent_id or other.id in self._turns:
            return recorded not in self._recording.path(other)
        around = self._recording.path(other)[:-1]
        if any(
            step.kind in CALL_KINDS and step not in self._recording.path(recorded)[:-1] for step in around
        ):
            return False
        assert session.target
        follows = session.request.scope != "node" and around[-1].start_ns >= _end(session.target)
        return follows or any(map(session.is_target, around))


def _end(step: Step) -> int:
    return step.end_ns or 0


def _seconds(start_ns: int | None, end_ns: int | None) -> float:
    return max((end_ns or 0) - (start_ns or 0), 0) / 1e9
