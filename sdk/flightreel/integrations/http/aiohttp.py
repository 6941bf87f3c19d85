"""aiohttp's client, through a middleware that is added to every request, innermost."""

import asyncio
import inspect
from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.http import exchange, recognition
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.reply import Reply

_replies: dict[int, Reply] = {}
"""By the id of a reader that is still receiving. A reader has slots, so it cannot hold its reply."""


class StreamReader(aiohttp.StreamReader):
    """Tells a `Reply` what arrives."""

    __slots__ = ()

    def feed_data(self, data: bytes, *args: Any) -> Any:
        if reply := _replies.get(id(self)):
            reply.feed(data)
        return super().feed_data(data, *args)

    def feed_eof(self) -> None:
        super().feed_eof()
        self._end(complete=True)

    def set_exception(self, exc: Any, *args: Any, **kwargs: Any) -> None:
        super().set_exception(exc, *args, **kwargs)
        released = type(exc) is aiohttp.ClientConnectionError  # the application let go of the response
        self._end(complete=False, error=exc if isinstance(exc, BaseException) and not released else None)

    def __del__(self) -> None:
        self._end(complete=False)

    def _end(self, *, complete: bool, error: BaseException | None = None) -> None:
        if _replies and (reply := _replies.pop(id(self), None)):
            reply.end(complete=complete, error=error)


async def _middleware(request: aiohttp.ClientRequest, handler: Any) -> Any:
    in_memory = isinstance(request.body, aiohttp.BytesPayload)
    body = await request.body.as_bytes() if in_memory else exchange.as_bytes(request.body)  # type: ignore[union-attr]
    sent = OutgoingRequest(request.method, str(request.url), request.headers, body)
    if "upgrade" in request.headers or not (call := calls.describe(recognition.describe, sent)):
        return await handler(request)
    response: Any = None

    async def invoke(_: Any) -> Reply:
        nonlocal response
        response = await handler(await _as_edited(call, request))
        return _tapped(response)

    reply = await calls.arun(call, invoke)
    return response if reply.live else _made_from(reply, request)


async def _as_edited(call: Exchange, request: aiohttp.ClientRequest) -> aiohttp.ClientRequest:
    if sent := call.edited():
        request.method, request.url = sent.method, URL(sent.url, encoded=True)
        if sent.body:
            await request.update_body(sent.body)
    return request


def _tapped(response: aiohttp.ClientResponse) -> Reply:
    reply, reader = Reply(response.status, response.headers.items()), response.content
    reply.read_all = response.read
    for chunk in getattr(reader, "_buffer", ()):  # what came together with the headers
        reply.feed(chunk)
    if reader.is_eof() or type(reader) is not aiohttp.StreamReader:
        reply.end(complete=reader.is_eof())
    else:
        reader.__class__, _replies[id(reader)] = StreamReader, reply
    return reply


def _made_from(reply: Reply, request: aiohttp.ClientRequest) -> Any:
    loop = asyncio.get_running_loop()
    parts: dict[str, Any] = {
        **dict.fromkeys(inspect.signature(aiohttp.ClientResponse).parameters),
        "method": request.method,
        "url": request.original_url,
        "request_info": request.request_info,
        "traces": [],
        "loop": loop,
        "session": request.session,
    }
    if "stream_writer" in parts:
        parts["stream_writer"] = SimpleNamespace(output_size=0)
    response: Any = request.response_class(**parts)
    response.version, response.status = aiohttp.HttpVersion11, reply.status
    response.reason = exchange.reason(reply.status)
    response._headers = CIMultiDictProxy(CIMultiDict(reply.wire_headers()))
    response._raw_headers = tuple((name.encode(), value.encode()) for name, value in reply.wire_headers())
    idle: Any = SimpleNamespace(_reading_paused=False, pause_reading=_nothing, resume_reading=_nothing)
    response.content = aiohttp.StreamReader(idle, max(len(reply.body), 2**16), loop=loop)
    response.content.feed_data(reply.body)
    response.content.feed_eof()
    return response


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _request(request: Any, session: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not calls.is_intercepted(Kind.HTTP):
        return request(session, *args, **kwargs)
    given = kwargs.get("middlewares")
    middlewares = (*(session._middlewares or () if given is None else given), _middleware)
    return request(session, *args, **{**kwargs, "middlewares": middlewares})


HOOKS = [
    Hook(aiohttp.ClientSession, "_request", _request, "middlewares"),
    Needs(aiohttp.ClientSession, "_middlewares"),
    Needs(aiohttp.ClientRequest, "update_body"),
    Needs(aiohttp.ClientResponse, "_headers _raw_headers"),
    Needs(aiohttp.StreamReader, "_buffer"),
]
