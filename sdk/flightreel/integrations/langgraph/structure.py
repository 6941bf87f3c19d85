"""What a compiled graph is made of: its nodes' functions, its edges, and where it is defined."""

from __future__ import annotations

import functools
import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from langgraph.pregel import Pregel
from langgraph.pregel._write import ChannelWrite

from flightreel import values
from flightreel.core import code_origin, heap
from flightreel.integrations.graph_tool import GraphTool
from flightreel.integrations.langgraph.names import END, START, UNNAMED
from flightreel.values.fingerprint import code_hash, combined

Graph = Pregel[Any, Any, Any, Any]
Edge = tuple[str, str, bool]
"""Source, target, and whether it is conditional."""

_PLUMBING = ("flightreel", "builtins", "functools")


def alive() -> list[Graph]:
    """Every compiled graph in the process, also one that only a closure holds."""
    return [each for each in heap.instances_of(*heap.with_subclasses(Pregel)) if "name" in vars(each)]


def nodes(graph: Graph) -> dict[str, Any]:
    return {name: node for name, node in graph.nodes.items() if name != START}


def name_of(graph: Graph) -> str:
    """An `@entrypoint` cannot be given a name, so it goes by its function's."""
    name = graph.get_name()
    if name == UNNAMED and graph.output_channels == END and len(graph.nodes) == 1:
        return next(iter(graph.nodes))
    return name


def subgraph(node: Any) -> Graph | None:
    return next((found for found in (node.bound, *node.subgraphs) if isinstance(found, Pregel)), None)


def functions(runnable: Any) -> Iterator[Callable[..., Any]]:
    """The Python functions behind a runnable, and behind its tools."""
    if isinstance(runnable, Pregel):
        for name in nodes(runnable):
            yield from node_functions(runnable, name)
    elif isinstance(parts := getattr(runnable, "steps", None), list):
        for part in parts:
            yield from functions(part)
    elif isinstance(tools := getattr(runnable, "tools_by_name", None), dict):
        for name in sorted(tools):
            yield from functions(tools[name])
    else:
        found = (getattr(runnable, slot, None) for slot in ("func", "afunc", "coroutine", "_run", "invoke"))
        if function := next(filter(callable, found), None):
            while isinstance(function, functools.partial):
                function = function.func
            yield function


def node_functions(graph: Graph, name: str) -> Iterator[Callable[..., Any]]:
    """A node's own functions, then its routers'."""
    yield from functions(graph.nodes[name].bound)
    if builder := getattr(graph, "builder", None):
        for branch in builder.branches.get(name, {}).values():
            yield from functions(branch.path)


def node_code(graph: Graph, name: str) -> str:
    return combined(map(code_hash, _through_tools(node_functions(graph, name))))


def _through_tools(found: Iterator[Callable[..., Any]]) -> Iterator[Callable[..., Any]]:
    """The code of a tool that `as_tool` made is its graph's."""
    for function in found:
        tool = getattr(getattr(function, "__self__", None), "graph_tool", None)
        if not isinstance(tool, GraphTool):
            yield function
        elif isinstance(inner := tool.target.graph, Pregel):
            yield from _through_tools(functions(inner))
        else:
            yield inner


def defining_module(graph: Graph) -> str:
    """The module that holds most of the application's own functions in it.

    Unlike the place where it was compiled, this is also known for a graph compiled before `init()`.
    """
    own = [name for name, node in nodes(graph).items() if not isinstance(node.bound, Pregel)]
    found = [function for name in own or nodes(graph) for function in node_functions(graph, name)]
    modules = Counter(values.module_name(function) for function in found)
    return min(modules, key=lambda name: (_is_library(name), -modules[name], name), default="")


def _is_library(module: str) -> bool:
    return module.startswith(_PLUMBING) or code_origin.is_framework(module)


def needs_event_loop(graph: Graph) -> bool:
    """Whether some part of it has only an async form."""

    def async_only(part: Any) -> bool:
        if isinstance(part, Pregel):
            return needs_event_loop(part)
        if tools := getattr(part, "tools_by_name", None):
            return any(map(async_only, tools.values()))
        has_async = getattr(part, "afunc", None) or getattr(part, "coroutine", None)
        return bool(has_async) and getattr(part, "func", None) is None

    branches = getattr(getattr(graph, "builder", None), "branches", {})
    routers = [branch.path for named in branches.values() for branch in named.values()]
    return any(map(async_only, [*(node.bound for node in graph.nodes.values()), *routers]))


def edges(graph: Graph) -> list[Edge]:
    builder = getattr(graph, "builder", None)
    found = set(_declared_edges(builder) if builder else _channel_edges(graph))
    sources = {source for source, _, _ in found}
    found.update((name, END, False) for name in nodes(graph) if name not in sources)
    return sorted(found)


def _declared_edges(builder: Any) -> list[Edge]:
    found = [(source, target, False) for source, target in builder.edges]
    found += [(source, target, False) for sources, target in builder.waiting_edges for source in sources]
    for name, spec in builder.nodes.items():
        found += [(name, target, True) for target in spec.ends or ()]
        if handler := getattr(spec, "error_handler_node", None):
            found.append((name, handler, True))
    routers = [(name, branch) for name, branches in builder.branches.items() for branch in branches.values()]
    found += [(name, target, True) for name, branch in routers for target in (branch.ends or {}).values()]
    # A router that names no destinations is drawn to the nodes that nothing else leads to.
    unreached = {*builder.nodes, END} - {target for _, target, _ in found}
    return found + [
        (name, target, True) for name, branch in routers if not branch.ends for target in unreached
    ]


def _channel_edges(graph: Graph) -> Iterator[Edge]:
    inputs = [graph.input_channels] if isinstance(graph.input_channels, str) else graph.input_channels
    written = [(START, channel) for channel in inputs]
    for name, node in graph.nodes.items():
        entries = [
            entry for writer in node.writers if isinstance(writer, ChannelWrite) for entry in writer.writes
        ]
        written += [(name, getattr(entry, "channel", "")) for entry in entries]
    for source, channel in written:
        yield from ((source, name, False) for name, node in graph.nodes.items() if channel in node.triggers)


def shape(graph: Graph, extra: Callable[[Graph, str], dict[str, Any]] | None = None) -> dict[str, Any]:
    """The JSON of `flightreel.schema.runs.Shape`. `extra` adds fields to each node."""

    def describe(name: str, node: Any) -> dict[str, Any]:
        described = {"name": name, "code": node_code(graph, name), **(extra(graph, name) if extra else {})}
        if inner := subgraph(node):
            described["subgraph"] = shape(inner, extra)
        return described

    return {
        "nodes": [describe(name, node) for name, node in nodes(graph).items()],
        "edges": [dict(zip(("source", "target", "conditional"), edge, strict=True)) for edge in edges(graph)],
    }


def shape_text(graph: Graph) -> str:
    return json.dumps(shape(graph), separators=(",", ":"))
