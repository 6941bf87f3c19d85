"""Builds spans and requests."""

import json
import os

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

NOON = 1_767_268_800 * 10**9  # 2026-01-01
MS = 10**6


def any_value(value):
    if isinstance(value, dict):
        return AnyValue(kvlist_value={"values": pairs(value)})
    if isinstance(value, list):
        return AnyValue(array_value={"values": [any_value(item) for item in value]})
    if value is None:
        return AnyValue()
    field = {bool: "bool", int: "int", float: "double", bytes: "bytes"}.get(type(value), "string")
    return AnyValue(**{f"{field}_value": value})


def pairs(attributes):
    return [KeyValue(key=key, value=any_value(value)) for key, value in attributes.items()]


def span(name, attributes=None, *, parent=None, at=None, ms=10, error=None, events=(), **fields):
    """`error` is an exception's type and message."""
    start = at or (parent.start_time_unix_nano + 1 if parent else NOON)
    if error:
        events = [*events, ("exception", {"exception.type": error[0], "exception.message": error[1]})]
        fields["status"] = {"code": 2}
    fields.setdefault("trace_id", parent.trace_id if parent else os.urandom(16))
    return Span(
        span_id=os.urandom(8),
        parent_span_id=parent.span_id if parent else b"",
        name=name,
        start_time_unix_nano=start,
        end_time_unix_nano=start + ms * MS,
        attributes=pairs(attributes or {}),
        events=[{"name": event, "attributes": pairs(found)} for event, found in events],
        **fields,
    )


def request(spans, resource=None):
    attributes = pairs({"service.name": "shop"} | (resource or {}))
    return ExportTraceServiceRequest(
        resource_spans=[{"resource": {"attributes": attributes}, "scope_spans": [{"spans": spans}]}]
    )


def json_span(trace_id, name, extra=""):
    """OTLP/JSON as text, since `extra` may hold what no library would write."""
    fields = {
        "traceId": trace_id,
        "spanId": os.urandom(8).hex(),
        "name": name,
        "startTimeUnixNano": str(NOON),
        "endTimeUnixNano": NOON + MS,
    }
    return json.dumps(fields)[:-1] + (f", {extra}" if extra else "") + "}"


def json_request(*spans):
    return f'{{"resourceSpans": [{{"scopeSpans": [{{"spans": [{", ".join(spans)}]}}]}}]}}'.encode()


def spans_of(decoded):
    return [
        one for resource in decoded.resource_spans for scope in resource.scope_spans for one in scope.spans
    ]
