"""urllib3, once for each attempt at a request. boto3 and Elasticsearch's client are built on it."""

import io
from collections.abc import Iterator
from typing import Any

import urllib3
from urllib3 import HTTPConnectionPool, HTTPResponse

from flightreel import calls
from flightreel.core.http_pool import OwnPool
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.http import exchange, sending, served_socket
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.integrations.http.reply import Reply

_REPLY, _TUNNEL = "_flightreel_reply", "_flightreel_tunnel"
_DEFAULT_PORTS = {"http": 80, "https": 443}


def tapped(response: Any) -> Reply:
    reason = response.reason if isinstance(response.reason, str) else None
    version = served_socket.version_name(response.version)
    reply = vars(response)[_REPLY] = Reply(response.status, response.headers.items(), None, reason, version)
    if response.length_remaining == 0:
        reply.end(complete=True)
    return reply


def made_from(reply: Reply, method: str, url: str, **options: Any) -> HTTPResponse:
    parsed = served_socket.response(reply, method)
    response = HTTPResponse(
        parsed,
        urllib3.HTTPHeaderDict(parsed.msg.items()),
        parsed.status,
        parsed.version,
        reason=parsed.reason,
        original_response=parsed,
        request_method=method,
        request_url=url,
        **options,
    )
    response.version_string = "HTTP/1.1"  # urllib3 reports the version that it asked in
    return response


def _make_request(
    original: Any, pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any
) -> Any:
    options |= zip(("body", "headers", "retries", "timeout", "chunked"), args, strict=False)

    def attempt(method: str, url: str, **options: Any) -> Any:
        if open_tunnel := vars(conn).pop(_TUNNEL, None):
            open_tunnel(pool, conn)
        return original(pool, conn, method, url, **options)

    if isinstance(pool, OwnPool) or sending.under_way.get():
        return attempt(method, url, **options)
    if not (call := sending.intercept(_describe, pool, method, url, options)):
        return attempt(method, url, **options)
    preloads, decodes = options.get("preload_content", True), options.get("decode_content", True)
    response: Any = None

    def send(instead: OutgoingRequest | None) -> Reply:
        nonlocal response
        verb, target, given = method, url, options | {"preload_content": False}
        if instead:
            verb, given["headers"] = instead.method, urllib3.HTTPHeaderDict(dict(call.sent.headers))
            instead.change_headers(given["headers"])
            if instead.url != call.sent.url:
                target = urllib3.util.parse_url(instead.url).request_uri if url[0] == "/" else instead.url
            if instead.body is not call.sent.body:
                given |= {"body": instead.body, "chunked": False}
        response = attempt(verb, target, **given)
        reply = tapped(response)
        reply.read_all = lambda: response.read(decode_content=False)
        return reply

    reply = sending.run(call, send)
    if not reply.live:
        if response is not None:  # it was read for a person, and its connection may be back in the pool
            options["response_conn"] = response._connection
        response = made_from(
            reply,
            method,
            url,
            preload_content=False,
            decode_content=decodes,
            enforce_content_length=options.get("enforce_content_length", True),
            retries=options.get("retries"),
            pool=pool,
            connection=options.get("response_conn"),
        )
    if preloads:  # only now, so that the body passes by
        response._body = response.read(decode_content=decodes)
    return response


def _describe(pool: Any, method: str, url: str, options: dict[str, Any]) -> OutgoingRequest:
    if url.startswith("/"):
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        port = "" if pool.port in (None, _DEFAULT_PORTS.get(pool.scheme)) else f":{pool.port}"
        url = f"{pool.scheme}://{host}{port}{url}"
    headers = {_text(name).lower(): _text(value) for name, value in (options.get("headers") or {}).items()}
    body = options.get("body")
    if isinstance(
        inner := getattr(body, "_raw", None), io.BytesIO
    ):  # botocore's wrapper that adds a checksum
        body = inner
    return OutgoingRequest(method, url, headers, exchange.as_bytes(body))


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _prepare_proxy(original: Any, pool: Any, conn: Any) -> None:
    """A served request needs no proxy, so the tunnel waits until one is sent."""
    if this_process.replay and not sending.under_way.get() and calls.is_intercepted(Kind.HTTP):
        vars(conn)[_TUNNEL] = original
    else:
        original(pool, conn)


def _reading(read: Any, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Every way of reading goes through `_raw_read` or `_handle_chunk`, which see the bytes as they came."""
    reply = vars(response).get(_REPLY)
    if reply is None or reply.ended:
        return read(response, *args, **kwargs)
    in_chunks = read.__name__ == "_handle_chunk"
    try:
        data = read(response, *args, **kwargs)
    except BaseException as error:
        if not in_chunks:  # there, urllib3 has yet to translate it
            reply.end(complete=False, error=error)
        raise
    reply.feed(data or b"")
    if not in_chunks and response.isclosed() and not (data and response.length_remaining):
        reply.end(complete=not response.length_remaining)
    return data


def _read_chunked(read: Any, response: Any, /, *args: Any, **kwargs: Any) -> Iterator[bytes]:
    reply = vars(response).get(_REPLY)
    if reply is None:
        return (yield from read(response, *args, **kwargs))  # type: ignore[no-any-return]
    reply.reading = True
    try:
        for chunk in read(response, *args, **kwargs):
            reply.reading = False
            yield chunk
            reply.reading = True
    except BaseException as error:
        reply.end(complete=False, error=error)
        raise
    reply.end(complete=True)


def _close(close: Any, response: Any) -> Any:
    if (reply := vars(response).get(_REPLY)) and not reply.reading:
        reply.end(complete=False)
    return close(response)


HOOKS = [
    Hook(HTTPConnectionPool, "_make_request", _make_request, "conn method url body headers response_conn"),
    Hook(urllib3.HTTPSConnectionPool, "_prepare_proxy", _prepare_proxy, "conn"),
    Hook(HTTPResponse, "_raw_read", _reading),
    Hook(HTTPResponse, "_handle_chunk", _reading),
    Hook(HTTPResponse, "read_chunked", _read_chunked),
    Hook(HTTPResponse, "close", _close),
    Needs(HTTPResponse, "_body _connection"),
]
