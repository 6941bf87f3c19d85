"""The Vercel AI SDK's telemetry."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import genai
from flightreel_collector.conventions.attributes import Attributes, count, first, label, labels, parsed, take
from flightreel_collector.conventions.summary import Summary

MARKERS = ("ai.operationId",)
TEXTS = (
    "ai.prompt",
    "ai.prompt.messages",
    "ai.response.text",
    "ai.response.object",
    "ai.response.toolCalls",
    "ai.toolCall.args",
    "ai.toolCall.result",
)

_METADATA = "ai.telemetry.metadata."
_THREADS = tuple(
    _METADATA + stem + suffix
    for stem in ("thread", "session", "conversation", "chat")
    for suffix in ("Id", "_id")
)


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    operation = str(attributes["ai.operationId"])
    if operation == "ai.toolCall":
        summary.kind = Kind.TOOL
        summary.name = label(attributes.get("ai.toolCall.name")) or summary.name
        summary.arguments = first(attributes, "ai.toolCall.args", "ai.toolCall.input")
    elif operation.rpartition(".")[2].startswith("do"):  # doGenerate, doStream, doEmbed
        summary.kind = Kind.MODEL
        _read_model(attributes, summary)
    else:
        summary.kind = Kind.GRAPH
        summary.name = label(attributes.get("ai.telemetry.functionId")) or summary.name
        summary.tags = labels(attributes.get(_METADATA + "tags"))
    summary.thread_id = summary.thread_id or label(first(attributes, *_THREADS))
    summary.user_id = summary.user_id or label(first(attributes, _METADATA + "userId", _METADATA + "user_id"))


def _read_model(attributes: Attributes, summary: Summary) -> None:
    genai.read_model(attributes, summary)
    summary.model = label(first(attributes, "ai.response.model", "ai.model.id")) or summary.model
    summary.prompt_tokens = summary.prompt_tokens or count(
        first(attributes, "ai.usage.inputTokens", "ai.usage.promptTokens", "ai.usage.tokens")
    )
    summary.completion_tokens = summary.completion_tokens or count(
        first(attributes, "ai.usage.outputTokens", "ai.usage.completionTokens")
    )
    summary.cached_tokens = summary.cached_tokens or count(
        first(attributes, "ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens")
    )
    summary.add_usage(
        "cache_write_tokens", count(attributes.get("ai.usage.inputTokenDetails.cacheWriteTokens"))
    )
    summary.provider = label(attributes.get("ai.model.provider")) or summary.provider


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    keys = (
        "ai.prompt.messages",
        "ai.prompt",
        "ai.toolCall.args",
        "ai.toolCall.input",
        "ai.value",
        "ai.values",
    )
    return take(attributes, *keys)


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    if kind is Kind.TOOL:
        return take(attributes, "ai.toolCall.result", "ai.toolCall.output")
    content = take(attributes, "ai.response.text", "ai.response.object")
    if kind is not Kind.MODEL:
        return content
    calls = parsed(attributes.get("ai.response.toolCalls"))
    return {"role": "assistant", "content": content, "tool_calls": calls} if content or calls else None
