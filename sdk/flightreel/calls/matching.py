"""Finds the recorded call that a replay's call repeats, or the nearest to it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from flightreel import values
from flightreel.calls.active import ANY_CODE, ENTRY_CODE, ENTRY_STATE, ActiveCall
from flightreel.calls.call import Call
from flightreel.calls.catalogue import FEW, Calls, Catalogue, Family
from flightreel.calls.probe import CODE_CHANGED, NO_SUCH_CALL, Match, Probe
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind, Status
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

_Test = Callable[[Step], bool]
_Choice = Callable[["_Search", Calls, _Test | None], Iterator[Step]]
_CALLS: Slot[RecordedCalls] = Slot()
BY_TURN: Slot[bool] = Slot()
"""On a step that runs again only to reach the chosen one: its model answers as recorded, turn by turn."""


class _Search(NamedTuple):
    family: Family
    probe: Probe
    active: ActiveCall

    @property
    def caller(self) -> Step | None:
        """The recorded step that the caller stands for."""
        return self.active.parent.recorded

    def is_ahead(self, step: Step) -> bool:
        """False of the calls that lie behind a caller which was restored midway."""
        return step.id not in self.active.call.earlier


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
        self._catalogue = Catalogue(recording, self._family)
        self._codes: dict[Family, set[str | None]] = {}
        self._paused = {
            self._family(step.kind, step.name)
            for step in self._catalogue.steps
            if step.status is Status.PAUSED
        }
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
                self._catalogue.restore()
            probe = Probe(call, match, entry.get(ENTRY_CODE), self._windows(), self._data)
            search = _Search(self._family(call.kind, call.name), probe, active)
            if not (
                self._take_by_turn(search)
                or self._take_own(search, entry.get(ENTRY_CODE))
                or self._borrow(search)
            ):
                self._take_nearest(search)
            if match.recorded:
                self._paired.add(match.recorded.id)
        return match

    def explain(self, then: Json, now: Json) -> str:
        """How a part of a request differs from the recorded one, apart from times and ids of its own."""
        then, now = (stable(each, keep=(), windows=self._windows()) for each in (then, now))
        return "" if then == now else Match(now, None, changes=diff(then, now)).explain_changes()

    def ever_paused(self, call: Call) -> bool:
        return self._family(call.kind, call.name) in self._paused

    def _take_by_turn(self, search: _Search) -> bool:
        probe, active, target = search.probe, search.active, self._session.target
        if self._session.reached or active.call.kind is not Kind.MODEL or BY_TURN not in active.parent.slots:
            return False
        models = self._catalogue.of_kind(Kind.MODEL, search.caller) if search.caller else None
        turns = list(islice(models.forwards(without=self._is_paired), 2)) if models else []
        if not (turns and target and turns[0].end_ns and turns[0].end_ns <= target.start_ns):
            return False
        # Calls that were under way together have no turns.
        if any(other.start_ns < turns[0].end_ns for other in turns[1:]):
            return False
        if probe.obstacle(turn := self._recording.detail(turns[0])):
            return False
        self._served.add(turn.id)
        probe.match.recorded, probe.match.equal, probe.match.by_turn = turn, True, True
        return True

    def _take_own(self, search: _Search, code: str | None) -> bool:
        """The usual case: the caller made this call then too, and it is the next that it made."""
        family, probe, _ = search
        if search.caller is None:
            return False
        own = self._catalogue.named(family, search.caller)
        following = next(map(self._recording.detail, self._own(search, own, self._is_paired)), None)
        if following and self._is_all_changed(family, following, code) and probe.repeats(following):
            probe.match.recorded, probe.match.obstacle = following, CODE_CHANGED
            return True
        first = next(map(self._recording.detail, self._own(search, own, self._is_served)), None)
        if first and not probe.repeats(first):
            own = self._catalogue.alike(probe, family, search.caller)
        if found := self._first_equal(search, lambda calls: self._own(search, calls, self._is_served), own):
            self._served.add(found.id)
        return found is not None

    def _is_all_changed(self, family: Family, one: StepDetail, code: str | None) -> bool:
        """Whether no call of the family ran today's code, so that none can be served."""
        if one.entry.get(ENTRY_CODE) in (code, ANY_CODE):
            return False
        if family not in self._codes:
            every = self._recording.details(list(self._catalogue.named(family).forwards()))
            self._codes[family] = {step.entry.get(ENTRY_CODE) for step in every}
        return self._codes[family].isdisjoint((code, ANY_CODE))

    def _borrow(self, search: _Search) -> bool:
        """Another step made this call then."""

        def reusable(calls: Calls) -> Iterator[Step]:
            for choose in (self._behind, self._earlier):
                yield from choose(search, calls, self._cannot_be_reused)

        alike = self._catalogue.alike(search.probe, search.family)
        found = self._first_equal(search, lambda calls: self._later(search, calls, self._is_taken), alike)
        if not found:
            own = self._catalogue.alike(search.probe, search.family, search.caller) if search.caller else None
            from_here_on = chain(self._own(search, own) if own else (), self._later(search, alike))
            # A call that has used up its answers from here on must not be handed a stale one.
            if not any(map(search.probe.repeats, map(self._recording.detail, from_here_on))):
                found = self._first_equal(search, reusable, alike)
        if found:
            self._lent.add(found.id)
        return found is not None

    def _first_equal(
        self, search: _Search, choose: Callable[[Calls], Iterable[Step]], calls: Calls
    ) -> StepDetail | None:
        def twins(found: Step, ids: list[str]) -> Iterator[StepDetail]:
            caller = self._recording.parent(found)
            siblings = self._catalogue.alike(search.probe, search.family, caller, ids)
            return map(self._recording.detail, choose(siblings))

        return search.probe.first_equal(map(self._recording.detail, choose(calls)), twins)

    def _take_nearest(self, search: _Search) -> None:
        """Pairs it with the one that differs least, among the next few of the likeliest group."""
        family, probe, active = search
        caller, catalogue = search.caller, self._catalogue
        kind = active.call.kind
        # A tool is the same code wherever it is called.
        others = (
            catalogue.named(family) if kind is Kind.TOOL else catalogue.made_by(family, active.parent.name)
        )
        groups: list[tuple[_Choice, Calls]] = [(self._own, catalogue.named(family, caller))] if caller else []
        groups += [(self._later, others), (self._behind, catalogue.named(family)), (self._earlier, others)]
        # Today's code may use another model, or another address.
        renamed = [(self._own, catalogue.of_kind(kind, caller))] if caller and kind is not Kind.TOOL else []
        for choose, calls in [*groups[:1], *renamed, *groups[1:]]:
            if nearest := self._nearest(search, choose, calls):
                break
        else:
            every = chain.from_iterable(choose(search, calls, None) for choose, calls in groups)
            if (nearest := next(every, None)) is None:
                return
        match = probe.match
        match.recorded = self._recording.detail(nearest)
        match.changes = probe.changes(match.recorded)
        match.obstacle = probe.obstacle(match.recorded) or "Its recorded answers are used up."

    def _nearest(self, search: _Search, choose: _Choice, calls: Calls) -> Step | None:
        if not (free := list(islice(choose(search, calls, self._is_paired), FEW))):
            return None
        probe, detail, is_own = search.probe, self._recording.detail, choose == self._own
        alike = self._catalogue.alike(probe, search.family, search.caller if is_own else None)
        for step in choose(search, alike, self._is_paired):
            if step in calls and probe.repeats(detail(step)):
                return step  # equal, though it cannot be served
        toward = self._session.toward_target(search.caller)
        if is_own and toward and toward in calls and not self._is_paired(toward):
            return free[0]  # the chosen call is known by its turn, however much it has changed

        def distance(step: Step) -> int:
            return len(probe.changes(detail(step)))

        return next((step for step in free if distance(step) <= 1), None) or min(free, key=distance)

    def _own(self, search: _Search, calls: Calls, without: _Test | None = None) -> Iterator[Step]:
        return filter(search.is_ahead, calls.forwards(without=without))

    def _later(self, search: _Search, calls: Calls, without: _Test | None = None) -> Iterator[Step]:
        """Those of other steps, from the caller on."""
        since = self._catalogue.place(self._position(search.active.parent))
        return self._of_others(search, calls.forwards(since, without))

    def _behind(self, search: _Search, calls: Calls, without: _Test | None = None) -> Iterator[Step]:
        """The caller's own from before the place at which it was restored, latest first."""
        steps = calls.backwards(len(self._catalogue.steps), without) if search.active.call.earlier else ()
        return (step for step in steps if not search.is_ahead(step))

    def _earlier(self, search: _Search, calls: Calls, without: _Test | None = None) -> Iterator[Step]:
        """Those of other steps before the caller, latest first."""
        since = self._catalogue.place(self._position(search.active.parent))
        return self._of_others(search, calls.backwards(since, without))

    def _of_others(self, search: _Search, steps: Iterator[Step]) -> Iterator[Step]:
        session, caller_id = self._session, search.caller and search.caller.id
        for step in filter(search.is_ahead, steps):
            if step.parent_id != caller_id and not (session.is_target(step) or session.encloses_target(step)):
                yield step

    def _is_served(self, step: Step) -> bool:
        return step.id in self._served

    def _is_paired(self, step: Step) -> bool:
        return step.id in self._paired

    def _is_taken(self, step: Step) -> bool:
        return step.id in self._served or step.id in self._lent

    def _cannot_be_reused(self, step: Step) -> bool:
        return step.status is not Status.OK or self._is_taken(step)

    def _position(self, caller: LiveStep | None) -> int:
        assert self._session.target
        floor = self._session.target.start_ns if self._session.reached else 0
        if caller and caller.recorded:
            return caller.recorded.start_ns
        while caller and not caller.recorded:
            caller = caller.parent
        return max(floor, caller.recorded.start_ns if caller and caller.recorded else 0)

    def _family(self, kind: Kind, name: str) -> Family:
        return kind, str(stable(name, keep=(), windows=self._windows()))

    def _windows(self) -> list[Window]:
        """The times that the replay's clock has shown."""
        start, end = self._recording.window
        windows = [(start, max(end, clock.latest()))]
        if this_process.import_read_clock:
            windows.append(import_window(self._recording.detail(self._recording.root)))
        return windows
