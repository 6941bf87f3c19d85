"""OTLP/JSON, which differs from protobuf's own JSON mapping: its ids are hex."""

import base64
import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

MAX_DEPTH = 96
"""Levels of protobuf messages. Parsers stop at 100, so a deeper value is replaced with `CUT`."""
CUT = "[cut: nested too deeply]"

_SURROGATE = re.compile("[\ud800-\udfff]")
_IDS = ("trace_id", "span_id", "parent_span_id")
_BAD_ID = b"?"
"""Of no valid length, so that ingest refuses the span alone."""


class _Field(NamedTuple):
    name: str
    repeated: bool
    message: Any
    convert: Callable[[Any], Any]


def from_document(document: Any) -> ExportTraceServiceRequest:
    """Raises TypeError or ValueError, whose text names the field."""
    return ExportTraceServiceRequest(**_message(document, ExportTraceServiceRequest.DESCRIPTOR, 0))


def to_document(message: Any) -> dict[str, Any]:
    document = {}
    for field, value in message.ListFields():
        key, repeated, convert = _writer(field)
        document[key] = [convert(item) for item in value] if repeated else convert(value)
    return document


def encodable(value: str) -> str:
    """The text with each lone surrogate replaced, so that it can be written as UTF-8."""
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


@cache
def _writer(field: Any) -> tuple[str, bool, Callable[[Any], Any]]:
    converters: dict[int, Callable[[Any], Any]] = {
        field.TYPE_MESSAGE: to_document,
        field.TYPE_BYTES: bytes.hex if field.name in _IDS else lambda data: base64.b64encode(data).decode(),
        field.TYPE_DOUBLE: lambda number: number if math.isfinite(number) else str(Decimal(number)),
        field.TYPE_INT64: str,
        field.TYPE_FIXED64: str,
    }
    return field.json_name, _is_repeated(field), converters.get(field.type, lambda value: value)


def _message(document: Any, descriptor: Any, depth: int) -> dict[str, Any]:
    """Keyword arguments for the message. Unknown fields are ignored, and null means absent."""
    if type(document) is not dict:
        raise TypeError(f"a {descriptor.name} must be an object")
    if depth >= MAX_DEPTH and descriptor is AnyValue.DESCRIPTOR:
        return {"string_value": CUT}
    fields = _fields(descriptor)
    arguments: dict[str, Any] = {}
    for key, value in document.items():
        field = fields.get(key)
        if field is None or value is None:
            continue
        name, repeated, message, convert = field
        if repeated and type(value) is not list:
            raise TypeError(f"{key} must be an array")
        if message is not None:
            arguments[name] = (
                [_message({} if item is None else item, message, depth + 1) for item in value]
                if repeated
                else _message(value, message, depth + 1)
            )
            continue
        try:
            arguments[name] = [convert(item) for item in value] if repeated else convert(value)
        except (TypeError, ValueError, ArithmeticError):
            if descriptor is not AnyValue.DESCRIPTOR or isinstance(value, dict | list):
                raise ValueError(f"{key} of a {descriptor.name} has the wrong type") from None
            arguments["string_value"] = encodable(str(value))  # such as an integer above 64 bits
    return arguments


@cache
def _fields(descriptor: Any) -> dict[str, _Field]:
    return {
        key: _Field(field.name, _is_repeated(field), field.message_type, _converter(field))
        for field in descriptor.fields
        for key in (field.json_name, field.name)
    }


def _is_repeated(field: Any) -> bool:
    # protobuf 6 replaced `label` with `is_repeated`.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED)


def _converter(field: Any) -> Callable[[Any], Any]:
    if field.enum_type is not None:
        names = {value.name: value.number for value in field.enum_type.values}
        return lambda value: names[value] if value in names else _unsigned(value, 31)
    converters: dict[int, Callable[[Any], Any]] = {
        field.TYPE_STRING: _text,
        field.TYPE_BYTES: _id if field.name in _IDS else _bytes,
        field.TYPE_BOOL: _boolean,
        field.TYPE_DOUBLE: float,
        field.TYPE_INT64: _signed,
        field.TYPE_FIXED64: lambda value: _unsigned(value, 64),
    }
    return converters.get(field.type, lambda value: _unsigned(value, 31))


def _text(value: Any) -> str:
    if type(value) is not str:
        raise TypeError
    return encodable(value)


def _boolean(value: Any) -> bool:
    if type(value) is not bool:
        raise TypeError
    return value


def _id(value: Any) -> bytes:
    try:
        return bytes.fromhex(value)
    except (TypeError, ValueError):
        return _BAD_ID


def _bytes(value: Any) -> bytes:
    return base64.b64decode(_text(value) + "==", altchars=b"-_")


def _signed(value: Any) -> int:
    number = _number(value)
    if not -(2**63) <= number < 2**63 or number != int(number):
        raise ValueError
    return int(number)


def _unsigned(value: Any, bits: int) -> int:
    """A time or a count. One that the field cannot hold reads as absent."""
    number = _number(value)
    return int(number) if number == number and 0 <= number < 2**bits else 0


def _number(value: Any) -> int | Decimal:
    if type(value) is int:
        return value
    if type(value) not in (str, float):
        raise TypeError
    return Decimal(value)
