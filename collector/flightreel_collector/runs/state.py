"""A graph's state around each step, and the steps that changed one value of it.

No span holds the state after a node, since reducers run later. That state is the one with which
the next node began, or with which the graph ended, taken for the keys that this node wrote.
"""

from typing import Literal

from pydantic import BaseModel

from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema.payloads import Payloads
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step
from flightreel.values import InvalidValue, paths
from flightreel.values.diff import diff, same
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, NotFound
from flightreel_collector.runs import runs, steps

State = dict[str, Json]
How = Literal["changed", "added", "removed"]

_ABSENT = object()


class Change(BaseModel):
    key: str
    path: str
    kind: How
    before: Json = None
    after: Json = None


class StateChange(BaseModel):
    step: Step
    """The step asked for or, for a call, the node that made it."""
    before: State
    after: State
    changes: list[Change]
    exact: bool
    """False if no later step shows the state, so that `after` is `before` with the output laid over it."""
    shared_with: list[Step]
    """Nodes that ran beside it and wrote some of the same keys. `after` holds their writes too."""


class ValueChange(BaseModel):
    step: Step
    visit: int
    kind: How | Literal["initial"]
    before: Json = None
    after: Json = None


class ValueHistory(BaseModel):
    path: str
    items: list[ValueChange]
    """In order: the value that the run began with, then each step that changed it, resumes included."""


def state_change(collector: Collector, run_id: str, step_id: str) -> StateChange:
    recording = runs.recording(collector, run_id)
    asked = recording.get(step_id.lower())
    if asked is None:
        raise NotFound(f"Run {recording.run.id} has no step {step_id!r}.")
    holders = [step for step in recording.path(asked) if step.kind in (Kind.NODE, Kind.GRAPH)]
    step = holders[-1] if holders else asked
    states = _States(collector, recording)
    before, after, exact = states.around(step)
    changes = [
        Change(
            key=str(paths.split(change.path)[0]) if change.path else "",
            path=change.path,
            kind=change.kind,
            before=change.before,
            after=change.after,
        )
        for change in diff(before, after)
    ]
    return StateChange(
        step=step, before=before, after=after, changes=changes, exact=exact, shared_with=states.sharing(step)
    )


def follow(collector: Collector, run_id: str, path: str) -> ValueHistory:
    try:
        paths.split(path)
    except InvalidValue as error:
        raise Invalid(f"{error}.") from None
    whole = runs.recording(collector, run_id)
    items: list[ValueChange] = []
    for recording in [whole, *whole.continuations]:
        states = _States(collector, recording)
        nodes = [step for step in recording.steps if step.kind is Kind.NODE]
        graphs = [step for step in recording.steps if step.kind is Kind.GRAPH]
        states.load(nodes)
        if recording is whole and (graphs or nodes):
            first = (graphs or nodes)[0]
            begun = states.around(first)[0] or (states.before(nodes[0]) if nodes else {})
            if (value := _at(begun, path)) is not _ABSENT:
                items.append(ValueChange(step=first, visit=1, kind="initial", after=value))
        for step in nodes or graphs:
            before, after = (_at(state, path) for state in states.around(step)[:2])
            if before is not after and not same(before, after):
                items.append(
                    ValueChange(
                        step=step,
                        visit=recording.visits[step.id],
                        kind="added" if before is _ABSENT else "removed" if after is _ABSENT else "changed",
                        before=None if before is _ABSENT else before,
                        after=None if after is _ABSENT else after,
                    )
                )
    return ValueHistory(path=path, items=items)


def _at(state: State, path: str) -> Json:
    try:
        return paths.get(state, path)
    except InvalidValue:
        return _ABSENT


class _States:
    def __init__(self, collector: Collector, recording: RecordedRun) -> None:
        self._collector, self._recording = collector, recording
        self._values: dict[str, Payloads] = {}
        self._waves: dict[str, tuple[list[Step], list[Step]]] = {}
        self._after_wave: dict[str, State | None] = {}

    def load(self, wanted: list[Step]) -> None:
        if missing := [step.id for step in wanted if step.id not in self._values]:
            self._values |= steps.get_values(self._collector, self._recording.run.id, missing)

    def before(self, step: Step) -> State:
        values = self._values_of(step)
        if not _keeps_state(values):
            return _fields(values.input) or _named("input", values.input)
        given = _fields(values.input) if values.entry.get(spanformat.ENTRY_INPUT_IS_STATE) else {}
        return _fields(values.entry.get(spanformat.ENTRY_STATE)) | given

    def around(self, step: Step) -> tuple[State, State, bool]:
        """The state before and after, and whether the second was seen rather than inferred."""
        values = self._values_of(step)
        if step.kind is Kind.GRAPH:
            # Its own input is only what was added to the thread's state.
            nodes = [child for child in self._recording.children(step) if child.kind is Kind.NODE]
            stateful = nodes and (_keeps_state(values) or nodes[0].superstep is not None)
            before = self.before(nodes[0] if stateful else step)
            if (final := self._final(step)) is not None:
                return before, final, True
        else:
            before = self.before(step)
        if step.status is not Status.OK:
            return before, before, True
        written = self._written(step)
        later = self._later(step) if step.superstep is not None else None
        if later is not None and all(key in later or key in before for key in written):
            return before, before | {key: later[key] for key in written if key in later}, True
        output = _update(values.output)
        if _keeps_state(values):
            return before, before | {key: output[key] for key in written if key in output}, not written
        return before, before | (output or _named("output", values.output)), False

    def sharing(self, step: Step) -> list[Step]:
        if step.superstep is None or step.kind is not Kind.NODE:
            return []
        others = [other for other in self._wave(step)[0] if other.id != step.id]
        self.load(others)
        written = set(self._written(step))
        return [other for other in others if written.intersection(self._written(other))]

    def _values_of(self, step: Step) -> Payloads:
        if step.id not in self._values:
            self.load([step])
        return self._values[step.id]

    def _written(self, step: Step) -> list[str]:
        values = self._values_of(step)
        written = values.exit.get(spanformat.EXIT_WRITTEN)
        if isinstance(written, list):
            return [key for key in written if isinstance(key, str)]
        return list(_update(values.output))

    def _later(self, step: Step) -> State | None:
        wave, following = self._wave(step)
        if wave[0].id not in self._after_wave:
            self._after_wave[wave[0].id] = self.before(following[0]) if following else self._after_last(wave)
        return self._after_wave[wave[0].id]

    def _after_last(self, wave: list[Step]) -> State | None:
        parent = self._recording.get(wave[0].parent_id)
        last_attempts = {(step.name, step.key or step.id): step for step in wave}.values()
        # A wave's writes are applied only once all of its nodes have succeeded.
        applied = all(step.status is Status.OK for step in last_attempts)
        return self._final(parent) if parent and applied else None

    def _final(self, graph: Step) -> State | None:
        values = self._values_of(graph)
        if spanformat.EXIT_STATE in values.exit:
            return _fields(values.exit[spanformat.EXIT_STATE])
        return (_fields(values.output) or None) if graph.status is Status.OK else None

    def _wave(self, step: Step) -> tuple[list[Step], list[Step]]:
        """The nodes that ran side by side with a node, and those that ran next."""
        if step.id not in self._waves:
            waves: dict[int, list[Step]] = {}
            for other in self._recording.children(self._recording.get(step.parent_id)):
                if other.superstep is not None and (other.kind is Kind.NODE or other.id == step.id):
                    waves.setdefault(other.superstep, []).append(other)
            ordered = [waves[number] for number in sorted(waves)]
            for wave, following in zip(ordered, [*ordered[1:], []], strict=True):
                self._waves.update((other.id, (wave, following)) for other in wave)
        return self._waves[step.id]


def _keeps_state(values: Payloads) -> bool:
    """Whether its integration recorded a graph state, as opposed to arguments and a result."""
    return (
        spanformat.ENTRY_STATE in values.entry
        or spanformat.ENTRY_INPUT_IS_STATE in values.entry
        or spanformat.EXIT_STATE in values.exit
    )


def _fields(value: Json) -> State:
    """The members of an object or a record."""
    if not isinstance(value, dict) or "$value" in value:
        return {}
    return {key: item for key, item in value.items() if not ("$type" in value and key.startswith("$"))}


def _update(output: Json) -> State:
    """What a node returned, looking inside a LangGraph `Command`."""
    fields = _fields(output)
    is_command = "goto" in fields or (fields and str(output.get("$type")).endswith(":Command"))
    return _fields(fields.get("update")) if is_command else fields


def _named(name: str, value: Json) -> State:
    return {} if value in (None, {}) else {name: value}
