"""Writes spans into an OTLP request.

The stock encoder copies a payload at each level of the request, which on a 50 KB state costs more
than all the rest of recording. Here it is copied once, as the bytes that the spool holds.
"""

from collections.abc import Mapping
from typing import Any

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind, StatusCode

from flightreel.core import spanformat

_MAX_BYTES = 2 * 2**20
_MAX_SPANS = 1024


class Batch:
    def __init__(self) -> None:
        self.request = ExportTraceServiceRequest()
        self.count = 0
        self._bytes = 0
        self._by_resource: dict[bytes, Any] = {}

    @property
    def full(self) -> bool:
        return self.count >= _MAX_SPANS or self._bytes >= _MAX_BYTES

    def spans(self) -> list[Span]:
        return [span for spans in self._by_resource.values() for span in spans]

    def add(
        self,
        resource: bytes,
        span: ReadableSpan,
        attributes: Mapping[str, Any],
        payloads: Mapping[str, bytes],
    ) -> None:
        """`resource` and each payload are JSON text."""
        context, parent = span.context, span.parent
        written = self._spans_of(resource).add(
            trace_id=context.trace_id.to_bytes(16),
            span_id=context.span_id.to_bytes(8),
            parent_span_id=parent.span_id.to_bytes(8) if parent else b"",
            name=span.name,
            kind=Span.SPAN_KIND_CLIENT if span.kind is SpanKind.CLIENT else Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=span.start_time,
            end_time_unix_nano=span.end_time,
        )
        self.count += 1
        set_attributes(written, attributes)
        self._bytes += len(attributes.get(spanformat.LOGS, "")) + len(attributes.get(spanformat.LINES, ""))
        for key, text in payloads.items():
            if text:
                written.attributes.add(key=key).value.string_value = text
                self._bytes += len(text)
        for event in span.events:
            set_attributes(
                written.events.add(name=event.name, time_unix_nano=event.timestamp), event.attributes
            )
        for link in span.links:
            target = link.context
            written.links.add(trace_id=target.trace_id.to_bytes(16), span_id=target.span_id.to_bytes(8))
        if span.status.status_code is StatusCode.ERROR:
            written.status.code = Status.STATUS_CODE_ERROR
            written.status.message = span.status.description or ""

    def _spans_of(self, resource: bytes) -> Any:
        if resource not in self._by_resource:
            group = self.request.resource_spans.add()
            set_attributes(group.resource, orjson.loads(resource))
            self._by_resource[resource] = group.scope_spans.add(scope={"name": spanformat.SCOPE}).spans
        return self._by_resource[resource]


def set_attributes(target: Any, attributes: Mapping[str, Any] | None) -> None:
    add = target.attributes.add
    for key, value in attributes.items() if attributes else ():
        if isinstance(value, str):
            add(key=key).value.string_value = value
        elif value is not None:
            _set_value(add(key=key).value, value)


def _set_value(target: Any, value: Any) -> None:
    if isinstance(value, str):
        target.string_value = value
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int):
        target.int_value = value
    elif isinstance(value, float):
        target.double_value = value
    else:
        target.array_value.SetInParent()
        for item in value:
            _set_value(target.array_value.values.add(), item)
