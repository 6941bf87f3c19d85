"""Haystack's pipelines, components and agents."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions.attributes import Attributes, dig, label, mapping, take
from flightreel_collector.conventions.summary import Summary
from flightreel_collector.conventions.usage import read_usage

_OWNERS = ("haystack.agent.step.llm", "haystack.agent.step.tool", "haystack.component", "haystack.agent")
_INPUTS = (*(f"{owner}.input" for owner in _OWNERS), "haystack.pipeline.input_data")
_OUTPUTS = (*(f"{owner}.output" for owner in _OWNERS), "haystack.pipeline.output_data")

MARKERS = ()
"""Without content tracing some of its spans have no attributes, so they are known by name."""
NAME_PREFIX = "haystack."
TEXTS = (*_INPUTS, *_OUTPUTS)

_KINDS = {
    "haystack.pipeline.run": Kind.GRAPH,
    "haystack.async_pipeline.run": Kind.GRAPH,
    "haystack.agent.run": Kind.GRAPH,
    "haystack.component.run": Kind.NODE,
    "haystack.agent.step": Kind.NODE,
    "haystack.agent.step.llm": Kind.MODEL,
    "haystack.agent.step.tool": Kind.TOOL,
}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    summary.kind = _KINDS.get(summary.name, Kind.OTHER)
    name = attributes.get("haystack.tool.name") or attributes.get("haystack.component.name")
    summary.name = label(name) or summary.name
    if str(attributes.get("haystack.component.type")).endswith("Generator"):
        summary.kind = Kind.MODEL
    if summary.kind is Kind.TOOL:
        summary.arguments = attributes.get("haystack.agent.step.tool.input")
    elif summary.kind is Kind.MODEL:
        output = mapping(take(dict(attributes), *_OUTPUTS))
        # Each reply repeats the usage of the whole call.
        meta = dig(output, "replies", 0, "meta") or dig(output, "meta", 0)
        summary.model = label(dig(meta, "model"))
        read_usage(dig(meta, "usage"), summary)


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, *_INPUTS)


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, *_OUTPUTS)
