"""The state before and after each step of one run.

No span holds a graph's state after a node, since reducers run later. That state is the one with which
the next node began, or with which the graph ended. A plain function's state is its arguments.
"""

from itertools import pairwise
from typing import NamedTuple

from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema.payloads import Payloads
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step
from flightreel.values.diff import same
from flightreel_collector.collector import Collector
from flightreel_collector.runs import runs, steps

State = dict[str, Json]

# Keys of the LangGraph and plain-Python integrations' entries and exits.
_RAW, _FINISHED = "raw", "finished"
_ARGUMENTS, _RETURNS, _SELF = "arguments", "returns", "self"


class Around(NamedTuple):
    before: State
    after: State
    exact: bool
    """Whether `after` was seen rather than inferred."""


class Snapshots:
    def __init__(self, collector: Collector, recording: RecordedRun) -> None:
        self._collector, self.recording = collector, recording
        self._values: dict[str, Payloads] = {}
        self._waves: dict[str, tuple[list[Step], list[Step]]] = {}
        self._witnesses: dict[str, Step | None] = {}
        self._in_place: dict[str, State] = {}
        self._successors: dict[str, Step | None] = {}

    def load(self, wanted: list[Step]) -> None:
        if missing := [step.id for step in wanted if step.id not in self._values]:
            self._values |= steps.get_values(
                self._collector, self.recording.run.id, missing, self.recording.large_values
            )

    def keeps_state(self, step: Step) -> bool:
        """Whether its integration recorded a graph state, as opposed to arguments and a result."""
        values = self._values_of(step)
        return (
            spanformat.ENTRY_STATE in values.entry
            or spanformat.ENTRY_INPUT_IS_STATE in values.entry
            or spanformat.EXIT_STATE in values.exit
        )

    def before(self, step: Step) -> State:
        values = self._values_of(step)
        if not self.keeps_state(step):
            return (_fields(values.input) or _named("input", values.input)) | _instance(values.entry)
        given = _fields(values.input) if values.entry.get(spanformat.ENTRY_INPUT_IS_STATE) else {}
        return _fields(values.entry.get(spanformat.ENTRY_STATE)) | given

    def around(self, step: Step) -> Around:
        before = self._before_graph(step) if step.kind is Kind.GRAPH else self.before(step)
        if self._is_function(step):
            return self._around_function(step, before)
        if step.kind is Kind.GRAPH and (final := self._final(step)) is not None:
            return Around(before, final, True)
        if step.status is not Status.OK:
            return Around(before, before, True)
        written, output = self._written(step), _update(self._values_of(step).output)
        witness = self._witness(step) if step.superstep is not None else None
        later = self._shown_by(witness, step) if witness else None
        if witness and later is not None and all(key in later or key in before for key in written):
            seen = {key: later[key] for key in written if key in later}
            if witness.edited and witness.id != step.parent_id:
                own = {
                    key: _unedited(before.get(key), output[key], seen[key]) for key in seen if key in output
                }
                return Around(before, before | own, same(own, seen))
            return Around(before, before | seen | self.changed_in_place(step), True)
        if self.keeps_state(step):
            return Around(
                before, before | {key: output[key] for key in written if key in output}, not written
            )
        return Around(before, before | (output or _named("output", self._values_of(step).output)), False)

    def changed_in_place(self, step: Step) -> State:
        """The keys that differ after its wave although no node wrote them."""
        if step.superstep is None or step.kind is not Kind.NODE:
            return {}
        first = self._wave(step)[0][0]
        if first.id not in self._in_place:
            self._in_place[first.id] = self._unwritten_changes(first)
        return self._in_place[first.id]

    def sharing(self, step: Step) -> list[Step]:
        """The nodes beside it that wrote the same keys, or that may have made a change in place."""
        if step.superstep is None or step.kind is not Kind.NODE:
            return []
        others = [other for other in self._wave(step)[0] if other.id != step.id]
        self.load(others)
        if others and self.changed_in_place(step):
            return [other for other in others if other.status is Status.OK]
        written = set(self._written(step))
        return [other for other in others if written.intersection(self._written(other))]

    def _values_of(self, step: Step) -> Payloads:
        if step.id not in self._values:
            self.load([step])
        return self._values[step.id]

    def _nodes_of(self, step: Step | None) -> list[Step]:
        return [child for child in self.recording.children(step) if child.kind is Kind.NODE]

    def _is_function(self, step: Step) -> bool:
        if step.superstep is not None or self.keeps_state(step) or not self.recording.run.graph_id:
            return False
        return step.kind in (Kind.NODE, Kind.GRAPH)

    def _before_graph(self, graph: Step) -> State:
        """Its own input is only what was added to the thread's state."""
        if graph.parent_id is None and (paused := runs.resumes(self._collector, self.recording.run)):
            earlier = Snapshots(self._collector, runs.recording(self._collector, paused.id))
            if state := earlier._final(earlier.recording.root):
                return state
        nodes = self._nodes_of(graph)
        stateful = nodes and (self.keeps_state(graph) or nodes[0].superstep is not None)
        return self.before(nodes[0] if stateful else graph)

    def _around_function(self, step: Step, before: State) -> Around:
        values = self._values_of(step)
        changed = {
            name: value for name, value in _fields(values.exit.get(_ARGUMENTS)).items() if name in before
        }
        after = before | changed | _instance(values.exit)
        if step.status is not Status.OK or values.output is None or values.exit.get(_RETURNS) in after:
            return Around(before, after, True)
        if renewed := self._renewed(step, after, values.output):
            return Around(before, after | renewed, True)
        return Around(before, after | (_update(values.output) or _named("output", values.output)), False)

    def _renewed(self, step: Step, arguments: State, output: Json) -> State:
        """The argument of which the output is a new version, as in `order = normalise(order)`."""
        successor = self._successor(step)
        passed_on = self.before(successor) if successor else {}
        for name, value in arguments.items():
            if name in passed_on and not same(value, passed_on[name]):
                merged = value | output if _fields(value) and _fields(output) else output
                if same(passed_on[name], output) or same(passed_on[name], merged):
                    return {name: passed_on[name]}
        alike = [name for name, value in arguments.items() if _is_version_of(value, output)]
        return {alike[0]: output} if len(alike) == 1 else {}

    def _successor(self, step: Step) -> Step | None:
        if step.id not in self._successors and step.kind is Kind.NODE:
            siblings = [*self._nodes_of(self.recording.get(step.parent_id)), None]
            self._successors.update((one.id, other) for one, other in pairwise(siblings) if one)
        return self._successors.get(step.id)

    def _written(self, step: Step) -> list[str]:
        values = self._values_of(step)
        written = values.exit.get(spanformat.EXIT_WRITTEN)
        if isinstance(written, list):
            return [key for key in written if isinstance(key, str)]
        return list(_update(values.output))

    def _unwritten_changes(self, step: Step) -> State:
        witness = self._witness(step)
        if witness is None or witness.edited or not (self.keeps_state(step) and self.keeps_state(witness)):
            return {}
        shown, written = self._shown_by(witness, step) or {}, self._written_by_wave(step)
        # A state class may have converted a value, and then the channel's own is beside it.
        earlier, later = (
            state | _fields(self._values_of(each).entry.get(_RAW))
            for each, state in ((step, self.before(step)), (witness, shown))
        )
        return {
            key: shown[key]
            for key, value in earlier.items()
            if key not in written and key in shown and isinstance(value, dict | list)
            if not same(value, later[key])
        }

    def _written_by_wave(self, step: Step) -> set[str]:
        """With the writes of its nodes that had finished before a pause."""
        wave = self._wave(step)[0]
        self.load(wave)
        finished = [each for node in wave for each in self._values_of(node).entry.get(_FINISHED) or ()]
        earlier = {write[0] for *_, writes in finished for write in writes}
        return earlier.union(*map(self._written, wave))

    def _witness(self, step: Step) -> Step | None:
        """The step that shows the state after this one's wave: a next node, or else the graph."""
        wave, following = self._wave(step)
        if wave[0].id not in self._witnesses:
            self._witnesses[wave[0].id] = self._find_witness(wave, following)
        return self._witnesses[wave[0].id]

    def _find_witness(self, wave: list[Step], following: list[Step]) -> Step | None:
        if following:
            return next((node for node in following if not node.edited), following[0])
        last_attempts = {(node.name, node.key or node.id): node for node in wave}.values()
        # A wave's writes are applied only once all of its nodes have succeeded.
        applied = all(node.status is Status.OK for node in last_attempts)
        parent = self.recording.get(wave[0].parent_id)
        return parent if applied else None

    def _shown_by(self, witness: Step, step: Step) -> State | None:
        return self._final(witness) if witness.id == step.parent_id else self.before(witness)

    def _final(self, graph: Step) -> State | None:
        values = self._values_of(graph)
        if spanformat.EXIT_STATE in values.exit:
            return _fields(values.exit[spanformat.EXIT_STATE])
        return (_fields(values.output) or None) if graph.status is Status.OK else None

    def _wave(self, step: Step) -> tuple[list[Step], list[Step]]:
        """The nodes that ran side by side with a node, and those that ran next."""
        if step.id not in self._waves:
            waves: dict[int, list[Step]] = {}
            for other in self.recording.children(self.recording.get(step.parent_id)):
                if other.superstep is not None and (other.kind is Kind.NODE or other.id == step.id):
                    waves.setdefault(other.superstep, []).append(other)
            ordered = [waves[number] for number in sorted(waves)]
            for wave, following in zip(ordered, [*ordered[1:], []], strict=True):
                self._waves.update((other.id, (wave, following)) for other in wave)
        return self._waves[step.id]


def _unedited(before: Json, written: Json, edited: Json) -> Json:
    """A written key, where the only later state has a person's edit in it. That still shows a reducer."""
    if not (isinstance(before, list) and isinstance(edited, list) and before):
        return written
    added = written if isinstance(written, list) else [written]
    if same(added[: len(before)], before) or len(edited) < len(before) + len(added):
        return written
    return before + added


def _is_version_of(value: Json, output: Json) -> bool:
    fields = _fields(value)
    return (
        bool(fields) and fields.keys() <= _fields(output).keys() and value.get("$type") == output.get("$type")
    )


def _instance(side: State) -> State:
    return _named(_SELF, side.get(_SELF))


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
