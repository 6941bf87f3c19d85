"""OpenTelemetry's GenAI conventions, as Pydantic AI, Strands and the official instrumentations use them."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core import spanformat
from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import genai_events
from flightreel_collector.conventions.attributes import (
    Attributes,
    count,
    first,
    label,
    parsed,
    take,
    unflattened,
)
from flightreel_collector.conventions.summary import Summary

MARKERS = ("gen_ai.operation.name", "llm.request.type", "gen_ai.system", "gen_ai.provider.name")
TEXTS = (
    "gen_ai.input.messages",
    "gen_ai.output.messages",
    "gen_ai.system_instructions",
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.call.result",
    "gen_ai.retrieval.query.text",
    "gen_ai.retrieval.documents",
    "pydantic_ai.all_messages",
    "final_result",
)
ARGUMENTS = ("gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.retrieval.query.text")

_EXTRA_USAGE = (
    (spanformat.CACHE_WRITE_TOKENS, "cache_write_tokens"),
    ("gen_ai.usage.cache_creation_input_tokens", "cache_write_tokens"),
    (spanformat.CACHE_WRITE_1H_TOKENS, "cache_write_1h_tokens"),
    (spanformat.AUDIO_PROMPT_TOKENS, "input_audio_tokens"),
    (spanformat.AUDIO_COMPLETION_TOKENS, "output_audio_tokens"),
    (spanformat.WEB_SEARCHES, "web_searches"),
)
_KINDS = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "invoke_graph", "invoke_swarm"), Kind.GRAPH),
    **dict.fromkeys(("execute_event_loop_cycle", "execute_task"), Kind.NODE),
    **dict.fromkeys(("chat", "text_completion", "completion", "generate_content"), Kind.MODEL),
    **dict.fromkeys(("embeddings", "embedding", "rerank"), Kind.MODEL),
    **dict.fromkeys(("execute_tool", "retrieval"), Kind.TOOL),
}


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    operation = attributes.get("gen_ai.operation.name") or attributes.get("llm.request.type")
    if isinstance(operation, str):
        summary.kind = _KINDS.get(operation, Kind.OTHER)
    elif "gen_ai.request.model" in attributes and span.kind == Span.SPAN_KIND_CLIENT:
        summary.kind = Kind.MODEL  # from before operations had names
    if summary.kind is Kind.MODEL:
        read_model(attributes, summary)
    elif summary.kind is Kind.TOOL:
        summary.name = label(attributes.get("gen_ai.tool.name")) or summary.name.removeprefix("execute_tool ")
        summary.arguments = first(attributes, *ARGUMENTS) or genai_events.arguments(span)
    elif summary.kind is Kind.GRAPH:
        summary.name = label(first(attributes, "gen_ai.agent.name", "gen_ai.workflow.name")) or summary.name


def read_model(attributes: Attributes, summary: Summary) -> None:
    get = attributes.get
    summary.model = label(get("gen_ai.response.model") or get("gen_ai.request.model"))
    summary.prompt_tokens = count(get("gen_ai.usage.input_tokens") or get("gen_ai.usage.prompt_tokens"))
    summary.completion_tokens = count(
        get("gen_ai.usage.output_tokens") or get("gen_ai.usage.completion_tokens")
    )
    summary.cached_tokens = count(
        get("gen_ai.usage.cache_read.input_tokens") or get("gen_ai.usage.cache_read_input_tokens")
    )
    summary.response_id = label(get("gen_ai.response.id"))
    summary.provider = label(get(spanformat.PROVIDER) or get("gen_ai.system"))
    summary.host = label(get(spanformat.HOST))
    for name, unit in _EXTRA_USAGE:
        if name in attributes:
            summary.add_usage(unit, count(attributes[name]))


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    if kind is Kind.TOOL:
        arguments = take(attributes, *ARGUMENTS)
        return parsed(genai_events.arguments(span)) if arguments is None else arguments
    messages = (
        take(attributes, "gen_ai.input.messages", "gen_ai.prompt")
        or unflattened(attributes, "gen_ai.prompt")
        or genai_events.prompt(span)
        or _question(parsed(attributes.get("pydantic_ai.all_messages")))
    )
    if not isinstance(messages, list):
        return messages
    if instructions := take(attributes, "gen_ai.system_instructions"):
        messages = [{"role": "system", "content": instructions}, *messages]
    return {"messages": messages} if messages else None


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    if kind is Kind.TOOL:
        result = take(attributes, "gen_ai.tool.call.result", "tool_response", "gen_ai.retrieval.documents")
        return genai_events.result(span) if result is None else result
    if "final_result" in attributes:
        return take(attributes, "final_result")
    messages = (
        take(attributes, "gen_ai.output.messages", "gen_ai.completion")
        or unflattened(attributes, "gen_ai.completion")
        or genai_events.choices(span)
    )
    return {"messages": messages} if messages and isinstance(messages, list) else messages or None


def _question(history: Any) -> list[Any] | None:
    """Pydantic AI sends an agent's whole history; its input ends with what the user last said."""
    if not isinstance(history, list):
        return None
    for index in reversed(range(len(history))):
        match history[index]:
            case {"role": "user", "parts": [{"type": kind}, *_]} if kind != "tool_call_response":
                return history[: index + 1]
    return None
