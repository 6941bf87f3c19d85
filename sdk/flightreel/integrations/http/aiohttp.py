"""aiohttp's client, through a middleware that is added to every request, innermost."""

import asyncio
from functools import partial
from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from flightreel import calls
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Kind
from flightreel.debugging.drive import adrive
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.http import exchange, no_run, sending
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.integrations.http.reply import Reply

_replies: dict[int, Reply] = {}
"""By the id of a reader that is still receiving. A reader has slots, so it cannot hold its reply."""


class StreamReader(aiohttp.StreamReader):
    """Tells a `Reply` what arrives."""

    __slots__ = ()

    def feed_data(self, data: bytes, *args: Any) -> Any:
        if reply := _replies.get(id(self)):
            reply.feed(data, joins=bool(self._buffer))
        return super().feed_data(data, *args)

    def feed_eof(self) -> None:
        super().feed_eof()
        self._end(complete=True)

    def set_exception(self, exc: Any, *args: Any, **kwargs: Any) -> None:
        super().set_exception(exc, *args, **kwargs)
        released = type(exc) is aiohttp.ClientConnectionError  # the application let go of the response
        self._end(complete=False, error=exc if isinstance(exc, BaseException) and not released else None)

    async def _wait(self, func_name: str) -> None:
        try:
            await super()._wait(func_name)
        except BaseException as error:  # a time-out is raised here
            self._end(complete=False, error=error)
            raise

    def __del__(self) -> None:
        self._end(complete=False)

    def _end(self, *, complete: bool, error: BaseException | None = None) -> None:
        if _replies and (reply := _replies.pop(id(self), None)):
            reply.end(complete=complete, error=error)


class _Served(aiohttp.StreamReader):
    """Receives the next chunk whenever its reader waits for one."""

    def __init__(self, reply: Reply, chunks: list[bytes]) -> None:
        idle: Any = SimpleNamespace(_reading_paused=False, pause_reading=_nothing, resume_reading=_nothing)
        super().__init__(idle, max(sum(map(len, chunks)), 2**16), loop=asyncio.get_running_loop())
        self._reply, self._left = reply, chunks[::-1]

    async def _wait(self, func_name: str) -> None:
        reply, chunk = self._reply, self._left.pop() if self._left else b""
        if not chunk:
            await adrive(reply.silence())
        await adrive(reply.before_chunk(len(reply.chunks) - len(self._left) - bool(chunk)))
        if chunk and "transfer-encoding" in reply.headers:
            self.begin_http_chunk_receiving()
            self.feed_data(chunk)
            self.end_http_chunk_receiving()
        elif chunk:
            self.feed_data(chunk)
        if not (chunk and (self._left or reply.error or not reply.complete)):
            reply.close()
            self.feed_eof()

    def set_exception(self, *args: Any, **kwargs: Any) -> None:
        self._reply.close()  # the application has let go of the response
        if self._reply.error or not self._reply.complete:
            super().set_exception(*args, **kwargs)


async def _middleware(request: aiohttp.ClientRequest, handler: Any, *, decompresses: bool) -> Any:
    in_memory = isinstance(request.body, aiohttp.BytesPayload)
    body = await request.body.as_bytes() if in_memory else exchange.as_bytes(request.body)  # type: ignore[union-attr]
    described = request.method, str(request.url), request.headers, body
    if "upgrade" in request.headers or not (call := sending.intercept(OutgoingRequest, *described)):
        return await handler(request)
    response: Any = None

    async def send(instead: OutgoingRequest | None) -> Reply:
        nonlocal response
        if instead:
            request.method, request.url = instead.method, URL(instead.url, encoded=True)
            if instead.body and instead.body is not body:
                await request.update_body(instead.body)
            instead.change_headers(request.headers)
        response = await handler(request)
        return _tapped(response, decompresses)

    reply = await sending.arun(call, send)
    return response if reply.live else _made_from(reply, request, decompresses)


def _tapped(response: aiohttp.ClientResponse, decompressed: bool) -> Reply:
    lines = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.raw_headers]
    version = "HTTP/{}.{}".format(*response.version or (1, 1))
    reply, reader = Reply(response.status, lines, None, response.reason, version), response.content
    reply.read_all, reply.decompressed = response.read, decompressed
    reply.feed(b"".join(getattr(reader, "_buffer", ())))  # what came together with the headers
    if reader.is_eof() or reader.exception() or type(reader) is not aiohttp.StreamReader:
        reply.end(complete=reader.is_eof(), error=reader.exception())
    else:
        reader.__class__, _replies[id(reader)] = StreamReader, reply
    return reply


def _made_from(reply: Reply, request: aiohttp.ClientRequest, decompresses: bool) -> Any:
    loop = asyncio.get_running_loop()
    parts: dict[str, Any] = {
        **dict.fromkeys(signature_of(aiohttp.ClientResponse).parameters),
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
    response.version = aiohttp.HttpVersion10 if reply.version == "HTTP/1.0" else aiohttp.HttpVersion11
    response.status, response.reason = reply.status, reply.reason
    lines = (decompresses and reply.told_lines) or reply.lines
    raw = tuple((name.encode(), value.encode("latin-1", "replace")) for name, value in lines)
    headers = CIMultiDict((name.decode(), value.decode(errors="surrogateescape")) for name, value in raw)
    response._headers, response._raw_headers = CIMultiDictProxy(headers), raw
    response._raw_cookie_headers = tuple(headers.getall("set-cookie", ())) or None
    response.content = _Served(reply, reply.plain_chunks if decompresses else reply.chunks)
    return response


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _request(request: Any, session: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not (calls.is_intercepted(Kind.HTTP) or no_run.is_watching()):
        return request(session, *args, **kwargs)
    given = kwargs.get("middlewares")
    decompresses = kwargs.get("auto_decompress")
    ours = partial(
        _middleware, decompresses=session.auto_decompress if decompresses is None else decompresses
    )
    middlewares = (*(session._middlewares or () if given is None else given), ours)
    return request(session, *args, **{**kwargs, "middlewares": middlewares})


HOOKS = [
    Hook(aiohttp.ClientSession, "_request", _request, "middlewares"),
    Needs(aiohttp.ClientSession, "_middlewares"),
    Needs(aiohttp.ClientRequest, "update_body"),
    Needs(aiohttp.ClientResponse, "_headers _raw_headers _raw_cookie_headers"),
    Needs(aiohttp.StreamReader, "_buffer _wait"),
]
