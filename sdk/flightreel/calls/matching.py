"""Finds the recorded call that a replay's call repeats, or the nearest to it."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from flightreel import values
from flightreel.calls.active import ANY_CODE, ENTRY_CODE, ENTRY_STATE, ActiveCall
from flightreel.calls.call import Call
from flightreel.calls.probe import CODE_CHANGED, NO_SUCH_CALL, Match, Probe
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
from flightreel.values.diff import diff
from flightreel.values.stable import Window, stable, volatile

_Family = tuple[Kind, str]
"""The calls of one kind and name."""
_MOST_AHEAD = 200
_CALLS: Slot[RecordedCalls] = Slot()
BY_TURN: Slot[bool] = Slot()
"""On a step that runs again only to reach the chosen one: its model answers as recorded, turn by turn."""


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
        self._by_name: dict[_Family, list[Step]] = defaultdict(list)
        self._by_caller: dict[tuple[_Family, str | None], list[Step]] = defaultdict(list)
        self._used_up: dict[tuple[_Family, str, bool], int] = {}
        """How many of a caller's first calls need not be looked at again."""
        self._codes: dict[_Family, set[str | None]] = {}
        self._calls = [step for step in recording.with_continuations() if step.kind in CALL_KINDS]
        self._unread = {step.id: at for at, step in enumerate(self._calls)}
        for step in self._calls:
            family = self._family(step.kind, step.name)
            self._by_name[family].append(step)
            self._by_caller[family, step.parent_id].append(step)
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
                self._used_up.clear()
            probe = Probe(call, match, entry.get(ENTRY_CODE), self._windows(), self._data)
            if not (
                self._take_by_turn(probe, active) or self._take_own(probe, active, entry.get(ENTRY_CODE))
            ):
                own, later, earlier = self._candidates(active)
                if not self._borrow(probe, own, later, earlier):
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

    def _take_by_turn(self, probe: Probe, active: ActiveCall) -> bool:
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

    def _take_own(self, probe: Probe, active: ActiveCall, code: str | None) -> bool:
        """The usual case, which must not cost more in a longer run: the caller made this call then too."""
        family = self._family(active.call.kind, active.call.name)
        following = next(map(self._read_ahead, self._own(family, active, paired=False)), None)
        if following and self._is_all_changed(family, following, code) and probe.repeats(following):
            probe.match.recorded, probe.match.obstacle = following, CODE_CHANGED
            return True
        if found := probe.first_equal(self._loaded(self._own(family, active, paired=True))):
            self._served.add(found.id)
        return found is not None

    def _read_ahead(self, step: Step) -> StepDetail:
        """The calls after it come with it, as many as have been read so far: each fetch is a request."""
        if (at := self._unread.get(step.id)) is not None:
            batch = self._calls[at : at + min(len(self._calls) - len(self._unread) + 2, _MOST_AHEAD)]
            for each in self._recording.details(batch):
                self._unread.pop(each.id, None)
        return self._recording.detail(step)

    def _own(self, family: _Family, active: ActiveCall, *, paired: bool) -> Iterator[Step]:
        """The unserved calls of the step that the caller stands for, with or without the `paired` ones."""
        if not (caller := active.parent.recorded):
            return iter(())
        steps, taken = self._by_caller.get((family, caller.id), []), self._served if paired else self._paired
        first = self._used_up.get((family, caller.id, paired), 0)
        while first < len(steps) and steps[first].id in taken:
            first += 1
        self._used_up[family, caller.id, paired] = first
        rest = (steps[at] for at in range(first, len(steps)))
        return (step for step in rest if step.id not in taken and step.id not in active.call.earlier)

    def _is_all_changed(self, family: _Family, one: StepDetail, code: str | None) -> bool:
        """Whether no call of the family ran today's code, so that none can be served."""
        if one.entry.get(ENTRY_CODE) in (code, ANY_CODE):
            return False
        if family not in self._codes:
            self._codes[family] = {step.entry.get(ENTRY_CODE) for step in self._loaded(self._by_name[family])}
        return self._codes[family].isdisjoint((code, ANY_CODE))

    def _borrow(self, probe: Probe, own: list[Step], later: list[Step], earlier: list[Step]) -> bool:
        free = [step for step in later if step.id not in self._served and step.id not in self._lent]
        found = probe.first_equal(self._loaded(free))
        # A call that has used up its answers from here on must not be handed a stale one.
        if not found and not any(map(probe.repeats, self._loaded(own + later))):
            free = [step for step in earlier if step.id not in self._served and step.id not in self._lent]
            found = probe.first_equal(self._loaded([step for step in free if step.status is Status.OK]))
        if found:
            self._lent.add(found.id)
        return found is not None

    def _take_nearest(
        self, probe: Probe, active: ActiveCall, own: list[Step], later: list[Step], earlier: list[Step]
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

    def _loaded(self, steps: Iterable[Step]) -> Iterator[StepDetail]:
        """The first is usually the one, so payloads come in growing batches."""
        pending, size = iter(steps), 2
        while batch := list(islice(pending, size)):
            yield from self._recording.details(batch)
            size *= 8

    def _family(self, kind: Kind, name: str) -> _Family:
        return kind, str(stable(name, keep=(), windows=self._windows()))

    def _windows(self) -> list[Window]:
        """The times that the replay's clock has shown."""
        start, end = self._recording.window
        windows = [(start, max(end, clock.latest()))]
        if this_process.import_read_clock:
            windows.append(import_window(self._recording.detail(self._recording.root)))
        return windows
