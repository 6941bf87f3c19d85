"""From a request's bytes to its spans."""

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel_collector.otlp import from_json, from_protobuf
from flightreel_collector.otlp.compression import decompressed
from flightreel_collector.otlp.limits import Unsupported

PROTOBUF, JSON = "application/x-protobuf", "application/json"

_PARSERS = {PROTOBUF: from_protobuf.parse, "application/protobuf": from_protobuf.parse, JSON: from_json.parse}


def media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()


def decode_request(
    body: bytes, content_type: str | None, content_encoding: str | None = None
) -> ExportTraceServiceRequest:
    """Raises a `Problem` for a body that is malformed, too large or in an unknown encoding."""
    parse = _PARSERS.get(media_type(content_type))
    if parse is None:
        raise Unsupported(f"Content-Type must be {PROTOBUF} or {JSON}.")
    return parse(decompressed(body, content_encoding))
