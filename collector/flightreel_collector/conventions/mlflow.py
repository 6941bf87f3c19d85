"""MLflow Tracing, whose attribute values are all JSON."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import chains
from flightreel_collector.conventions.attributes import Attributes, label, mapping, parsed, take
from flightreel_collector.conventions.summary import Summary
from flightreel_collector.conventions.usage import read_usage

MARKERS = ("mlflow.spanType",)
TEXTS = ("mlflow.spanInputs", "mlflow.spanOutputs")

_KINDS = {
    "AGENT": Kind.GRAPH,
    "WORKFLOW": Kind.GRAPH,
    "CHAIN": Kind.NODE,
    "TASK": Kind.NODE,
    "LLM": Kind.MODEL,
    "CHAT_MODEL": Kind.MODEL,
    "EMBEDDING": Kind.MODEL,
    "TOOL": Kind.TOOL,
    "RETRIEVER": Kind.TOOL,
}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    summary.kind = _KINDS.get(str(attributes["mlflow.spanType"]).strip('"'), Kind.OTHER)
    summary.thread_id = label(parsed(summary.thread_id))
    summary.user_id = label(parsed(summary.user_id))
    if summary.kind is Kind.MODEL:
        summary.model = label(parsed(attributes.get("mlflow.llm.model")))
        read_usage(attributes.get("mlflow.chat.tokenUsage"), summary)
    elif summary.kind is Kind.TOOL:
        summary.arguments = attributes.get("mlflow.spanInputs")
    chains.place(span, summary, mapping(attributes.get("metadata")))


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, "mlflow.spanInputs")


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, "mlflow.spanOutputs")
