"""A span of no LLM convention: its attributes and events are all there is to show."""

from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions.attributes import Attributes, take
from flightreel_collector.conventions.summary import Summary

MARKERS = ()
TEXTS = ()


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    if ("http.request.method" in attributes or "http.method" in attributes) and (
        span.kind == Span.SPAN_KIND_CLIENT
    ):
        summary.kind = Kind.HTTP


def input_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, "input.value")


def output_of(span: Span, attributes: Attributes, kind: Kind) -> Any:
    return take(attributes, "output.value")
