"""Breakpoints and approval gates for live applications. A replay carries its own in its request."""

import time

from sqlalchemy import Connection, delete, func, insert, select, update

from flightreel.core.spanformat import Kind
from flightreel.schema import expressions
from flightreel.schema.graphs import BreakpointTrial, LiveBreakpoint, LiveBreakpointRequest
from flightreel.schema.runner_api import Breakpoints
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import stop_names
from flightreel_collector.errors import Invalid
from flightreel_collector.graphs import graphs as graph_service
from flightreel_collector.graphs.fleet import Fleet
from flightreel_collector.roles import Principal
from flightreel_collector.storage.debugger_tables import breakpoints, graphs
from flightreel_collector.storage.notifier import Probe, Topic
from flightreel_collector.storage.rows import fetch, id_of, moment, new_id

MAX_BREAKPOINTS = 500

_ARMED = breakpoints.c.hit_limit.is_(None) | (breakpoints.c.hits < breakpoints.c.hit_limit)


def _read_armed(connection: Connection, _: list[str]) -> dict[str, object]:
    return {"": set(connection.scalars(select(breakpoints.c.id).where(_ARMED)))}


_PROBE = Probe(_read_armed, every=0.1)
ARMED: Topic = (_PROBE, "")


def try_breakpoint(collector: Collector, request: LiveBreakpointRequest) -> BreakpointTrial:
    return stop_names.trial(collector, _resolved(collector, request))


def add_breakpoint(collector: Collector, who: Principal, request: LiveBreakpointRequest) -> LiveBreakpoint:
    request = _resolved(collector, request)
    tried = stop_names.trial(collector, request)
    if tried.mistake and not request.unseen:
        raise Invalid(tried.mistake)
    point_id = new_id()
    with collector.db.write() as connection:
        if (connection.scalar(select(func.count()).select_from(breakpoints)) or 0) >= MAX_BREAKPOINTS:
            raise Invalid(f"There are {MAX_BREAKPOINTS} breakpoints, which is the limit. Remove one first.")
        connection.execute(
            insert(breakpoints).values(
                id=point_id,
                request=request.model_dump_json(),
                hit_limit=request.hit_limit,
                hits=0,
                created_at=time.time(),
                created_by=who.name,
            )
        )
        added = next(point for point in _all(connection) if point.id == point_id)
        audit.record(connection, who, Action.BREAKPOINT_ADDED, point_id, **_audit_facts(connection, request))
    collector.changes.poke(_PROBE)
    return added.model_copy(update={"warning": tried.mistake or tried.warning})


def remove_breakpoint(collector: Collector, who: Principal, breakpoint_id: str) -> None:
    """Runs that already wait there go on waiting."""
    with collector.db.write() as connection:
        row = fetch(connection, breakpoints, breakpoint_id, "breakpoint")
        was = LiveBreakpointRequest.model_validate_json(row.request)
        audit.record(connection, who, Action.BREAKPOINT_REMOVED, row.id, **_audit_facts(connection, was))
        connection.execute(delete(breakpoints).where(breakpoints.c.id == breakpoint_id))
    collector.changes.poke(_PROBE)


def list_breakpoints(collector: Collector, graph_id: str | None = None) -> list[LiveBreakpoint]:
    """With `graph_id`, those that apply to that graph."""
    with collector.db.read() as connection:
        points = _all(connection)
        if graph_id is None:
            return points
        graph = fetch(connection, graphs, graph_id, "graph")
    own = (None, graph.id, graph_service.graph_id(None, graph.name, graph.module))
    return [point for point in points if point.graph_id in own]


def armed(collector: Collector) -> Breakpoints:
    points = [
        point for point in list_breakpoints(collector) if point.hits < (point.hit_limit or point.hits + 1)
    ]
    return Breakpoints(items=points, version=id_of(*(point.id for point in points)))


def count_hit(connection: Connection, breakpoint_id: str) -> bool:
    """False if it is gone or used up. One statement decides, so a limit is exact across processes."""
    hit = update(breakpoints).where(breakpoints.c.id == breakpoint_id, _ARMED)
    return connection.execute(hit.values(hits=breakpoints.c.hits + 1)).rowcount == 1


def _audit_facts(connection: Connection, point: LiveBreakpointRequest) -> dict[str, object]:
    graph = connection.scalar(select(graphs.c.name).where(graphs.c.id == point.graph_id))
    return {"graph": graph, "at": point.node, "gate": point.gate}


def _resolved(collector: Collector, request: LiveBreakpointRequest) -> LiveBreakpointRequest:
    if request.condition:
        try:
            expressions.parse(request.condition)
        except expressions.BadExpression as error:
            raise Invalid(f"The condition {error}") from None
    if not request.graph_id:
        return request
    graph = graph_service.get_graph(collector, request.graph_id)
    request = request.model_copy(update={"graph_id": graph.id})
    names = {path[-1]: node.kind for path, node in graph_service.nodes_by_path(graph.shape).items()}
    if request.kind is Kind.NODE and names.get(request.node) is Kind.TOOL:
        request.kind = Kind.TOOL  # an agent's picture has its tools
    if request.kind in (None, "node") and names and request.node not in names and not request.unseen:
        raise Invalid(
            f"{graph.name} has no node {request.node!r}. Its nodes are: {', '.join(sorted(names))}. "
            "For a tool or a model, give its kind."
        )
    return request


def _all(connection: Connection) -> list[LiveBreakpoint]:
    rows = connection.execute(select(breakpoints).order_by(breakpoints.c.created_at, breakpoints.c.id))
    points = [
        LiveBreakpoint(
            **dict(LiveBreakpointRequest.model_validate_json(row.request)),
            id=row.id,
            hits=row.hits,
            created_at=moment(row.created_at),
            created_by=row.created_by,
        )
        for row in rows
    ]
    if wanted := {point.graph_id for point in points if point.graph_id}:
        fleet = Fleet(connection)
        found = connection.execute(select(*graph_service.IDENTITY).where(graphs.c.id.in_(wanted)))
        by_id = {row.id: graph_service.summary(row, fleet) for row in found}
        for point in points:
            point.graph = by_id.get(point.graph_id)
    return points
