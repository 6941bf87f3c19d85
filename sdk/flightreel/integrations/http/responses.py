"""A `Reply` again, from the fields and the framing of a recorded response."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any

from flightreel.integrations.http.reply import Reply
from flightreel.values import MASK, secret_memory
from flightreel.wire import aws_events, bodies, compression, streams
from flightreel.wire.records import COOKIES, STREAM
from flightreel.wire.response import HTTP_1_1

_CHECKSUMS = ("x-amz-crc32", "x-amz-checksum-", "content-md5", "x-goog-hash")
_SHORTEST_SESSION = 16


def remember_cookies(reply: Reply) -> None:
    """A served cookie is masked, so where the application repeats it, it must be masked in the original."""
    for name, line in reply.lines:
        if name.lower() in COOKIES:
            value = line.partition(";")[0].partition("=")[2].strip(' "')
            if len(value) >= _SHORTEST_SESSION:
                secret_memory.remember(value)


def reply_from(fields: dict[str, Any], framing: dict[str, Any] | None, asked: Mapping[str, Any]) -> Reply:
    """`fields` are decoded. Without framing they are a person's answer, or a recording from 0.1."""
    headers = {name: str(value) for name, value in fields.get("headers", {}).items()}
    status, chunks = int(fields.get("status", 200)), _chunks(fields, framing or {}, headers)
    if framing is None:
        if "json" in fields:
            headers.setdefault("content-type", "application/json")
        return Reply.of(status, headers, *chunks)
    for name, source in framing.get("echoes", {}).items():
        headers[name] = _text(asked.get(source, headers.get(name, "")))
    lines, complete = _lines(framing["head"], headers), "partly_read" not in fields
    if any(MASK.encode() in chunk for chunk in chunks):
        lines = [line for line in lines if not line[0].lower().startswith(_CHECKSUMS)]
    if "compressed" in framing:
        coding = next(value for name, value in lines if name.lower() == "content-encoding")
        if packed := compression.redo(
            coding.strip().lower(), chunks, framing["compressed"], complete=complete
        ):
            chunks = packed
        else:
            lines = [line for line in lines if line[0].lower() != "content-encoding"]
    as_recorded = lines
    if complete and (chunks or 300 <= status < 304 or status > 304):  # an answer to HEAD has a length too
        size = str(sum(map(len, chunks)))
        lines = [(name, size if name.lower() == "content-length" else value) for name, value in lines]
    reply = Reply(status, lines, chunks, framing.get("reason"), framing.get("version", HTTP_1_1))
    if "compressed" in framing:
        reply.told_lines = as_recorded
    reply.complete, reply.waited = complete, framing.get("waited", 0.0)
    reply.was_cancelled = "cancelled" in framing
    return reply


def _chunks(fields: dict[str, Any], framing: dict[str, Any], headers: dict[str, str]) -> list[bytes]:
    if STREAM not in fields:
        return compression.cut(bodies.to_bytes(fields), streams.expanded(framing.get("chunks", [])))
    texts = streams.unpack(fields[STREAM])
    if headers.get("content-type", "").startswith(aws_events.CONTENT_TYPE):
        return list(map(aws_events.message, texts))
    events = (text.encode(errors="backslashreplace") for text in texts)
    chunks = [b"".join(islice(events, count)) for count in streams.expanded(framing.get("events", []))]
    return chunks + compression.cut(b"".join(events), streams.expanded(framing.get("chunks", [])))


def _lines(head: list[Any], headers: dict[str, str]) -> list[tuple[str, str]]:
    """A header that came in several lines is cut by their lengths, unless masking has changed it."""
    lines, left = [], dict(headers)
    for line in head:
        name, detail = (line, None) if isinstance(line, str) else line
        if isinstance(detail, str):
            lines.append((name, detail))
        elif (value := left.pop(name.lower(), None)) is not None:
            if detail is not None and value[detail : detail + 2] == ", ":
                value, left[name.lower()] = value[:detail], value[detail + 2 :]
            lines.append((name, value))
    return lines


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
