"""requests, at its transport adapter: once for each hop of a request."""

import io
from collections.abc import Iterator
from typing import Any

import requests
import urllib3

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.integrations.hooks import Hook
from flightreel.integrations.http import exchange, recognition
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.reply import Reply

_REPLY = "_flightreel_reply"


def _send(send: Any, adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
    request = args[0] if args else kwargs["request"]
    if not (calls.is_intercepted(Kind.HTTP) and (call := calls.describe(_describe, request))):
        return send(adapter, *args, **kwargs)
    options = {name: value for name, value in kwargs.items() if name != "request"}
    response: Any = None

    def invoke(_: Any) -> Reply:
        nonlocal response
        response = send(adapter, _as_edited(call, request), *args[1:], **options)
        reply = vars(response)[_REPLY] = Reply(response.status_code, response.headers.items())
        reply.read_all = lambda: response.content
        return reply

    reply = calls.run(call, invoke)
    if reply.live:
        return response
    raw = urllib3.HTTPResponse(
        io.BytesIO(reply.body),
        reply.wire_headers(),  # type: ignore[arg-type]
        reply.status,
        reason=exchange.reason(reply.status),
        preload_content=False,
    )
    return adapter.build_response(request, raw)


def _describe(request: Any) -> Exchange | None:
    return recognition.describe(
        OutgoingRequest(request.method, request.url, request.headers, exchange.as_bytes(request.body))
    )


def _as_edited(call: Exchange, request: Any) -> Any:
    if (sent := call.edited()) is None:
        return request
    edited = request.copy()
    edited.method, edited.url = sent.method, sent.url
    if sent.body is not None:
        edited.body, edited.headers["Content-Length"] = sent.body, str(len(sent.body))
    return edited


def _iter_content(iter_content: Any, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`content`, `text`, `json()` and `iter_lines()` all read through this."""
    reply = vars(response).get(_REPLY)
    if reply is None or reply.ended:
        return iter_content(response, *args, **kwargs)

    def read(chunk_size: int | None = 1, decode_unicode: bool = False) -> Any:
        chunks = _passing(iter_content(response, chunk_size), reply)
        return requests.utils.stream_decode_response_unicode(chunks, response) if decode_unicode else chunks

    return read(*args, **kwargs)


def _passing(chunks: Iterator[bytes], reply: Reply) -> Iterator[bytes]:
    try:
        for chunk in chunks:
            reply.feed(chunk)
            yield chunk
    except GeneratorExit:
        raise  # the application may read on with another iterator
    except BaseException as error:
        reply.end(complete=False, error=error)
        raise
    reply.end(complete=True)


def _close(close: Any, response: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (reply := vars(response).get(_REPLY)) and not reply.ended:
        if not reply.size and isinstance(response.raw, urllib3.HTTPResponse) and response.raw.tell():
            reply.overflow()  # it was read through `raw`, unseen
        reply.end(complete=False)
    return close(response, *args, **kwargs)


HOOKS = [
    Hook(requests.Response, "iter_content", _iter_content),
    Hook(requests.Response, "close", _close),
    Hook(requests.adapters.HTTPAdapter, "send", _send),
]
