"""Parses OTLP/protobuf.

The library's parser refuses a whole request for one bad string or one deep value, and has no
memory limit. A request that may meet either fate is first walked here, field by field.
"""

from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from flightreel.schema.otlp_json import CUT, MAX_DEPTH
from flightreel_collector.otlp.limits import MAX_PARTS, Malformed, too_many_parts

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_PIECE_BYTES = 1 << 16
_CUT_VALUE = AnyValue(string_value=CUT).SerializeToString()
# Every repeated field of a trace request starts with one of these bytes, however its tag is padded.
_REPEATED_TAGS = bytes(
    number << 3 | _DELIMITED | padded for number in (1, 2, 3, 4, 9, 11, 13) for padded in (0, 0x80)
)


def parse(body: bytes) -> ExportTraceServiceRequest:
    if _surely_few_parts(body):
        try:
            return ExportTraceServiceRequest.FromString(body)
        except DecodeError:
            pass
    try:
        mended = _Walk(body).message(0, len(body), ExportTraceServiceRequest.DESCRIPTOR, 0)
        return ExportTraceServiceRequest.FromString(body if mended is None else mended)
    except (DecodeError, IndexError):
        raise Malformed("The body is not a protobuf ExportTraceServiceRequest.") from None


def _surely_few_parts(body: bytes) -> bool:
    """Counts possible tags, until the rest is too short to pass the limit at two bytes a part."""
    tags = 0
    for start in range(0, len(body), _PIECE_BYTES):
        if tags + (len(body) - start) // 2 <= MAX_PARTS:
            break
        piece = body[start : start + _PIECE_BYTES]
        tags += len(piece) - len(piece.translate(None, _REPEATED_TAGS))
    return tags <= MAX_PARTS


class _Walk:
    def __init__(self, body: bytes) -> None:
        self.body = body
        self.parts = 0
        self.fields = 0

    def message(self, start: int, end: int, descriptor: Any, depth: int) -> bytes | None:
        """The message with its strings made valid and its depth limited; None if it is fine as it is."""
        self.parts += 1
        if depth >= MAX_DEPTH and descriptor is AnyValue.DESCRIPTOR:
            return _CUT_VALUE
        pieces: list[bytes] = []
        copied = at = start
        while at < end:
            self.fields += 1
            if self.parts > MAX_PARTS or self.fields > 3 * MAX_PARTS:
                raise too_many_parts()
            tag, at = self.varint(at)
            wire_type = tag & 7
            if wire_type == _VARINT:
                at = self.varint(at)[1]
            elif wire_type in (_FIXED64, _FIXED32):
                at += 8 if wire_type == _FIXED64 else 4
            elif wire_type == _DELIMITED and tag < 2**32:
                size, content = self.varint(at)
                if content + size > end:
                    raise DecodeError
                field = descriptor.fields_by_number.get(tag >> 3)
                mended = None if field is None else self.field(content, content + size, field, depth)
                if mended is not None:
                    pieces += self.body[copied:at], _varint(len(mended)), mended
                    copied = content + size
                at = content + size
            else:
                raise DecodeError
        if at > end:
            raise DecodeError
        return b"".join([*pieces, self.body[copied:end]]) if pieces else None

    def field(self, start: int, end: int, field: Any, depth: int) -> bytes | None:
        if field.message_type is not None:
            return self.message(start, end, field.message_type, depth + 1)
        if field.type != field.TYPE_STRING:
            return None
        text = self.body[start:end]
        valid = text if text.isascii() else text.decode(errors="replace").encode()
        return None if valid == text else valid

    def varint(self, at: int) -> tuple[int, int]:
        value = shift = 0
        while (byte := self.body[at]) & 0x80:
            value |= (byte & 0x7F) << shift
            at, shift = at + 1, shift + 7
            if shift > 63:
                raise DecodeError
        return value | byte << shift, at + 1


def _varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])
