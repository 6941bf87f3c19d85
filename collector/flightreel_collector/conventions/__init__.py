"""Reads a span of any producer as a step."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core import spanformat
from flightreel.schema.payloads import Payloads, attribute_dict, read_payloads
from flightreel.schema.runs import Event
from flightreel_collector.conventions import foreign, native
from flightreel_collector.conventions.attributes import label
from flightreel_collector.conventions.shown import shown_fields
from flightreel_collector.conventions.summary import Payload, Summary

__all__ = ["Payload", "Summary", "attributes_of", "payload", "summarise", "values"]

attributes_of = attribute_dict
_OF_VALUES = {spanformat.KIND, spanformat.INPUT, spanformat.OUTPUT, spanformat.ENTRY, spanformat.EXIT}


def summarise(span: Span, resource: Mapping[str, Any], scope_name: str) -> Summary:
    """Runs once for every span received."""
    attributes = attribute_dict(span.attributes)
    summary = Summary(label(span.name) or "unnamed")
    if thread := attributes.get(spanformat.THREAD) or attributes.get("session.id"):
        summary.thread_id = label(thread)
    if user := attributes.get(spanformat.USER) or attributes.get("enduser.id"):
        summary.user_id = label(user)
    if native.is_native(attributes):
        native.describe(span, attributes, summary)
    else:
        foreign.describe(span, attributes, summary)
    return summary


def payload(span: Span, resource: Mapping[str, Any], scope_name: str) -> Payload:
    """With references in place of large values."""
    attributes = attribute_dict(span.attributes)
    is_native = native.is_native(attributes)
    result = native.payload(span, attributes) if is_native else foreign.payload(span, attributes)
    if not is_native:
        result.attributes = _envelope(span, scope_name) | result.attributes
    result.resource = shown_fields(resource, decode=False)
    result.events = [
        Event(
            name=event.name,
            time_ns=event.time_unix_nano,
            attributes=shown_fields(attribute_dict(event.attributes)),
        )
        for event in span.events
    ]
    result.links = [
        {
            "trace_id": link.trace_id.hex(),
            "span_id": link.span_id.hex(),
            "attributes": shown_fields(attribute_dict(link.attributes)),
        }
        for link in span.links
    ]
    return result


def values(span: Span) -> Payloads:
    """Only the input, output, entry and exit of its `payload`, in a third of the time."""
    attributes = attribute_dict(pair for pair in span.attributes if pair.key in _OF_VALUES)
    if native.is_native(attributes) and all(type(value) is str for value in attributes.values()):
        return read_payloads(attributes)
    read = payload(span, {}, "")
    return Payloads(read.input, read.output, read.entry, read.exit, {})


def _envelope(span: Span, scope_name: str) -> dict[str, Any]:
    """The span's own fields, under the names that OpenTelemetry gives them outside OTLP."""
    kinds = {2: "server", 3: "client", 4: "producer", 5: "consumer"}
    fields = {
        "otel.scope.name": scope_name,
        "otel.span.kind": kinds.get(span.kind),
        "otel.status_description": span.status.message,
        "otel.dropped_attributes_count": span.dropped_attributes_count,
        "otel.dropped_events_count": span.dropped_events_count,
        "otel.dropped_links_count": span.dropped_links_count,
        "w3c.tracestate": span.trace_state,
    }
    return {key: value for key, value in fields.items() if value}
