"""The names and shapes of agents, graphs and swarms."""

from collections.abc import Iterator
from typing import Any

from strands import Agent
from strands.multiagent import Swarm

from flightreel.core.spanformat import Kind
from flightreel.integrations.agent_runs.shape import home
from flightreel.integrations.from_top import Picture, draw
from flightreel.integrations.from_top.picture import END, START, Edge, Node, digest
from flightreel.integrations.strands.tools import code_of, only_steers

_DEFAULT_NAMES = ("Strands Agents", "default_graph", "default_swarm")


def picture(source: Any) -> Picture:
    name, module = home(source, _given_name)
    if isinstance(source, Agent):
        members, edges = {name: source}, [(START, name, False), (name, END, True)]
    else:
        if name == "agent" and module.startswith("strands."):
            name = "swarm" if isinstance(source, Swarm) else "graph"
        members = {key: node.executor for key, node in source.nodes.items()}
        edges = list(_swarm_edges(source)) if isinstance(source, Swarm) else sorted(_graph_edges(source))
    nodes: list[Node] = [(key, Kind.NODE, _code(source, key, member)) for key, member in members.items()]
    for key, member in members.items():
        for tool in member.tool_registry.registry.values() if isinstance(member, Agent) else ():
            if tool.tool_name not in members and not (isinstance(source, Swarm) and only_steers(tool)):
                code = code_of(tool)
                nodes.append((tool.tool_name, Kind.TOOL, code and digest(code)))
                edges += [(key, tool.tool_name, True), (tool.tool_name, key, False)]
    return Picture(name, module, draw(nodes, edges))


def _given_name(source: Any) -> str | None:
    name: str = source.name if isinstance(source, Agent) else source.id
    return None if name in _DEFAULT_NAMES else name


def _code(source: Any, key: str, member: Any) -> str:
    if isinstance(member, Agent):
        made_of = member.system_prompt
    else:
        made_of = picture(member).shape if hasattr(member, "nodes") else type(member).__qualname__
    leaving = [edge for edge in getattr(source, "edges", ()) if edge.from_node.node_id == key]
    return digest(made_of, *sorted(digest(edge.condition) for edge in leaving))


def _graph_edges(graph: Any) -> Iterator[Edge]:
    yield from ((START, node.node_id, False) for node in graph.entry_points)
    for edge in graph.edges:
        yield edge.from_node.node_id, edge.to_node.node_id, edge.condition is not None
    sources = {edge.from_node.node_id for edge in graph.edges if edge.condition is None}
    branching = {edge.from_node.node_id for edge in graph.edges}
    yield from ((key, END, key in branching) for key in graph.nodes.keys() - sources)


def _swarm_edges(swarm: Any) -> Iterator[Edge]:
    first = [key for key, node in swarm.nodes.items() if node.executor is swarm.entry_point]
    yield from ((START, key, False) for key in (first or list(swarm.nodes))[:1])
    for key in swarm.nodes:
        yield from ((key, other, True) for other in (*swarm.nodes, END) if other != key)
