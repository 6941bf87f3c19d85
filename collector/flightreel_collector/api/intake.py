"""Stores the requests of both transports, within one bound on the process's memory."""

import threading
from types import TracebackType
from typing import Self

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from flightreel_collector.collector import Collector
from flightreel_collector.errors import TooLarge, Unavailable
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.observability import metrics
from flightreel_collector.otlp.compression import decompressed
from flightreel_collector.otlp.decode import decode_request
from flightreel_collector.otlp.limits import MAX_BODY
from flightreel_collector.roles import Principal

WORKERS = 4
"""Requests being stored at once, per transport. The others wait as the bytes that they arrived in."""
MAX_WAITING_BYTES = 2 * MAX_BODY
RETRY_SECONDS = 1

_ORDINARY_BODY = 8 * 2**20
_one_large_request = threading.Lock()


def export(
    collector: Collector,
    who: Principal,
    body: bytes,
    content_type: str | None,
    content_encoding: str | None = None,
) -> ExportTraceServiceResponse:
    """Returns once the spans are stored."""
    try:
        plain = decompressed(body, content_encoding, _ORDINARY_BODY)
    except TooLarge:
        with _one_large_request:
            return _store(collector, who, decode_request(body, content_type, content_encoding))
    return _store(collector, who, decode_request(plain, content_type))


def _store(
    collector: Collector, who: Principal, request: ExportTraceServiceRequest
) -> ExportTraceServiceResponse:
    result = ingest(collector, request, who)
    sent = sum(len(scope.spans) for group in request.resource_spans for scope in group.scope_spans)
    metrics.accepted_spans.inc(sent - result.rejected)
    metrics.rejected_spans.inc(result.rejected)
    response = ExportTraceServiceResponse()
    if result.rejected:
        response.partial_success.rejected_spans = result.rejected
        response.partial_success.error_message = result.reason
    return response


class Reservation:
    """A request's share of the memory for waiting bodies."""

    _lock = threading.Lock()
    _total = 0
    # A connection costs memory too, and this bounds how many wait.
    _OVERHEAD = MAX_WAITING_BYTES // 512

    def __init__(self) -> None:
        self._size = 0

    def __enter__(self) -> Self:
        self.grow(self._OVERHEAD)
        return self

    def grow(self, size: int) -> None:
        with Reservation._lock:
            if Reservation._total + size > MAX_WAITING_BYTES:
                raise Unavailable("The collector is busy. Send these spans again shortly.")
            Reservation._total += size
        self._size += size

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with Reservation._lock:
            Reservation._total -= self._size
