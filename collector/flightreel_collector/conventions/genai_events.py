"""GenAI content that travels in span events, as Strands and older instrumentations send it."""

from collections.abc import Iterator
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.schema.payloads import attribute_dict
from flightreel_collector.conventions.attributes import Attributes, first, parsed

_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_DETAILS = "gen_ai.client.inference.operation.details"


def prompt(span: Span) -> list[Any]:
    messages: list[Any] = []
    for event in span.events:
        if role := _ROLES.get(event.name):
            fields = attribute_dict(event.attributes)
            messages.append({**fields, "role": role, "content": parsed(fields.get("content"))})
    return messages or _listed(span, "gen_ai.input.messages", "gen_ai.prompt")


def choices(span: Span) -> list[Any]:
    messages: list[Any] = []
    for fields in _named(span, "gen_ai.choice"):
        message = parsed(fields.get("message"))
        whole = isinstance(message, dict) and ("content" in message or "tool_calls" in message)
        messages.append({"role": "assistant", **(message if whole else {"content": message})})
    return messages or _listed(span, "gen_ai.output.messages", "gen_ai.completion")


def arguments(span: Span) -> Any:
    return next((fields.get("content") for fields in _named(span, "gen_ai.tool.message")), None)


def result(span: Span) -> Any:
    match next((parsed(fields.get("message")) for fields in _named(span, "gen_ai.choice")), None):
        case [{"text": text}]:
            return text
        case other:
            return other


def _named(span: Span, *names: str) -> Iterator[Attributes]:
    return (attribute_dict(event.attributes) for event in span.events if event.name in names)


def _listed(span: Span, *keys: str) -> list[Any]:
    messages: list[Any] = []
    for fields in _named(span, _DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion"):
        if found := parsed(first(fields, *keys)):
            messages += found if isinstance(found, list) else [found]
    return messages
