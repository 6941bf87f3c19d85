"""A recording's calls, listed so that finding one costs no more in a longer run."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from flightreel.calls.probe import Probe
from flightreel.core.spanformat import CALL_KINDS, Kind
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step
from flightreel.values.stable import Window

Family = tuple[Kind, str]
"""The calls of one kind and name."""

FEW = 16
"""So many calls are simply read one by one."""
_ANYWHERE = ""
_MINUTE_NS = 60 * 10**9


class Calls:
    """Some recorded calls, in start order."""

    def __init__(self, steps: Sequence[Step], places: list[int]) -> None:
        self._steps, self.places = steps, places
        self._free: dict[Callable[[Step], bool], list[int]] = {}

    def __len__(self) -> int:
        return len(self.places)

    def __contains__(self, step: Step) -> bool:
        at = bisect_left(self.places, step.start_ns, key=lambda place: self._steps[place].start_ns)
        together = takewhile(
            lambda each: each.start_ns == step.start_ns,
            (self._steps[self.places[each]] for each in range(at, len(self.places))),
        )
        return any(each.id == step.id for each in together)

    def forwards(self, since: int = 0, without: Callable[[Step], bool] | None = None) -> Iterator[Step]:
        """From the place `since` on. A call of which `without` has once held is never looked at again."""
        places = self._left(without)
        while (at := bisect_left(places, since)) < len(places):
            since = places[at] + 1
            if without and without(self._steps[places[at]]):
                del places[at]
            else:
                yield self._steps[places[at]]

    def backwards(self, before: int, without: Callable[[Step], bool] | None = None) -> Iterator[Step]:
        places = self._left(without)
        while (at := bisect_left(places, before) - 1) >= 0:
            before = places[at]
            if without and without(self._steps[before]):
                del places[at]
            else:
                yield self._steps[before]

    def restore(self) -> None:
        self._free.clear()

    def _left(self, without: Callable[[Step], bool] | None) -> list[int]:
        if without and without not in self._free:
            self._free[without] = self.places.copy()
        return self._free[without] if without else self.places


class _Lists:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._places: dict[Hashable, list[int]] = defaultdict(list)
        self._lists: dict[Hashable, Calls] = {}

    def add(self, place: int, keys: Iterable[Hashable]) -> None:
        for key in keys:
            self._places[key].append(place)

    def __getitem__(self, key: Hashable) -> Calls:
        if key not in self._places:
            return Calls((), [])
        if key not in self._lists:
            self._lists[key] = Calls(self._steps, self._places[key])
        return self._lists[key]

    def restore(self) -> None:
        for each in self._lists.values():
            each.restore()


class _Index(NamedTuple):
    """One family's calls, by what they ask."""

    windows: list[Window]
    lists: _Lists


class Catalogue:
    def __init__(self, recording: RecordedRun, family_of: Callable[[Kind, str], Family]) -> None:
        self._recording = recording
        calls = (step for step in recording.with_continuations() if step.kind in CALL_KINDS)
        self.steps = sorted(calls, key=_start)
        self._lists = _Lists(self.steps)
        self._indexes: dict[Hashable, _Index] = {}
        families = {named: family_of(*named) for named in {(step.kind, step.name) for step in self.steps}}
        for place, step in enumerate(self.steps):
            family, caller = families[step.kind, step.name], recording.parent(step)
            keys: list[Hashable] = [
                (family, _ANYWHERE),
                (family, step.parent_id),
                (step.kind, step.parent_id),
            ]
            self._lists.add(place, [*keys, (family, "from", caller and caller.name)])

    def place(self, time_ns: int) -> int:
        """Of the first call that began at this time or later."""
        return bisect_left(self.steps, time_ns, key=_start)

    def named(self, family: Family, caller: Step | None = None) -> Calls:
        return self._lists[family, caller.id if caller else _ANYWHERE]

    def of_kind(self, kind: Kind, caller: Step) -> Calls:
        return self._lists[kind, caller.id]

    def made_by(self, family: Family, caller_name: str) -> Calls:
        """Those of any visit of a node or tool."""
        return self._lists[family, "from", caller_name]

    def alike(
        self, probe: Probe, family: Family, caller: Step | None = None, holding: Iterable[str] = ()
    ) -> Calls:
        """Of the `named` ones: all that the probe repeats and that hold these ids, and seldom any other."""
        if len(named := self.named(family, caller)) <= FEW:
            return named
        index, where = self._index(probe, family), caller.id if caller else _ANYWHERE
        marks = [probe.outline(index.windows), *probe.fixed_texts, *holding]
        return min((index.lists[mark, where] for mark in marks), key=len)

    def restore(self) -> None:
        """Call when one that was passed over for good is wanted again."""
        for lists in (self._lists, *(index.lists for index in self._indexes.values())):
            lists.restore()

    def _index(self, probe: Probe, family: Family) -> _Index:
        """Its first window reaches well past the replay's clock, so it need not be made anew as that runs."""
        (start, end), *others = probe.windows
        index = self._indexes.get(key := (family, probe.view))
        if index is None or index.windows[0][1] < end or index.windows[1:] != others:
            index = _Index([(start, end + max(end - start, _MINUTE_NS)), *others], _Lists(self.steps))
            places = self.named(family).places
            for place, step in zip(
                places, self._recording.details([self.steps[at] for at in places]), strict=True
            ):
                marks = probe.marks_of(step, index.windows)
                index.lists.add(
                    place, ((mark, where) for mark in marks for where in (_ANYWHERE, step.parent_id))
                )
            self._indexes[key] = index
        return index


def _start(step: Step) -> int:
    return step.start_ns
