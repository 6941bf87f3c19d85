"""Checks a breakpoint or a gate against the graph and its recent runs: one with a typo stops nothing."""

from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches

from sqlalchemy import Connection, Select, select

from flightreel.core.spanformat import Kind
from flightreel.schema import expressions
from flightreel.schema.graphs import BreakpointTrial, LiveBreakpointRequest, TriedStep
from flightreel.schema.replays import Breakpoint, ReplayRequest
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid
from flightreel_collector.graphs import graphs
from flightreel_collector.runs.steps import get_values
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import runs, steps

RUNS_SEARCHED = 200
STEPS_TRIED = 20
_NAMES_LISTED = 30
_CAN_STOP = (Kind.NODE, Kind.TOOL, Kind.MODEL)


@dataclass(frozen=True)
class Known:
    """The names at which a graph can stop."""

    names: dict[Kind, set[str]]
    run_ids: list[str]

    def offered(self, kind: Kind | None) -> list[str]:
        """With the kind of a call, the nodes too: they stand for their calls."""
        kinds = dict.fromkeys((kind, Kind.NODE)) if kind else _CAN_STOP
        return list(dict.fromkeys(name for each in kinds for name in sorted(self.names.get(each, ()))))

    def lacks(self, point: Breakpoint) -> str | None:
        offered = self.offered(point.kind)
        if point.node in offered:
            return None
        listed = f" Those are: {', '.join(offered[:_NAMES_LISTED])}." if offered else ""
        return f"Neither the graph nor its recent runs have a {point.kind or 'step'} {point.node!r}.{listed}"

    def mistyped(self, point: Breakpoint) -> str | None:
        offered = {name.casefold(): name for name in self.offered(point.kind)}
        if point.node in self.offered(point.kind):
            return None
        close = get_close_matches(point.node.strip().casefold(), offered, 1, cutoff=0.75)
        return (
            f"No {point.kind or 'step'} is named {point.node!r}. Did you mean {offered[close[0]]!r}?"
            if close
            else None
        )


def known(collector: Collector, graph_id: str | None, also_run: str | None = None) -> Known:
    """Without a graph, those of all recent runs."""
    names: dict[Kind, set[str]] = defaultdict(set)
    latest = select(runs.c.id).where(runs.c.start_ns.is_not(None))
    if graph_id:
        graph = graphs.get_graph(collector, graph_id)
        for path, node in graphs.nodes_by_path(graph.shape).items():
            names[node.kind].add(path[-1])
        latest = latest.where(runs.c.graph_id.in_(graphs.ids_in_runs(collector, graph)))
    with collector.db.read() as connection:
        newest = latest.where(~runs.c.is_replay).order_by(runs.c.start_ns.desc()).limit(RUNS_SEARCHED)
        run_ids = [*connection.scalars(newest), *filter(None, [also_run])]
        seen = select(steps.c.kind, steps.c.name).where(
            steps.c.run_id.in_(run_ids), steps.c.kind.in_(_CAN_STOP)
        )
        for kind, name in connection.execute(seen.distinct()):
            names[Kind(kind)].add(name)
    return Known(names, run_ids)


def check_replay(collector: Collector, request: ReplayRequest, graph_id: str, *, code_is_known: bool) -> None:
    """Code that no runner has announced may have new names, so there only a near miss is refused."""
    if points := [point for point in request.breakpoints if not point.unseen]:
        graph = known(collector, graph_id, request.run_id)
        for point in points:
            lacking = graph.lacks(point) if code_is_known and graph.run_ids else None
            if problem := graph.mistyped(point) or lacking:
                raise Invalid(f"A breakpoint would never be reached. {problem}")


def trial(collector: Collector, point: LiveBreakpointRequest) -> BreakpointTrial:
    """A gate may well be for a tool that has never been called, so only a near miss is a mistake."""
    graph = known(collector, point.graph_id)
    tried = _tried(collector, point, graph)
    mistake = graph.mistyped(point)
    if point.condition and not mistake:
        flaw = expressions.mistake(point.condition, [expressions.document(step.input) for step in tried])
        mistake = flaw and f"The condition {flaw}"
    unmet = None if tried else f"No recent run would have stopped at {point.node!r}."
    return BreakpointTrial(
        names=graph.offered(point.kind), steps=tried, mistake=mistake, warning=graph.lacks(point) or unmet
    )


def _tried(collector: Collector, point: LiveBreakpointRequest, graph: Known) -> list[TriedStep]:
    with collector.db.read() as connection:
        rows = _latest_steps(connection, point, graph)
    return [
        TriedStep(
            run_id=row.run_id, step_id=row.id, name=row.name, input=given, stops=point.stops(row.name, given)
        )
        for row in rows
        for given in [get_values(collector, row.run_id, [row.id])[row.id].input]
    ]


def _latest_steps(connection: Connection, point: LiveBreakpointRequest, graph: Known) -> list[Row]:
    query: Select[str, str, str] = select(*steps.c["run_id", "id", "name"]).where(
        steps.c.run_id.in_(graph.run_ids), steps.c.kind.in_([point.kind] if point.kind else _CAN_STOP)
    )
    named = steps.c.name == point.node
    if point.kind in (Kind.TOOL, Kind.MODEL) and point.node not in graph.names.get(point.kind, ()):
        node = steps.alias()
        query = query.join(node, (node.c.run_id == steps.c.run_id) & (node.c.id == steps.c.parent_id))
        named = (node.c.name == point.node) & (node.c.kind == Kind.NODE)
    return list(connection.execute(query.where(named).order_by(steps.c.start_ns.desc()).limit(STEPS_TRIED)))
