"""Builds spans as flightreel's SDK and other producers send them."""

import itertools
import json
import random

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core import spanformat
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage import deletions

EPOCH_NS = 1_767_225_600 * 10**9
MS = 10**6
_ids = random.Random(0)
_starts = itertools.count(EPOCH_NS, 1000 * MS)


class Trace:
    """Each one starts a second after the one before. Times are milliseconds from its start."""

    def __init__(self):
        self.id = _ids.randbytes(16).hex()
        self.start_ns = next(_starts)

    def span(self, name, parent=None, start=0, end=100, attributes=None, error=None):
        span = Span(
            trace_id=bytes.fromhex(self.id),
            span_id=_ids.randbytes(8),
            parent_span_id=parent.span_id if parent else b"",
            name=name,
            start_time_unix_nano=self.start_ns + start * MS,
            end_time_unix_nano=self.start_ns + end * MS,
        )
        put(span, attributes or {})
        if error:
            span.status.code = span.status.STATUS_CODE_ERROR
            raised = {"exception.type": type(error).__name__, "exception.message": str(error)}
            put(span.events.add(name="exception"), raised)
        return span

    def step(
        self, name, parent=None, start=0, end=100, *, kind=None, input=None, status="ok", error=None, **more
    ):
        attributes = {
            spanformat.KIND: kind or ("node" if parent else "graph"),
            spanformat.STATUS: "failed" if error else status,
            spanformat.INPUT: json.dumps(input, ensure_ascii=False, separators=(",", ":")),
        }
        attributes |= {getattr(spanformat, name.upper()): value for name, value in more.items()}
        return self.span(name, parent, start, end, attributes, error)

    def model_call(self, parent, start, end, tokens, response_id=None):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "small",
            "gen_ai.usage.input_tokens": tokens,
            "gen_ai.usage.output_tokens": 1,
        }
        return self.span("chat", parent, start, end, attributes | {"gen_ai.response.id": response_id or ""})

    def heartbeat(self, at, status="running"):
        return self.span(
            "heartbeat", None, at, at, {spanformat.RECORD: "heartbeat", spanformat.STATUS: status}
        )

    def large_value(self, value_hash, value):
        attributes = {spanformat.VALUE_HASH: value_hash, spanformat.VALUE: json.dumps(value)}
        return self.span("value", None, 0, 0, {spanformat.RECORD: "value", **attributes})


def start_record(step):
    record = Span(trace_id=step.trace_id, span_id=_ids.randbytes(8), parent_span_id=step.parent_span_id)
    record.name = step.name
    record.start_time_unix_nano = record.end_time_unix_nano = step.start_time_unix_nano
    record.attributes.extend(pair for pair in step.attributes if pair.key != spanformat.STATUS)
    put(record, {spanformat.RECORD: "start", spanformat.STEP_ID: step.span_id.hex()})
    return record


def put(target, attributes):
    for key, value in attributes.items():
        slot = target.attributes.add(key=key).value
        if isinstance(value, list):
            for item in value:
                slot.array_value.values.add(string_value=item)
        else:
            setattr(slot, {bool: "bool_value", int: "int_value"}.get(type(value), "string_value"), value)


def request_of(*spans, resource=None):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    put(group.resource, resource or {"service.name": "shop"})
    group.scope_spans.add().spans.extend(spans)
    return request


def send(collector, *spans, resource=None):
    return ingest(collector, request_of(*spans, resource=resource))


def store_run(collector, input=None, name="support", resource=None, **details):
    """Stores a run of one step, and returns its id."""
    trace = Trace()
    send(collector, trace.step(name, input=input, **details), resource=resource)
    return trace.id


def found(collector, **filters):
    return [run.id for run in runs.list_runs(collector, RunFilters(**filters), 1000).items]


def expire(collector, run_id):
    """Removes a run as retention does. Unlike a person's deletion, that lets its spans arrive again."""
    with collector.db.write() as connection:
        deletions.erase(collector.db, connection, [run_id])
