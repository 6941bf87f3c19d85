"""Tells graphs, nodes and helpers apart where a LangChain tracer calls them all chains."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions.attributes import label, number, parsed
from flightreel_collector.conventions.summary import Summary


def place(span: Span, summary: Summary, metadata: Mapping[str, Any], prefix: str = "") -> None:
    """Corrects a summary by the LangChain metadata whose keys start with `prefix`."""
    if not metadata:
        if summary.kind is Kind.NODE and not span.parent_span_id:
            summary.kind = Kind.GRAPH
        return
    if summary.thread_id is None:
        thread = metadata.get(prefix + "thread_id") or metadata.get(prefix + "session_id")
        summary.thread_id = label(parsed(thread or metadata.get(prefix + "conversation_id")))
    if summary.user_id is None and (user := metadata.get(prefix + "user_id")):
        summary.user_id = label(parsed(user))
    if summary.kind is not Kind.GRAPH and summary.kind is not Kind.NODE:
        return
    node = parsed(metadata.get(prefix + "langgraph_node"))
    if node is None:
        if not span.parent_span_id or parsed(metadata.get(prefix + "ls_integration")) == "langgraph":
            summary.kind = Kind.GRAPH
    elif node == summary.name:
        summary.kind = Kind.NODE
        summary.superstep = number(metadata.get(prefix + "langgraph_step"))
    else:
        # Whatever runs inside a node inherits its metadata: routers, prompts and subgraphs.
        summary.kind = Kind.GRAPH if summary.name == "LangGraph" else Kind.OTHER
