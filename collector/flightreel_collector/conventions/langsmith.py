"""LangSmith's OpenTelemetry export."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import chains, genai
from flightreel_collector.conventions.attributes import Attributes, label, labels, take
from flightreel_collector.conventions.summary import Summary
from flightreel_collector.conventions.usage import read_usage

MARKERS = ("langsmith.span.kind",)
TEXTS = ("gen_ai.prompt", "gen_ai.completion")

_KINDS = {
    "chain": Kind.NODE,
    "llm": Kind.MODEL,
    "embedding": Kind.MODEL,
    "tool": Kind.TOOL,
    "retriever": Kind.TOOL,
}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    summary.kind = _KINDS.get(str(attributes["langsmith.span.kind"]).lower(), Kind.OTHER)
    if summary.kind is Kind.MODEL:
        genai.read_model(attributes, summary)
        summary.provider = label(attributes.get("langsmith.metadata.ls_provider")) or summary.provider
        if usage := attributes.get("langsmith.metadata.usage_metadata"):
            read_usage(usage, summary)
    elif summary.kind is Kind.TOOL:
        summary.name = label(attributes.get("gen_ai.tool.name")) or summary.name
        summary.arguments = attributes.get("gen_ai.prompt")
    if not span.parent_span_id:  # below the root, LangChain adds tags of its own
        summary.tags = labels(attributes.get("langsmith.span.tags"))
    chains.place(span, summary, attributes, "langsmith.metadata.")


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    if "gen_ai.prompt" in attributes:
        return take(attributes, "gen_ai.prompt")
    return genai.input_of(span, attributes, kind)


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    match take(attributes, "gen_ai.completion"):
        case None:
            return genai.output_of(span, attributes, kind)
        case {"output": value, **rest} if not rest:  # how LangSmith wraps what is not an object
            return value
        case value:
            return value
