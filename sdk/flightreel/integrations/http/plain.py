"""A request that is no model call."""

from __future__ import annotations

import functools
import hashlib
import re
import zlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from flightreel import calls, values
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.data.searches import is_search
from flightreel.integrations.http import aws, responses
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest, without_masked_cookies
from flightreel.integrations.http.reply import Reply
from flightreel.schema.call_rules import UNCLASSIFIED_METHODS
from flightreel.values.stable import UUID
from flightreel.wire import bodies
from flightreel.wire.response import MAX_BODY

SAFE_METHODS = ("GET", "HEAD")
_SIGNED_QUERY = re.compile(r"(?i)(?:.*[-_])?(?:sig|signature|credential)|key|appid|code")
_SHORTEST_SIGNATURE = 20
# Headers that say how a request travels or who signs it, or that are new each time.
_INCIDENTAL_HEADER = re.compile(
    r"host|accept(-encoding)?|connection|user-agent|baggage|(content|transfer|x-stainless|amz-sdk)-.*"
    r"|expect|x-amz-(content|checksum|decoded|trailer|sdk|user).*|x-goog-api-client"
    r"|.*(auth|cookie|key|token|secret|passw|session|sig|nonce|date|time|trace|span|b3|request|correlation).*"
)
_HIDDEN = "[not recorded]"


class HttpCall(Exchange):
    def __init__(self, sent: OutgoingRequest, *, read_only: bool = False) -> None:
        address, _, query = sent.url.partition("#")[0].partition("?")
        url, self._names, path = place(sent.method, address)
        request: dict[str, Any] = {"method": sent.method, "url": url}
        if query:
            request["query"] = bodies.grouped(map(_unsigned, parse_qsl(query, keep_blank_values=True)))
        request |= _body_fields(sent)
        unclassified = sent.method in UNCLASSIFIED_METHODS
        read_only = read_only or (sent.method == "POST" and is_search(_host(url), path, sent.body))
        if operation := aws.operation(sent):
            request = {"operation": operation, **aws.without_secrets(request)}
            read_only, unclassified = read_only or aws.only_reads(operation), aws.may_read(operation)
            if path == "/":  # where a service takes all of its operations
                self._names = *(f"{name}{operation}" for name in self._names), *self._names
        super().__init__(
            sent,
            Kind.HTTP,
            values.mask_text(self._names[0]),
            request,
            read_only=read_only or sent.method in SAFE_METHODS,
            unclassified=unclassified,
            attributes={"http.request.method": sent.method, "url.full": url},
        )

    def header_marks(self) -> list[str]:
        """A name, and a checksum too short to give its value away."""
        return [
            f"{name.lower()} {zlib.crc32(UUID.sub('', str(value)).encode(errors='replace')) & 0xFFF:03x}"
            for name, value in self.sent.headers.items()
            if _may_matter(name)
        ]

    def aliases(self) -> Sequence[str]:
        return self.name, *self._names

    def brief(self) -> str:
        return "It goes without the cookies that were served." if without_masked_cookies(self.sent) else ""

    def watch(self, reply: Reply, active: calls.ActiveCall) -> None:
        super().watch(reply, active)
        if "set-cookie" in reply.headers:
            responses.remember_cookies(reply)

    def fields(self, reply: Reply) -> dict[str, Any]:
        fields = super().fields(reply)
        return aws.without_secrets(fields) if "operation" in self._asked else fields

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


@functools.lru_cache(maxsize=256)
def _may_matter(header: object) -> bool:
    return isinstance(header, str) and not _INCIDENTAL_HEADER.fullmatch(header.lower())


@functools.lru_cache(maxsize=1024)
def place(method: str, address: str) -> tuple[str, tuple[str, ...], str]:
    """The URL without credentials; its names, with and without the port; and its path."""
    url = urlsplit(address)
    host, path = url.netloc.rpartition("@")[2], url.path or "/"
    names = f"{method} {host}{path}", f"{method} {url.hostname}{path}"
    return f"{url.scheme}://{host}{path}", names, path


@functools.lru_cache(maxsize=1024)
def _host(url: str) -> str:
    return urlsplit(url).hostname or ""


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
