"""The nodes that one recorded step called, and which of them each call in a replay repeats."""

import hashlib
import threading
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.lazy import cached_property
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.plain.execution import CODE, FROM_TOP
from flightreel.integrations.plain.function import INTEGRATION, Function
from flightreel.recording import LiveStep
from flightreel.replay.session import Session
from flightreel.schema.runs import StepDetail
from flightreel.values.diff import Change, diff, same
from flightreel.values.reading import Visited
from flightreel.values.stable import stable, volatile

_SIBLINGS: Slot["Siblings"] = Slot()
_lock = threading.Lock()


@dataclass
class Match:
    recorded: StepDetail | None
    changes: list[Change]
    """How today's arguments differ from the recorded ones."""


def ended_before(step: StepDetail, other: StepDetail) -> bool:
    return step.end_ns is not None and step.end_ns <= other.start_ns


class Siblings:
    def __init__(self, session: Session, parent: LiveStep) -> None:
        recording = session.recording
        assert recording and parent.recorded
        self._window = recording.window
        children = [
            step for step in recording.children(parent.recorded) if step.kind in (Kind.NODE, Kind.GRAPH)
        ]
        details = recording.details(children)
        self._steps = [
            step
            for step in details
            if step.attributes.get(spanformat.INTEGRATION) == INTEGRATION or FROM_TOP in step.attributes
        ]
        toward = session.toward_target(parent.recorded)
        self.goal = recording.detail(toward) if toward else None
        """The child that is or encloses the chosen step. It may be a call, or a framework's graph."""
        self.goal_lane: object = None
        self._data = volatile(
            [step.state.input for step in recording.details(recording.path(parent.recorded))]
        )
        """Ids and times that came in as data. Unlike fresh ones, they must match."""
        self._visited: Visited = {}
        self._claimed: set[str] = set()
        self._queues: dict[tuple[object, ...], deque[StepDetail]] = defaultdict(deque)
        self._texts: dict[str, str] = {}
        self._loosened = False
        for step in self._steps:
            self._queues[step.name, _digest(step.state.input)].append(step)
            self._queues[step.name,].append(step)
            if self.goal and ended_before(self.goal, step):
                self._queues[step.name, "later"].append(step)
        self._inline = deque(step for step in self._steps if CODE not in step.entry)

    @classmethod
    def of(cls, session: Session, parent: LiveStep) -> "Siblings | None":
        with _lock:
            if parent.recorded and session.recording and _SIBLINGS not in parent.slots:
                parent.slots[_SIBLINGS] = cls(session, parent)
        return parent.slots.get(_SIBLINGS)

    def _keys(self, name: str, arguments: Json, *, reached: bool) -> Iterator[tuple[object, ...]]:
        """From the best match to the loosest: the same arguments, the same but for ids and times, any."""
        yield name, _digest(arguments)
        if not self._loosened:
            self._loosened = True
            for step in self._steps:
                self._queues[self._loose_key(step.name, step.state.input)].append(step)
        yield self._loose_key(name, arguments)
        if reached:  # a changed call after the chosen step must not take the place of one that ran beside it
            yield name, "later"
        yield (name,)

    def _loose_key(self, name: str, arguments: Json) -> tuple[object, ...]:
        return name, "loose", _digest(stable(arguments, self._window, (), known=self._texts))

    def claim(self, function: Function, arguments: Json, *, reached: bool) -> Match:
        keys = self._keys(function.name, arguments, reached=reached)
        with _lock:
            recorded = next(filter(None, (self._first_free(self._queues.get(key)) for key in keys)), None)
            if recorded is None:
                return Match(None, [])
            self._claimed.add(recorded.id)
            is_same = same(recorded.state.input, arguments)
            keep = set() if is_same else volatile(arguments) & self._data
            self._data |= volatile(recorded.state.output, self._visited)
        if is_same:
            return Match(recorded, [])
        return Match(
            recorded, diff(*(stable(json, self._window, keep) for json in (recorded.state.input, arguments)))
        )

    def _first_free(self, queue: deque[StepDetail] | None) -> StepDetail | None:
        while queue and queue[0].id in self._claimed:
            queue.popleft()
        return queue[0] if queue else None

    def skipped_before(self, step: StepDetail) -> StepDetail | None:
        """A node that its parent had itself called and finished by then, and today has not."""
        with _lock:
            first = self._first_free(self._inline)
        return first if first and ended_before(first, step) else None

    def began_beside_another(self, step: StepDetail) -> bool:
        return any(each.start_ns < step.start_ns and not ended_before(each, step) for each in self._steps)

    def never_called(self) -> StepDetail | None:
        """Once the parent has ended: a node before the goal, in any thread or task, that nothing repeated."""
        goal = self.goal
        return next(
            (
                step
                for step in self._steps
                if goal and step.id not in self._claimed and ended_before(step, goal)
            ),
            None,
        )

    @cached_property
    def _turns(self) -> dict[str, tuple[StepDetail, threading.Event]]:
        return {step.id: (step, threading.Event()) for step in self._steps}

    @cached_property
    def _previous(self) -> dict[str, StepDetail]:
        goal = self.goal
        early = [step for step in self._steps if goal and CODE in step.entry and ended_before(step, goal)]
        early.sort(key=lambda step: step.end_ns or 0)
        return {step.id: ahead for ahead, step in pairwise(early) if not ended_before(ahead, step)}

    def ahead_of(self, step: StepDetail) -> threading.Event | None:
        """Set once the node has ended that ran beside `step` and finished just before it."""
        with _lock:
            ahead = self._previous.get(step.id)
            return self._turns[ahead.id][1] if ahead else None

    def overtook(self, step: StepDetail) -> threading.Event | None:
        """Like `ahead_of`, for a node that runs, wherever the chosen step is."""
        by_end = self._by_end
        at = bisect_left(by_end, _end(step), key=_end)
        with _lock:
            return self._turns[by_end[at - 1].id][1] if at and _end(by_end[at - 1]) > step.start_ns else None

    @cached_property
    def _by_end(self) -> list[StepDetail]:
        return sorted((step for step in self._steps if step.end_ns), key=_end)

    def ended(self, step: StepDetail) -> None:
        with _lock:
            self._turns[step.id][1].set()


def _end(step: StepDetail) -> int:
    return step.end_ns or 0


def _digest(json: Json) -> bytes:
    return hashlib.sha256(orjson.dumps(json, option=orjson.OPT_SORT_KEYS)).digest()


def describe(change: Change) -> str:
    before, after = (
        orjson.dumps(values.untagged(json)).decode()[:80] for json in (change.before, change.after)
    )
    before = "absent" if change.kind == "added" else before
    after = "absent" if change.kind == "removed" else after
    return f"{change.path} was {before}, now {after}"
