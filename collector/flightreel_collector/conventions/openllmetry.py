"""OpenLLMetry's workflows, tasks and tools. Its model spans follow `genai`, old or new."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel.schema.otlp_json import encodable
from flightreel_collector.conventions import chains, genai
from flightreel_collector.conventions.attributes import Attributes, first, label, mapping, parsed
from flightreel_collector.conventions.summary import Summary

MARKERS = ("traceloop.span.kind",)
TEXTS = ("traceloop.entity.input", "traceloop.entity.output")
PROPERTIES = "traceloop.association.properties."

_KINDS = {"workflow": Kind.GRAPH, "agent": Kind.GRAPH, "task": Kind.NODE, "tool": Kind.TOOL}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    kind = _KINDS.get(str(attributes["traceloop.span.kind"]))
    if kind is None:
        genai.describe(span, attributes, summary)
    else:
        summary.kind = kind
        name = first(attributes, "traceloop.entity.name", "gen_ai.tool.name", "gen_ai.task.name")
        summary.name = label(name) or summary.name
    if kind is Kind.TOOL:
        arguments = input_of(span, attributes, kind)
        summary.arguments = encodable(arguments) if isinstance(arguments, str) else arguments
    wrapped = attributes.get("traceloop.entity.input")
    if (
        PROPERTIES + "langgraph_node" not in attributes
        and isinstance(wrapped, str)
        and '"metadata"' in wrapped
    ):
        # Older versions keep LangChain's metadata inside the input.
        chains.place(span, summary, mapping(mapping(wrapped).get("metadata")))
    else:
        chains.place(span, summary, attributes, PROPERTIES)


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    match parsed(attributes.get("traceloop.entity.input")):
        case None:
            return genai.input_of(span, attributes, kind)
        case {"inputs": value} if value is not None:
            return value
        case {"input_str": value} | {"args": [], "kwargs": value}:
            return value
        case {"args": [value], "kwargs": named} if not named:
            return value
        case value:
            return value


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    match parsed(attributes.get("traceloop.entity.output")):
        case None:
            return genai.output_of(span, attributes, kind)
        case {"outputs": value, "kwargs": _} | {"output": value, "kwargs": _}:
            return value
        case value:
            return value
