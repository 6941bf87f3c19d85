"""What a replay would do, told before it is asked for.

It is a forecast from the recorded run: today's code may take another path and make other calls.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from flightreel import values
from flightreel.comparison import CodeChange, changed_nodes
from flightreel.core import spanformat
from flightreel.core.spanformat import CALL_KINDS, Json, Kind
from flightreel.schema import hosted_tools
from flightreel.schema.graphs import GraphDetail, RunnerInfo
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import ReplayRequest
from flightreel.schema.runs import END, START, Shape, Step, StepDetail
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import replays
from flightreel_collector.debugger.batch_verdict import later_siblings
from flightreel_collector.errors import Invalid
from flightreel_collector.graphs import graphs
from flightreel_collector.graphs.fleet import Fleet
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs

GUARD_NOTE = (
    "Any call that the recording lacks is live if it is a model call or only reads, and otherwise held. "
    "SQL writes, subprocesses, mail and model calls whose hosted tools may act are held too. "
    "File writes, raw sockets and other database drivers are not seen: this is a guard, not a sandbox."
)
_IF_EQUAL = "while the request is the recorded one"
_IF_CHANGED = "if the request changes"
_IF_TOOL_CHANGED = "if its arguments or its code change"


class Forecast(BaseModel):
    name: str
    kind: Kind
    count: int = 1
    """How many such steps the recording has."""
    when: str = ""
    """The condition under which this holds, in words. Empty for always."""


class Loss(BaseModel):
    where: str
    """`input`, or what else a replay restores, such as `state`, `config` or `context`."""
    path: str
    kind: str
    """`masked`, `cut`, `opaque` or `cycle`."""


class Preview(BaseModel):
    refusal: str | None = None
    """Why this step cannot be replayed at all."""
    obstacle: str | None = None
    """Why no runner can take it just now."""
    graph: GraphDetail | None = None
    runners: list[RunnerInfo] = []
    """Those that may take it."""
    step: Step | None = None
    visit: int = 1
    node: list[str] = []
    """The names that lead to the step's node, through subgraphs."""
    input: Json = None
    input_schema: dict[str, Any] | None = None
    recorded_version: str | None = None
    code_changes: list[CodeChange] = []
    """Between the recording and the code that the runner has."""
    earlier_steps: int = 0
    """These do not run."""
    live: list[Forecast] = []
    served: list[Forecast] = []
    stubbed: list[Forecast] = []
    held: list[Forecast] = []
    lossy: list[Loss] = []
    note: str = GUARD_NOTE


def preview(collector: Collector, who: Principal, request: ReplayRequest) -> Preview:
    if not (request.run_id and request.step_id):
        request, graph_id = replays.resolve(collector, request)
        return _mock_start(_with_runners(collector, who, request, graph_id), request)
    recording = runs.recording(collector, request.run_id)
    step = replays.find_step(recording, request.step_id)
    try:
        graph_id = replays.replayable_graph(recording, step)
    except Invalid as refusal:
        return Preview(step=step, refusal=str(refusal))
    shown = _with_runners(collector, who, request, graph_id)
    path = recording.details(recording.path(step))
    shown.step, shown.visit, shown.recorded_version = (
        step,
        recording.visits[step.id],
        recording.run.code_version,
    )
    shown.input = path[-1].state.input
    shown.node = [each.name for each in path if each.kind is Kind.NODE]
    shown.lossy = list(_losses(path))
    if shown.graph:
        _add_todays_code(shown, shown.graph, path)
    _add_forecast(shown, request, recording, path)
    return shown


def _with_runners(collector: Collector, who: Principal, request: ReplayRequest, graph_id: str) -> Preview:
    identity = graphs.find_graph(collector, graph_id)
    with collector.db.read() as connection:
        fleet = Fleet(connection)
        runners = graphs.runners_for(connection, fleet, fleet.serving(identity, who.owner), identity)
    chosen = next(iter(fleet.serving(identity, who.owner, request.runner_id)), None)
    return Preview(
        graph=graphs.get_graph(collector, graph_id, chosen.id if chosen else None),
        runners=runners,
        obstacle=fleet.obstacle(identity, who.owner, request.runner_id) or (chosen.error if chosen else None),
    )


def _mock_start(shown: Preview, request: ReplayRequest) -> Preview:
    assert shown.graph
    shape, path = shown.graph.shape, request.node_path
    node = graphs.find_node(shape, path)
    shown.node, shown.input = path, request.input
    shown.input_schema = node.input_schema if node else shown.graph.input_schema
    names = path[-1:] if path else [each.name for each in shape.nodes]
    for depth in reversed(range(len(path) if request.scope == "downstream" else 0)):
        around = graphs.find_node(shape, path[:depth])
        names += _led_to(around.subgraph or Shape() if around else shape, path[depth])
    shown.live = [Forecast(name=name, kind=Kind.NODE, count=0) for name in dict.fromkeys(names)]
    return shown


def _losses(path: list[StepDetail]) -> Iterator[Loss]:
    restored = {"input": path[-1].state.input}
    for step in path:
        restored.update(step.entry)
    for where, value in restored.items():
        yield from (Loss(where=where, path=at, kind=kind) for at, kind in values.lossy_paths(value))


def _add_todays_code(shown: Preview, graph: GraphDetail, path: list[StepDetail]) -> None:
    now = graphs.nodes_by_path(graph.shape)
    if len(path) == 1:
        shown.input_schema = graph.input_schema
    elif path[-1].kind not in CALL_KINDS and (node := now.get(tuple(shown.node))):
        shown.input_schema = node.input_schema
    recorded = _recorded_shape(path[0])
    if shown.runners and recorded.nodes:
        shown.code_changes = list(changed_nodes(recorded, graph.shape))


def _add_forecast(
    shown: Preview, request: ReplayRequest, recording: RecordedRun, path: list[StepDetail]
) -> None:
    chosen = path[-1]
    executed, passed_over = [*recording.descendants(chosen)], []
    for parent, step in zip(path, path[1:] if request.scope == "downstream" else [], strict=False):
        shape = _recorded_shape(parent)
        led_to = set(_led_to(shape, step.name))
        # A plain function's shape does not say in what order it calls its nodes.
        ordered = any(edge.source != START and edge.target != END for edge in shape.edges)
        for later in later_siblings(recording, step, side_by_side=True):
            beside = step.superstep is not None and later.superstep == step.superstep
            if beside or (ordered and later.name not in led_to):
                passed_over.append(later)
            else:
                executed += [later, *recording.descendants(later)]
    after = {step.id for step in (*path, *executed, *passed_over)}
    shown.earlier_steps = sum(
        step.id not in after and step.start_ns < chosen.start_ns for step in recording.steps
    )

    if chosen.kind not in CALL_KINDS:
        executed.insert(0, chosen)
    elif request.output is not None:
        shown.stubbed.append(Forecast(name=chosen.name, kind=chosen.kind))
    else:
        (shown.live if _may_run(chosen, request) else shown.held).append(
            Forecast(name=chosen.name, kind=chosen.kind)
        )
    shown.live += [_forecast(alike) for alike in _grouped(executed, {Kind.NODE})]
    shown.served += [
        _forecast(alike, "unless its input changes") for alike in _grouped(passed_over, {Kind.NODE})
    ]
    calls = _grouped(executed, CALL_KINDS)
    for alike, first in zip(calls, recording.details([alike[0] for alike in calls]), strict=True):
        runs_graph = any(child.kind is Kind.GRAPH for child in recording.children(first))
        if first.name in request.stubs:
            shown.stubbed.append(_forecast(alike))
        elif runs_graph or (first.kind is Kind.MODEL and request.live_models):
            (shown.live if runs_graph or _may_run(first, request) else shown.held).append(_forecast(alike))
        else:
            shown.served.append(_forecast(alike, _IF_EQUAL))
            otherwise = shown.live if _may_run(first, request) else shown.held
            otherwise.append(_forecast(alike, _IF_TOOL_CHANGED if first.kind is Kind.TOOL else _IF_CHANGED))


def _may_run(call: StepDetail, request: ReplayRequest) -> bool:
    if call.name in request.allow:
        return True
    if call.kind is Kind.MODEL:
        return set(hosted_tools.acting(call.state.input)) <= set(request.allow)
    return bool(call.attributes.get(spanformat.READ_ONLY))


def _grouped(steps: list[Step], kinds: frozenset[Kind] | set[Kind]) -> list[list[Step]]:
    alike = defaultdict(list)
    for step in steps:
        if step.kind in kinds:
            alike[step.kind, step.name].append(step)
    return list(alike.values())


def _forecast(alike: list[Step], when: str = "") -> Forecast:
    return Forecast(name=alike[0].name, kind=alike[0].kind, count=len(alike), when=when)


def _recorded_shape(step: StepDetail) -> Shape:
    try:
        return Shape.model_validate(step.attributes.get(spanformat.GRAPH) or {})
    except ValidationError:
        return Shape()


def _led_to(shape: Shape, name: str) -> list[str]:
    """The nodes that edges lead to from this one, nearest first."""
    nodes, targets = {node.name for node in shape.nodes}, defaultdict(list)
    for edge in shape.edges:
        targets[edge.source].append(edge.target)
    found: dict[str, None] = {}
    pending = [name]
    for source in pending:
        new = [target for target in targets[source] if target in nodes and target not in found]
        found.update(dict.fromkeys(new))
        pending += new
    return list(found)
