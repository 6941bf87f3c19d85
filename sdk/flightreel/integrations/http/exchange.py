"""An HTTP request as a call, whichever library makes it."""

from __future__ import annotations

import base64
import functools
import hashlib
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from flightreel import calls, values
from flightreel.calls.call import patched
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.http import bodies
from flightreel.integrations.http.reply import MAX_BODY, Reply
from flightreel.schema.call_rules import UNCLASSIFIED_METHODS
from flightreel.values.stable import UUID
from flightreel.values.verbatim import is_verbatim

SAFE_METHODS = ("GET", "HEAD")
_EMBEDDING_PATH = re.compile(r"(?:/embeddings|/api/embed|/v\d/embed|:(?:batchE|e)mbedContents?)$")
_SIGNED_QUERY = re.compile(r"(?i)(?:.*[-_])?(?:sig|signature|credential)|key|appid|code")
_SHORTEST_SIGNATURE = 20
# Headers that say how a request travels or who signs it, or that are new each time.
_INCIDENTAL_HEADER = re.compile(
    r"host|accept(-encoding)?|connection|user-agent|baggage|(content|transfer|x-stainless)-.*"
    r"|.*(auth|cookie|key|token|secret|passw|session|sig|nonce|date|time|trace|span|b3|request|correlation).*"
)
_ENTRY_HEADERS = "headers"
_HIDDEN = "[not recorded]"


class HttpError(Exception):
    """The server answered with a status of 400 or above."""


@dataclass(slots=True)
class OutgoingRequest:
    """A request as a library is about to send it."""

    method: str
    url: str
    headers: Mapping[str, Any]
    """Looked up in lower case. Their values are never recorded."""
    body: bytes | None
    """None if it comes from a file or an iterator, which must not be advanced."""


class Exchange(calls.Call):
    """The result is a `Reply`."""

    body_limit: float = MAX_BODY

    def __init__(self, sent: OutgoingRequest, kind: Kind, name: str, request: Any, **options: Any) -> None:
        super().__init__(kind, name, request, **options)
        self.sent = sent
        self._asked = request
        self._verbatim: Any = None

    def edited(self) -> OutgoingRequest | None:
        """What to send instead, if a person changed the request."""
        return None if self.request is self._asked else self.rewritten(self.request)

    def rewritten(self, request: Any) -> OutgoingRequest:
        raise NotImplementedError

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("the request is an object")
        request = patched(self.request, edit)
        self.rewritten(request)
        return request

    def to_record(self, value: Any) -> Any:
        return values.Encoded(value) if value is self._verbatim or is_verbatim(value) else value

    def to_output(self, result: Reply) -> Any:
        if result.output is None:
            result.output = self.read(result)
        return result.output

    def read(self, reply: Reply) -> dict[str, Any]:
        output: dict[str, Any] = {"status": reply.status, "headers": reply.headers}
        body = reply.body
        if reply.overflowed:
            return output | {"cut": f"The body was not kept ({reply.size:,} bytes were seen)."}
        output |= bodies.to_fields(body, reply.content_type)
        # A client that follows a redirect drops its body, whether or not all of it has arrived.
        if not reply.complete and not (300 <= reply.status < 400 and "location" in reply.headers):
            output["partly_read"] = True
        self._verbatim = output if is_verbatim(output) else None
        if "json" in output:
            output |= bodies.layout(body, output["json"], verbatim=self._verbatim is not None)
        return output

    def facts(self, result: Reply) -> dict[str, Any]:
        return {"http.response.status_code": result.status}

    def failure(self, result: Reply) -> Exception | None:
        return HttpError(f"{result.status} {reason(result.status)}") if result.status >= 400 else None

    def follow(self, result: Reply, active: calls.ActiveCall) -> bool:
        result.limit = self.body_limit
        return result.land_later(active)

    def drain(self, result: Reply) -> Reply:
        self._start_draining(result)()
        return result

    async def adrain(self, result: Reply) -> Reply:
        await self._start_draining(result)()
        return result

    def _start_draining(self, reply: Reply) -> Any:
        read_all, reply.read_all = reply.read_all, None
        reply.limit, reply.live = math.inf, False
        return read_all

    def unrecorded(self) -> Any:
        headers = dict(self.sent.headers)
        with suppress(ValueError):
            scheme, _, credentials = str(self.sent.headers.get("authorization", "")).partition(" ")
            if scheme == "Basic":
                headers["authorization"] = base64.b64decode(credentials).decode()
        url = urlsplit(self.sent.url)
        return {"headers": headers, "url": unquote(url.netloc + url.path)}

    def can_serve(self, output: Json) -> bool:
        return not (isinstance(output, dict) and "cut" in output)

    def doubt(self, output: Json) -> str:
        if isinstance(output, dict) and output.get("partly_read"):
            return "The original run did not read this response to its end, so the rest is missing."
        return ""

    def to_result(self, output: Json) -> Reply:
        fields = values.decode(output)
        headers = {name: str(value) for name, value in fields.get("headers", {}).items()}
        if "json" in fields:
            headers.setdefault("content-type", "application/json")
        return Reply(int(fields.get("status", 200)), headers.items(), bodies.to_bytes(fields))

    def from_answer(self, answer: Json) -> Reply:
        """A response as it is recorded; or anything else, as the body of a 200."""
        known = {"status", "headers", "raw", "partly_read", *bodies.KEYS}
        is_whole = (
            isinstance(answer, dict) and answer.keys() <= known and answer.get("status") in range(200, 600)
        )
        if not is_whole:
            answer = {"text" if isinstance(answer, str) else "json": answer}
        return Exchange.to_result(self, answer)


class HttpCall(Exchange):
    def __init__(self, sent: OutgoingRequest, *, read_only: bool = False) -> None:
        address, _, query = sent.url.partition("#")[0].partition("?")
        url, self._names, path = place(sent.method, address)
        request: dict[str, Any] = {"method": sent.method, "url": url}
        if query:
            request["query"] = bodies.grouped(map(_unsigned, parse_qsl(query, keep_blank_values=True)))
        super().__init__(
            sent,
            Kind.HTTP,
            values.mask_text(self._names[0]),
            request | _body_fields(sent),
            read_only=read_only or sent.method in SAFE_METHODS or bool(_EMBEDDING_PATH.search(path)),
            unclassified=sent.method in UNCLASSIFIED_METHODS,
            attributes={"http.request.method": sent.method, "url.full": url},
        )
        if marks := _header_marks(sent):
            self.entry = {_ENTRY_HEADERS: marks}

    def mismatch(self, entry: dict[str, Json]) -> str:
        then, now = entry.get(_ENTRY_HEADERS, []), _header_marks(self.sent)
        if changed := sorted({mark.partition(" ")[0] for mark in set(then) ^ set(now)}):
            return f"The recorded response was served, though these headers differ: {', '.join(changed)}."
        return ""

    def aliases(self) -> Sequence[str]:
        return self.name, *self._names

    def doubt(self, output: Json) -> str:
        if self.sent.body is None:
            return "The request's body was streamed, so it could not be compared with the recorded one."
        return super().doubt(output)

    def rewritten(self, request: Any) -> OutgoingRequest:
        url, was = request["url"], self._asked
        if not str(url).startswith(("http://", "https://")):
            raise ValueError("url must start with http:// or https://")
        if urlsplit(url)[:2] != urlsplit(was["url"])[:2]:
            raise ValueError("url must keep its host, since the request's credentials are meant for that")
        query = urlsplit(self.sent.url).query
        if request.get("query") is not was.get("query"):
            real = bodies.grouped(parse_qsl(query, keep_blank_values=True))
            edited = request.get("query") or {}
            query = urlencode(
                {name: real[name] if value == _HIDDEN else value for name, value in edited.items()},
                doseq=True,
            )
        same_body = all(request.get(key) is was.get(key) for key in bodies.KEYS)
        body = self.sent.body if same_body else bodies.to_bytes(request)
        return OutgoingRequest(
            str(request["method"]).upper(), f"{url}?{query}" if query else url, self.sent.headers, body
        )


def _header_marks(sent: OutgoingRequest) -> list[str]:
    """Of each header that may choose the answer, its name and a checksum too short to give its value away."""
    return [
        f"{name.lower()} {zlib.crc32(UUID.sub('', str(value)).encode(errors='replace')) & 0xFFF:03x}"
        for name, value in sent.headers.items()
        if _may_matter(name)
    ]


@functools.lru_cache(maxsize=256)
def _may_matter(header: object) -> bool:
    return isinstance(header, str) and not _INCIDENTAL_HEADER.fullmatch(header.lower())


def reason(status: int) -> str:
    return next((known.phrase for known in HTTPStatus if known == status), "")


def as_bytes(body: object) -> bytes | None:
    """A library's request body, unless reading it would use it up."""
    if isinstance(body, str):
        return body.encode(errors="backslashreplace")
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    return None


@functools.lru_cache(maxsize=1024)
def place(method: str, address: str) -> tuple[str, tuple[str, ...], str]:
    """The URL without credentials; its names, with and without the port; and its path."""
    url = urlsplit(address)
    host, path = url.netloc.rpartition("@")[2], url.path or "/"
    names = f"{method} {host}{path}", f"{method} {url.hostname}{path}"
    return f"{url.scheme}://{host}{path}", names, path


def _unsigned(pair: tuple[str, str]) -> tuple[str, Any]:
    """Some names mean a credential only in a query."""
    name, value = pair
    hidden = len(value) >= _SHORTEST_SIGNATURE and _SIGNED_QUERY.fullmatch(name) and values.MASK not in value
    return name, _HIDDEN if hidden else value


def _body_fields(sent: OutgoingRequest) -> dict[str, Any]:
    body, content_type = sent.body, str(sent.headers.get("content-type", ""))
    if body is None:
        return {"upload": {"streamed": True}}
    if boundary := content_type.partition("boundary=")[2].strip('"'):
        body = body.replace(boundary.encode(), b"")  # it is random
    if boundary or len(body) > MAX_BODY:
        return {"upload": {"bytes": len(body), "sha256": hashlib.sha256(body).hexdigest()}}
    return bodies.to_fields(body, content_type)
