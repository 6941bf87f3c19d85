"""Graphs: remembered from runs, and announced by runners and debugged applications."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import TYPE_CHECKING

from pydantic import ValidationError
from sqlalchemy import Connection, select

from flightreel.core.graph_names import family
from flightreel.schema.graphs import Graph, GraphDetail, GraphVersion, RunnerInfo
from flightreel.schema.runs import GraphInfo, Node, Shape
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.graphs.fleet import RUNNER_COMMAND, Fleet, runner_info
from flightreel_collector.storage.debugger_tables import graph_versions, graphs, offers
from flightreel_collector.storage.rows import Row, fetch, id_of, moment

if TYPE_CHECKING:
    from flightreel_collector.collector import Collector

_VERSIONS_SHOWN = 50
_NESTED = (graphs.c.nested.is_(True) & graphs.c.recorded_shape.is_(None)).label("nested")
IDENTITY = (graphs.c.id, graphs.c.service, graphs.c.name, graphs.c.module, _NESTED)


def graph_id(service: str | None, name: str, module: str) -> str:
    return id_of(service, name, module)


def remember(
    collector: Collector,
    connection: Connection,
    service: str | None,
    name: str,
    module: str,
    shape_json: str | None,
    code_version: str | None = None,
) -> None:
    """Note a graph that has run."""
    info = GraphInfo(service=service, name=name, module=module, shape=_recorded_shape(shape_json))
    _upsert(collector, connection, info, code_version, recorded_shape=info.shape.model_dump_json())


@lru_cache(maxsize=64)
def recorded_version(shape_json: str | None) -> str | None:
    """The code version of a run whose application names none."""
    return _recorded_shape(shape_json).version


def runners_for(connection: Connection, fleet: Fleet, runners: list[Row], graph: Graph) -> list[RunnerInfo]:
    """One whose application names no code version gets that of its own copy of the graph."""
    infos = [runner_info(runner) for runner in runners]
    for runner, info in zip(runners, infos, strict=True):
        if not info.code_version and (offered := _offered(connection, fleet, [runner], graph)):
            info.code_version = offered.shape.version
    return infos


def announce(
    collector: Collector, connection: Connection, infos: list[GraphInfo], code_version: str | None
) -> dict[str, GraphInfo]:
    """The same graphs, by id."""
    by_id = {graph_id(info.service, info.name, info.module): info for info in infos}
    parts = [node.subgraph for info in infos for node in nodes_by_path(info.shape).values() if node.subgraph]
    for _, info in sorted(by_id.items()):  # one order for all writers, so that none deadlocks
        _upsert(
            collector,
            connection,
            info,
            code_version,
            announced=info.model_dump_json(),
            nested=info.shape in parts,
        )
    return by_id


def before_moving(connection: Connection, infos: list[GraphInfo]) -> dict[str, GraphInfo]:
    """These graphs under the modules that they had when they were recorded, by id.

    A recorded graph has moved if just one of these has its name, and most of its nodes with their code.
    """
    present = {(family(info.name), info.module) for info in infos}
    recorded = select(graphs.c.name, graphs.c.module, graphs.c.recorded_shape).where(
        graphs.c.name.in_({family(info.name) for info in infos}) | graphs.c.name.contains(":"),
        graphs.c.recorded_shape.is_not(None),
    )
    moved = {}
    for name, module, shape in connection.execute(recorded):
        nodes = _fingerprints(Shape.model_validate_json(shape))
        heirs = [
            info
            for info in infos
            if family(info.name) == family(name) and 2 * len(nodes & _fingerprints(info.shape)) > len(nodes)
        ]
        if len(heirs) == 1 and (family(name), module) not in present:
            moved[graph_id(heirs[0].service, name, module)] = heirs[0].model_copy(
                update={"name": name, "module": module}
            )
    return moved


def _fingerprints(shape: Shape) -> set[tuple[str, str | None]]:
    return {(node.name, node.code) for node in shape.nodes}


def announce_alone(collector: Collector, infos: list[GraphInfo], code_version: str | None) -> None:
    """Without a runner."""
    with collector.db.write() as connection:
        announce(collector, connection, infos, code_version)


def list_graphs(collector: Collector) -> list[Graph]:
    with collector.db.read() as connection:
        rows, fleet = connection.execute(select(*IDENTITY)).all(), Fleet(connection)
    # A runner whose code names no service announces the same graph that runs have under one.
    named = {(row.name, row.module) for row in rows if row.service}
    shown = [row for row in rows if row.service or (row.name, row.module) not in named]
    shown.sort(key=lambda row: (row.name.casefold(), row.service or "", row.module))
    return [summary(row, fleet) for row in shown]


def find_graph(collector: Collector, id_or_name: str) -> Graph:
    with collector.db.read() as connection:
        if row := connection.execute(select(*IDENTITY).where(graphs.c.id == id_or_name)).first():
            return summary(row, Fleet(connection))
    named = [graph for graph in list_graphs(collector) if graph.name == id_or_name]
    if not named:
        raise NotFound(f"There is no graph {id_or_name!r}. A graph is known once it has run or has a runner.")
    if len(named) > 1:
        choices = ", ".join(
            f"{graph.id} ({graph.service or 'any service'}, {graph.module})" for graph in named
        )
        raise Conflict(f"The name {id_or_name!r} is ambiguous. Give one of these ids: {choices}.")
    return named[0]


def ids_in_runs(collector: Collector, graph: Graph) -> list[str]:
    """A graph that was announced without a service has run under any."""
    if graph.service:
        return [graph.id]
    namesakes = select(graphs.c.id).where(graphs.c.name == graph.name, graphs.c.module == graph.module)
    with collector.db.read() as connection:
        return list(connection.scalars(namesakes))


def get_graph(collector: Collector, id_or_name: str, runner_id: str | None = None) -> GraphDetail:
    """With `runner_id`, the shape is that runner's."""
    graph = find_graph(collector, id_or_name)
    with collector.db.read() as connection:
        fleet = Fleet(connection)
        connected = fleet.having(graph)
        asked = [runner for runner in connected if runner.id == runner_id]
        info = _offered(connection, fleet, asked or connected, graph) or _last_known(connection, graph)
        runners = runners_for(connection, fleet, connected, graph)
        versions = connection.execute(
            select(graph_versions)
            .where(graph_versions.c.graph_id == graph.id)
            .order_by(graph_versions.c.first_seen.desc())
            .limit(_VERSIONS_SHOWN)
        ).all()
    return GraphDetail(
        **dict(graph),
        shape=info.shape,
        input_schema=info.input_schema,
        output_schema=info.output_schema,
        versions=[
            GraphVersion(code_version=row.code_version, first_seen=moment(row.first_seen)) for row in versions
        ],
        connected=runners,
        runner_command=RUNNER_COMMAND,
    )


def find_node(shape: Shape, path: list[str]) -> Node | None:
    """The node that these names lead to, through subgraphs. No names stand for the whole graph."""
    node = None
    for depth, name in enumerate(path):
        node = next((node for node in shape.nodes if node.name == name), None)
        if node is None:
            within = repr(path[depth - 1]) if depth else "The graph"
            names = ", ".join(node.name for node in shape.nodes) or "none"
            raise Invalid(f"{within} has no node {name!r}. Its nodes are: {names}.")
        shape = node.subgraph or Shape()
    return node


def nodes_by_path(shape: Shape, above: tuple[str, ...] = ()) -> dict[tuple[str, ...], Node]:
    found = {}
    for node in shape.nodes:
        found[*above, node.name] = node
        if node.subgraph:
            found |= nodes_by_path(node.subgraph, (*above, node.name))
    return found


def summary(row: Row, fleet: Fleet) -> Graph:
    runners = len(fleet.having(row))
    return Graph(
        id=row.id, name=row.name, module=row.module, service=row.service, runners=runners, nested=row.nested
    )


def _recorded_shape(shape_json: str | None) -> Shape:
    try:
        return Shape.model_validate_json(shape_json or "{}")
    except ValidationError:
        return Shape()


def _offered(connection: Connection, fleet: Fleet, runners: list[Row], graph: Graph) -> GraphInfo | None:
    for runner in runners:
        if offer := fleet.offer(runner, graph):
            mine = (offers.c.runner_id == runner.id) & (offers.c.graph_id == offer.graph_id)
            if info := connection.scalar(select(offers.c.info).where(mine)):
                return GraphInfo.model_validate_json(info)
    return None


def _last_known(connection: Connection, graph: Graph) -> GraphInfo:
    """The announced form has schemas, so it is kept for as long as the runs have the same nodes."""
    row = fetch(connection, graphs, graph.id, "graph")
    unnamed = select(graphs.c.announced).where(graphs.c.id == graph_id(None, graph.name, graph.module))
    recorded = Shape.model_validate_json(row.recorded_shape or "{}")
    if announced := row.announced or connection.scalar(unnamed):
        info = GraphInfo.model_validate_json(announced)
        if {node.name for node in recorded.nodes} in (set(), {node.name for node in info.shape.nodes}):
            return info
    return GraphInfo(name=graph.name, module=graph.module, shape=recorded)


def _upsert(
    collector: Collector, connection: Connection, info: GraphInfo, code_version: str | None, **shape: object
) -> None:
    own_id = graph_id(info.service, info.name, info.module)
    row = {"id": own_id, "service": info.service, "name": info.name, "module": info.module, **shape}
    connection.execute(
        collector.db.insert(graphs).values(row).on_conflict_do_update(index_elements=["id"], set_=shape)
    )
    if code_version := code_version or info.shape.version:
        version = {"graph_id": own_id, "code_version": code_version[:200], "first_seen": time.time()}
        connection.execute(collector.db.insert(graph_versions).values(version).on_conflict_do_nothing())
