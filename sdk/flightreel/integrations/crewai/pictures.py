"""The names and shapes of crews, agents and flows."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from crewai import Process

from flightreel import values
from flightreel.core.spanformat import Kind
from flightreel.integrations.agent_runs.shape import home
from flightreel.integrations.crewai.tools import code_of
from flightreel.integrations.from_top import Picture, draw
from flightreel.integrations.from_top.picture import END, START, Edge, Node, digest


def role_of(agent: Any) -> str:
    """As it is written, before the inputs are put in."""
    return str(agent._original_role or agent.role).strip()


def task_names(crew: Any) -> list[str]:
    """A task without a name is named after its agent. A manager takes every task over as it runs."""
    names: list[str] = []
    for at, task in enumerate(crew.tasks, 1):
        own = task.agent and crew.process is Process.sequential
        name = task.name or (role_of(task.agent) if own else f"task {at}")
        names.append(f"{name} {at}" if name in names else name)
    return names


def of_crew(crew: Any) -> Picture:
    names, managed = task_names(crew), crew.process is not Process.sequential
    nodes: list[Node] = []
    edges: list[Edge] = [(a, b, False) for a, b in pairwise([START, *names, END])]
    for name, task in zip(names, crew.tasks, strict=True):
        agent = None if managed else task.agent
        asked = task._original_description or task.description
        expected = task._original_expected_output or task.expected_output
        guardrails = task.guardrail, *(task.guardrails if isinstance(task.guardrails, list) else ())
        nodes.append(
            (name, Kind.NODE, digest(asked, expected, *guardrails, *(_made_of(agent) if agent else ())))
        )
        _add_tools(name, task.tools or (agent.tools if agent else ()), nodes, edges)
        for other in crew.agents if managed or (agent and agent.allow_delegation) else ():
            if other is not agent:
                role = role_of(other)
                edges += [(name, role, True), (role, name, False)]
                if role not in names:
                    nodes.append((role, Kind.NODE, digest(*_made_of(other))))
                    _add_tools(role, other.tools, nodes, edges)
    return Picture(crew.name or "crew", home(crew).module, draw(nodes, edges))


def of_agent(agent: Any) -> Picture:
    name, module = home(agent, role_of)
    nodes: list[Node] = [(name, Kind.NODE, digest(*_made_of(agent)))]
    edges: list[Edge] = [(START, name, False), (name, END, True)]
    _add_tools(name, agent.tools, nodes, edges)
    return Picture(name, module, draw(nodes, edges))


def _made_of(agent: Any) -> tuple[str, ...]:
    return role_of(agent), agent._original_goal or agent.goal, agent._original_backstory or agent.backstory


def _add_tools(user: str, tools: Iterable[Any] | None, nodes: list[Node], edges: list[Edge]) -> None:
    for tool in tools or ():
        if tool.name != user:
            nodes.append((tool.name, Kind.TOOL, digest(code_of(tool))))
            edges += [(user, tool.name, True), (tool.name, user, False)]


def of_flow(flow: Any) -> Picture:
    methods = flow._definition.methods
    nodes: list[Node] = [(name, Kind.NODE, digest(function_of(flow, name))) for name in methods]
    edges: list[Edge] = []
    for name, method in methods.items():
        if method.start is True:
            edges.append((START, name, False))
        for event in (*_events(method.start), *_events(method.listen)):
            if event in methods:
                edges.append((event, name, False))
            routers = [key for key, each in methods.items() if each.router and key not in (name, event)]
            for router in routers if event not in methods else ():
                if event in (methods[router].emit or [event]):
                    edges.append((router, name, True))
    sources = {edge[0] for edge in edges}
    edges += [(name, END, False) for name in methods if name not in sources]
    return Picture(flow._definition.name, values.module_name(type(flow)), draw(nodes, edges))


def function_of(flow: Any, name: str) -> Any:
    method = flow._methods[name]
    return getattr(method, "__wrapped__", method)


def _events(condition: Any) -> Iterator[str]:
    """The names in a condition, which `and_` and `or_` may nest."""
    if isinstance(condition, str):
        yield condition
    elif isinstance(condition, dict | list):
        for each in condition.values() if isinstance(condition, dict) else condition:
            yield from _events(each)
