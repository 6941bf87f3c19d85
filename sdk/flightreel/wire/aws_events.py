"""Amazon's binary event stream, as text that has the layout of server-sent events.

A message is its total length, the length of its headers, a checksum, the headers, a payload and a checksum.
"""

import base64
import json
import struct
from zlib import crc32

from flightreel.wire import bodies

CONTENT_TYPE = "application/vnd.amazon.eventstream"

_PRELUDE, _CHECKSUM, _STRING = 12, 4, 7
_WRAPPED_JSON, _WRAPPED_TEXT = "bytes json", "bytes text"
"""Lines that say that the data travelled in base64, where no secret in it would be found."""


def to_text(body: bytes) -> str:
    """Raises ValueError for anything but JSON with text headers. A message that was cut off is left out."""
    events, at = [], 0
    while at + _PRELUDE <= len(body):
        total, headers = struct.unpack_from(">II", body, at)
        if total < _PRELUDE + headers + _CHECKSUM:
            raise ValueError("not an event stream")
        if at + total > len(body):
            break
        start = at + _PRELUDE
        lines = _header_lines(body[start : start + headers])
        payload = json.loads(body[start + headers : at + total - _CHECKSUM] or b"{}")
        if not isinstance(payload, dict):
            raise ValueError("not an object")
        payload.pop("p", None)  # random padding
        if payload.keys() == {"bytes"}:
            inner = base64.b64decode(payload["bytes"]).decode()
            if inner.startswith("{") and "\n" not in inner:
                lines += _WRAPPED_JSON, f"data: {inner}"
            else:
                lines += _WRAPPED_TEXT, f"data: {_dumps({'text': inner})}"
        else:
            lines.append(f"data: {_dumps(payload)}")
        events.append("\n".join(lines) + "\n\n")
        at += total
    return "".join(events)


def message(event: str) -> bytes:
    """One event of `to_text`, as it travels."""
    *lines, data = event.rstrip("\n").split("\n")
    data = data.removeprefix("data: ")
    if lines[-1] in (_WRAPPED_JSON, _WRAPPED_TEXT):
        inner = data if lines.pop() == _WRAPPED_JSON else json.loads(data)["text"]
        data = _dumps({"bytes": base64.b64encode(inner.encode(errors="backslashreplace")).decode()})
    headers = b""
    for line in lines:
        name, _, value = line.encode().partition(b" ")
        headers += bytes([len(name)]) + name + struct.pack(">BH", _STRING, len(value)) + value
    rest = headers + data.encode(errors="backslashreplace")  # half a character is escaped again
    whole = struct.pack(">II", _PRELUDE + len(rest) + _CHECKSUM, len(headers))
    whole += struct.pack(">I", crc32(whole)) + rest
    return whole + struct.pack(">I", crc32(whole))


def event(kind: str, data: object, *, wrapped: bool = False) -> bytes:
    lines = [f":event-type {kind}", ":content-type application/json", ":message-type event"]
    return message("\n".join([*lines, *[_WRAPPED_JSON] * wrapped, f"data: {_dumps(data)}"]))


def _header_lines(headers: bytes) -> list[str]:
    lines, at = [], 0
    while at < len(headers):
        end = at + 1 + headers[at]
        if headers[end : end + 1] != bytes([_STRING]):
            raise ValueError("a header is not text")
        value = headers[end + 3 : end + 3 + int.from_bytes(headers[end + 1 : end + 3])]
        lines.append(f"{headers[at + 1 : end].decode()} {' '.join(value.decode().splitlines())}")
        at = end + 3 + len(value)
    return lines


def _dumps(value: object) -> str:
    return bodies.dump_json(value).decode()
