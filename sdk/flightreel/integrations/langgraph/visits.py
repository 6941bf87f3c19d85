"""Which recorded step a live one stands for, across the pauses and resumes of a thread."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Iterable

from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import Kind, Status
from flightreel.integrations.langgraph.writes import CALL_KEY
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step

Visit = list[Step]
"""One turn of a node: an attempt for each time that it paused, and then the one that ended it."""

Address = tuple[tuple[Kind, str, str | None], ...]


class History:
    def __init__(self, recording: RecordedRun) -> None:
        self.recording = recording
        self._named: dict[tuple[str, str], list[Step]] = {}

    def attempts(self, step: Step) -> Visit:
        """The step, and each later one that took it up again after a pause."""
        found = [step]
        while found[-1].status is Status.PAUSED:
            same = self._by_address[self._address(step)]
            later = next((each for each in same if each.start_ns > found[-1].start_ns), None)
            if later is None:
                break
            found.append(later)
        return found

    def nodes_of(self, step: Step) -> list[Step]:
        below = (child for attempt in self.attempts(step) for child in self.recording.children(attempt))
        return [child for child in below if child.kind is Kind.NODE]

    def calls_named(self, step: Step, name: str) -> list[Step]:
        if (step.id, name) not in self._named:
            self._named[step.id, name] = [node for node in self.nodes_of(step) if node.name == name]
        return self._named[step.id, name]

    def _address(self, step: Step) -> Address:
        # A call's key stands for its request, which a person may have changed during the pause.
        path = self.recording.path(step)
        return tuple(
            (each.kind, each.name, each.key if each.kind is not Kind.TOOL else None) for each in path
        )

    @cached_property
    def _by_address(self) -> dict[Address, list[Step]]:
        found = defaultdict(list)
        for step in self.recording.with_continuations():
            if step.kind in (Kind.GRAPH, Kind.NODE):
                found[self._address(step)].append(step)
        return found


class Visits:
    """Recorded nodes, each handed out once and in order. Supersteps may shift, so they do not count."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, str | None], deque[Visit]] = defaultdict(deque)
        for step in steps:
            visits = self._waiting[step.name, step.key]
            is_call = (step.key or "").startswith(CALL_KEY)
            if visits and (is_call or visits[-1][-1].status is Status.PAUSED):
                visits[-1].append(step)
            else:
                visits.append([step])

    def take(self, name: str, key: str | None) -> Visit:
        with self._lock:
            visits = self._waiting.get((name, key))
            return visits.popleft() if visits else []

    def is_next(self, step: Step) -> bool:
        """Whether it is the first attempt of the visit that `take` would give."""
        with self._lock:
            visits = self._waiting.get((step.name, step.key))
            return bool(visits and visits[0][0].id == step.id)


def precedes(step: Step, other: Step | None) -> bool:
    """Whether `step` began before `other` ended, and so cannot have followed from it."""
    return other is not None and (other.end_ns is None or step.start_ns < other.end_ns)
