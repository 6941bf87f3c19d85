"""Every change to one value of a run's state, and who made it."""

from typing import Literal

from pydantic import BaseModel

from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema.runs import Step
from flightreel.values import InvalidValue, paths
from flightreel.values.diff import same
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid
from flightreel_collector.runs import runs
from flightreel_collector.runs.snapshots import Around, Snapshots, State
from flightreel_collector.runs.state import How

Author = Literal["step", "edit", "pause", "caller"]

_ABSENT = object()
_DEEPEST = 50


class ValueChange(BaseModel):
    step: Step
    visit: int
    kind: How | Literal["initial"]
    before: Json = None
    after: Json = None
    by: Author = "step"
    """`edit`: a person, as the step began. `pause`: someone, before this run resumed the last.
    `caller`: this step's own code, between two of its nodes."""
    beside: list[Step] = []
    """The change was made in place, by the step or by one of these, which ran at the same time."""


class ValueHistory(BaseModel):
    path: str
    items: list[ValueChange]
    """In order: the value that the run began with, then each change, resumes included."""


def follow(collector: Collector, run_id: str, path: str) -> ValueHistory:
    try:
        parts = paths.split(path)
    except InvalidValue as error:
        raise Invalid(f"{error}.") from None
    whole = runs.recording(collector, run_id)
    chain = [Snapshots(collector, each) for each in (whole, *whole.continuations)]
    for snapshots in chain:
        snapshots.load([step for step in snapshots.recording.steps if step.kind is Kind.NODE])
    items = _Trail(parts).through(chain)
    # A field of what a plain function returns is a field of the argument that it was given.
    for name in chain[0].before(whole.root) if not chain[0].keeps_state(whole.root) else ():
        items = items or _Trail((name, *parts)).through(chain)
    return ValueHistory(path=path, items=items)


class _Scope:
    """What is known of the value among the nodes of one graph or function."""

    def __init__(self, state: State, key: object) -> None:
        self.holder: Json = state.get(str(key), _ABSENT)
        """The state key or argument that the path begins with."""
        self.exact = True
        self.unapplied: Json = _ABSENT
        """The holder as the last wave began. A resumed wave begins with it again."""


class _Trail:
    def __init__(self, parts: paths.Parts) -> None:
        self._parts = parts
        self._key = str(parts[0]) if parts else ""
        self._items: list[ValueChange] = []
        self._in: Snapshots

    def through(self, chain: list[Snapshots]) -> list[ValueChange]:
        scope = None
        for self._in in chain:
            recording = self._in.recording
            top = next((step for step in recording.steps if step.kind is Kind.GRAPH), None)
            nodes = self._nodes_within(None)
            if not (first := top or next(iter(nodes), None)):
                continue
            around = self._in.around(first)
            if scope is None:
                scope = _Scope(around.before or (self._in.before(nodes[0]) if nodes else {}), self._key)
                if (value := self._leaf(scope.holder)) is not _ABSENT:
                    self._items.append(ValueChange(step=first, visit=1, kind="initial", after=value))
            resumed = recording.run.resumes
            self._walk(first, nodes, scope, resumed, 0)
            if top and (not nodes or (top.status is Status.OK and not self._in.keeps_state(top))):
                self._returned(top, around, scope, "pause" if resumed and not nodes else "step")
        return self._items

    def _walk(self, parent: Step, nodes: list[Step], scope: _Scope, resumed: bool, depth: int) -> None:
        previous: Step | None = None
        for node in nodes:
            around = self._in.around(node)
            name = self._name_in(node, around.before, scope)
            given, left = (state.get(name, _ABSENT) for state in around[:2])
            if not (previous and _side_by_side(previous, node)):
                self._handed(parent, node, given, scope, resumed and previous is None)
                scope.unapplied = given
            inner = self._inside(node, given, resumed and previous is None, depth)
            if not _same(self._leaf(given), self._leaf(left)):
                self._own_change(node, given if inner is _ABSENT else inner, left)
            if left is not _ABSENT and (scope.holder is _ABSENT or not _same(given, left)):
                scope.holder, scope.exact = left, around.exact
            previous = node

    def _handed(self, parent: Step, node: Step, given: Json, scope: _Scope, resumed: bool) -> None:
        """Notes a change that no node made: this one was handed something else than the last one left."""
        if given is _ABSENT or (resumed and _same(given, scope.unapplied)):
            return
        if node.edited:
            self._note(node, scope.holder, given, "edit")
        elif resumed:
            self._note(self._in.recording.root, scope.holder, given, "pause")
        elif scope.exact:
            self._note(parent, scope.holder, given, "caller")
        scope.holder, scope.exact = given, True

    def _inside(self, node: Step, given: Json, resumed: bool, depth: int) -> Json:
        """Follows the nodes within this one. Gives what they made of its value, if they changed that."""
        inner = self._nodes_within(node) if depth < _DEEPEST else []
        if not inner:
            return _ABSENT
        scope, noted = _Scope(self._in.before(inner[0]), self._key), len(self._items)
        if scope.holder is _ABSENT and not self._in.keeps_state(inner[0]):
            scope.holder = given
        shared = resumed or _same(self._leaf(scope.holder), self._leaf(given))
        if given is _ABSENT and not resumed:
            self._note(node, _ABSENT, scope.holder, "caller")
        self._walk(node, inner, scope, False, depth + 1)
        changed = len(self._items) > noted or (resumed and not _same(scope.holder, given))
        return scope.holder if changed and (shared or given is _ABSENT) else _ABSENT

    def _own_change(self, node: Step, given: Json, left: Json) -> None:
        beside = self._in.sharing(node) if self._key in self._in.changed_in_place(node) else []
        last = self._items[-1] if self._items else None
        if last and any(other.id == node.id for other in last.beside):
            return
        if self._note(node, given, left, "step"):
            self._items[-1].beside = beside

    def _returned(self, graph: Step, around: Around, scope: _Scope, by: Author) -> None:
        given, left = (state.get(self._key, _ABSENT) for state in around[:2])
        if left is not _ABSENT and not _same(given, left):
            self._note(graph, scope.holder, left, by)
            scope.holder = left

    def _note(self, step: Step, holder: Json, later: Json, by: Author) -> bool:
        before, after = self._leaf(holder), self._leaf(later)
        if _same(before, after):
            return False
        self._items.append(
            ValueChange(
                step=step,
                visit=self._in.recording.visits[step.id],
                kind="added" if before is _ABSENT else "removed" if after is _ABSENT else "changed",
                before=None if before is _ABSENT else before,
                after=None if after is _ABSENT else after,
                by=by,
            )
        )
        return True

    def _name_in(self, node: Step, arguments: State, scope: _Scope) -> str:
        """A function may have another name for the same object."""
        if self._key in arguments or self._in.keeps_state(node) or not isinstance(scope.holder, dict | list):
            return self._key
        alike = (name for name, value in arguments.items() if value and same(value, scope.holder))
        return next(alike, self._key)

    def _nodes_within(self, step: Step | None) -> list[Step]:
        """The nearest, through any graphs and calls."""
        found: list[Step] = []
        pending = list(self._in.recording.children(step))
        for child in pending:
            if child.kind is Kind.NODE:
                found.append(child)
            else:
                pending += self._in.recording.children(child)
        return sorted(found, key=lambda node: node.start_ns)

    def _leaf(self, holder: Json) -> Json:
        try:
            return _ABSENT if holder is _ABSENT else paths.get({self._key: holder}, paths.join(self._parts))
        except InvalidValue:
            return _ABSENT


def _same(one: Json, other: Json) -> bool:
    return one is other or (one is not _ABSENT and other is not _ABSENT and same(one, other))


def _side_by_side(one: Step, other: Step) -> bool:
    if one.superstep is not None:
        return one.superstep == other.superstep and one.parent_id == other.parent_id
    return one.end_ns is None or other.start_ns < one.end_ns
