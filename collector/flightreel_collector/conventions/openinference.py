"""OpenInference, the convention of Arize Phoenix."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import chains
from flightreel_collector.conventions.attributes import (
    Attributes,
    count,
    dig,
    first,
    label,
    labels,
    mapping,
    take,
    unflattened,
)
from flightreel_collector.conventions.summary import Summary
from flightreel_collector.conventions.usage import read_usage, response_id

MARKERS = ("openinference.span.kind",)
TEXTS = ("input.value", "output.value")

_KINDS = {
    "AGENT": Kind.GRAPH,
    "CHAIN": Kind.NODE,
    "LLM": Kind.MODEL,
    "EMBEDDING": Kind.MODEL,
    "TOOL": Kind.TOOL,
    "RETRIEVER": Kind.TOOL,
}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    summary.kind = _KINDS.get(str(attributes["openinference.span.kind"]).upper(), Kind.OTHER)
    if summary.kind is Kind.MODEL:
        _read_model(attributes, summary)
    elif summary.kind is Kind.TOOL:
        summary.name = label(attributes.get("tool.name")) or summary.name
        summary.arguments = attributes.get("input.value")
    if "tag.tags" in attributes:
        summary.tags = labels(attributes["tag.tags"])
    chains.place(span, summary, mapping(attributes.get("metadata")))


def _read_model(attributes: Attributes, summary: Summary) -> None:
    response = mapping(attributes.get("output.value"))
    summary.provider = label(first(attributes, "llm.provider", "llm.system"))
    summary.response_id = label(response_id(response))
    summary.model = label(
        first(attributes, "llm.model_name", "embedding.model_name") or response.get("model")
    )
    if "llm.token_count.prompt" in attributes and "llm.token_count.completion" in attributes:
        summary.cached_tokens = count(attributes.get("llm.token_count.prompt_details.cache_read"))
        summary.add_usage(
            "cache_write_tokens", count(attributes.get("llm.token_count.prompt_details.cache_write"))
        )
    else:
        # A long history pushes the counts past the SDK's limit of 128 attributes.
        message = dig(response, "generations", 0, 0, "message", "kwargs")
        read_usage(response.get("usage") or dig(message, "usage_metadata"), summary)
    summary.prompt_tokens = count(attributes.get("llm.token_count.prompt")) or summary.prompt_tokens
    summary.completion_tokens = (
        count(attributes.get("llm.token_count.completion")) or summary.completion_tokens
    )


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return _side(span, attributes, kind, "input")


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    output = _side(span, attributes, kind, "output")
    return (unflattened(attributes, "retrieval.documents") or None) if output is None else output


def _side(span: Span, attributes: Attributes, kind: Kind, side: str) -> Any:
    key = f"{side}.value"
    # The flattened messages are the first to go when a span has too many attributes.
    if key in attributes and (kind is not Kind.MODEL or span.dropped_attributes_count):
        return take(attributes, key)
    messages = [_message(item) for item in unflattened(attributes, f"llm.{side}_messages")]
    return {"messages": messages} if messages else take(attributes, key)


def _message(item: Any) -> dict[str, Any]:
    message = dict(mapping(dig(item, "message")))
    if isinstance(contents := message.pop("contents", None), list):
        parts = [mapping(dig(content, "message_content")) for content in contents]
        message["content"] = [
            {"type": "image", "url": url} if (url := dig(part, "image", "image", "url")) else part
            for part in parts
        ]
    if isinstance(calls := message.get("tool_calls"), list):
        message["tool_calls"] = [dig(call, "tool_call") for call in calls]
    return message
