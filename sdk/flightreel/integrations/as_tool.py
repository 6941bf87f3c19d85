"""`flightreel.as_tool`, for a graph of any integration that offers a `tool_target`."""

import importlib.util
from typing import Any, cast

from flightreel.integrations import registry
from flightreel.integrations.graph_tool import GraphTool, Target


def as_tool(graph: Any, *, name: str | None = None, description: str | None = None) -> Any:
    """Turn a compiled LangGraph graph, or a `@flightreel.graph` function, into an agent's tool.

    Args:
        graph: Its input type becomes the tool's JSON Schema, and its result goes back as JSON.
        name: What the model calls it. Default: the graph's name.
        description: When the model should call it. Default: the function's or input type's docstring.
    """
    tool = GraphTool(_target(graph), name, description)
    registry.accept_graph_tools()
    if importlib.util.find_spec("langchain_core") is None:
        return tool
    from flightreel.integrations.langgraph.tool import LangChainTool

    return LangChainTool.around(tool)


def _target(graph: Any) -> Target:
    for integration in registry.loaded():
        if integration.tool_target and (found := registry.resolve(integration.tool_target)(graph)):
            return cast(Target, found)
    hint = " Call its compile() first." if hasattr(graph, "compile") else ""
    raise TypeError(
        "as_tool takes a compiled LangGraph graph, or a @flightreel.graph function that returns its result, "
        f"not {type(graph).__name__}.{hint}"
    )
