"""What the spans of every other producer share. Each convention's module supplies the rest."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind, Status
from flightreel.schema.otlp_json import encodable
from flightreel.schema.payloads import attribute_dict, error_text
from flightreel_collector.conventions import (
    chains,
    genai,
    haystack,
    langfuse,
    langsmith,
    mlflow,
    openinference,
    openllmetry,
    plain,
    roots,
    vercel,
)
from flightreel_collector.conventions.attributes import Attributes, label
from flightreel_collector.conventions.messages import messages_in
from flightreel_collector.conventions.outcome import outcome_of
from flightreel_collector.conventions.previews import preview
from flightreel_collector.conventions.shown import TooDeep, shown, shown_fields
from flightreel_collector.conventions.summary import MAX_ERROR, MAX_LABEL, Payload, Summary


class Convention(Protocol):
    """A module. `input_of` and `output_of` remove each attribute that their result shows in full."""

    @property
    def MARKERS(self) -> Sequence[str]:
        """Attributes, any of which shows that a span follows this convention."""

    @property
    def TEXTS(self) -> Sequence[str]:
        """The attributes that hold inputs and outputs."""

    def describe(self, span: Span, attributes: Attributes, summary: Summary) -> None: ...
    def input_of(self, span: Span, attributes: Attributes, kind: Kind) -> Any: ...
    def output_of(self, span: Span, attributes: Attributes, kind: Kind) -> Any: ...


# Many producers add `gen_ai.*` attributes to their own, so that convention comes last.
_CONVENTIONS: list[Convention] = [openinference, langsmith, vercel, openllmetry, mlflow, langfuse, genai]
_BY_MARKER = [(marker, convention) for convention in _CONVENTIONS for marker in convention.MARKERS]


def _convention_of(span: Span, attributes: Attributes) -> Convention:
    for marker, convention in _BY_MARKER:
        if marker in attributes:
            return convention
    return haystack if span.name.startswith(haystack.NAME_PREFIX) else plain


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    convention = _convention_of(span, attributes)
    convention.describe(span, attributes, summary)
    if convention is genai and summary.kind is Kind.MODEL:
        chains.place(span, summary, attributes, openllmetry.PROPERTIES)
    if summary.arguments is not None:
        summary.arguments = _as_text(summary.arguments)
    if summary.response_id:
        # Some servers repeat their ids, but two views of one call also agree on its size.
        size = f"{summary.prompt_tokens}:{summary.completion_tokens}:"
        summary.response_id = (size + summary.response_id)[:MAX_LABEL]

    texts = [_as_text(attributes[key]) for key in convention.TEXTS if key in attributes]
    summary.texts = texts = texts if len(texts) >= 2 else _all_texts(span, attributes)
    if outcome := outcome_of(span, attributes):
        summary.status = outcome.status
        texts.append(outcome.message)
        if outcome.status is Status.FAILED:
            summary.error_type = label(outcome.exception)
            summary.error_message = label(outcome.message, MAX_ERROR)
    if summary.kind is Kind.GRAPH or not span.parent_span_id:
        summary.input_preview = preview(convention.input_of(span, dict(attributes), summary.kind))
        if not span.parent_span_id:
            roots.read_root(span, attributes, summary)


def _all_texts(span: Span, attributes: Attributes) -> list[str]:
    values = list(attributes.values())
    for event in span.events:
        values += attribute_dict(event.attributes).values()
    return [_as_text(value) for value in values if type(value) in (str, int, float, list, dict)]


def _as_text(value: Any) -> str:
    if type(value) is str:
        return value
    try:
        return encodable(json.dumps(value, ensure_ascii=False, default=repr))
    except RecursionError:
        return ""


def payload(span: Span, attributes: Attributes) -> Payload:
    convention = _convention_of(span, attributes)
    summary = Summary(span.name)
    convention.describe(span, attributes, summary)
    rest = dict(attributes)
    given, returned = (
        convention.input_of(span, rest, summary.kind),
        convention.output_of(span, rest, summary.kind),
    )
    if summary.kind is Kind.MODEL:
        # A chat keeps only what a reader needs, so the attributes stay beside it as they were sent.
        given, returned, rest = _as_chat(given, "user"), _as_chat(returned, "assistant"), dict(attributes)
    try:
        result = Payload(input=shown(given), output=shown(returned))
    except TooDeep:
        result, rest = Payload(), dict(attributes)
    result.attributes = shown_fields(rest)
    if summary.name != span.name:
        result.attributes.setdefault("otel.span.name", span.name)

    if outcome := outcome_of(span, attributes):
        if outcome.status is Status.FAILED:
            result.error = error_text(outcome.exception, outcome.message) or "The producer gave no reason."
            result.error_type = "NodeError"
            result.exception_type, result.traceback = outcome.exception, outcome.traceback
        elif outcome.status is Status.PAUSED and not result.output:
            result.output = outcome.message or None
    return result


def _as_chat(value: Any, role: str) -> Any:
    if isinstance(value, str):
        return {"messages": [{"role": role, "content": value}]}
    messages = messages_in(value) or (messages_in({"messages": value}) if isinstance(value, list) else [])
    return {"messages": messages} if messages else value
