"""Langfuse's observations."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import chains, genai
from flightreel_collector.conventions.attributes import Attributes, count, dig, label, labels, mapping, take
from flightreel_collector.conventions.summary import Summary
from flightreel_collector.conventions.usage import read_usage

MARKERS = ("langfuse.observation.type", "langfuse.observation.input", "langfuse.observation.output")
TEXTS = ("langfuse.observation.input", "langfuse.observation.output")

_KINDS = {
    "agent": Kind.GRAPH,
    "chain": Kind.NODE,
    "generation": Kind.MODEL,
    "embedding": Kind.MODEL,
    "tool": Kind.TOOL,
    "retriever": Kind.TOOL,
}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    summary.kind = _KINDS.get(str(attributes.get("langfuse.observation.type")), Kind.OTHER)
    if summary.kind is Kind.MODEL:
        genai.read_model(attributes, summary)
        summary.model = label(attributes.get("langfuse.observation.model.name")) or summary.model
        if usage := mapping(attributes.get("langfuse.observation.usage_details")):
            _read_usage(usage, summary)
    elif summary.kind is Kind.TOOL:
        summary.arguments = attributes.get("langfuse.observation.input")
    summary.thread_id = summary.thread_id or label(attributes.get("langfuse.session.id"))
    summary.user_id = summary.user_id or label(attributes.get("langfuse.user.id"))
    if "langfuse.trace.tags" in attributes:
        summary.tags = labels(attributes["langfuse.trace.tags"])
    chains.place(span, summary, attributes, "langfuse.observation.metadata.")


def _read_usage(usage: dict[str, Any], summary: Summary) -> None:
    if "input" not in usage and "output" not in usage:
        read_usage(usage, summary)
        return
    # Langfuse subtracts each detail, such as cached or reasoning tokens, from the plain count.
    summary.prompt_tokens = count(sum(count(tokens) for key, tokens in usage.items() if "input" in key))
    summary.completion_tokens = count(sum(count(tokens) for key, tokens in usage.items() if "output" in key))
    summary.cached_tokens = count(
        usage.get("input_cache_read")
        or usage.get("input_cached_tokens")
        or usage.get("cache_read_input_tokens")
    )
    written = usage.get("input_cache_creation") or usage.get("cache_creation_input_tokens")
    summary.add_usage("cache_write_tokens", count(written))


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    given = take(attributes, "langfuse.observation.input", "langfuse.trace.input")
    if kind is Kind.MODEL and isinstance(given, list):
        return [item for item in given if not _is_tool_definition(item)]
    return given


def _is_tool_definition(item: Any) -> bool:
    """Langfuse lists the tools on offer among the messages."""
    return (
        dig(item, "role") == "tool"
        and isinstance(dig(item, "content"), dict)
        and not dig(item, "tool_call_id")
    )


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, "langfuse.observation.output", "langfuse.trace.output")
