"""What all the graphs of one replay share, and the checks that come before anything runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.langgraph import INTEGRATION, edits, mutation, names, snapshot, structure
from flightreel.integrations.langgraph.snapshot import Snapshot
from flightreel.integrations.langgraph.visits import History
from flightreel.replay.session import Session
from flightreel.schema.runs import Step, StepDetail
from flightreel.values.diff import hash_of, same
from flightreel.values.stable import stable

_PLAN: Slot[Plan] = Slot()


class Plan:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.history = History(session.recording) if session.recording else None
        self.root: structure.Graph | None = None
        """The graph that the replay is about to invoke."""
        self.supplied: Mapping[str, Any] = {}
        """From `replay_context`: values for state keys that the recording lacks."""
        self.new_answer: Any = None
        """The answer of an edited `Command(resume=...)`."""
        self._snapshots: dict[tuple[str, int], Snapshot] = {}
        self._waves: dict[str | None, dict[int | None, tuple[list[Step], Step | None]]] = {}
        """By graph and superstep: its nodes, and the first of the next."""
        self._by_input: dict[str, dict[int, dict[str, StepDetail]]] = {}
        self._texts: dict[str, str] = {}
        self._changed: dict[tuple[str | None, int | None], set[str]] = {}

    @classmethod
    def of(cls, session: Session) -> Plan:
        return session.slots.get(_PLAN) or session.slots.setdefault(_PLAN, cls(session))

    def detail(self, step: Step) -> StepDetail:
        assert self.session.recording
        return self.session.recording.detail(step)

    def changed_in_place(self, node: Step, graph: structure.Graph) -> set[str]:
        recording = self.session.recording
        assert recording
        if (wave := (node.parent_id, node.superstep)) not in self._changed:
            if node.parent_id not in self._waves:
                siblings = recording.children(recording.parent(node))
                waves = snapshot.by_superstep(step for step in siblings if step.kind is Kind.NODE)
                self._waves[node.parent_id] = {
                    number: (waves[number], None if later is None else waves[later][0])
                    for number, later in pairwise([*sorted(waves), None])
                    if number is not None
                }
            nodes, following = self._waves[node.parent_id].get(node.superstep, ([node], None))
            self._changed[wave] = mutation.changed_in_place(recording, nodes, following, graph)
        return self._changed[wave]

    def alike(self, one: Json, other: Json) -> bool:
        """Equal, apart from generated ids and the time of the run."""
        window = self.session.recording.window if self.session.recording else None
        return same(one, other) or same(*(stable(each, window, known=self._texts) for each in (one, other)))

    def with_input(
        self, steps: Sequence[Step], given: Json, is_free: Callable[[Step], bool]
    ) -> Iterator[Step]:
        """The free ones whose input is `alike`. One that is not free never is again."""
        recording = self.session.recording
        assert recording

        def outline(json: Json) -> int:
            return hash_of(stable(json, recording.window, known=self._texts))

        if steps and steps[0].id not in self._by_input:
            found: dict[int, dict[str, StepDetail]] = defaultdict(dict)
            for step in recording.details(steps):
                found[outline(step.state.input)][step.id] = step
            self._by_input[steps[0].id] = found
        candidates = self._by_input[steps[0].id].get(outline(given), {}) if steps else {}
        for step in list(candidates.values()):
            if not is_free(step):
                candidates.pop(step.id, None)
            elif self.alike(step.state.input, given):
                yield step

    @contextmanager
    def refusing(self, what: str, *, supplied: bool = True) -> Iterator[None]:
        """`supplied` is false for a value that comes from the recording, and not from a person."""
        try:
            yield
        except values.InvalidValue as invalid:
            self.session.stop(RefusedValue(what, invalid) if supplied else Refused(f"{what}. {invalid}"))
        except Refused as refusal:
            self.session.stop(refusal)

    def check(self, graph: structure.Graph) -> None:
        """Fit the recording to each graph on the way to the chosen step, as far as they can be found now."""
        path = self.session.path
        found: structure.Graph | None = graph
        for index, step in enumerate(path):
            if step.kind is not Kind.GRAPH:
                continue
            if index:
                found = _inner_graph(found, path[index - 1], self.detail(step))
            toward = self.session.toward_target(step)
            if found is not None and toward and toward.kind is Kind.NODE:
                self._snapshots[step.id, id(found)] = self.snapshot(found, step, toward)

    def snapshot(self, graph: structure.Graph, recorded: Step, node: Step) -> Snapshot:
        """With the edit, if `node` is the chosen step and this is the state that it began with."""
        if checked := self._snapshots.pop((recorded.id, id(graph)), None):
            return checked
        session = self.session
        assert session.recording
        with self.refusing(f"The recorded state does not fit today's {node.name}", supplied=False):
            found = snapshot.before(graph, session.recording, self.detail(recorded), node)
            shown = self.supply(found)
        detail, edit = self.detail(node), session.request.input
        reads_state = found.step == node.superstep and not node.key and not found.from_graph
        is_edited = session.is_target(node) and edit is not None
        if is_edited:
            with self.refusing(f"The input does not fit {node.name}"):
                if reads_state and not isinstance(graph.nodes[node.name].channels, str):
                    changes = edits.state_edit(
                        graph, edit, {**found.json, **(edits.fields(detail.state.input) or {})}
                    )
                    found.state.update(changes)
                    found.is_edited = True
                    shown.update({name: edit[name] for name in changes})
                elif node.key and names.WITHHELD not in detail.entry:
                    live = snapshot.decoded(detail.state.input)
                    edits.payload_edit(
                        edit, detail.state.input, live, edits.sent_type(graph, node.name, live)
                    )
        if reads_state:
            what = "The input does not fit" if is_edited else "The recorded state does not fit today's"
            with self.refusing(f"{what} {node.name}", supplied=is_edited):
                managed = {name: value for name, value in found.json.items() if name not in found.state}
                edits.node_input(graph.nodes[node.name], {**managed, **found.state})
        session.note_lost(node.name, "state", values.lossy_paths(shown))
        if node.key and not is_edited:
            session.note_lost(node.name, "input", values.lossy_paths(detail.state.input))
        return found

    def supply(self, found: Snapshot) -> dict[str, Json]:
        """Fill in what `replay_context` gave. Returns the JSON of the state that it did not."""
        given = [name for name in self.supplied if values.lossy_paths(found.json.get(name))]
        found.state.update({name: self.supplied[name] for name in given if name in found.state})
        return {name: json for name, json in found.json.items() if name not in given}


def _inner_graph(outer: structure.Graph | None, parent: Step, recorded: StepDetail) -> structure.Graph | None:
    """Today's version of a graph that has not been called yet, or one with the same nodes and types."""
    if recorded.attributes.get(spanformat.INTEGRATION) != INTEGRATION:
        return None
    node = outer.nodes.get(parent.name) if outer and parent.kind is Kind.NODE else None
    if node and (inner := structure.subgraph(node)) is node.bound:
        return inner
    module = recorded.attributes.get(spanformat.GRAPH_MODULE)
    named = [each for each in structure.alive() if structure.name_of(each) == recorded.name]
    named = [each for each in named if structure.defining_module(each) == module]
    if len(named) == 1 and recorded.name != names.UNNAMED:
        return named[0]
    nodes = {each["name"] for each in recorded.attributes[spanformat.GRAPH]["nodes"]}
    named = [each for each in named if structure.nodes(each).keys() == nodes]
    types = {tuple(edits.input_type(each, name) for name in sorted(nodes)) for each in named}
    return named[0] if len(types) == 1 else None
