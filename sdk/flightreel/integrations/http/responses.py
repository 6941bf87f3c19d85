"""A response as it is recorded, and a `Reply` again.

Its *fields* are what a person reads and edits: the status, the headers and the body. Its *framing* is
the rest of what a library can see: the header lines, the content encoding and the chunks.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice, repeat
from typing import Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.integrations.http import aws_events, bodies, compression, streams
from flightreel.integrations.http.reply import HTTP_1_1, REASONS, Reply
from flightreel.values import MASK, logprobs, secret_memory
from flightreel.values.stable import UUID
from flightreel.values.verbatim import is_verbatim

STREAM = "stream"
KEYS = frozenset({"status", "headers", "raw", "partly_read", STREAM, *bodies.KEYS})

_COOKIES = ("set-cookie", "set-cookie2")
_TRAVEL = frozenset({"connection", "content-encoding", "content-length", "keep-alive", "transfer-encoding"})
_APART = frozenset({*_TRAVEL, *_COOKIES, "authentication-info"})
"""Headers that are in the framing only: they say how the body travelled, or are credentials."""
_CHECKSUMS = ("x-amz-crc32", "x-amz-checksum-", "content-md5", "x-goog-hash")
_SHORTEST_SESSION = 16
_MOST_CHUNKS = 20_000


def headers_of(reply: Reply) -> dict[str, str]:
    if len(reply.headers) == len(reply.lines):
        return {name: value for name, value in reply.headers.items() if name not in _APART}
    found = bodies.grouped((name.lower(), value) for name, value in reply.lines if name.lower() not in _APART)
    return {name: value if isinstance(value, str) else ", ".join(value) for name, value in found.items()}


def fields_of(reply: Reply, *, of_model: bool = False) -> dict[str, Any]:
    """Without the layout of a JSON body, which `with_layout` adds."""
    fields: dict[str, Any] = {"status": reply.status, "headers": headers_of(reply)}
    body, kind = reply.body, reply.content_type
    if reply.overflowed:
        return fields | {"cut": f"The body was not kept ({reply.size:,} bytes were seen)."}
    # A client that follows a redirect drops its body, whether or not all of it has arrived.
    if not reply.complete and not (300 <= reply.status < 400 and "location" in reply.headers):
        fields["partly_read"] = True
    if body and kind.startswith(streams.TYPES):
        with suppress(ValueError):
            return fields | {STREAM: streams.pack(reply.skeleton(), of_model=of_model)}
    fields |= bodies.to_fields(body, kind)
    if isinstance(events := fields.get("json"), list) and b'"logprobs' in body:  # a stream as one array
        logprobs.mask_events(events, values.mask_text)
    return fields


def with_layout(fields: dict[str, Any], reply: Reply) -> tuple[dict[str, Any], bool]:
    """Also says whether encoding would leave the fields as they are."""
    verbatim = STREAM not in fields and is_verbatim(fields)
    if "json" in fields:
        fields = fields | bodies.layout(reply.body, fields["json"], verbatim=verbatim)
    return fields, verbatim


def framing_of(reply: Reply, fields: dict[str, Any], asked: Mapping[str, Any]) -> Json:
    """`asked` are the request's headers."""
    repeats = len(reply.headers) != len(reply.lines)
    head: list[Any] = []
    framing: dict[str, Any] = {"head": head}
    for name, value in reply.lines:
        if (lower := name.lower()) in _APART:
            head.append([name, value if lower in _TRAVEL else _without_secret(lower, value)])
        else:
            head.append([name, len(value)] if repeats else name)
            if len(value) in (32, 36) and UUID.fullmatch(value):
                echoed = (str(each).lower() for each, sent in asked.items() if sent == value)
                if source := next(echoed, None):
                    framing.setdefault("echoes", {})[lower] = source
    if reply.reason != REASONS.get(reply.status):
        framing["reason"] = values.mask_text(reply.reason)
    if reply.version != HTTP_1_1:
        framing["version"] = reply.version
    plain = reply.plain_chunks
    if reply.coding and (reply.decompressed or plain is not reply.chunks):
        framing["compressed"] = compression.described(
            reply.coding, [] if reply.decompressed else reply.chunks
        )
    if STREAM in fields and reply.content_type.startswith(aws_events.CONTENT_TYPE):
        pass  # a chunk for each message
    elif STREAM in fields and all(
        map(bytes.endswith, plain, ends := repeat(fields[STREAM]["between"].encode()))
    ):
        framing["events"] = streams.runs(map(bytes.count, plain, ends))  # masking moves no such boundary
    elif len(plain) > 1:
        framing["chunks"] = streams.runs(map(len, plain))[:_MOST_CHUNKS]
    if reply.waited and not isinstance(reply.error, Exception):
        framing["waited"] = round(reply.waited, 3)
        if reply.error or reply.was_cancelled:
            framing["cancelled"] = True
    return framing


def remember_cookies(reply: Reply) -> None:
    """A served cookie is masked, so where the application repeats it, it must be masked in the original."""
    for name, line in reply.lines:
        if name.lower() in _COOKIES:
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


def _without_secret(header: str, line: str) -> str:
    """A cookie keeps its name and its attributes. An empty one deletes, and stays empty."""
    cookie, semicolon, attributes = line.partition(";")
    name, equals, value = cookie.partition("=")
    if header not in _COOKIES or not equals:
        return MASK
    return f"{name}={MASK if value.strip() else ''}{semicolon}{values.mask_text(attributes)}"


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
