"""Pairs the steps of two runs by node and visit."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from flightreel.core.spanformat import Kind, Origin, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step


@dataclass(eq=False)
class Pair:
    original: Step | None
    replay: Step | None
    parent: "Pair | None"
    depth: int
    children: list["Pair"] = field(default_factory=list)

    @property
    def step(self) -> Step:
        step = self.replay or self.original
        assert step
        return step


class Tree:
    """A run's steps, in which an attempt that paused and was resumed is one step with the next attempt."""

    def __init__(self, recording: RecordedRun, *, resumed: bool, host_spans: bool) -> None:
        self._last: dict[str, Step] = {}
        self._first: dict[str, Step] = {}
        self._children: dict[str | None, list[Step]] = {}
        runs = [recording, *(recording.continuations if resumed else ())]
        self._order = {
            step.id: (number, index)
            for number, run in enumerate(runs)
            for index, step in enumerate(_in_order(run))
        }
        pending: list[tuple[str | None, list[Step]]] = [
            (None, [top for run in runs for top in run.children(None)])
        ]
        while pending:
            parent_id, steps = pending.pop()
            attempts = self._attempts([step for step in steps if host_spans or step.kind is not Kind.OTHER])
            self._children[parent_id] = [group[-1] for group in attempts]
            for group in attempts:
                self._first[group[-1].id] = group[0]
                self._last.update((step.id, group[-1]) for step in group)
                pending.append(
                    (group[-1].id, [child for step in group for child in recording.children(step)])
                )

    def _attempts(self, steps: list[Step]) -> list[list[Step]]:
        groups: list[list[Step]] = []
        paused: dict[tuple[Kind, str, str | None], deque[list[Step]]] = defaultdict(deque)
        for step in sorted(steps, key=lambda step: self._order[step.id]):
            waiting = paused[step.kind, step.name, step.key]
            resumes = waiting and (waiting[0][-1].end_ns or 0) <= step.start_ns
            group = waiting.popleft() if resumes else []
            if not group:
                groups.append(group)
            group.append(step)
            if step.status is Status.PAUSED:
                waiting.append(group)
        return groups

    def children(self, step: Step | None) -> list[Step]:
        return self._children.get(step.id if step else None, [])

    def first_attempt(self, step: Step) -> Step:
        return self._first.get(step.id, step)

    def last_attempt(self, step_id: str | None) -> Step | None:
        return self._last.get(step_id) if step_id else None


def _in_order(recording: RecordedRun) -> list[Step]:
    """Start order, except that nodes which ran side by side follow their names and visits, not the race."""
    waves: dict[tuple[str | None, int | str], list[Step]] = defaultdict(list)
    for step in recording.steps:
        waves[step.parent_id, step.id if step.superstep is None else step.superstep].append(step)
    visits = recording.visits
    return [
        step
        for wave in waves.values()
        for step in sorted(wave, key=lambda step: (step.name, visits[step.id]))
    ]


def align(original: Tree, replay: Tree, *, linked: bool, earlier: set[str]) -> list[Pair]:
    """The outermost pairs. With `linked`, a step's `replays_step` names its partner.

    Only a served step is otherwise paired with one of `earlier`.
    """
    tops = _match(original, original.children(None), _rooted(replay, linked), None, linked, earlier)
    pending = list(tops)
    while pending:
        pair = pending.pop()
        before = original.children(pair.original) if pair.original else []
        after = replay.children(pair.replay) if pair.replay else []
        if linked and pair.replay is None and pair.parent is None:
            after = _orphans(replay)
        pair.children = _match(original, before, after, pair, linked, earlier)
        pending += pair.children
    return tops


def _orphans(replay: Tree) -> list[Step]:
    """Of a replay in progress: the nodes that have arrived before their root."""
    return [step for step in replay.children(None) if step.parent_id and step.kind is Kind.NODE]


def _rooted(replay: Tree, linked: bool) -> list[Step]:
    return [step for step in replay.children(None) if not (linked and step.parent_id)]


def _match(
    tree: Tree, before: list[Step], after: list[Step], parent: Pair | None, linked: bool, earlier: set[str]
) -> list[Pair]:
    position = {step.id: index for index, step in enumerate(before)}
    partners: dict[str, int] = {}
    taken: set[int] = set()
    # A served call is its recorded one, whichever new call was held against that first.
    for step in sorted(after, key=lambda step: step.origin is not Origin.RECORDED) if linked else ():
        named = tree.last_attempt(step.replays_step)
        if named and named.id in position and position[named.id] not in taken:
            partners[step.id] = position[named.id]
            taken.add(position[named.id])
    if parent is None and len(before) == len(after) == 1:
        partners[after[0].id] = 0  # even if the graph has been renamed
        taken.add(0)

    # Calls with equal requests first, so that calls made side by side are paired rightly.
    for keyed in (True, False):
        free: dict[tuple[Kind, str, str | None], deque[int]] = defaultdict(deque)
        for index, step in enumerate(before):
            if index not in taken and step.id not in earlier:
                free[step.kind, step.name, step.key if keyed else None].append(index)
        for step in after:
            if step.id in partners or (keyed and (step.key is None or step.kind in (Kind.NODE, Kind.GRAPH))):
                continue
            if queue := free[step.kind, step.name, step.key if keyed else None]:
                partners[step.id] = queue.popleft()
                taken.add(partners[step.id])

    # A task that ended before the chosen one is served again when its entrypoint resumes.
    spare = {
        (step.name, step.key): at for at, step in enumerate(before) if step.id in earlier and at not in taken
    }
    for step in after:
        if step.id not in partners and step.origin is Origin.RECORDED and (step.name, step.key) in spare:
            partners[step.id] = spare.pop((step.name, step.key))
            taken.add(partners[step.id])

    depth = parent.depth + 1 if parent else 0
    pairs: list[Pair] = []
    alone = deque(index for index in range(len(before)) if index not in taken)
    for step in after:
        partner = partners.get(step.id)
        while alone and (before[alone[0]].id in earlier or (partner is not None and alone[0] < partner)):
            pairs.append(Pair(before[alone.popleft()], None, parent, depth))
        pairs.append(Pair(None if partner is None else before[partner], step, parent, depth))
    return pairs + [Pair(before[index], None, parent, depth) for index in alone]


def walk(tops: list[Pair]) -> Iterator[tuple[Pair, bool]]:
    """Each pair as it begins (False) and as it ends (True), without recursion."""
    pending = [(pair, False) for pair in reversed(tops)]
    while pending:
        pair, ending = pending.pop()
        yield pair, ending
        if not ending:
            pending.append((pair, True))
            pending += [(child, False) for child in reversed(pair.children)]
