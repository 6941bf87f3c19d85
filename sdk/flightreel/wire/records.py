"""A response as it is recorded.

Its *fields* are what a person reads and edits: the status, the headers and the body. Its *framing* is
the rest of what a library can see: the header lines, the content encoding and the chunks.
"""

from collections.abc import Mapping
from contextlib import suppress
from itertools import repeat
from typing import Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.values import MASK, logprobs
from flightreel.values.stable import UUID
from flightreel.values.verbatim import is_verbatim
from flightreel.wire import aws_events, bodies, compression, streams
from flightreel.wire.response import HTTP_1_1, REASONS, Response

EXIT_WIRE, EXIT_REQUESTS = "wire", "requests"
"""Where a step's exit keeps its own response, and where a framework's model call keeps its requests."""
FIELDS, FRAMING = "fields", "framing"
STREAM = "stream"
KEYS = frozenset({"status", "headers", "raw", "partly_read", STREAM, *bodies.KEYS})
COOKIES = ("set-cookie", "set-cookie2")
_TRAVEL = frozenset({"connection", "content-encoding", "content-length", "keep-alive", "transfer-encoding"})
_APART = frozenset({*_TRAVEL, *COOKIES, "authentication-info"})
"""Headers that are in the framing only: they say how the body travelled, or are credentials."""
_MOST_CHUNKS = 20_000


def headers_of(reply: Response) -> dict[str, str]:
    if len(reply.headers) == len(reply.lines):
        return {name: value for name, value in reply.headers.items() if name not in _APART}
    found = bodies.grouped((name.lower(), value) for name, value in reply.lines if name.lower() not in _APART)
    return {name: value if isinstance(value, str) else ", ".join(value) for name, value in found.items()}


def fields_of(reply: Response, *, of_model: bool = False) -> dict[str, Any]:
    """Without the layout of a JSON body, which `with_layout` adds."""
    fields: dict[str, Any] = {"status": reply.status, "headers": headers_of(reply)}
    body, kind = reply.body, reply.content_type
    if reply.overflowed:
        return fields | {"cut": f"The body was not kept ({reply.size:,} bytes were seen)."}
    # A client that follows a redirect drops its body, whether or not all of it has arrived.
    if not reply.complete and not (300 <= reply.status < 400 and "location" in reply.headers):
        fields["partly_read"] = True
    if reply.is_stream and (body or reply.known_skeleton):
        with suppress(ValueError):
            return fields | {STREAM: streams.pack(reply.skeleton(), of_model=of_model)}
    fields |= bodies.to_fields(body, kind)
    if isinstance(events := fields.get("json"), list) and b'"logprobs' in body:  # a stream as one array
        logprobs.mask_events(events, values.mask_text)
    return fields


def with_layout(fields: dict[str, Any], reply: Response) -> tuple[dict[str, Any], bool]:
    """Also says whether encoding would leave the fields as they are."""
    verbatim = STREAM not in fields and is_verbatim(fields)
    if "json" in fields:
        fields = fields | bodies.layout(reply.body, fields["json"], verbatim=verbatim)
    return fields, verbatim


def framing_of(reply: Response, is_packed: bool, asked: Mapping[str, Any]) -> Json:
    """`is_packed` if its fields hold a stream. `asked` are the request's headers."""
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
    if is_packed and reply.content_type.startswith(aws_events.CONTENT_TYPE):
        pass  # a chunk for each message
    elif is_packed and all(map(bytes.endswith, plain, ends := repeat(reply.skeleton().between.encode()))):
        framing["events"] = streams.runs(map(bytes.count, plain, ends))  # masking moves no such boundary
    elif len(plain) > 1:
        framing["chunks"] = streams.runs(map(len, plain))[:_MOST_CHUNKS]
    if reply.waited and not isinstance(reply.error, Exception):
        framing["waited"] = round(reply.waited, 3)
        if reply.error or reply.was_cancelled:
            framing["cancelled"] = True
    return framing


def _without_secret(header: str, line: str) -> str:
    """A cookie keeps its name and its attributes. An empty one deletes, and stays empty."""
    cookie, semicolon, attributes = line.partition(";")
    name, equals, value = cookie.partition("=")
    if header not in COOKIES or not equals:
        return MASK
    return f"{name}={MASK if value.strip() else ''}{semicolon}{values.mask_text(attributes)}"
