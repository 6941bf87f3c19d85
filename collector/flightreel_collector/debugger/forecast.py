"""What a replay would do, told before it is asked for.

It is a forecast from the recorded run: today's code may take another path and make other calls.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError

from flightreel import values
from flightreel.comparison import CodeChange, changed_nodes
from flightreel.comparison.conduct import later_siblings
from flightreel.core import spanformat
from flightreel.core.spanformat import CALL_KINDS, Json, Kind
from flightreel.schema import call_rules, hosted_tools
from flightreel.schema.call_rules import CallFacts, Way
from flightreel.schema.graphs import GraphDetail, RunnerInfo
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import ReplayRequest
from flightreel.schema.runs import END, START, Shape, Step, StepDetail
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import replays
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
_IF_ARGUMENTS_CHANGED = "if its arguments change"
_IF_TOOL_CHANGED = "if its arguments or its code change"
_IF_FENCED = "where native code is fenced, and otherwise held"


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
    rehearsed: list[Forecast] = []
    """Tools whose code runs, with the calls inside them served or held."""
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
    shown.served += [
        _forecast(alike, "unless its input changes") for alike in _grouped(passed_over, {Kind.NODE})
    ]
    _Calls(shown, request, recording, path).add([*path, *executed])
    shown.live[:0] = [_forecast(alike) for alike in _grouped(executed, {Kind.NODE})]


class _Calls:
    """Puts each recorded call to the engine's rule."""

    def __init__(
        self, shown: Preview, request: ReplayRequest, recording: RecordedRun, path: list[StepDetail]
    ) -> None:
        self._shown, self._request, self._recording = shown, request, recording
        self._chosen, self._on_path = path[-1], {step.id for step in path}

    def add(self, steps: list[Step]) -> None:
        alike: dict[tuple[Any, ...], list[Step]] = defaultdict(list)
        for step in {step.id: step for step in steps if step.kind in CALL_KINDS}.values():
            own_rule = step.id in self._on_path or step.id in self._request.stubs
            tools = tuple(above.name for above in self._tools_around(step))
            alike[step.kind, step.name, tools, step.id if own_rule else None].append(step)
        firsts = self._recording.details([group[0] for group in alike.values()])
        for group, first in zip(alike.values(), firsts, strict=True):
            for outcome, when in self._outcomes(first):
                _add(outcome, _forecast(group, when))

    def _outcomes(self, call: StepDetail) -> Iterator[tuple[list[Forecast], str]]:
        shown, request = self._shown, self._request
        chosen = call.id == self._chosen.id
        encloses = call.id in self._on_path and not chosen
        stub = call_rules.naming(call_rules.aliases(call.kind, call.name), request.stubs)
        if not encloses and (stub or call.id in request.stubs or (chosen and request.output is not None)):
            yield shown.stubbed, ""
            return
        around = self._way_around(call)
        way = self._way(call, around)
        otherwise = {Way.HELD: shown.held, Way.REHEARSED: shown.rehearsed}.get(way, shown.live)
        if call.attributes.get(spanformat.RUNS_GRAPH):
            yield shown.live, ""
        elif chosen or encloses or (call.kind is Kind.MODEL and request.live_models):
            yield otherwise, _IF_FENCED if way is Way.REHEARSED and not self._runs_graph(call) else ""
        else:
            yield shown.served, _IF_EQUAL
            if around is Way.LIVE:
                yield shown.live, "if the tool that makes it runs"
            elif way is Way.HELD and _has_code(call):
                yield shown.rehearsed, f"if its code changes, {_IF_FENCED}"
                yield shown.held, _IF_ARGUMENTS_CHANGED
            elif way is Way.REHEARSED:
                yield otherwise, f"{_IF_TOOL_CHANGED}, {_IF_FENCED}"
            else:
                yield otherwise, _IF_TOOL_CHANGED if call.kind is Kind.TOOL else _IF_CHANGED

    def _tools_around(self, call: Step) -> list[Step]:
        return [step for step in self._recording.path(call)[:-1] if step.kind is Kind.TOOL]

    def _way_around(self, call: Step) -> Way | None:
        around = None
        for tool in self._recording.details(self._tools_around(call)):
            if not tool.attributes.get(spanformat.RUNS_GRAPH):
                around = self._way(tool, around)
        return around

    def _way(self, call: StepDetail, around: Way | None) -> Way:
        aliases = call_rules.aliases(call.kind, call.name)
        encloses = call.id in self._on_path and call.id != self._chosen.id
        facts = CallFacts(
            call.kind,
            aliases,
            read_only=bool(call.attributes.get(spanformat.READ_ONLY)),
            unclassified=call.attributes.get("http.request.method") in call_rules.UNCLASSIFIED_METHODS,
            hosted=hosted_tools.acting(call.state.input) if call.kind is Kind.MODEL else (),
            rehearsable=_has_code(call)
            and bool(encloses or call_rules.naming(aliases, self._request.rehearse)),
        )
        return call_rules.way(facts, self._request.allow, around)

    def _runs_graph(self, call: Step) -> bool:
        return any(step.kind in (Kind.GRAPH, Kind.NODE) for step in self._recording.descendants(call))


def _has_code(call: StepDetail) -> bool:
    return call.kind is Kind.TOOL and "code" in call.entry


def _add(forecasts: list[Forecast], new: Forecast) -> None:
    for each in forecasts:
        if (each.name, each.kind, each.when) == (new.name, new.kind, new.when):
            each.count += new.count
            return
    forecasts.append(new)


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
