"""requests, at its transport adapter: once for each hop of a request. urllib3's hooks see the body."""

from typing import Any

import requests
from urllib3 import HTTPResponse

from flightreel.integrations.hooks import Hook
from flightreel.integrations.http import exchange, sending, urllib3
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.integrations.http.reply import Reply


def _send(original: Any, adapter: Any, /, *args: Any, **kwargs: Any) -> Any:
    request = args[0] if args else kwargs["request"]
    if not (call := sending.intercept(_describe, request)):
        return original(adapter, *args, **kwargs)
    options = {name: value for name, value in kwargs.items() if name != "request"}
    response: Any = None

    def send(instead: OutgoingRequest | None) -> Reply:
        nonlocal response
        response = original(adapter, _changed(request, instead), *args[1:], **options)
        if isinstance(response.raw, HTTPResponse) and not response._content_consumed:
            reply = urllib3.tapped(response.raw)
        else:  # a stand-in for the network has made it
            reply = Reply(response.status_code, response.headers.items())
            reply.decompressed = True
            reply.feed(response.content)
            reply.end(complete=True)
        reply.read_all = lambda: response.content
        return reply

    reply = sending.run(call, send)
    if reply.live:
        return response
    raw = urllib3.made_from(
        reply, request.method, request.path_url, preload_content=False, decode_content=False
    )
    return adapter.build_response(request, raw)


def _describe(request: Any) -> OutgoingRequest:
    headers = dict(request.headers.lower_items())
    return OutgoingRequest(request.method, request.url, headers, exchange.as_bytes(request.body))


def _changed(request: Any, sent: OutgoingRequest | None) -> Any:
    if sent is None:
        return request
    changed = request.copy()
    changed.method, changed.url = sent.method, sent.url
    if sent.body:
        changed.body = sent.body
    sent.change_headers(changed.headers)
    return changed


HOOKS = [Hook(requests.adapters.HTTPAdapter, "send", _send)]
