"""Finds the recorded call that a replay's call repeats, or the nearest to it."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from flightreel import values
from flightreel.calls import fresh_ids, method_hashes
from flightreel.calls.active import ANY_CODE, ENTRY_CODE, ENTRY_METHODS, ENTRY_STATE, ActiveCall
from flightreel.calls.call import Call
from flightreel.core import spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Status
from flightreel.debugging.state import this_process
from flightreel.recording import LiveStep
from flightreel.replay import clock
from flightreel.replay.session import Session
from flightreel.schema.import_time import import_window
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Caveat
from flightreel.schema.runs import Step, StepDetail
from flightreel.values.diff import Change, diff
from flightreel.values.stable import UUID, Window, stable, volatile

_CALLS: Slot[RecordedCalls] = Slot()
BY_TURN: Slot[bool] = Slot()
"""On a step that runs again only to reach the chosen one: its model answers as recorded, turn by turn."""
NO_SUCH_CALL = "The recording has no such call."
CODE_CHANGED = "Its code has changed since the recording."

_INCOMPLETE = "The recording lacks part of its result."
_SHOWN_CHANGES = 3
_SHOWN_CHARACTERS = 60


@dataclass(slots=True)
class Match:
    request: Json
    """The new call's request, encoded."""
    state: Json
    recorded: StepDetail | None = None
    equal: bool = False
    changes: list[Change] = field(default_factory=list)
    obstacle: str = ""
    """Why an equal request is not served all the same."""
    by_turn: bool = False
    """It counts as equal whatever it asks."""

    def explain(self) -> str:
        """Why the recording does not answer the call."""
        if self.recorded is None:
            return self.obstacle or NO_SUCH_CALL
        return self.explain_changes() if self.changes else self.obstacle

    def explain_changes(self) -> str:
        shown = "; ".join(map(_describe, self.changes[:_SHOWN_CHANGES]))
        more = len(self.changes) - _SHOWN_CHANGES
        return f"It differs from the recorded call: {shown}{f'; and {more} more' if more > 0 else ''}."

    def offer(self) -> str:
        """The nearest recorded reply, and how to get it."""
        if self.recorded is None or self.recorded.state.output is None:
            return ""
        reply = values.untagged(self.recorded.state.output)
        said = reply.get("content") or reply.get("tool_calls") if isinstance(reply, dict) else None
        return f"To get the recorded reply, {_preview(said or reply)}, pass --stub {self.recorded.id}=null."


class RecordedCalls:
    """The recorded calls of one replay. Each is served at most once."""

    def __init__(self, session: Session, recording: RecordedRun) -> None:
        self._session = session
        self._recording = recording
        self._lock = threading.RLock()
        self._served: set[str] = set()
        self._lent: set[str] = set()
        """Served to another step than their own, which may still come for them."""
        self._paired: set[str] = set()
        self._data: set[str] = set()
        """Times that came from state or an edit. Unlike readings of the clock, they must match exactly."""
        self.interrupted: tuple[str, Json] | None = None
        """The chosen call's name and request, while it waits to be made again after an interrupt."""
        self.offers: dict[str, Caveat] = {}
        """By recorded call: the miss that offers its reply."""
        self._by_name: dict[tuple[Kind, str], list[Step]] = defaultdict(list)
        for step in recording.with_continuations():
            if step.kind in CALL_KINDS:
                self._by_name[self._family(step.kind, step.name)].append(step)
        for step in recording.details(session.path):
            self.learn([step.state.input, step.entry])
        self.learn([session.request.input, session.request.output, session.request.stubs])

    @classmethod
    def of(cls, session: Session) -> RecordedCalls | None:
        if session.recording and _CALLS not in session.slots:
            session.slots.setdefault(_CALLS, cls(session, session.recording))
        return session.slots.get(_CALLS)

    def withdraw_offer(self, recorded: Step) -> None:
        """The call that it answers has come after all, so the one that missed is a new one."""
        if miss := self.offers.pop(recorded.id, None):
            miss.detail, miss.advice = NO_SUCH_CALL, ""

    def learn(self, data: Json) -> None:
        self._data.update(volatile(data))

    def find(self, active: ActiveCall, instead_of: Match | None = None) -> Match:
        """Pair the call with a recorded one. After an edit, `instead_of` is its earlier pairing."""
        call, entry = active.call, active.entry()
        match = Match(values.encode(call.request), values.encode(entry.get(ENTRY_STATE)))
        with self._lock:
            if instead_of and instead_of.recorded:
                for taken in (self._served, self._lent, self._paired):
                    taken.discard(instead_of.recorded.id)
            own, later, earlier = self._candidates(active)
            probe = _Probe(call, match, entry.get(ENTRY_CODE), self._windows(), self._data)
            if not (self._take_by_turn(probe, active) or self._take_equal(probe, own, later, earlier)):
                self._take_nearest(probe, active, own, later, earlier)
            if match.recorded:
                self._paired.add(match.recorded.id)
        return match

    def explain(self, then: Json, now: Json) -> str:
        """How a part of a request differs from the recorded one, apart from times and ids of its own."""
        then, now = (stable(each, keep=(), windows=self._windows()) for each in (then, now))
        return "" if then == now else Match(now, None, changes=diff(then, now)).explain_changes()

    def ever_paused(self, call: Call) -> bool:
        family = self._by_name.get(self._family(call.kind, call.name), [])
        return any(step.status is Status.PAUSED for step in family)

    def _take_by_turn(self, probe: _Probe, active: ActiveCall) -> bool:
        caller, target = active.parent, self._session.target
        if self._session.reached or active.call.kind is not Kind.MODEL or BY_TURN not in caller.slots:
            return False
        steps = self._recording.children(caller.recorded) if caller.recorded else []
        turns = [step for step in steps if step.kind is Kind.MODEL and step.id not in self._paired]
        if not (turns and target and turns[0].end_ns and turns[0].end_ns <= target.start_ns):
            return False
        # Calls that were under way together have no turns.
        if any(other.start_ns < turns[0].end_ns for other in turns[1:2]):
            return False
        if probe.obstacle(turn := self._recording.detail(turns[0])):
            return False
        self._served.add(turn.id)
        probe.match.recorded, probe.match.equal, probe.match.by_turn = turn, True, True
        return True

    def _take_equal(self, probe: _Probe, own: list[Step], later: list[Step], earlier: list[Step]) -> bool:
        free = [step for step in own if step.id not in self._served]
        if found := probe.first_equal(self._loaded(free)):
            self._served.add(found.id)
            return True
        free = [step for step in later if step.id not in self._served and step.id not in self._lent]
        found = probe.first_equal(self._loaded(free))
        # A call that has used up its answers from here on must not be handed a stale one.
        if not found and not any(map(probe.repeats, self._loaded(own + later))):
            free = [step for step in earlier if step.id not in self._served | self._lent]
            found = probe.first_equal(self._loaded([step for step in free if step.status is Status.OK]))
        if found:
            self._lent.add(found.id)
        return found is not None

    def _take_nearest(
        self, probe: _Probe, active: ActiveCall, own: list[Step], later: list[Step], earlier: list[Step]
    ) -> None:
        siblings = self._recording.children(active.parent.recorded) if active.parent.recorded else []
        # Today's code may use another model, or another address.
        renamed = [step for step in siblings if step.kind is active.call.kind is not Kind.TOOL]
        renamed = [step for step in renamed if step.id not in active.call.earlier]
        if active.call.kind is not Kind.TOOL:  # a tool is the same code wherever it is called
            later, earlier = (
                [step for step in steps if self._is_from_here(step, active)] for steps in (later, earlier)
            )
        for group in (own, renamed, later, earlier):
            if free := [step for step in group if step.id not in self._paired]:
                break
        else:
            free = [*own, *later, *earlier][:1]
        if not free:
            return
        options = [(probe.changes(step), step) for step in self._loaded(free)]
        if any(map(self._leads_to_target, free)) and all(changes for changes, _ in options):
            options = options[:1]  # the chosen call is known by its turn, however much it has changed
        match = probe.match
        match.changes, match.recorded = min(options, key=lambda option: len(option[0]))
        match.obstacle = probe.obstacle(match.recorded) or "Its recorded answers are used up."

    def _is_from_here(self, step: Step, active: ActiveCall) -> bool:
        """Whether another visit of the calling node or tool made it."""
        path = self._recording.path(step)
        return step.id in active.call.earlier or (len(path) > 1 and path[-2].name == active.parent.name)

    def _leads_to_target(self, step: Step) -> bool:
        return self._session.is_target(step) or self._session.encloses_target(step)

    def _candidates(self, active: ActiveCall) -> tuple[list[Step], list[Step], list[Step]]:
        """The calls of the step that the caller stands for; those after it; those before, latest first."""
        family = self._by_name.get(self._family(active.call.kind, active.call.name), [])
        caller = active.parent.recorded
        since = self._position(active.parent)
        behind = [step for step in reversed(family) if step.id in active.call.earlier]
        family = [step for step in family if step.id not in active.call.earlier] if behind else family
        own = [step for step in family if caller and step.parent_id == caller.id]
        others = [step for step in family if not caller or step.parent_id != caller.id]
        others = [step for step in others if not self._leads_to_target(step)]
        later = [step for step in others if step.start_ns >= since]
        return own, later, behind + [step for step in reversed(others) if step.start_ns < since]

    def _position(self, caller: LiveStep | None) -> int:
        assert self._session.target
        floor = self._session.target.start_ns if self._session.reached else 0
        if caller and caller.recorded:
            return caller.recorded.start_ns
        while caller and not caller.recorded:
            caller = caller.parent
        return max(floor, caller.recorded.start_ns if caller and caller.recorded else 0)

    def _loaded(self, steps: Sequence[Step]) -> Iterator[StepDetail]:
        """The first is usually the one, so payloads come in growing batches."""
        start, size = 0, 2
        while start < len(steps):
            yield from self._recording.details(steps[start : start + size])
            start, size = start + size, size * 8

    def _family(self, kind: Kind, name: str) -> tuple[Kind, str]:
        return kind, str(stable(name, keep=(), windows=self._windows()))

    def _windows(self) -> list[Window]:
        """The times that the replay's clock has shown."""
        start, end = self._recording.window
        windows = [(start, max(end, clock.latest()))]
        if this_process.import_read_clock:
            windows.append(import_window(self._recording.detail(self._recording.root)))
        return windows


class _Probe:
    """One new call, held against recorded ones."""

    def __init__(
        self, call: Call, match: Match, code: str | None, windows: list[Window], data: set[str]
    ) -> None:
        self.match = match
        self._call, self._code, self._windows = call, code, windows
        self._exact = self._subject(match.request, match.state)
        self._all = frozenset(volatile(self._exact))
        self._keep = {
            text
            for text in self._all
            if (text not in fresh_ids.made if UUID.fullmatch(text) else text in data)
        }
        self._stable = self._stabilised(self._exact)

    def first_equal(self, steps: Iterator[StepDetail]) -> StepDetail | None:
        """Calls that differ only in their ids may have raced, so one with the very same ids wins."""
        found = None
        for step in steps:
            if found and step.parent_id != found.parent_id:
                break
            if self.repeats(step) and not self.obstacle(step):
                found = found or step
                if self._all <= volatile(self._subject_of(step)):
                    found = step
                    break
        if found:
            self.match.recorded, self.match.equal = found, True
        return found

    def repeats(self, step: StepDetail) -> bool:
        return bool(self._stabilised(self._subject_of(step)) == self._stable)

    def changes(self, step: StepDetail) -> list[Change]:
        return diff(self._stabilised(self._subject_of(step)), self._stable)

    def obstacle(self, step: StepDetail) -> str:
        code, methods = step.entry.get(ENTRY_CODE), step.entry.get(ENTRY_METHODS, {})
        if code != ANY_CODE and (code != self._code or method_hashes.have_changed(methods)):
            return CODE_CHANGED
        if spanformat.EXIT_EXCEPTION in step.exit or step.status is Status.PAUSED:
            return ""
        if step.status is Status.CANCELLED and self._call.awaited:  # it may time out again
            return "" if step.state.output is None or self._call.can_serve(step.state.output) else _INCOMPLETE
        # The application may have stopped reading a stream once it had what it wanted.
        abandoned = step.status is Status.CANCELLED and self._call.streamed
        if step.status is not Status.OK and not (
            (abandoned or step.status is Status.FAILED) and step.state.output is not None
        ):
            return "The recorded call never finished."
        return "" if self._call.can_serve(step.state.output) else _INCOMPLETE

    def _stabilised(self, subject: Json) -> Json:
        return stable(subject, keep=self._keep, windows=self._windows)

    def _subject_of(self, step: StepDetail) -> Json:
        return self._subject(step.state.input, step.entry.get(ENTRY_STATE))

    def _subject(self, request: Json, state: Json) -> Json:
        request = self._call.comparable(request)
        return request if state is None else {"request": request, ENTRY_STATE: state}


def _preview(value: Any, start: int = 0) -> str:
    text = orjson.dumps(values.untagged(value)).decode()
    shown = text[start : start + _SHOWN_CHARACTERS]
    return f"{'…' if start else ''}{shown}{'…' if len(text) > start + _SHOWN_CHARACTERS else ''}"


def _describe(change: Change) -> str:
    before, after = change.before, change.after
    start = 0
    if isinstance(before, str) and isinstance(after, str) and len(after) > _SHOWN_CHARACTERS:
        same = next(
            (at for at, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1), None
        )
        start = max(0, (min(len(before), len(after)) if same is None else same) - _SHOWN_CHARACTERS // 3)
    return f"{change.path or 'the request'} was {_preview(before, start)}, now {_preview(after, start)}"
