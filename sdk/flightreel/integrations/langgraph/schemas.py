"""JSON Schemas of what graphs and their nodes take and give."""

from collections.abc import Iterable
from typing import Any, TypedDict

from langgraph.channels import BaseChannel

from flightreel import values
from flightreel.integrations.langgraph import channels, edits, structure
from flightreel.values import annotations


def input_type(graph: structure.Graph) -> Any:
    return _ends(graph, "input_schema", graph.input_channels)


def output_type(graph: structure.Graph) -> Any:
    return _ends(graph, "output_schema", graph.output_channels)


def _ends(graph: structure.Graph, name: str, keys: Any) -> Any:
    if builder := getattr(graph, "builder", None):
        return getattr(builder, name)
    return _of_channels(graph, keys)


def _of_channels(graph: structure.Graph, keys: str | Iterable[str]) -> Any:
    if isinstance(keys, str):
        return edits.channel_type(graph.channels[keys])
    real = [key for key in keys if isinstance(graph.channels[key], BaseChannel)]
    return TypedDict("State", {key: edits.channel_type(graph.channels[key]) for key in real}, total=False)  # type: ignore[operator]


def _schema(graph: structure.Graph, annotation: Any) -> dict[str, Any]:
    """Without the keys that LangGraph computes."""
    schema = values.json_schema(annotation)
    computed = {key for key, spec in graph.channels.items() if not isinstance(spec, BaseChannel)}
    if computed and "properties" in schema:
        schema["properties"] = {
            key: each for key, each in schema["properties"].items() if key not in computed
        }
        schema["required"] = [key for key in schema.get("required", ()) if key not in computed]
    return schema


def of_graph(graph: structure.Graph) -> dict[str, Any]:
    return {
        "input_schema": _schema(graph, input_type(graph)),
        "output_schema": _schema(graph, output_type(graph)),
    }


def of_node(graph: structure.Graph, name: str) -> dict[str, Any]:
    node = graph.nodes[name]
    takes = edits.input_type(graph, name)
    function = next(structure.functions(node.bound), None)
    gives = None if structure.subgraph(node) is node.bound else annotations.hints(function).get("return")
    if not hasattr(graph, "builder"):
        takes, gives = _of_channels(graph, node.channels), gives or Any
    elif not edits.declared_fields(gives) or getattr(gives, "__module__", "").startswith("langgraph."):
        gives = _of_channels(graph, channels.Layout(graph.channels).state)  # any part of the state
    return {"input_schema": _schema(graph, takes), "output_schema": _schema(graph, gives)}
