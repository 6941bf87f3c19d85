"""A recorded run: its steps at once, their payloads when asked for."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from pydantic import BaseModel

from flightreel.core.errors import UserError
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import Kind
from flightreel.schema.large_values import (
    TO_REPLAY,
    TO_SERVE,
    LargeValues,
    among,
    gathered,
    payloads_of,
    references_in,
)
from flightreel.schema.runs import Run, Step, StepDetail

Loader = Callable[[str, Sequence[str]], Iterable[StepDetail]]
"""Fetches the payloads of some steps, given their run's id and their own."""
ValueLoader = Callable[[str, Sequence[str]], Mapping[str, str]]
"""Fetches the JSON texts of the large values that those refer to, given the run's id and their hashes."""

_BATCH = 200


class RecordingIndex(BaseModel):
    """A recording without payloads, as it travels to a runner."""

    run: Run
    steps: list[Step]
    """In start order."""
    continuations: list["RecordingIndex"] = []
    """The runs that resume this one, in order."""


class NoSuchStep(UserError, LookupError):
    pass


class RecordedRun:
    def __init__(
        self,
        index: RecordingIndex,
        load: Loader,
        load_values: ValueLoader | None = None,
        most_bytes: int = TO_SERVE,
    ) -> None:
        """Without `load_values`, the payloads that `load` gives are whole."""
        self.index = index
        self.run = index.run
        self.steps = index.steps
        self.continuations = [
            RecordedRun(later, load, load_values, most_bytes) for later in index.continuations
        ]
        self._later = {later.run.id: later for later in self.continuations}
        self._load = load
        self._find = partial(load_values, self.run.id) if load_values else None
        self.large_values = LargeValues(self._find, most_bytes) if self._find else None
        self._fetched_singly: Counter[Kind] = Counter()
        self._stored: dict[str, StepDetail] = {}
        self._details: dict[str, StepDetail] = {}
        self._by_id = {step.id: step for step in self.steps}
        self._children: dict[str | None, list[Step]] = defaultdict(list)
        for step in self.steps:
            self._children[step.parent_id if step.parent_id in self._by_id else None].append(step)

    @classmethod
    def of(
        cls,
        run: Run,
        steps: Sequence[StepDetail],
        continuations: Sequence[tuple[Run, Sequence[StepDetail]]] = (),
        load_values: ValueLoader | None = None,
    ) -> "RecordedRun":
        """A recording whose payloads are already in memory."""
        chain = [(run, steps), *continuations]
        details = {(step.run_id, step.id): step for _, own in chain for step in own}
        index, *later = (
            RecordingIndex(run=each, steps=sorted(own, key=lambda step: step.start_ns)) for each, own in chain
        )
        index.continuations = later
        return cls(
            index, lambda run_id, ids: [details[run_id, step_id] for step_id in ids], load_values, TO_REPLAY
        )

    @property
    def root(self) -> Step:
        return (self._children[None] or self.steps)[0]

    @cached_property
    def window(self) -> tuple[int, int]:
        """When the run and its continuations began and ended, in epoch nanoseconds."""
        steps = list(self.with_continuations())
        return min(step.start_ns for step in steps), max(step.end_ns or step.start_ns for step in steps)

    def get(self, step_id: str | None) -> Step | None:
        return self._by_id.get(step_id) if step_id else None

    def parent(self, step: Step) -> Step | None:
        return self._holding(step.run_id).get(step.parent_id)

    def children(self, step: Step | None) -> list[Step]:
        """In start order. The children of None are the steps that have no stored parent."""
        if step is None:
            return self._children[None]
        return self._holding(step.run_id)._children.get(step.id, [])

    def path(self, step: Step) -> list[Step]:
        """The steps from the outermost stored ancestor down to `step`."""
        owner, upwards = self._holding(step.run_id), {step.id: step}
        while (parent := owner.get(step.parent_id)) and parent.id not in upwards:
            upwards[parent.id] = step = parent
        return list(reversed(upwards.values()))

    def descendants(self, step: Step) -> list[Step]:
        """Everything below `step`, in start order."""
        found: dict[str, Step] = {}
        pending = list(self.children(step))
        while pending:
            child = pending.pop()
            if child.id not in found and child.id != step.id:
                found[child.id] = child
                pending.extend(self.children(child))
        return sorted(found.values(), key=lambda child: child.start_ns)

    def with_continuations(self) -> Iterator[Step]:
        yield from self.steps
        for later in self.continuations:
            yield from later.steps

    def detail(self, step: Step) -> StepDetail:
        return self._holding(step.run_id)._details.get(step.id) or self.details(self._with_following(step))[0]

    def details(self, steps: Sequence[Step]) -> list[StepDetail]:
        """Payloads of this run's steps or its continuations', fetched together and kept.

        Steps share their large values, so no payload may be changed in place.
        """
        missing: dict[RecordedRun, list[Step]] = defaultdict(list)
        for step in steps:
            if step.id not in (owner := self._holding(step.run_id))._details:
                missing[owner].append(step)
        for owner, own in missing.items():
            found = owner.stored(own)
            whole = owner.large_values.in_steps(found) if owner.large_values else found
            owner._details.update((detail.id, detail) for detail in whole)
        return [self._holding(step.run_id)._details[step.id] for step in steps]

    def _with_following(self, step: Step) -> list[Step]:
        """Each fetch is a request. So a reader that goes on is given as many again as it has had singly."""
        owner = self._holding(step.run_id)
        own = owner._of_kind.get(step.kind, [])
        at = bisect_left(own, step.start_ns, key=lambda each: each.start_ns)
        more = min(owner._fetched_singly[step.kind], _BATCH - 1)
        owner._fetched_singly[step.kind] += more + 1
        return [step, *own[at + 1 : at + 1 + more]]

    @cached_property
    def _of_kind(self) -> dict[Kind, list[Step]]:
        found = defaultdict(list)
        for step in self.steps:
            found[step.kind].append(step)
        return found

    def stored(self, steps: Sequence[Step]) -> list[StepDetail]:
        """Payloads of this run's own steps as they travel: with references in place of large values."""
        ids = list(dict.fromkeys(step.id for step in steps if step.id not in self._stored))
        for start in range(0, len(ids), _BATCH):
            loaded = self._load(self.run.id, ids[start : start + _BATCH])
            self._stored.update((detail.id, detail) for detail in loaded)
        return [self._stored[step.id] for step in steps]

    def large_texts(self, stored: Sequence[StepDetail]) -> dict[str, str]:
        """By hash: the JSON of all that these payloads refer to."""
        return gathered(references_in(list(map(payloads_of, stored))), self._find) if self._find else {}

    @cached_property
    def visits(self) -> dict[str, int]:
        """By step id: which execution of its name the step is, from 1."""
        seen: Counter[tuple[Kind, str]] = Counter()
        visits = {}
        for step in self._in_visit_order():
            seen[step.kind, step.name] += 1
            visits[step.id] = seen[step.kind, step.name]
        return visits

    def find(self, selector: str) -> Step:
        """The step with this id, or this name, or `name#3` for that name's third visit."""
        if step := self.get(selector.lower()):
            return step
        name, visit = selector, 1
        if all(step.name != name for step in self.steps) and (nth := re.fullmatch(r"(.*)#(\d{1,9})", name)):
            name, visit = nth[1], int(nth[2])
        named = [step for step in self.steps if step.name == name]
        if not named:
            names = ", ".join(list(dict.fromkeys(step.name for step in self.steps))[:20])
            raise NoSuchStep(f"Run {self.run.id} has no step {selector!r}. Its steps are: {names}.")
        # A node often shares its name with the graph or the tool inside it.
        kind = Kind.NODE if any(step.kind is Kind.NODE for step in named) else named[0].kind
        visits = {self.visits[step.id]: step for step in named if step.kind is kind}
        if visit not in visits:
            raise NoSuchStep(f"Run {self.run.id} has {name}#1 to {name}#{len(visits)}, not {selector}.")
        return visits[visit]

    def _in_visit_order(self) -> list[Step]:
        """Start order, except that nodes which ran side by side follow their keys, not the race."""
        waves: dict[tuple[str | None, int | str], list[Step]] = {}
        for step in self.steps:
            wave = step.id if step.superstep is None else step.superstep
            waves.setdefault((step.parent_id, wave), []).append(step)
        return [step for wave in waves.values() for step in sorted(wave, key=_natural_key)]

    def _holding(self, run_id: str) -> "RecordedRun":
        return self._later.get(run_id, self)


def _natural_key(step: Step) -> tuple[int, str]:
    key = step.key or ""
    return len(key), key


class WholeRecording(BaseModel):
    """A run and those that resume it, each with all its payloads."""

    runs: list[tuple[Run, list[StepDetail]]]
    values: dict[str, str] = {}
    """By hash: the JSON of the large values that the payloads refer to."""

    @classmethod
    def of(cls, recording: RecordedRun) -> "WholeRecording":
        whole = cls(runs=[])
        for each in (recording, *recording.continuations):
            whole.runs.append((each.run, stored := each.stored(each.steps)))
            whole.values |= each.large_texts(stored)
        return whole

    def recorded(self) -> RecordedRun:
        find = among(self.values)
        load_values: ValueLoader | None = (lambda _, hashes: find(hashes)) if self.values else None
        return RecordedRun.of(*self.runs[0], self.runs[1:], load_values)
