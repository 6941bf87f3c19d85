"""A graph's recorded channels, fitted to today's graph or refused."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from langgraph.channels import BaseChannel

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import LostValue, Refused
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.integrations.langgraph import channels, edits, names, structure
from flightreel.integrations.langgraph.writes import SEND_KEY
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step, StepDetail
from flightreel.values import sharing
from flightreel.values.markers import is_withheld, loss_text


@dataclass
class Snapshot:
    state: dict[str, Any] = field(default_factory=dict)
    control: dict[str, Any] = field(default_factory=dict)
    """The checkpoints of the channels that are not plain state."""
    step: int | None = None
    stop: int | None = None
    due: frozenset[str] | None = None
    """The nodes of the superstep about to run. None at the graph's start, before it takes its input."""
    finished: dict[tuple[str, str | None], list[Any]] = field(default_factory=dict)
    """The writes of those that had ended before the recorded run resumed."""
    json: dict[str, Json] = field(default_factory=dict)
    """The state as it was recorded."""
    from_graph: bool = False
    """True if it is from the graph's entry, which comes before the graph takes its input."""
    is_edited: bool = False

    def restore(self, loop: Any) -> None:
        channels.clear(loop)
        channels.overwrite(loop, self.state, self.control)
        if self.step is not None:
            loop.step, loop.stop = self.step, self.stop or self.step + loop.config["recursion_limit"]
        # In a hand-built graph, state triggers nodes too, and most have already seen it.
        versions = loop.checkpoint["channel_versions"]
        for name, node in loop.nodes.items():
            seen = {each: versions[each] for each in node.triggers if each in self.state}
            if seen and name not in (self.due or ()):
                loop.checkpoint["versions_seen"][name] = seen


def state_json(node: StepDetail) -> dict[str, Json]:
    """The graph's state as a node began."""
    entry, given = node.entry, node.state.input
    state = dict(entry.get(spanformat.ENTRY_STATE) or {})
    if names.CHANNEL in entry:
        state[entry[names.CHANNEL]] = given
    elif entry.get(spanformat.ENTRY_INPUT_IS_STATE):
        held = edits.fields(given)
        if held is None or any(not path for path, _ in values.lossy_paths(given)):
            raise Refused(f"The recording does not hold the input of {node.name}.")
        unset = entry.get(names.UNSET, ())
        state.update(
            {name: json for name, json in held.items() if name not in unset}, **entry.get(names.RAW, {})
        )
    return state


def of_graph(graph: structure.Graph, recorded: StepDetail) -> Snapshot:
    """As the recorded invocation began: its thread's memory, and where it resumed, if it did."""
    entry = recorded.entry
    snapshot = _fitted(graph, entry.get(spanformat.ENTRY_STATE) or {}, entry.get(names.CHANNELS) or {})
    snapshot.step, snapshot.stop = entry.get(names.STEP), entry.get(names.STOP)
    snapshot.from_graph = True
    if "resumed" in entry.get(names.TRAITS, ()):
        snapshot.due = frozenset()
    return snapshot


def before(graph: structure.Graph, recording: RecordedRun, recorded: StepDetail, node: Step) -> Snapshot:
    """The latest snapshot from which `node` is reached. It is its own, unless a TracePolicy withheld that."""
    nodes = [child for child in recording.children(recorded) if child.kind is Kind.NODE]
    _check_complete(recorded, nodes)
    if node.name not in graph.nodes:
        raise Refused(f"Today's {structure.name_of(graph)} has no node {node.name}.")
    assert node.superstep is not None
    waves = by_superstep(nodes)
    for superstep in sorted(waves, reverse=True):
        if superstep <= node.superstep:
            wave = recording.details(waves[superstep])
            if shown := [each for each in wave if names.WITHHELD not in each.entry]:
                return _of_wave(graph, wave, next((each for each in shown if each.id == node.id), shown[0]))
    snapshot = of_graph(graph, recorded)
    if snapshot.due is not None:
        add_wave(
            graph, snapshot, recording.details([each for each in nodes if each.superstep == snapshot.step])
        )
    return snapshot


def by_superstep(nodes: Iterable[Step]) -> dict[int, list[Step]]:
    waves = defaultdict(list)
    for node in nodes:
        if node.superstep is not None:
            waves[node.superstep].append(node)
    return waves


def _check_complete(recorded: StepDetail, nodes: Sequence[Step]) -> None:
    expected = recorded.exit.get(names.NODE_COUNT, 0)
    stored = sum(each.status not in (Status.RUNNING, Status.UNFINISHED) for each in nodes)
    if stored < expected and recorded.status is not Status.CANCELLED:
        raise Refused(
            f"The run has spans missing: {recorded.name} ran {expected} nodes, and {stored} are stored."
        )


def _of_wave(graph: structure.Graph, wave: list[StepDetail], source: StepDetail) -> Snapshot:
    first = next((each for each in wave if names.CHANNELS in each.entry), None)
    for each in [source] if first else wave:
        if is_withheld(each.state.input):
            raise LostValue(*loss_text(each.state.input, f"The input of {each.name}"))
    if first is None:
        raise Refused(f"The run is missing the span of a node that ran beside {source.name}.")
    control = dict(first.entry[names.CHANNELS])
    state = state_json(source)
    for each in wave:
        if channels.is_control(name := each.entry.get(names.CHANNEL, "")):
            control[name] = each.state.input
            state.pop(name, None)
    snapshot = _fitted(graph, state, control, first.entry.get(names.SHARED_BY_SENDS, ()))
    if source.entry.get(spanformat.ENTRY_INPUT_IS_STATE):
        sharing.relink(snapshot.state, source.entry.get(sharing.ENTRY_SHARED))
    snapshot.step, snapshot.stop = source.superstep, first.entry[names.STOP]
    add_wave(graph, snapshot, wave)
    return snapshot


def add_wave(graph: structure.Graph, snapshot: Snapshot, wave: list[StepDetail]) -> None:
    snapshot.due = frozenset(each.name for each in wave)
    snapshot.finished = finished_siblings(graph, wave)
    snapshot.due |= {name for name, _ in snapshot.finished}
    for each in wave:
        # A person changed the payload after the Send was made.
        if each.edited and each.key and each.key.startswith(SEND_KEY) and names.WITHHELD not in each.entry:
            snapshot.control[names.TASKS][int(each.key.removeprefix(SEND_KEY))].arg = decoded(
                each.state.input
            )


def finished_siblings(
    graph: structure.Graph, wave: Iterable[StepDetail]
) -> dict[tuple[str, str | None], Any]:
    finished = {}
    for name, key, writes in (row for each in wave for row in decoded(each.entry.get(names.FINISHED, []))):
        if gone := missing_channel(graph, writes):
            raise Refused(
                f"{name} ended before this run resumed and wrote to {_describe(gone)}, which is gone."
            )
        finished[name, key] = writes
    return finished


def decoded(json: Json, where: str = "") -> Any:
    try:
        return values.decode({where: json})[where] if where else values.decode(json)
    except values.InvalidValue as invalid:
        raise Refused(f"The recording cannot be restored. {invalid}") from None


def missing_channel(graph: structure.Graph, writes: Iterable[Sequence[Any]]) -> str | None:
    """The first node or join that these writes lead to, and today's graph lacks."""
    for name, value in writes:
        if name == names.TASKS and value.node not in graph.nodes:
            return f"{names.BRANCH}{value.node}"
        if channels.is_control(name) and name not in graph.channels:
            return str(name)
    return None


def _describe(channel: str) -> str:
    if channel.startswith(names.JOIN):
        sources, _, target = channel.removeprefix(names.JOIN).rpartition(":")
        return f"the join of {' and '.join(sources.split('+'))} into {target}"
    return f"the node {channel.removeprefix(names.BRANCH)}"


def _fitted(
    graph: structure.Graph, state: dict[str, Json], control: dict[str, Json], shared: Iterable[Json] = ()
) -> Snapshot:
    """A state key that today's graph lacks is dropped. Anything pending must still exist."""
    kept = {name: json for name, json in state.items() if isinstance(graph.channels.get(name), BaseChannel)}
    snapshot = Snapshot({name: decoded(json, name) for name, json in kept.items()}, json=state)
    for name, json in control.items():
        saved = (
            _sends(json, shared)
            if shared and name == names.TASKS and type(json) is list
            else decoded(json, name)
        )
        if name.startswith(names.JOIN) and name not in graph.channels and (target := _joined(name, saved)):
            name, saved = f"{names.BRANCH}{target}", None
        pending = [(name, each) for each in saved] if name == names.TASKS else [(name, saved)]
        if gone := missing_channel(graph, pending):
            raise Refused(f"The recorded run was waiting on {_describe(gone)}, which today's graph lacks.")
        if name in graph.channels:
            snapshot.control[name] = as_today(name, graph.channels[name], saved)
    return snapshot


def _sends(json: list[Json], shared: Iterable[Json]) -> list[Any]:
    """One by one, so that what they all held as one object never exists in many copies."""
    pairs = defaultdict(list)
    for earlier, later in shared:
        pairs[later[0]].append((earlier, later))
    sends, payloads = [], []
    for at, each in enumerate(json):
        sends.append(send := decoded(each, f"{names.TASKS}[{at}]"))
        if not isinstance(send, values.Opaque):
            payloads.append(send.arg)
            sharing.relink(payloads, pairs[at], edited=False)
            send.arg = payloads[-1]
        else:
            payloads.append(None)
    return sends


def _joined(name: str, saved: Any) -> str | None:
    """The node that a join is about to start, if all its sources have ended."""
    sources, _, target = name.removeprefix(names.JOIN).rpartition(":")
    seen, released = saved if isinstance(saved, tuple) else (saved, True)
    return target if released and seen == set(sources.split("+")) else None


def as_today(name: str, spec: Any, saved: Any) -> Any:
    """A deferred node's channel also holds whether the rest of the graph has finished."""
    if not name.startswith((names.BRANCH, names.JOIN)):
        return saved
    deferred = type(spec).__name__.endswith("AfterFinish")
    if deferred == isinstance(saved, tuple):
        return saved
    return (saved, name.startswith(names.BRANCH) or saved == spec.names) if deferred else saved[0]
