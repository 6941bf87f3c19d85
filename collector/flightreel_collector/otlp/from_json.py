"""Parses a request in OTLP/JSON, within the limits."""

import json
import re
from typing import Any

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.schema.otlp_json import MAX_DEPTH, from_document
from flightreel_collector.otlp.limits import MAX_PARTS, Malformed, too_many_parts

_MAX_MARKS = 2 * MAX_PARTS  # a part takes a bracket and a comma
_MAX_BRACKET_DEPTH = 3 * MAX_DEPTH  # deep enough that only what is cut anyway lies below
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_TOKEN = re.compile(_STRING.pattern + rb"|([\[{])|([\]}])", re.DOTALL)


def parse(body: bytes) -> ExportTraceServiceRequest:
    _check_size(body)
    try:
        document = _loaded(body)
    except ValueError as error:
        raise Malformed(f"The body is not JSON: {error}") from None
    try:
        return from_document(document)
    except (TypeError, ValueError) as error:
        raise Malformed(f"The body is not OTLP/JSON: {error}") from None


def _check_size(body: bytes) -> None:
    def marks(text: bytes) -> int:
        return text.count(b",") + text.count(b"{") + text.count(b"[")

    if len(body) > _MAX_MARKS and marks(body) > _MAX_MARKS:
        outside_strings, strings = _STRING.subn(b"", body, count=_MAX_MARKS)
        if strings == _MAX_MARKS or marks(outside_strings) > _MAX_MARKS:
            raise too_many_parts()


def _loaded(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        # orjson refuses a whole document for one NaN, lone surrogate or deep value.
        return json.loads(_pruned(body).decode("utf-8-sig", errors="replace"))


def _pruned(body: bytes) -> bytes:
    """The document with its deepest arrays and objects emptied."""
    kept: list[bytes] = []
    depth = copied = 0
    for count, token in enumerate(_TOKEN.finditer(body)):
        if count > 3 * _MAX_MARKS:
            raise too_many_parts()
        if token.lastindex == 1:
            depth += 1
            if depth == _MAX_BRACKET_DEPTH:
                kept.append(body[copied : token.end()])
                copied = len(body)
        elif token.lastindex == 2:
            if depth == _MAX_BRACKET_DEPTH:
                copied = token.start()
            depth -= 1
            if depth < 0:
                break
    return b"".join([*kept, body[copied:]])
