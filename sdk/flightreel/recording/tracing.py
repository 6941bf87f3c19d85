"""Our own TracerProvider, which is never the global one and heeds no OTEL_* variable."""

import threading
from collections.abc import Sequence
from typing import Any, cast

import orjson
from opentelemetry.context import Context
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    SpanKind,
    StatusCode,
    Tracer,
    set_span_in_context,
)

from flightreel.core import spanformat
from flightreel.core.signatures import signature_of
from flightreel.recording.frames import Attributes, Event

_PLAIN = frozenset({str, bool, float})
_NO_PARENT = Context()


class _SpooledIds(IdGenerator, threading.local):
    """A step had its ids long before its span is made."""

    trace_id = span_id = 0

    def generate_trace_id(self) -> int:
        return self.trace_id

    def generate_span_id(self) -> int:
        return self.span_id


def _private_tracer(ids: IdGenerator) -> Tracer:
    unlimited = dict.fromkeys(signature_of(SpanLimits).parameters, SpanLimits.UNSET)
    options: dict[str, Any] = {"span_limits": SpanLimits(**unlimited), "shutdown_on_exit": False}
    if "meter_provider" in signature_of(TracerProvider).parameters:
        options["meter_provider"] = NoOpMeterProvider()
    # The resource is each run's own, since a spool may hold another process's runs.
    provider = TracerProvider(ALWAYS_ON, Resource.get_empty(), id_generator=ids, **options)
    provider._disabled = False  # OTEL_SDK_DISABLED has no argument that overrides it
    return provider.get_tracer(spanformat.SCOPE)


_ids = _SpooledIds()
_tracer = _private_tracer(_ids)


def context_of(trace_id: str, span_id: str) -> SpanContext:
    return SpanContext(int(trace_id, 16), int(span_id, 16), is_remote=False)


def under(trace_id: str, span_id: str) -> Context:
    return set_span_in_context(NonRecordingSpan(context_of(trace_id, span_id)), _NO_PARENT)


def make_span(
    name: str,
    ids: tuple[str, str],
    parent: Context | None,
    times: tuple[int, int],
    *,
    kind: SpanKind = SpanKind.INTERNAL,
    link: Sequence[str] | None = None,
    events: Sequence[Event] = (),
    error: str | None = None,
) -> ReadableSpan:
    """An ended span, from its trace and span id and its start and end. `Batch` adds its attributes."""
    _ids.trace_id, _ids.span_id = int(ids[0], 16), int(ids[1], 16)
    links = [Link(context_of(*link))] if link else None
    span = _tracer.start_span(name, parent or _NO_PARENT, kind, None, links, times[0])
    for event, time_ns, details in events:
        span.add_event(event, allowed(details), time_ns)
    if error is not None:
        span.set_status(StatusCode.ERROR, error)
    span.end(times[1])
    return cast(ReadableSpan, span)


def allowed(attributes: Attributes) -> Attributes:
    return {
        key: value if type(value) in _PLAIN else _allowed_value(value)
        for key, value in attributes.items()
        if value is not None and key
    }


def _allowed_value(value: Any) -> Any:
    """OpenTelemetry takes scalars and lists of one kind of scalar. The rest goes as JSON text."""
    if type(value) is int and abs(value) < 2**63:
        return value
    items = value if isinstance(value, list) else [value]
    kinds = set(map(type, items))
    if kinds == {int} and max(map(abs, items)) < 2**63:
        return value
    return value if len(kinds) <= 1 and kinds <= _PLAIN else orjson.dumps(value).decode()
